"""`is None` becomes a truth test where 0 or False is a real value, and the reverse.

Planted: an annotation, a name or the docstring shows that 0 or `False` is a real value. In reverse:
the guard's message says "empty", or it protects `x[0]` or a division.

Refused: the fallback is falsy too; 0 is absurd (a width) or changes nothing (an offset); the value
is never empty (a match, a split on a separator); `/` may join a path; 0 has a branch of its own.
"""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterator

from mutationlab.syntax import (
    Function,
    Proposal,
    Source,
    assigned,
    bindings,
    called,
    docstring_prose,
    dotted,
    function_of,
    integer,
    is_dereferenced,
    is_none,
    is_read,
    is_under_test,
    is_used_after,
    is_within,
    kind_of,
    last_name,
    latest,
    mentions,
    message,
    names_in,
    negated,
    operands,
    per_file,
    position,
    statement_of,
    steps,
    string,
    uses,
    words,
)

_QUANTITIES = """
timeout limit offset index idx pos position start stop count retries delay ttl age seed precision
places depth priority threshold min max minimum maximum min_value max_value discount price amount
quantity score balance default seconds
"""
QUANTITIES = tuple(f"_{word}" for word in _QUANTITIES.split())
NONE_ELSE = re.compile(r"None(?:[\s)]|#.*)++else\b")
NONE_TESTS = (ast.Is, ast.IsNot)
ZERO_MEANS = re.compile(r"0(?<=[ `]0)`* (?:for|to|[a-z]{3,}s)\b")  # As in "0 means no wait".
ZERO_IS_ABSURD = re.compile(r"width|height|size|length|port|id$|step|line|year|month|day|^n$|nargs")
ZERO_IS_NEUTRAL = re.compile(r"start|offset|^pos|^min_(?!value)|delay|discount")
SCALAR = re.compile(r"(?:\w+\.)?(?:Optional\[)?(?:None \| )?(?:int|float|bool|Decimal)\b")
# In `a / b`, these show that it is a division, and not the joining of a path.
NUMERIC = {
    "total",
    "sum",
    "count",
    "n",
    "num",
    "number",
    "size",
    "amount",
    "divisor",
    "denominator",
}
NUMERIC |= {"rate", "weight", "scale", "factor", "elapsed", "seconds", "len", "float", "int"}
PATHS = {"path", "dir", "directory", "folder", "root", "file", "name", "url", "home"}
# Saves time: text without one of these holds no use that fails on an empty value.
MAY_BREAK = re.compile(r"[01][\s)]*\]|/|m(?:ax|in)\b")
LONG_STATEMENT = 30  # Lines.
RECENT_USES = 10
SAYS_EMPTY = re.compile(r"\b(?:empty|blank|at least one)\b", re.IGNORECASE)
KINDS = {"list", "dict", "set", "str", "bytes", "int", "float"}
NEVER_NONE = {"split", "splitlines", "strip", "rstrip", "lstrip", "findall", "fetchall", "tuple"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for branch in source.nodes(ast.If):
        for test in operands(branch.test):
            if type(test) is ast.Compare:
                if type(test.ops[0]) in NONE_TESTS and is_none(test.comparators[0]):
                    yield as_truth_test(source, branch, test)
            elif type(subject := negated(test) or test) is ast.Name:
                yield as_none_test(source, branch, test, subject)
    for choice in source.nodes(ast.IfExp, near=NONE_ELSE):
        match choice.test:
            case ast.Compare(_, [ast.Is() | ast.IsNot()], [ast.Constant(None)]) as test:
                yield as_truth_test(source, choice, test)


def as_truth_test(source: Source, branch: ast.If | ast.IfExp, test: ast.Compare) -> Proposal | None:
    name, function = dotted(test.left), function_of(source, branch)
    # Private state may be kept away from 0 by the rest of its class.
    if not name or "._" in name or not function or not may_be_zero(source, function, test.left):
        return None
    whole = statement_of(source, branch)
    # With a falsy fallback, or a second test of the value, 0 may end up just where it did.
    if has_falsy_value(source, function, whole) or len([*uses(source, name, branch.test)]) > 1:
        return None
    is_neutral = ZERO_IS_NEUTRAL.search(last_name(test.left))
    if isinstance(test.ops[0], ast.Is):
        if is_neutral and isinstance(branch, ast.If) and branch.orelse:
            return None  # With an offset of 0, the two branches may well agree.
        if any(isinstance(source.parent(use), ast.Return) for use in uses(source, name, whole)):
            return None
        if source.text(test) != f"{name} is None":
            return None
        return source.replace(test, f"not {name}", ("is None", "not"))
    if is_neutral or (isinstance(branch, ast.If) and may_ignore_zero(branch, name)):
        return None
    if not all(map(is_read, uses(source, name, whole))):
        return None
    if source.text(test) != f"{name} is not None":
        return None
    return source.replace(test, name, ("is not None", "truth"))


def may_ignore_zero(branch: ast.If, name: str) -> bool:
    """Whether the body starts by testing again, or by adding the value."""
    match steps(branch.body):
        case [] | [ast.If() | ast.AugAssign(), *_]:
            return True
        case [ast.Assign([target], ast.BinOp(same, ast.Add() | ast.Sub(), added)), *_]:
            return dotted(target) == dotted(same) and dotted(added) == name
    return False


def has_falsy_value(source: Source, function: Function, statement: ast.stmt) -> bool:
    first, last = statement.lineno, statement.end_lineno or 0
    # Each `elif` holds the rest of its chain, so long statements share one look at the function.
    lines = falsy_lines(source, function if last - first > LONG_STATEMENT else statement)
    at = bisect_left(lines, first)
    return at < len(lines) and lines[at] <= last


@per_file
def falsy_lines(source: Source, scope: ast.stmt) -> list[int]:
    """Where 0, False or "" is assigned, returned, chosen or compared with."""
    holders = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Return, ast.IfExp, ast.Compare)
    literals = (each for each in source.walk(scope, ast.Constant) if each.value in (0, ""))
    return sorted(each.lineno for each in literals if isinstance(source.parent(each), holders))


