"""A guard that raises lets one forbidden value through, and its message still states the rule."""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Proposal,
    Source,
    ancestors,
    called,
    docstring,
    dotted,
    function_of,
    holds,
    integer,
    kind_of,
    message,
    parameters,
    shape,
    terms,
)

SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
TOGGLED = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
NO_EDGE = re.compile(r"version|time\(|monotonic|now\b|deadline|clock|elapsed|expir", re.IGNORECASE)
STRICT = re.compile(
    r"\b(must|should|needs? to|has to) (be |have )?(strictly )?"
    r"((greater|less|more|fewer|larger|smaller|higher|lower) than|before|after|above|below|[<>] )"
)
NUMBERS = "zero one two three four five six seven eight nine ten"
# What a word allows, for the last value allowed and the first forbidden.
WORDS = {(1, 0): r"(?<!non-)positive|empty|non-?zero", (0, -1): r"negative|positive"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for statement in source.nodes(ast.Raise):
        guard = source.parent(statement)
        if not isinstance(guard, ast.If) or guard.body[-1] is not statement:
            continue
        for test, rejects in terms(guard.test):
            if not isinstance(test, ast.Compare):
                continue
            operands = [test.left, *test.comparators]
            for op, left, right in zip(test.ops, operands, operands[1:], strict=False):
                if type(op) in SIGNS and not NO_EDGE.search(source.text(test)):
                    yield loosened(source, guard, left, SIGNS[type(op)], right, rejects)


def loosened(
    source: Source, guard: ast.If, left: ast.expr, sign: str, right: ast.expr, rejects: bool
) -> Proposal | None:
    """`rejects` tells whether the guard raises when the comparison is true."""
    on_right = integer(left) is None
    value, bound = (left, right) if on_right else (right, left)
    if isinstance(bound, ast.Tuple):
        return None
    said = message(source, guard.body).lower()
    bound_forbidden = ("=" in sign) == rejects
    toggle = source.replace_between(left, right, sign, TOGGLED[sign])
    number = integer(bound)
    if number is None:
        if bound_forbidden:
            if not STRICT.search(said) or "equal" in said:
                return None
            return None if "set" in (kind_of(source, left), kind_of(source, right)) else toggle
        return one_further(source, guard, value, bound, ("<" in sign) == rejects)
    outward = -1 if (("<" in sign) == on_right) == rejects else 1
    allowed, forbidden = (
        (number - outward, number) if bound_forbidden else (number, number + outward)
    )
    texts = [said, *about(source, guard, value)]
    if not any(states(text, allowed, forbidden) for text in texts):
        return None
    if stopped_elsewhere(source, guard, left, value, forbidden):
        return None
    if bound_forbidden:
        return toggle
    if kind_of(source, value) == "float" or source.text(bound) != str(number):
        return None
    return source.replace(bound, str(forbidden))


def one_further(
    source: Source, guard: ast.If, value: ast.expr, bound: ast.expr, is_minimum: bool
) -> Proposal | None:
    """`len(x) > limit` becomes `len(x) > limit + 1`, where the message quotes the limit."""
    if not isinstance(bound, ast.Name | ast.Attribute):
        return None
    function = function_of(source, guard)
    given = function is not None and dotted(value) in parameters(function)
    if called(value) != "len" and not (given and kind_of(source, value) == "int"):
        return None  # A counter's cap is arbitrary.
    quoted = (each for statement in guard.body for each in source.walk(statement, type(bound)))
    if shape(bound) not in map(shape, quoted):
        return None
    return source.replace(bound, f"{source.text(bound)} {'-' if is_minimum else '+'} 1")


def about(source: Source, guard: ast.If, value: ast.expr) -> list[str]:
    """The docstring's sentences that give a rule for the value."""
    name = source.text(value).lower()
    sentences = re.split(r"\. | :param ", docstring(source, guard).lower())
    return [each for each in sentences if "must" in each and name in re.findall(r"\w+", each)]


def states(text: str, allowed: int, forbidden: int) -> bool:
    spelled = {word: number for number, word in enumerate(NUMBERS.split())}
    numbers = {int(found) for found in re.findall(r"(?<![\w%{])-?\d{1,18}\b", text)}
    numbers |= {spelled[word] for word in re.findall(r"\w+", text) if word in spelled}
    if forbidden in numbers:
        return bool(STRICT.search(text)) and "equal" not in text
    words = WORDS.get((allowed, forbidden))
    return allowed in numbers or bool(words and re.search(words, text))


def stopped_elsewhere(
    source: Source, guard: ast.If, own: ast.expr, value: ast.expr, forbidden: int
) -> bool:
    """Whether the forbidden value never gets here, or is turned away by another test."""
    if called(value) == "len" and forbidden < 0:
        return True
    if holds(guard.test, value, forbidden) is False:
        return True
    above = set(ancestors(source, own))
    for test, rejects in terms(guard.test):
        beside = test not in above and source.parent(test) in above
        either = isinstance(getattr(source.parent(test), "op", None), ast.Or) == rejects
        if beside and either and holds(test, value, forbidden) is rejects:
            return True
    for other in source.walk(function_of(source, guard) or source.tree, ast.If):
        result = holds(other.test, value, forbidden) if other is not guard else None
        if other in above:
            if result is above.isdisjoint(other.body):
                return True
        elif result and isinstance(other.body[-1], ast.Raise | ast.Return):
            return True
    return False
