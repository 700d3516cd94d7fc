"""A guard is negated, so that its own message or body contradicts it."""

import ast
import re
from collections.abc import Iterator

from mutationlab.planting.source import Edit, Source
from mutationlab.planting.syntax.excerpts import followers, lines_of
from mutationlab.planting.syntax.guards import negated
from mutationlab.planting.syntax.intent import words
from mutationlab.planting.syntax.tree import called, dotted, function_of, is_none

OPPOSITES: dict[type, tuple[str, str]] = {
    ast.Eq: ("==", "!="),
    ast.NotEq: ("!=", "=="),
    ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"),
    ast.In: ("in", "not in"),
    ast.NotIn: ("not in", "in"),
    ast.Lt: ("<", ">="),
    ast.GtE: (">=", "<"),
    ast.Gt: (">", "<="),
    ast.LtE: ("<=", ">"),
}
QUOTED = re.compile(r""""[^"\n]* [^"\n]*"|'[^'\n]* [^'\n]*'""")
STATES_A_RULE = re.compile(
    r"must|cannot|can't|n't |requir|missing|empty|invalid|unknown|already|only|expected|too "
    r"|\bnot?\b|exceed|insufficient|need|should|\b(?:in|un)[a-z]{5}"
)
ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
NAMES_A_BOUND = re.compile(r"insufficient|not enough|negative|positive|exceed|too \w")
FILLER = {"self", "not", "is", "in", "the", "a", "of", "to", "none", "len", "get", "s", "has"}


def sites(source: Source) -> Iterator[Edit | None]:
    for guard in source.nodes(ast.If):
        test, first = guard.test, guard.body[0]
        if guard.orelse or type(test) is ast.BoolOp or test.lineno != test.end_lineno:
            continue
        if type(first) is ast.Raise:
            contradicted = message_contradicts(source, test, first)
        else:
            contradicted = len(guard.body) == 1 and body_contradicts(test, first)
        # Outside a function, the import itself would fail.
        if contradicted and function_of(source, guard):
            yield inverted(source, test)


def message_contradicts(source: Source, test: ast.expr, refusal: ast.Raise) -> bool:
    """Whether the message names a bound, or states a rule about something that the test names."""
    message = " ".join(QUOTED.findall(lines_of(source, refusal))).lower()
    if type(getattr(test, "ops", [None])[0]) in ORDERINGS and NAMES_A_BOUND.search(message):
        return True
    if dotted(negated(test)) and "empty" in message:
        return True
    if not STATES_A_RULE.search(message):
        return False
    named = set(words(source.text(test))) - FILLER
    return any(followers(message, word) for word in named)


def body_contradicts(test: ast.expr, statement: ast.stmt) -> bool:
    """Whether the body fills in just what the test found missing, or uses what it found there."""
    target: ast.expr | None
    value: ast.expr | None
    if type(statement) is ast.Assign:
        target, value = statement.targets[0], statement.value
    elif type(statement) is ast.Return or type(statement) is ast.Expr:
        target, value = None, statement.value
    else:
        return False
    if type(test) is not ast.Compare:
        if missing := negated(test):
            return type(target) is ast.Attribute and is_same(missing, target)
        return type(value) is ast.Call and is_handed_over(test, value)
    op, left, right = type(test.ops[0]), test.left, test.comparators[0]
    if op is ast.Is and is_none(right):
        # A local that lacks a computed default would crash the first call.
        is_quiet = type(target) is ast.Attribute or type(value) is ast.Constant
        return is_quiet and is_same(left, target)
    if op is ast.IsNot and is_none(right):
        return type(target) in (ast.Attribute, ast.Subscript) and is_same(left, value)
    item = target if op is ast.NotIn else value if op is ast.In else None
    return type(item) is ast.Subscript and is_same(item.value, right) and is_same(item.slice, left)


def is_handed_over(subject: ast.expr, call: ast.Call) -> bool:
    return (
        called(call) in ("append", "add") and len(call.args) == 1 and is_same(subject, call.args[0])
    )


def is_same(one: ast.AST, other: ast.AST | None) -> bool:
    return type(one) is type(other) and dotted(one) == dotted(other) != ""


def inverted(source: Source, test: ast.expr) -> Edit | None:
    if isinstance(test, ast.Compare):
        if len(test.ops) > 1:
            return None
        old, new = OPPOSITES[type(test.ops[0])]
        return source.replace_between(test.left, test.comparators[0], old, new, (old, new))
    subject = negated(test) or test
    if not isinstance(subject, ast.Name | ast.Attribute | ast.Call):
        return None
    # Calls are balanced apart from names, or the rarer pairing would mark the plant.
    kind = "call" if isinstance(subject, ast.Call) else "name"
    text, sides = source.text(subject), (kind, f"not {kind}")
    if subject is test:
        return source.replace(test, f"not {text}", sides)
    return source.replace(test, text, (sides[1], sides[0]))
