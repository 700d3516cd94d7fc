"""A guard that raises lets one forbidden value through, and its message still states the rule.

Planted: one forbidden value passes a guard that raises, and the message or docstring states the
rule.

Refused: versions, clocks, a value that another test refuses, a message that fits the plant; a cap
that the code picked for itself and nothing depends on, a cap on nesting or retries, a literal cap
of 1,000 items or more.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Proposal,
    Source,
    assigned,
    called,
    docstring_prose,
    dotted,
    enclosing,
    function_of,
    holds,
    integer,
    is_parameter,
    is_read,
    is_within,
    kind_of,
    last_name,
    latest,
    message,
    names_in,
    per_file,
    position,
    shape,
    statement_of,
    steps,
    strings_in,
    terms,
    uses,
    words,
)

SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
TOGGLED = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
NO_EDGE = re.compile(r"version|time\(|monotonic|now\b|deadline|clock|elapsed|expir", re.IGNORECASE)
STRICT = re.compile(
    r"\b(must|should|needs? to|has to) (be |have )?(strictly )?"
    r"((greater|less|more|fewer|larger|smaller|higher|lower) than|before|after|above|below|[<>] )"
)
# A cap on these only stops a runaway, so one more harms nothing.
RUNAWAY = {"depth", "deep", "deeply", "nesting", "nested", "level", "levels", "recursion"}
RUNAWAY |= {"iterations", "hops", "redirects", "retries"}
LARGE = 1000  # A cap of this many items is a round guess.
MOST_TESTS = 20  # With more tests of one value, it is too hard to tell what they leave.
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
                if type(op) in SIGNS and not NO_EDGE.search(spelled(source, test)):
                    yield loosened(source, guard, left, SIGNS[type(op)], right, rejects)


def spelled(source: Source, test: ast.expr) -> str:
    """The names and keys in a test, with `(` after each name that is called."""
    calls = [f"{called(each)}(" for each in source.walk(test, ast.Call)]
    return " ".join([*calls, *strings_in(source, test), *names_in(source, test)])


def loosened(
    source: Source, guard: ast.If, left: ast.expr, sign: str, right: ast.expr, rejects: bool
) -> Proposal | None:
    """`rejects` tells whether the guard raises when the comparison is true."""
    on_right = integer(left) is None and not (last_name(left).isupper() and integer(right) is None)
    value, bound = (left, right) if on_right else (right, left)
    if isinstance(bound, ast.Tuple):
        return None
    said = message(source, steps(guard.body)).lower()
    is_minimum = (("<" in sign) == on_right) == rejects
    if not is_minimum and is_arbitrary_cap(source, guard, value, bound, said):
        return None
    bound_forbidden = ("=" in sign) == rejects
    toggle = source.replace_between(left, right, sign, TOGGLED[sign])
    number = integer(bound)
    if number is None:
        if bound_forbidden:
            if not STRICT.search(said) or "equal" in said:
                return None
            return None if "set" in (kind_of(source, left), kind_of(source, right)) else toggle
        return one_further(source, guard, value, bound, is_minimum)
    outward = -1 if is_minimum else 1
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


def is_arbitrary_cap(
    source: Source, guard: ast.If, value: ast.expr, bound: ast.expr, said: str
) -> bool:
    """Whether the code picked this upper limit for itself, and nothing else depends on it."""
    if is_parameter(source, bound):
        return False  # The caller chose it.
    names = " ".join(names_in(source, value) | names_in(source, bound))
    if not RUNAWAY.isdisjoint(words(f"{names} {said}")):
        return True
    if (number := integer(bound)) is not None:
        return called(value) == "len" and number >= LARGE
    if not is_own_constant(source, bound):
        return False
    is_promised = last_name(bound) in re.findall(r"\w+", docstring_prose(source, guard))
    return not is_promised and not sizes_something(source, dotted(bound))


def is_own_constant(source: Source, bound: ast.expr) -> bool:
    """By its name or by its value. What is read from settings is the user's choice."""
    if not dotted(bound) or not {"settings", "config"}.isdisjoint(words(dotted(bound))):
        return False
    if last_name(bound).isupper() or last_name(bound).startswith("_"):
        return True
    if isinstance(bound, ast.Name):
        value = latest(source, bound)
        return value is not None and not names_in(source, value)
    return is_fixed_field(source, last_name(bound))


