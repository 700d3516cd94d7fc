"""`is None` becomes a truth test where 0 or False is a real value, and the reverse."""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Function,
    Proposal,
    Source,
    bindings,
    called,
    docstring,
    dotted,
    followers,
    function_of,
    is_looked_into,
    is_none,
    kind_of,
    last_name,
    latest,
    lines_after,
    lines_of,
    negated,
    operands,
    position,
)

_QUANTITIES = """
timeout limit offset index idx pos position start stop count retries delay ttl age seed precision
places depth priority threshold min max minimum maximum min_value max_value discount price amount
quantity score balance default seconds
"""
QUANTITIES = tuple(f"_{word}" for word in _QUANTITIES.split())
NONE_TESTS = (ast.Is, ast.IsNot)
ANNOTATED = re.compile(r": (?:int|float|bool|Optional|t\.|typing\.|Decimal|None \|)")
ZERO_MEANS = re.compile(r"0(?<=[ `]0)`* (?:for|to|[a-z]{3,}s)\b")  # As in "0 means no wait".
ZERO_IS_ABSURD = re.compile(r"width|height|size|length|port|id$|step|line|year|month|day|^n$|nargs")
ZERO_IS_NEUTRAL = re.compile(r"start|offset|^pos|^min_(?!value)|delay|discount")
SCALAR = re.compile(r"(?:\w+\.)?(?:Optional\[)?(?:None \| )?(?:int|float|bool|Decimal)\b")
FALSY = re.compile(r"""(?:= |return |else )(?:0|0\.0|False|""|'')(?![\w.])""")
SAYS_EMPTY = re.compile(r"\b(?:empty|blank|at least one)\b", re.IGNORECASE)
KINDS = {"list", "dict", "set", "str", "bytes", "int", "float"}
NEVER_NONE = {"split", "splitlines", "strip", "rstrip", "lstrip", "findall", "fetchall", "tuple"}


def sites(source: Source) -> Iterator[Proposal | None]:
    may_tell = bool(ANNOTATED.search(source.code) or ZERO_MEANS.search(source.code))
    for branch in source.nodes(ast.If) + source.nodes(ast.IfExp, near=" None else"):
        for test in operands(branch.test):
            if type(test) is ast.Compare:
                is_none_test = type(test.ops[0]) in NONE_TESTS and is_none(test.comparators[0])
                if is_none_test and (may_tell or f"_{last_name(test.left)}".endswith(QUANTITIES)):
                    yield as_truth_test(source, branch, test)
            elif type(branch) is ast.If and type(subject := negated(test) or test) is ast.Name:
                yield as_none_test(source, branch, test, subject)


def as_truth_test(source: Source, branch: ast.If | ast.IfExp, test: ast.Compare) -> Proposal | None:
    name, function = dotted(test.left), function_of(source, branch)
    # Private state may be kept away from 0 by the rest of its class.
    if not name or "._" in name or not function or not may_be_zero(source, function, test.left):
        return None
    text = lines_of(source, branch)
    # With a falsy fallback, or a second test of the value, 0 may end up just where it did.
    if FALSY.search(text) or len(followers(source.text(branch.test), name)) > 1:
        return None
    is_neutral = ZERO_IS_NEUTRAL.search(last_name(test.left))
    if isinstance(test.ops[0], ast.Is):
        if is_neutral and isinstance(branch, ast.If) and branch.orelse:
            return None  # With an offset of 0, the two branches may well agree.
        if f"return {name}\n" in text or source.text(test) != f"{name} is None":
            return None
        return source.replace(test, f"not {name}", ("is None", "not"))
    first = branch.body[0] if isinstance(branch, ast.If) else branch.body
    if is_neutral or isinstance(first, ast.If | ast.AugAssign):
        return None
    if f" {name} = " in text or source.text(test) != f"{name} is not None":
        return None
    return source.replace(test, name, ("is not None", "truth"))


def may_be_zero(source: Source, function: Function, subject: ast.expr) -> bool:
    """Whether its annotation, its name or the docstring shows that 0 or False makes sense."""
    name = last_name(subject)
    args = function.args.args + function.args.kwonlyargs if type(subject) is ast.Name else []
    if declared := next((each.annotation for each in args if each.arg == name), None):
        if SCALAR.match(source.text(declared).strip("\"'")):
            return not ZERO_IS_ABSURD.search(name)
        if "Any" not in source.text(declared):
            return False
    if not f"_{name}".endswith(QUANTITIES):
        sentences = docstring(source, subject).split(". ")
        if not any(ZERO_MEANS.search(each) and followers(each + " ", name) for each in sentences):
            return False
    return not is_looked_into(lines_of(source, function), dotted(subject))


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
        guarded = lines_of(source, branch, branch.test if hasattr(first, "body") else first)
        # A filtered list is so often empty that the first call would crash.
        if not breaks_on_empty(guarded, name) or type(latest(source, subject)) is ast.ListComp:
            return None
        edit = source.replace(test, f"{name} is not None", (f"truth{kind}", "is not None"))
    else:
        leaves = isinstance(last, ast.Raise | ast.Return | ast.Continue) and test is branch.test
        if not leaves or not (function := function_of(source, branch)):
            return None
        named = isinstance(last, ast.Raise) and SAYS_EMPTY.search(lines_of(source, last))
        if not named and not breaks_on_empty(lines_after(source, branch, function), name):
            return None
        edit = source.replace(test, f"{name} is None", (f"not{kind}", "is None"))
    return edit if may_be_empty(source, subject) else None


def may_be_empty(source: Source, subject: ast.Name) -> bool:
    """A match or a database row is either None or true, so both tests would be the same."""
    if (value := latest(source, subject)) is not None:
        return called(value) in NEVER_NONE or kind_of(source, value) in KINDS
    function = function_of(source, subject)
    bound = bindings(source, function, subject.id) if function else []
    earlier = [each for each in bound if position(each) < position(subject)]
    if len(earlier) == 1 and isinstance(earlier[0], ast.arg):
        return not subject.id.endswith(("match", "row"))
    return kind_of(source, subject) in KINDS


def breaks_on_empty(text: str, name: str) -> bool:
    if f"{name}[" not in text and f"({name})" not in text and f"/ {name}" not in text:
        return False
    uses = (f"{name}[0]", f"{name}[-1]", f"max({name})", f"min({name})")
    return any(followers(text, use) for use in (*uses, f"/ len({name})", f"/ {name}"))
