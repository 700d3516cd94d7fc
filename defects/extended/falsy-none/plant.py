"""`is None` becomes a truth test where 0 or False is a real value, and the reverse."""

import ast
import re
from collections.abc import Iterator

from mutationlab.planting.source import Edit, Source
from mutationlab.planting.syntax.excerpts import followers, is_looked_into, lines_after, lines_of
from mutationlab.planting.syntax.guards import negated, operands
from mutationlab.planting.syntax.kinds import kind_of
from mutationlab.planting.syntax.tree import Function, dotted, function_of, is_none, last_name

ZERO_IS_REAL = re.compile(
    r"(?:^|_)(?:timeout|limit|offset|index|idx|pos|position|start|stop|end|count|retries|delay|ttl"
    r"|age|seed|precision|places|depth|priority|threshold|min|max|minimum|maximum|(?:min|max)_value"
    r"|discount|price|amount|quantity|score|balance|default|seconds)$"
)
ZERO_IS_ABSURD = re.compile(r"width|height|size|length|port|id$|step|line|year|month|day|^n$|nargs")
ZERO_IS_NEUTRAL = re.compile(r"start|offset|^pos|^min_(?!value)|delay|discount")
SCALAR = re.compile(r"(?:\w+\.)?(?:Optional\[)?(?:None \| )?(?:int|float|bool|Decimal)\b")
FALSY = re.compile(r"""(?:= |return |else )(?:0|0\.0|False|""|'')(?![\w.])""")
SAYS_EMPTY = re.compile(r"\b(?:empty|blank|at least one)\b", re.IGNORECASE)
SIZED = ("list", "dict", "set", "str", "bytes")


def sites(source: Source) -> Iterator[Edit | None]:
    for branch in source.nodes(ast.If) + source.nodes(ast.IfExp, near=" None else"):
        for test in operands(branch.test):
            if type(test) is ast.Compare:
                if is_none(test.comparators[0]) and type(test.ops[0]) in (ast.Is, ast.IsNot):
                    yield as_truth_test(source, branch, test)
            elif type(branch) is ast.If and type(subject := negated(test) or test) is ast.Name:
                yield as_none_test(source, branch, test, subject)


def as_truth_test(source: Source, branch: ast.If | ast.IfExp, test: ast.Compare) -> Edit | None:
    name, function = dotted(test.left), function_of(source, branch)
    if not name or not function or not may_be_zero(source, function, test.left):
        return None
    text = lines_of(source, branch)
    # With a falsy fallback, or a second test of the value, 0 may end up just where it did.
    if FALSY.search(text) or len(followers(source.text(branch.test), name)) > 1:
        return None
    if isinstance(test.ops[0], ast.Is):
        if f"return {name}\n" in text or source.text(test) != f"{name} is None":
            return None
        return source.replace(test, f"not {name}", ("is None", "not"))
    first = branch.body[0] if isinstance(branch, ast.If) else branch.body
    if ZERO_IS_NEUTRAL.search(last_name(test.left)) or isinstance(first, ast.If | ast.AugAssign):
        return None
    if f" {name} = " in text or source.text(test) != f"{name} is not None":
        return None
    return source.replace(test, name, ("is not None", "truth"))


def may_be_zero(source: Source, function: Function, subject: ast.expr) -> bool:
    """Whether its annotation or its name shows a number or a flag, for which 0 makes sense."""
    name = last_name(subject)
    args = function.args.args + function.args.kwonlyargs if type(subject) is ast.Name else []
    if declared := next((each.annotation for each in args if each.arg == name), None):
        if SCALAR.match(source.text(declared).strip("\"'")):
            return not ZERO_IS_ABSURD.search(name)
        if "Any" not in source.text(declared):
            return False
    if not ZERO_IS_REAL.search(name):
        return False
    return not is_looked_into(lines_of(source, function), dotted(subject))


def as_none_test(source: Source, branch: ast.If, test: ast.expr, subject: ast.Name) -> Edit | None:
    """An empty value gets past a guard that names it, or that protects `x[0]` or `max(x)`."""
    name, last = subject.id, branch.body[-1]
    if test is subject:
        if isinstance(branch.test, ast.BoolOp) and isinstance(branch.test.op, ast.Or):
            return None
        if needs_an_item(lines_of(source, branch, branch.body[0]), name):
            return source.replace(test, f"{name} is not None", ("truth", "is not None"))
    elif isinstance(last, ast.Raise | ast.Return | ast.Continue) and test is branch.test:
        function = function_of(source, branch)
        refuses = isinstance(last, ast.Raise)
        if function and (
            (refuses and SAYS_EMPTY.search(lines_of(source, last)))
            or needs_an_item(lines_after(source, branch, function), name)
            or (refuses and kind_of(source, subject) in SIZED)
        ):
            return source.replace(test, f"{name} is None", ("not", "is None"))
    return None


def needs_an_item(text: str, name: str) -> bool:
    uses = (f"{name}[0]", f"{name}[-1]", f"/ len({name})", f"max({name})", f"min({name})")
    return any(use in text and followers(text, use) for use in uses)
