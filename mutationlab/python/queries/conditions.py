"""Take conditions apart, work out what they give, and follow where execution goes next."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from mutationlab.python.queries.tree import (
    FUNCTIONS,
    LOOPS,
    called,
    integer,
    is_inert,
    place_of,
    shape,
    siblings,
)
from mutationlab.python.source import Source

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


def terms(test: ast.expr) -> list[tuple[ast.expr, bool]]:
    """A test and all its parts under `and`, `or` and `not`, each with False if it is negated."""
    found = [(test, True)]
    for node, sense in found:
        if isinstance(node, ast.BoolOp):
            found += [(value, sense) for value in node.values]
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            found.append((node.operand, not sense))
    return found


def holds(test: ast.expr, subject: ast.expr, value: int, depth: int = 0) -> bool | None:
    """The truth of a test when `subject` is `value`, or None if that does not settle it."""
    if depth > _MAX_DEPTH:
        return None
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        inner = holds(test.operand, subject, value, depth + 1)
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


def next_statement(source: Source, statement: ast.stmt) -> ast.stmt | None:
    """As `next_step`, but it may be a string. For packs that were copied from release 0.1."""
    node: ast.AST | None = statement
    while node is not None:
        if isinstance(node, ast.stmt) and (after := siblings(source, node)[1]):
            return after[0]
        node = source.parent(node)
        if isinstance(node, LOOPS + FUNCTIONS):
            break
    return None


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
        if isinstance(node, ast.stmt) and (found := _next_in_block(source, node)):
            break
        node = source.parent(node)
        if isinstance(node, LOOPS + FUNCTIONS):
            break
    known.update(dict.fromkeys(climbed, found))
    return found


def _next_in_block(source: Source, statement: ast.stmt) -> ast.stmt | None:
    block, at = place_of(source, statement)
    for later in range(at + 1, len(block)):
        if not is_inert(block[later]):
            return block[later]
    return None
