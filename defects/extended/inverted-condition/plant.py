"""A guard is negated, so that its own message or body contradicts it.

Planted: the guard's message states the rule; or its body fills in what was missing; or one branch
uses the value or key that the test shows to be there, and the other does not.

Refused: compound tests, a message about something else, code that runs on import.
"""

import ast
import re
from collections.abc import Iterator
from itertools import islice

from mutationlab.syntax import (
    Proposal,
    Source,
    called,
    dotted,
    function_of,
    is_dereferenced,
    is_none,
    is_read,
    last_name,
    negated,
    next_step,
    shape,
    steps,
    uses,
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
WHOLE_WORD = re.compile(r"(?<![\w.])\w+")
STATES_A_RULE = re.compile(
    r"must|cannot|can't|n't |requir|missing|empty|invalid|unknown|already|only|expected|too "
    r"|\bnot?\b|exceed|insufficient|need|should|\b(?:in|un)[a-z]{5}"
)
ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
NAMES_A_BOUND = re.compile(r"insufficient|not enough|negative|positive|exceed|too \w")
SHOWS_PRESENCE = (ast.In, ast.IsNot, ast.NotEq)
MOST_USES = 20  # A branch with more uses of a container is too long to contradict a test.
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
    said = sentences(source, refusal)
    if type(getattr(test, "ops", [None])[0]) in ORDERINGS and NAMES_A_BOUND.search(said):
        return True
    if dotted(negated(test)) and "empty" in said:
        return True
    if not STATES_A_RULE.search(said):
        return False
    named = set(words(source.text(test))) - FILLER  # It is on one line, so it has no comment.
    return not named.isdisjoint(WHOLE_WORD.findall(said))


def sentences(source: Source, refusal: ast.Raise) -> str:
    """Its strings of several words, with the names in an f-string's fields. In lower case."""
    found = []
    for node in source.walk(refusal):
        if type(node) is ast.Constant:
            if type(node.value) is str and " " in node.value:
                found.append(node.value)
        elif type(node) is ast.FormattedValue:
            found += (each.id for each in source.walk(node, ast.Name))
    return " ".join(found).lower()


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
    if is_member and not dotted(right):
        return False
    body, other = steps(guard.body), steps(guard.orelse)
    if not guard.orelse and body and type(body[-1]) in EXITS:
        following = next_step(source, guard)
        if following and source.parent(following) is source.parent(guard):
            other = [following]
    there, missing = (body, other) if op in SHOWS_PRESENCE else (other, body)
    if is_member:
        return key_contradicts(source, left, dotted(right), there, missing)
    if not there or not missing:
        return False
    name = dotted(left)
    opening = opening_uses(source, there[0], name)
    if not opening or not all(map(is_read, opening)):
        return False
    if any(uses(source, name, missing[0], missing[-1])):
        return False
    # Code below an early exit may be meant for None too, unless it would fail on it.
    return bool(guard.orelse) or any(is_dereferenced(source, use) for use in opening)


def key_contradicts(
    source: Source, key: ast.expr, holder: str, there: list[ast.stmt], missing: list[ast.stmt]
) -> bool:
    """Whether the key is added where it is missing, or read only where it is there."""
    if missing and is_added(missing[0], holder, key):
        return True
    opening = opening_uses(source, there[0], holder) if there else []
    items = [item for use in opening if (item := item_at(source, use, key))]
    if not items or any(is_assigned(source, item) for item in items):
        return False
    if not missing:
        return True
    others = list(islice(uses(source, holder, missing[0], missing[-1]), MOST_USES + 1))
    if len(others) > MOST_USES:
        return False
    for use in others:
        if (item := item_at(source, use, key)) and not is_assigned(source, item):
            return False
    return True


def item_at(source: Source, holder: ast.expr, key: ast.expr) -> ast.Subscript | None:
    """`holder[key]`, if that is how the holder is used."""
    item = source.parent(holder)
    if isinstance(item, ast.Subscript) and item.value is holder:
        return item if source.text(item.slice) == source.text(key) else None
    return None


def is_assigned(source: Source, item: ast.Subscript) -> bool:
    return not is_read(item) and isinstance(source.parent(item), ast.Assign)


def is_absence(op: type, value: ast.expr) -> bool:
    """A comparison with None, or with a marker that is named for a value that was not given."""
    return op not in ORDERINGS and (is_none(value) or bool(MARKER.fullmatch(last_name(value))))


def opening_uses(source: Source, first: ast.stmt, name: str) -> list[ast.expr]:
    """The uses of a name on a statement's first line. None at all if it makes a choice there."""
    if isinstance(first, ast.For):
        heads: list[ast.AST] = [first.iter]
    elif isinstance(first, ast.With):
        heads = [item.context_expr for item in first.items]
    elif hasattr(first, "body") or isinstance(first, ast.Match):
        return []
    else:
        heads = [first]
    found = [use for head in heads for use in uses(source, name, head)]
    if found and any(makes_choice(node) for head in heads for node in source.walk(head)):
        return []
    return [use for use in found if use.lineno == first.lineno]


def makes_choice(node: ast.AST) -> bool:
    return isinstance(node, ast.IfExp | ast.BoolOp) or bool(getattr(node, "ifs", None))


def is_added(statement: ast.stmt, holder: str, key: ast.expr) -> bool:
    """`seen_add` is the usual name for `seen.add`, once looked up."""
    match statement:
        case ast.Expr(ast.Call(method, [item], [])):
            adders = (f"{holder}.add", f"{holder}.append", f"{holder}_add")
            return dotted(method) in adders and shape(item) == shape(key)
    return False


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