def may_be_zero(source: Source, function: Function, subject: ast.expr) -> bool:
    """Whether its annotation, its name or the docstring shows that 0 or False makes sense."""
    name = last_name(subject)
    args = function.args.args + function.args.kwonlyargs if type(subject) is ast.Name else []
    if declared := next((each.annotation for each in args if each.arg == name), None):
        spelled = string(declared) or dotted(declared) or ast.unparse(declared)
        if SCALAR.match(spelled):
            return not ZERO_IS_ABSURD.search(name)
        if "Any" not in spelled:
            return False
    if not f"_{name}".endswith(QUANTITIES):
        # Most tests end here, before the docstring is read with care.
        if "0" not in (string(getattr(function.body[0], "value", None)) or ""):
            return False
        if name not in documented_with_zero(source, function):
            return False
    return not rules_out_zero(source, function, dotted(subject))


@per_file
def documented_with_zero(source: Source, function: Function) -> set[str]:
    """The words of the docstring's sentences that say what 0 means."""
    sentences = docstring_prose(source, function.body[0]).split(". ")
    return set(re.findall(r"\w+", " ".join(filter(ZERO_MEANS.search, sentences))))


@per_file
def rules_out_zero(source: Source, function: Function, name: str) -> bool:
    """Whether the function treats it as an object, or deals with 0 in a branch of its own."""
    for use in uses(source, name, function):
        match source.parent(use):
            case ast.Compare(_, [ast.Eq()], [zero]) if integer(zero) == 0:
                return True
            case _ if is_dereferenced(source, use):
                return True
    return False


def as_none_test(
    source: Source, branch: ast.If, test: ast.expr, subject: ast.Name
) -> Proposal | None:
    """An empty value gets past a guard that names it, or that protects `x[0]` or `1 / x`."""
    name, first, last = subject.id, branch.body[0], branch.body[-1]
    # The edit the other way is not made on plurals, so `items is None` must stay rare among plants.
    kind = " of a plural" if name.endswith("s") else ""
    if test is subject:
        if type(getattr(branch.test, "op", None)) is ast.Or:
            return None
        guarded: list[ast.expr] = []
        if test is not branch.test and MAY_BREAK.search(source.text(branch.test)):
            guarded += uses(source, name, branch.test)
        if not hasattr(first, "body") and MAY_BREAK.search(source.code, *source.span(first)):
            guarded += uses(source, name, first)
        if not any(breaks_on_empty(source, use) for use in guarded):
            return None
        # A filtered list is so often empty that the first call would crash.
        if type(latest(source, subject)) is ast.ListComp:
            return None
        edit = source.replace(test, f"{name} is not None", (f"truth{kind}", "is not None"))
    else:
        leaves = isinstance(last, ast.Raise | ast.Return | ast.Continue) and test is branch.test
        if not leaves or not function_of(source, branch):
            return None
        named = isinstance(last, ast.Raise) and SAYS_EMPTY.search(message(source, [last]))
        if not named and not is_used_after(source, name, branch, breaks_unguarded):
            return None
        edit = source.replace(test, f"{name} is None", (f"not{kind}", "is None"))
    is_one_line = test.lineno == test.end_lineno
    return edit if is_one_line and may_be_empty(source, subject) else None


def may_be_empty(source: Source, subject: ast.Name) -> bool:
    """A match or a database row is either None or true, so both tests would be the same."""
    function = function_of(source, subject)
    if function and is_known_to_be_filled(source, function, subject):
        return False
    bound = bindings(source, function, subject.id) if function else []
    earlier = bisect_left(bound, position(subject), key=position)
    if earlier and is_never_empty(source, assigned(source, bound[earlier - 1])):
        return False
    if (value := latest(source, subject)) is not None:
        if is_never_empty(source, value):
            return False
        return called(value) in NEVER_NONE or kind_of(source, value) in KINDS
    if earlier == 1 and isinstance(bound[0], ast.arg):
        return not subject.id.endswith(("match", "row"))
    return kind_of(source, subject) in KINDS


