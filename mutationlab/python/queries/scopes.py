"""Where names are bound and read."""

import ast
import itertools
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any

from mutationlab.python.index import Place, position
from mutationlab.python.queries.tree import (
    FUNCTIONS,
    LOOPS,
    Function,
    dotted,
    function_of,
    is_within,
    per_file,
    span_of,
    statement_of,
)
from mutationlab.python.source import Source

_BINDERS: set[type] = {*FUNCTIONS, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar}
_BINDERS |= {ast.arg, ast.alias}
_STATEMENTS = (ast.stmt, ast.ExceptHandler, ast.match_case)
# Searching the text is quick, but costs as much for each name. So once searches have covered a
# file this many times, all its names are put in a table.
_PASSES_BEFORE_TABLE = 32
_SHORT_LINES = 60  # A search of fewer lines is never worth a table.


def occurrences(source: Source, name: str, first: Any, last: Any) -> Iterator[ast.AST]:
    """The nodes that read or bind a name, from one statement to the end of another.

    The name is `x`, `self.x`, or `.x` for that attribute of any object.
    """
    if first is source.tree:
        return between(source, name, (1, 0), (len(source.lines), sys.maxsize))
    return between(source, name, position(first), span_of(last)[1])


def between(source: Source, name: str, start: Place, end: Place) -> Iterator[ast.AST]:
    """The same, in the statements that start between two positions."""
    if not name or start > end:
        return iter(())
    if end[0] - start[0] > _SHORT_LINES:
        searched = source.cache[occurrences] = source.cache.get(occurrences, 0) + end[0] - start[0]
        if searched > _PASSES_BEFORE_TABLE * len(source.lines):
            places, nodes = _table(source).get(name, ([], []))
            found = range(bisect_left(places, start), bisect_right(places, end))
            return map(nodes.__getitem__, found)
    return _from_text(source, name, start, end)


def _from_text(source: Source, name: str, start: Place, end: Place) -> Iterator[ast.AST]:
    """The text only tells which statements can hold the name at all."""
    code, starts, seen = source.code, source.line_starts, set()
    _, dot, word = name.rpartition(".")
    joiners = ("_",) if dot else ("_", ".")
    at, stop = starts[start[0] - 1], starts[end[0]]
    while word and (at := code.find(word, at, stop)) >= 0:
        before, at = code[at - 1 : at], at + len(word)
        after = code[at : at + 1]
        if before in joiners or after == "_" or before.isalpha() or after.isalnum():
            continue
        line = bisect_left(starts, at)
        at = starts[line]
        for statement in source.on_line(line):
            if statement in seen or not start <= _start(statement) <= end:
                continue
            seen.add(statement)
            if dot:
                yield from _attributes(source.parts(statement), name, word)
                continue
            for node in source.parts(statement):
                if type(node) is ast.Name:
                    if node.id == name:
                        yield node
                elif type(node) in _BINDERS and bound_name(node) == name:
                    yield node


def _attributes(nodes: list[ast.AST], name: str, last: str) -> list[ast.Attribute]:
    found = [node for node in nodes if type(node) is ast.Attribute and node.attr == last]
    return found if name == f".{last}" else [node for node in found if dotted(node) == name]


@per_file
def _table(source: Source) -> dict[str, tuple[list[Place], list[ast.AST]]]:
    """For each name, where the statements of its nodes start, and those nodes."""
    table: dict[str, tuple[list[Place], list[ast.AST]]] = {}
    place = (1, 0)
    for node in itertools.islice(source.walk(source.tree), 1, None):
        if isinstance(node, _STATEMENTS):
            place = _start(node)
        if type(node) is ast.Name:
            names = [node.id]
        elif type(node) is ast.Attribute:
            names = [f".{node.attr}", dotted(node)]
        elif type(node) in _BINDERS:
            names = [bound_name(node)]
        else:
            continue
        for name in names:
            places, nodes = table.setdefault(name, ([], []))
            places.append(place)
            nodes.append(node)
    return table


def _start(statement: Any) -> Place:
    return position(statement.pattern if type(statement) is ast.match_case else statement)


def bound_name(node: Any) -> str:
    """The name that an import, a parameter, a definition, a handler or a pattern binds."""
    if type(node) is ast.alias:
        return node.asname or node.name.partition(".")[0]
    name: str | None = node.arg if type(node) is ast.arg else node.name
    return name or ""


