"""What the tree alone tells: what a node is, where it stands, and what a condition gives."""

import ast
import functools
import operator
from collections.abc import Callable, Iterator
from itertools import filterfalse
from typing import Any, TypeVar, TypeVarTuple

from mutationlab.python.index import Node, Place, children, position
from mutationlab.python.source import Source

Answer = TypeVar("Answer")
Arguments = TypeVarTuple("Arguments")


def per_file(
    compute: Callable[[Source, *Arguments], Answer],
) -> Callable[[Source, *Arguments], Answer]:
    """Decorate `f(source, *hashable)` to keep its answers, which callers must not change."""

    @functools.wraps(compute)
    def remembered(source: Source, *arguments: *Arguments) -> Answer:
        key, cache = (compute, *arguments), source.cache
        if key not in cache:
            cache[key] = compute(source, *arguments)
        answer: Answer = cache[key]
        return answer

    return remembered


Function = ast.FunctionDef | ast.AsyncFunctionDef
"""The type of a `def` or an `async def`."""
FUNCTIONS: tuple[type[Function], ...] = (ast.FunctionDef, ast.AsyncFunctionDef)
"""The node types of `def` and `async def`."""
LOOPS = (ast.For, ast.AsyncFor, ast.While)
"""The node types of loop statements."""

_OPERATORS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_MAX_DEPTH = 20


def ancestors(source: Source, node: ast.AST) -> Iterator[ast.AST]:
    """The nodes above a node, from its parent up to the module."""
    above = source.parent(node)
    while above is not None:
        yield above
        above = source.parent(above)


def enclosing(source: Source, node: ast.AST, *kinds: type[Node]) -> Node | None:
    """The nearest node above a node that is of one of these types."""
    return source.enclosing(node, kinds)


def function_of(source: Source, node: ast.AST) -> Function | None:
    """The nearest `def` or `async def` around a node."""
    return source.enclosing(node, FUNCTIONS)


def statement_of(source: Source, node: ast.AST) -> ast.stmt:
    """The statement that a node is part of, or the node itself if it is one."""
    found = node if isinstance(node, ast.stmt) else source.enclosing(node, (ast.stmt,))
    assert found is not None
    return found


def span_of(node: Any) -> tuple[Place, Place]:
    """The positions of a node's start and end."""
    return (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)


def is_within(node: ast.AST, outer: ast.AST) -> bool:
    """Whether a node lies in the text of another, or of the module."""
    if isinstance(outer, ast.Module):
        return True
    start, end = span_of(outer)
    return start <= position(node) < end


def _is_inert(statement: ast.stmt) -> bool:
    """A docstring, or another literal that stands alone and does nothing."""
    return type(statement) is ast.Expr and type(statement.value) is ast.Constant


def steps(block: list[ast.stmt]) -> list[ast.stmt]:
    """A block's statements, less docstrings and other literals that stand alone."""
    return [each for each in block if type(each) is not ast.Expr or not _is_inert(each)]


def next_step(source: Source, statement: ast.stmt) -> ast.stmt | None:
    """What runs once a statement is done. None at the end of a loop's body or of a function."""
    # Remembered for all that is climbed, since each `elif` of a chain is one level deeper.
    known: dict[ast.AST, ast.stmt | None] = source.cache.setdefault(next_step, {})
    node: ast.AST | None = statement
    climbed, found = [], None
    while node is not None:
        if node in known:
            found = known[node]
            break
        climbed.append(node)
        if isinstance(node, ast.stmt):
            block, at = source.place_of(node)
            later = (block[each] for each in range(at + 1, len(block)))
            if found := next(filterfalse(_is_inert, later), None):
                break
        node = source.parent(node)
        if isinstance(node, LOOPS + FUNCTIONS):
            break
    known.update(dict.fromkeys(climbed, found))
    return found


