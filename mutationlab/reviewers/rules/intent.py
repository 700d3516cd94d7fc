"""Code that contradicts what its own names, messages or docstring say."""

import ast
import itertools
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from mutationlab.reviewers.rules.scope import Complaints, Scope, last_name

_LIMIT = re.compile(r"(^|_)(n|limit|max\w*|size|count|width|length|top)($|_)", re.IGNORECASE)
_COMPARE: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
# A stated rule, and how far from its number the nearest forbidden value lies.
_STATED = (
    (r"(?:at least|>=|minimum of) (-?\d+)|(-?\d+) or (?:more|greater|higher)", -1),
    (r"(?:at most|<=|no more than|maximum of) (-?\d+)|(-?\d+) or (?:less|fewer|lower)", 1),
    (r"(?<!not )be (?:greater than|more than|less than|above|below|[<>]) (-?\d+)", 0),
    (r"between (-?\d+) and", -1),
    (r"between -?\d+ and (-?\d+)", 1),
)


def slice_past_limit(node: ast.Slice, scope: Scope) -> Complaints:
    match node.upper:
        case ast.BinOp(left=bound, op=ast.Add(), right=ast.Constant(value=1)):
            name = last_name(bound.right if isinstance(bound, ast.BinOp) else bound)
            if _LIMIT.search(name) and last_name(node.lower) != name:
                yield node.upper, f"this slice takes one item more than {name}"


def return_against_docstring(node: ast.Return, scope: Scope) -> Complaints:
    promise = re.search(r"\breturns?:? (?:(?:the|all|a|an|only) )*(\w+)", scope.docstring, re.I)
    if not promise or not isinstance(node.value, ast.Name):
        return
    word, returned = promise[1].lower(), node.value.id
    meant = sorted(
        name for name in scope.names - scope.parameters if word in name.lower().split("_")
    )
    given = {last_name(n.value) for n in scope.nodes if isinstance(n, ast.Return)}
    if meant and returned in scope.names and given.isdisjoint(meant):
        yield node.value, f"the docstring promises {meant[0]}, but {returned} is returned"


def guard_against_message(node: ast.If, scope: Scope) -> Complaints:
    if not isinstance(node.body[0], ast.Raise):
        return
    strings = (part for part in ast.walk(node.body[0]) if isinstance(part, ast.Constant))
    message = " ".join(part.value for part in strings if isinstance(part.value, str)).lower()
    for value in _forbidden(message):
        if _rejects(node.test, value) is False:
            yield node.test, f"the message forbids {value}, but this guard lets it through"
            return


def _forbidden(message: str) -> Iterator[int]:
    for pattern, step in _STATED:
        if match := re.search(pattern, message):
            yield int(match[match.lastindex or 1]) + step
    if re.search(r"(?<!not )be (a )?(strictly )?positive(?!.*(zero|\b0\b))", message):
        yield 0


def _rejects(test: ast.expr, value: int) -> bool | None:
    """Whether the guard fires with its one unknown set to `value`. None when we cannot tell."""
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            fires = _rejects(inner, value)
            return None if fires is None else not fires
        case ast.BoolOp(op=ast.Or(), values=arms):
            known = [fires for arm in arms if (fires := _rejects(arm, value)) is not None]
            return any(known) if known else None
        case ast.Compare(left=left, ops=ops, comparators=rest):
            sides = [s.value if isinstance(s, ast.Constant) else None for s in (left, *rest)]
            numbers = [value if side is None else side for side in sides]
            numeric = all(isinstance(number, int | float) for number in numbers)
            if numeric and sides.count(None) == 1 and all(type(op) in _COMPARE for op in ops):
                pairs = zip(ops, itertools.pairwise(numbers), strict=True)
                return all(_COMPARE[type(op)](*pair) for op, pair in pairs)
    return None