def is_known_to_be_filled(source: Source, function: Function, subject: ast.Name) -> bool:
    """Whether a line above has just added an item, or has turned an empty value away."""
    found = mentions(source, function, subject.id)
    at = bisect_left(found, position(subject), key=position)
    for use in reversed(found[max(at - RECENT_USES, 0) : at]):
        statement, method = statement_of(source, use), getattr(source.parent(use), "attr", "")
        if not is_read(use) or method in ("pop", "remove", "clear"):
            return False
        if not is_within(subject, source.parent(statement) or function):
            continue
        match statement:
            case ast.Expr() if method in ("append", "add", "insert"):
                return True
            case ast.Assert(test) if test is use:
                return True
            case ast.If(test, body) if negated(test) is use:
                if any(isinstance(each, ast.Raise | ast.Return | ast.Continue) for each in body):
                    return True
    return False


def is_never_empty(source: Source, value: ast.expr | None, depth: int = 4) -> bool:
    """Whether the way in which a value is made gives it at least one item, or keeps it from 0."""
    parts: list[ast.expr | None] = []
    match value:
        case ast.Constant(literal):
            return bool(literal)
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return any(not isinstance(item, ast.Starred) for item in items)
        case ast.Dict(keys):
            return any(keys)
        case ast.Call(_, given, keywords) if called(value) in ("split", "rsplit"):
            # Only a split on white space can give no part at all.
            separators = given[:1] + [each.value for each in keywords if each.arg == "sep"]
            return any(not is_none(separator) for separator in separators)
        case ast.Call() if called(value) in ("partition", "rpartition", "repr"):
            return True
        case ast.Call(ast.Name("list" | "tuple" | "set" | "sorted" | "reversed" | "len"), [whole]):
            parts = [whole]
        case ast.Call(ast.Name("map"), [_, whole]):
            parts = [whole]
        case ast.Call(ast.Name("max"), [one, other]) | ast.BinOp(one, ast.Add(), other):
            parts = [one, other]
        case ast.ListComp(_, [loop]) | ast.SetComp(_, [loop]) | ast.GeneratorExp(_, [loop]):
            parts = [] if loop.ifs else [loop.iter]
        case ast.Subscript(whole, ast.Slice(None, upper)) if (
            upper is None or (integer(upper) or 0) > 0
        ):
            parts = [whole]
        case ast.JoinedStr(pieces):
            parts = [*pieces]
        case ast.BoolOp(ast.Or(), [*_, fallback]):
            parts = [fallback]
        case ast.IfExp(_, one, other):
            # None is no empty value: both tests turn it away.
            sides = (side for side in (one, other) if not is_none(side))
            return depth > 0 and all(is_never_empty(source, side, depth - 1) for side in sides)
        case ast.Name():
            parts = [latest(source, value)]
    return depth > 0 and any(is_never_empty(source, part, depth - 1) for part in parts)


def breaks_on_empty(source: Source, use: ast.expr) -> bool:
    """`x[0]`, `x[-1]`, `max(x)`, `min(x)`, or a division by `x` or by `len(x)`."""
    user = source.parent(use)
    if isinstance(user, ast.Subscript):
        return user.value is use and integer(user.slice) in (0, -1)
    if isinstance(user, ast.Call):
        if len(user.args) != 1 or user.keywords:
            return False
        if dotted(user.func) == "len":
            return dividend(source, user) is not None
        return dotted(user.func) in ("max", "min")
    above = dividend(source, use)
    return above is not None and is_division(source, above, use)


def breaks_unguarded(source: Source, use: ast.expr) -> bool:
    return breaks_on_empty(source, use) and not is_under_test(source, dotted(use), use)


def dividend(source: Source, divisor: ast.expr) -> ast.expr | None:
    """`a` for `b` in `a / b` or `a // b`."""
    match source.parent(divisor):
        case ast.BinOp(left, ast.Div() | ast.FloorDiv(), right) if right is divisor:
            return left
    return None


def is_division(source: Source, left: ast.expr, right: ast.expr) -> bool:
    """`/` also joins paths, where an empty part changes nothing. So it must be shown to divide."""
    if isinstance(getattr(source.parent(right), "op", None), ast.FloorDiv):
        return True
    kinds = {kind_of(source, left), kind_of(source, right)}
    if kinds & {"int", "float"}:
        return True
    spelled = words(" ".join(names_in(source, left) | names_in(source, right)))
    if "str" in kinds or not PATHS.isdisjoint(spelled):
        return False
    return not NUMERIC.isdisjoint(spelled)