def dotted(node: ast.AST | None) -> str:
    """`a.b.c` for a chain of plain names, and "" for anything else."""
    if type(node) is ast.Name:
        return node.id
    tail = ""
    while isinstance(node, ast.Attribute):
        tail, node = f".{node.attr}{tail}", node.value
    return node.id + tail if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST | None) -> str:
    """`c` for `c` and for `a().b.c`."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def called(node: ast.AST | None) -> str:
    """The last name of what a call calls, and "" for anything else."""
    return last_name(node.func) if isinstance(node, ast.Call) else ""


def is_none(node: ast.AST | None) -> bool:
    """Whether a node is the literal `None`."""
    return isinstance(node, ast.Constant) and node.value is None


def integer(node: ast.AST | None) -> int | None:
    """The value of an integer literal, with its sign."""
    sign = 1
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        node, sign = node.operand, -1
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return sign * node.value
    return None


def string(node: ast.AST | None) -> str | None:
    """The value of a string literal, and None for anything else."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def shape(node: ast.AST) -> tuple[object, ...]:
    """Equal for the same expression, whatever its layout, and whether it is read or assigned."""
    nodes, found = [node], list[object]()
    for each in nodes:
        nodes += children(each)
        found.append(type(each))
        for field, value in ast.iter_fields(each):
            if field in ("op", "ops"):
                found += map(type, value if field == "ops" else [value])
            elif isinstance(value, list):
                found.append(len(value))
            else:
                found.append(isinstance(value, ast.AST) or repr(value))
    return tuple(found)


def terms(test: ast.expr) -> list[tuple[ast.expr, bool]]:
    """A test and all its parts under `and`, `or` and `not`, each with False if it is negated."""
    found = [(test, True)]
    for node, sense in found:
        if isinstance(node, ast.BoolOp):
            found += [(value, sense) for value in node.values]
        elif operand := negated(node):
            found.append((operand, not sense))
    return found


def holds(test: ast.expr, subject: ast.expr, value: int, depth: int = 0) -> bool | None:
    """The truth of a test when `subject` is `value`, or None if that does not settle it."""
    if depth > _MAX_DEPTH:
        return None
    if operand := negated(test):
        inner = holds(operand, subject, value, depth + 1)
        return None if inner is None else not inner
    if isinstance(test, ast.BoolOp):
        results = {holds(each, subject, value, depth + 1) for each in test.values}
        return _combined(results, decisive=isinstance(test.op, ast.Or))
    if isinstance(test, ast.Compare):
        known = [_known(each, subject, value) for each in (test.left, *test.comparators)]
        return _combined(set(map(_compared, test.ops, known, known[1:])), decisive=False)
    sized = subject.args if isinstance(subject, ast.Call) and called(subject) == "len" else []
    return bool(value) if any(_same(test, each) for each in (subject, *sized)) else None


def _combined(results: set[bool | None], decisive: bool) -> bool | None:
    if decisive in results:
        return decisive
    return None if None in results else not decisive


def _same(one: ast.expr, other: ast.expr) -> bool:
    return type(one) is type(other) and shape(one) == shape(other)


def _known(node: ast.expr, subject: ast.expr, value: int) -> int | list[int | None] | None:
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        items = list(map(integer, node.elts))
        return None if None in items else items
    return value if _same(node, subject) else integer(node)


def _compared(op: ast.cmpop, left: object, right: object) -> bool | None:
    wanted = list if isinstance(op, ast.In | ast.NotIn) else int
    if type(op) in _OPERATORS and isinstance(left, int) and isinstance(right, wanted):
        return _OPERATORS[type(op)](left, right)
    return None


def operands(test: ast.expr) -> list[ast.expr]:
    """The sides of an `and` or an `or`; or else the test itself."""
    return test.values if isinstance(test, ast.BoolOp) else [test]


def negated(test: ast.AST) -> ast.expr | None:
    """`x` for `not x`, and None for anything else."""
    return test.operand if isinstance(test, ast.UnaryOp) and type(test.op) is ast.Not else None