def parameters(function: Function | ast.Lambda) -> dict[str, tuple[ast.arg, ast.expr | None]]:
    """Each named parameter with its default, by name. `*args` and `**kwargs` are left out."""
    args = function.args
    positional = args.posonlyargs + args.args
    defaults = [*[None] * (len(positional) - len(args.defaults)), *args.defaults, *args.kw_defaults]
    pairs = zip(positional + args.kwonlyargs, defaults, strict=True)
    return {arg.arg: (arg, default) for arg, default in pairs}


def is_parameter(source: Source, node: ast.AST) -> bool:
    """Whether a node is the plain name of a parameter of the nearest function around it."""
    function = function_of(source, node)
    return function is not None and dotted(node) in parameters(function)


def mentions(source: Source, function: ast.AST, name: str) -> list[ast.AST]:
    """Each node in a function, or nested in it, that reads or binds the name. In text order."""
    return list(_mentions(source, function, name))


@per_file
def _mentions(source: Source, function: ast.AST, name: str) -> list[ast.AST]:
    return sorted(search(source, function, name), key=position)


def search(source: Source, function: ast.AST, name: str) -> Iterator[ast.AST]:
    """The same nodes as `mentions`, one by one."""
    if "." in name:
        return
    first_line = getattr(function, "lineno", 0)
    scope = statement_of(source, function) if isinstance(function, ast.expr) else function
    for node in occurrences(source, name, scope, scope):
        is_decorator = getattr(node, "lineno", 0) < first_line
        if node is not function and (not is_decorator or _is_in_signature(source, scope, name)):
            yield node


def _is_in_signature(source: Source, function: ast.AST, name: str) -> bool:
    """Decorators count as part of a function only for the names that its signature holds."""
    return any(
        position(node) >= position(function) and statement_of(source, node) is function
        for node in occurrences(source, name, function, function)
    )


def reads(source: Source, function: ast.AST, name: str) -> list[ast.Name]:
    """Each read of the name in a function, or nested in it. In text order."""
    return list(_reads(source, function, name))


@per_file
def _reads(source: Source, function: ast.AST, name: str) -> list[ast.Name]:
    found = _mentions(source, function, name)
    return [node for node in found if isinstance(node, ast.Name) and is_read(node)]


def bindings(source: Source, function: ast.AST, name: str) -> list[ast.AST]:
    """Parameters, assignment targets, imports, definitions and `del`s of the name."""
    return list(_bindings(source, function, name))


@per_file
def _bindings(source: Source, function: ast.AST, name: str) -> list[ast.AST]:
    return [node for node in _mentions(source, function, name) if not is_read(node)]


def is_read(node: ast.AST) -> bool:
    """Whether a name, an attribute or an item is read, and not assigned or deleted."""
    return type(getattr(node, "ctx", None)) is ast.Load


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
    found = _bindings(source, owner(source, name, name.id) or source.tree, name.id)
    return [assigned(source, node) for node in found] or [None]


def latest(source: Source, name: ast.Name) -> ast.expr | None:
    """The one assigned value that a name must have where it is read, if there is one."""
    function = owner(source, name, name.id)
    bound = _bindings(source, function or source.tree, name.id)
    if function is None:
        return assigned(source, bound[0]) if len(bound) == 1 else None
    earlier = bisect_left(bound, position(statement_of(source, name)), key=position)
    if not earlier or not dominates(source, binding := bound[earlier - 1], name):
        return None
    # In a loop, the next binding may come round before the read.
    loop = source.enclosing(name, LOOPS) if earlier < len(bound) else None
    while loop is not None and not is_within(binding, loop):
        if is_within(bound[earlier], loop):
            return None
        loop = source.enclosing(loop, LOOPS)
    return assigned(source, binding)


def dominates(source: Source, binding: ast.AST, use: ast.AST) -> bool:
    """Whether a parameter or a plain assignment is bound on every path to a use."""
    statement = statement_of(source, binding)
    user = statement_of(source, use)
    if isinstance(binding, ast.arg):
        return use is not statement and is_within(user, statement)
    if not isinstance(statement, ast.Assign | ast.AnnAssign) or statement.value is None:
        return False
    block, _ = source.place_of(statement)
    return span_of(statement)[1] <= position(user) < span_of(block[-1])[1]