@per_file
def is_fixed_field(source: Source, name: str) -> bool:
    """Whether the file sets this attribute, and only ever to a number."""
    targets = [use for use in uses(source, f".{name}", source.tree) if not is_read(use)]
    for use in uses(source, name, source.tree):
        if not is_read(use) and not function_of(source, use):
            targets.append(use)
    return bool(targets) and all(integer(assigned(source, each)) is not None for each in targets)


@per_file
def sizes_something(source: Source, name: str) -> bool:
    """Whether the limit has a use outside tests and messages, which one more would not fit."""
    for use in uses(source, name, source.tree):
        if not is_read(use) or not function_of(source, use):
            continue
        statement = statement_of(source, use)
        if enclosing(source, use, ast.Compare, ast.JoinedStr) or isinstance(statement, ast.If):
            continue
        guard = source.parent(statement)
        if isinstance(guard, ast.If) and any(isinstance(each, ast.Raise) for each in guard.body):
            continue
        if hasattr(statement, "body") or not message(source, [statement]):
            return True
    return False


def one_further(
    source: Source, guard: ast.If, value: ast.expr, bound: ast.expr, is_minimum: bool
) -> Proposal | None:
    """`len(x) > limit` becomes `len(x) > limit + 1`, where the message quotes the limit."""
    if not isinstance(bound, ast.Name | ast.Attribute):
        return None
    is_given_number = is_parameter(source, value) and kind_of(source, value) == "int"
    if called(value) != "len" and not is_given_number:
        return None  # A counter's cap is arbitrary.
    quoted = (each for statement in guard.body for each in source.walk(statement, type(bound)))
    if shape(bound) not in map(shape, quoted):
        return None
    return source.replace(bound, f"{source.text(bound)} {'-' if is_minimum else '+'} 1")


def about(source: Source, guard: ast.If, value: ast.expr) -> list[str]:
    """The docstring's sentences that give a rule for the value."""
    name = source.text(value).lower()
    sentences = re.split(r"\. | :param ", docstring_prose(source, guard).lower())
    return [each for each in sentences if "must" in each and name in re.findall(r"\w+", each)]


def states(text: str, allowed: int, forbidden: int) -> bool:
    by_word = {word: number for number, word in enumerate(NUMBERS.split())}
    numbers = {int(found) for found in re.findall(r"(?<![\w%{])-?\d{1,18}\b", text)}
    numbers |= {by_word[word] for word in re.findall(r"\w+", text) if word in by_word}
    if forbidden in numbers:
        return bool(STRICT.search(text)) and "equal" not in text
    wording = WORDS.get((allowed, forbidden))
    return allowed in numbers or bool(wording and re.search(wording, text))


def stopped_elsewhere(
    source: Source, guard: ast.If, own: ast.expr, value: ast.expr, forbidden: int
) -> bool:
    """Whether the forbidden value never gets here, or is turned away by another test."""
    if called(value) == "len" and forbidden < 0:
        return True
    if holds(guard.test, value, forbidden) is False:
        return True
    for test, rejects in terms(guard.test):
        beside = not is_within(own, test) and is_within(own, source.parent(test) or test)
        either = isinstance(getattr(source.parent(test), "op", None), ast.Or) == rejects
        if beside and either and holds(test, value, forbidden) is rejects:
            return True
    others = tests_in(source, function_of(source, guard) or source.tree).get(shape(value), [])
    if len(others) > MOST_TESTS:
        return True
    for other in others:
        result = holds(other.test, value, forbidden)
        if other is guard or result is None:
            continue
        if is_within(guard, other):
            is_in_else = bool(other.orelse) and position(guard) >= position(other.orelse[0])
            if result is is_in_else:
                return True
        elif result and any(isinstance(each, ast.Raise | ast.Return) for each in other.body):
            return True
    return False


@per_file
def tests_in(source: Source, scope: ast.AST) -> dict[object, list[ast.If]]:
    """A scope's `if` statements, by the shape of each value that they may test."""
    table: dict[object, list[ast.If]] = {}
    for branch in source.walk(scope, ast.If):
        shapes: set[object] = set()
        for test, _ in terms(branch.test):
            if isinstance(test, ast.Compare):
                shapes.update(map(shape, [test.left, *test.comparators]))
            elif not isinstance(test, ast.BoolOp):  # The truth of `x` also tests `len(x)`.
                length = ast.Call(ast.Name("len", ast.Load()), [test], [])
                shapes.update((shape(test), shape(length)))
        for each in shapes:
            table.setdefault(each, []).append(branch)
    return table
