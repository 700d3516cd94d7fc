"""A guard is negated, so that its own message or body contradicts it."""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Proposal,
    Source,
    called,
    dotted,
    followers,
    function_of,
    is_looked_into,
    is_none,
    last_name,
    lines_of,
    negated,
    siblings,
    words,
)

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
SHOWS_PRESENCE = (ast.In, ast.IsNot, ast.NotEq)
EXITS = (ast.Return, ast.Raise, ast.Continue)
MARKER = re.compile(r"_*(?:no_\w+|not_(?:set|given|provided)|missing|sentinel|marker|unset)", re.I)
FILLER = {"self", "not", "is", "in", "the", "a", "of", "to", "none", "len", "get", "s", "has"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for guard in source.nodes(ast.If):
        test, first = guard.test, guard.body[0]
        if type(test) is ast.BoolOp or test.lineno != test.end_lineno:
            continue
        if type(test) is ast.Compare and branches_contradict(source, guard, test):
            contradicted = True
        elif guard.orelse:
            continue
        elif type(first) is ast.Raise:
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
    if op is ast.NotIn and type(target) is ast.Subscript:
        return is_same(target.value, right) and is_same(target.slice, left)
    return False


def branches_contradict(source: Source, guard: ast.If, test: ast.Compare) -> bool:
    """Whether one branch starts by using what the test shows to be there, and the other cannot."""
    op, left, right = type(test.ops[0]), test.left, test.comparators[0]
    is_member = op is ast.In or op is ast.NotIn
    if not is_member and (type(left) is not ast.Name or not is_absence(op, right)):
        return False
    other = guard.orelse
    if not other and type(guard.body[-1]) in EXITS:
        other = siblings(source, guard)[1][:1]
    there, missing = (guard.body, other) if op in SHOWS_PRESENCE else (other, guard.body)
    if is_member:
        if not (holder := dotted(right)):
            return False
        item = source.text(left)
        if missing and opening(source, missing).startswith(adding(holder, item)):
            return True
        use = f"{holder}[{item}]"
        text = opening(source, there) if there else ""
        is_used = bool(followers(text, use)) and not text.startswith(f"{use} = ")
        if not is_used or not missing:
            return is_used
        return use not in lines_of(source, missing[0], missing[-1]).replace(f"{use} = ", "")
    if not there or not missing:
        return False
    name, text = dotted(left), opening(source, there)
    if followers(lines_of(source, missing[0], missing[-1]), name) or text.startswith(f"{name} = "):
        return False
    # Code below an early exit may be meant for None too, unless it would fail on it.
    return bool(followers(text, name)) if guard.orelse else is_looked_into(text, name)


def is_absence(op: type, value: ast.expr) -> bool:
    """A comparison with None, or with a marker that is named for a value that was not given."""
    return op not in ORDERINGS and (is_none(value) or bool(MARKER.fullmatch(last_name(value))))


def opening(source: Source, block: list[ast.stmt]) -> str:
    """The first line of a block, less what is inside quotes, comments and conditions."""
    first = block[0]
    text = source.lines[first.lineno - 1].strip().partition("  #")[0]
    is_conditional = type(first) is ast.If or " if " in text or " or " in text or " and " in text
    return "" if is_conditional else QUOTED.sub("", text)


def adding(holder: str, item: str) -> tuple[str, ...]:
    """`seen_add` is the usual name for `seen.add`, once looked up."""
    return tuple(f"{holder}{method}({item})" for method in (".add", ".append", "_add"))


def is_handed_over(subject: ast.expr, call: ast.Call) -> bool:
    return (
        called(call) in ("append", "add") and len(call.args) == 1 and is_same(subject, call.args[0])
    )


def is_same(one: ast.AST, other: ast.AST | None) -> bool:
    return type(one) is type(other) and dotted(one) == dotted(other) != ""


def inverted(source: Source, test: ast.expr) -> Proposal | None:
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
