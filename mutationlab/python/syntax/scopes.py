"""Where names are bound and read."""

import ast
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from mutationlab.python.source import Source
from mutationlab.python.syntax.tree import (
    FUNCTIONS,
    LOOPS,
    Function,
    ancestors,
    function_of,
    siblings,
    statement_of,
)

_BINDERS: set[type] = {*FUNCTIONS, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar}
_BINDERS |= {ast.arg, ast.alias}


def parameters(function: Function | ast.Lambda) -> dict[str, tuple[ast.arg, ast.expr | None]]:
    """Each named parameter with its default. `*args` and `**kwargs` are left out."""
    args = function.args
    positional = args.posonlyargs + args.args
    defaults = [*[None] * (len(positional) - len(args.defaults)), *args.defaults, *args.kw_defaults]
    pairs = zip(positional + args.kwonlyargs, defaults, strict=True)
    return {arg.arg: (arg, default) for arg, default in pairs}


def mentions(source: Source, function: ast.AST, name: str) -> list[ast.AST]:
    """Each node in a function, or nested in it, that reads or binds the name. In text order."""
    key = (mentions, function, name)
    if key not in source.cache:
        source.cache[key] = sorted(search(source, function, name), key=position)
    return list(source.cache[key])


def search(source: Source, function: ast.AST, name: str) -> Iterator[ast.AST]:
    """The same nodes, one by one. The text tells which statements can hold the name at all."""
    code, seen, starts = source.code, set(), source.line_starts
    at, end = (0, len(code)) if function is source.tree else source.span(function)
    while name and (at := code.find(name, at, end)) >= 0:
        before, at = code[at - 1 : at], at + len(name)
        after = code[at : at + 1]
        if before.isalpha() or after.isalnum() or "_" in (before, after):
            continue
        for statement in source.on_line(bisect_left(starts, at)):
            if statement not in seen:
                seen.add(statement)
                for node in source.parts(statement):
                    if type(node) is ast.Name:
                        if node.id == name:
                            yield node
                    elif type(node) in _BINDERS and _bound(node) == name and node is not function:
                        yield node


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
        key = (owner, function, name)
        if key not in source.cache:
            if name in [each.arg for each in function.args.args]:  # The quick and common case.
                return function
            bound = (each for each in search(source, function, name) if not is_read(each))
            source.cache[key] = any(function_of(source, each) is function for each in bound)
        if source.cache[key]:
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
    return mentions(source, source.tree, name)


def _bound(node: Any) -> object:
    if type(node) is ast.alias:
        return node.asname or node.name.partition(".")[0]
    return node.arg if type(node) is ast.arg else node.name
