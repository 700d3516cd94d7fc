"""Where names are bound and read."""

import ast
from typing import Any

from mutationlab.planting.source import Source
from mutationlab.planting.syntax.tree import (
    FUNCTIONS,
    LOOPS,
    Function,
    ancestors,
    function_of,
    siblings,
    statement_of,
)

_NAMED = (*FUNCTIONS, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)


def parameters(function: Function | ast.Lambda) -> dict[str, tuple[ast.arg, ast.expr | None]]:
    """Each named parameter with its default. `*args` and `**kwargs` are left out."""
    args = function.args
    positional = args.posonlyargs + args.args
    defaults = [*[None] * (len(positional) - len(args.defaults)), *args.defaults, *args.kw_defaults]
    pairs = zip(positional + args.kwonlyargs, defaults, strict=True)
    return {arg.arg: (arg, default) for arg, default in pairs}


def mentions(source: Source, function: ast.AST, name: str) -> list[ast.AST]:
    """Each node in a function, or nested in it, that reads or binds the name. In text order."""
    key = (mentions, function)
    if key not in source.cache:
        table: dict[str, list[ast.AST]] = {}
        for node in source.walk(function)[1:]:
            if type(node) is ast.Name:
                table.setdefault(node.id, []).append(node)
            elif bound := _bound_by(node):
                table.setdefault(bound, []).append(node)
        source.cache[key] = table
    return sorted(source.cache[key].get(name, ()), key=position)


def reads(source: Source, function: ast.AST, name: str) -> list[ast.Name]:
    found = mentions(source, function, name)
    return [node for node in found if isinstance(node, ast.Name) and is_read(node)]


def bindings(source: Source, function: ast.AST, name: str) -> list[ast.AST]:
    """Parameters, assignment targets, imports, definitions and `del`s of the name."""
    return [node for node in mentions(source, function, name) if not is_read(node)]


def is_read(node: ast.AST) -> bool:
    return type(getattr(node, "ctx", None)) is ast.Load


def position(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def owner(source: Source, node: ast.AST, name: str) -> Function | None:
    """The function whose local the name is, seen from a node. None for globals and builtins."""
    function = function_of(source, node)
    while function is not None:
        if any(function_of(source, each) is function for each in bindings(source, function, name)):
            return function
        function = function_of(source, function)
    return None


def assigned(source: Source, target: ast.AST) -> ast.expr | None:
    """The value that a plain assignment gives this target, as in `a = 1` or `a, b = 1, 2`."""
    parent = source.parent(target)
    if isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr):
        return parent.value
    if isinstance(parent, ast.Tuple) and isinstance(above := source.parent(parent), ast.Assign):
        values = above.value.elts if isinstance(above.value, ast.Tuple) else []
        if len(values) == len(parent.elts) and isinstance(target, ast.expr):
            return values[parent.elts.index(target)]
    return None


def values(source: Source, name: ast.Name) -> list[ast.expr | None]:
    """All that a local or a module's constant is ever bound to. None stands for an unknown."""
    function = owner(source, name, name.id)
    if function is not None:
        found = bindings(source, function, name.id)
    else:
        found = [node for node in in_file(source, name.id) if not is_read(node)]
    return [assigned(source, node) for node in found] or [None]


def latest(source: Source, name: ast.Name) -> ast.expr | None:
    """The one assigned value that a name must have where it is read, if there is one."""
    function = owner(source, name, name.id)
    if function is None:
        found = values(source, name)
        return found[0] if len(found) == 1 else None
    bound = bindings(source, function, name.id)
    earlier = [node for node in bound if position(node) < position(statement_of(source, name))]
    if not earlier or not dominates(source, earlier[-1], name):
        return None
    loops = {node for node in ancestors(source, name) if isinstance(node, LOOPS)}
    loops.difference_update(ancestors(source, earlier[-1]))
    if any(loops.intersection(ancestors(source, node)) for node in bound[len(earlier) :]):
        return None
    return assigned(source, earlier[-1])


def dominates(source: Source, binding: ast.AST, use: ast.AST) -> bool:
    """Whether a parameter or a plain assignment is bound on every path to a use."""
    if isinstance(binding, ast.arg):
        return statement_of(source, binding) in ancestors(source, use)
    statement = statement_of(source, binding)
    if not isinstance(statement, ast.Assign | ast.AnnAssign) or statement.value is None:
        return False
    return not {use, *ancestors(source, use)}.isdisjoint(siblings(source, statement)[1])


def in_file(source: Source, name: str) -> list[ast.AST]:
    """Each node in the file that reads or binds the name, in any scope."""
    key = (in_file, name)
    if key not in source.cache:
        source.cache[key] = [
            node
            for statement in source.near(name)
            for node in source.parts(statement)
            if (node.id if type(node) is ast.Name else _bound_by(node)) == name
        ]
    found: list[ast.AST] = source.cache[key]
    return found


def _bound_by(node: Any) -> str | None:
    kind = type(node)
    name: str | None = None
    if kind is ast.arg:
        name = node.arg
    elif kind is ast.alias:
        name = node.asname or node.name.partition(".")[0]
    elif kind in _NAMED:
        name = node.name
    return name
