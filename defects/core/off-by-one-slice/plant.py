"""`[:n]` becomes `[: n + 1]`, where the file states the bound a second time.

Planted: the file gives the bound again: a limit parameter or field, a page size, the docstring, a
`len` test, an `[n:]` partner, a `range` stride, a compared literal.

Refused: negative bounds, `len(x)`, a bound that may be `None`, a bare number, midpoints, `zip`,
unpacking, batches that filter a query |.
"""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

from mutationlab.syntax import (
    Proposal,
    Source,
    ancestors,
    bindings,
    called,
    docstring_prose,
    function_of,
    integer,
    is_none,
    is_read,
    latest,
    names_in,
    owner,
    parameters,
    per_file,
    shape,
    string,
    strings_in,
    terms,
    uses,
    words,
)

# Only a slice on one line, with no other bracket in it, is plain enough to read at a glance.
PLAIN_SLICE = re.compile(r"\[[^\[\]\n\"':]*:[^\[\]\n]*\]")
UNSPACED = re.compile(r"\[\w*:\w+( ?)[+-] ?\w+\]")  # As in `[:n+1]`, where black has `[: n + 1]`.
LIMITS = {"limit", "max", "maximum", "maxlen", "maxsize", "size", "count", "length", "width", "n"}
LIMITS |= {"k", "num"}
NEARBY_LEVELS = 12  # How far up the tree a guard is looked for.


def sites(source: Source) -> Iterator[Proposal | None]:
    for cut, part in plain_slices(source):
        if part.upper is None or part.step is not None:
            continue
        scope, bound = function_of(source, cut) or source.tree, part.upper
        if not is_read(cut) or not can_grow(source, cut, bound) or zipped(source, scope, cut):
            continue
        if may_overlap(source, cut) or is_unpacked(source, cut):
            continue
        if has_partner(source, scope, cut, bound) or has_stride(source, cut, part):
            yield widened(source, part, bound)
        elif part.lower is None or integer(part.lower) == 0:
            if (
                is_limit(source, cut, bound)
                or fits_literal(source, cut, bound)
                or is_promised(source, cut, bound)
                or has_length_test(source, scope, cut, bound)
            ):
                yield widened(source, part, bound)
        elif is_page(source, cut, part.lower, bound):
            yield widened(source, part, bound)


@per_file
def plain_slices(source: Source) -> list[tuple[ast.Subscript, ast.Slice]]:
    return [
        (cut, cut.slice)
        for cut in source.nodes(ast.Subscript, near=PLAIN_SLICE)
        if isinstance(cut.slice, ast.Slice) and PLAIN_SLICE.fullmatch(brackets(source, cut))
    ]


def brackets(source: Source, cut: ast.Subscript) -> str:
    """The text `[:n]` of `x[:n]`."""
    return source.code[source.span(cut.value)[1] : source.span(cut)[1]].lstrip(") \n")


def may_overlap(source: Source, cut: ast.Subscript) -> bool:
    """Most paths have lost `./` when it is looked for. Batches that filter a query may overlap."""
    for above in islice(ancestors(source, cut), NEARBY_LEVELS):
        match above:
            case ast.Compare(_, [ast.Eq()], [other]):
                return string(other) == "./" or "curdir" in names_in(source, other)
            case ast.keyword(str(name)) if name.endswith("__in"):
                return True
            case ast.Dict(keys) if len(keys) == 1 and keys[0]:
                return any(text.endswith("__in") for text in strings_in(source, keys[0]))
            case ast.Call(_, [ast.Constant(str(lookup)), _]) if lookup.endswith("__in"):
                return True
            case ast.stmt():
                break
    return False


def can_grow(source: Source, cut: ast.Subscript, bound: ast.expr) -> bool:
    """Not the end of the sequence, counted from the end, a midpoint, or possibly None."""
    value = latest(source, bound) if isinstance(bound, ast.Name) else None
    for each in (bound, value):
        match each:
            case ast.Call(ast.Name("len"), [whole]) if shape(whole) == shape(cut.value):
                return False
            case ast.UnaryOp() | ast.IfExp() | ast.BoolOp() | ast.Constant(None):
                return False
            case ast.BinOp(_, ast.FloorDiv() | ast.RShift()):
                return False
    if isinstance(bound, ast.BinOp):
        return isinstance(bound.op, ast.Add | ast.Mult)
    function = function_of(source, cut)
    if isinstance(bound, ast.Name) and function and value is None:
        arg, default = parameters(function).get(bound.id, (None, None))
        if is_none(default) or (arg and arg.annotation and allows_none(source, arg.annotation)):
            return is_known_to_be_given(source, cut, bound.id)
    return isinstance(bound, ast.Name | ast.Attribute | ast.Call | ast.Constant)


def allows_none(source: Source, annotation: ast.expr) -> bool:
    literals = [str(each.value) for each in source.walk(annotation, ast.Constant)]
    spelled = " ".join([*literals, *names_in(source, annotation)])
    return bool(re.search(r"\b(None|Optional)\b", spelled))


def is_known_to_be_given(source: Source, cut: ast.Subscript, name: str) -> bool:
    for above in islice(ancestors(source, cut), NEARBY_LEVELS):
        if isinstance(above, ast.If | ast.IfExp | ast.While):
            for test, _ in terms(above.test):
                match test:
                    case ast.Compare(ast.Name(tested), [ast.IsNot()], [ast.Constant(None)]):
                        if tested == name:
                            return True
    return False


def is_unpacked(source: Source, cut: ast.Subscript) -> bool:
    """`a, b = x[:2]` would crash at once."""
    return isinstance(getattr(source.parent(cut), "targets", [None])[0], ast.Tuple)


def zipped(source: Source, scope: ast.AST, cut: ast.Subscript) -> bool:
    """`zip` would drop the extra item again."""
    match source.parent(cut):
        case ast.Assign([ast.Name(name)]):
            return is_ever_zipped(source, scope, name)
    return called(source.parent(cut)) == "zip"


@per_file
def is_ever_zipped(source: Source, scope: ast.AST, name: str) -> bool:
    return any(called(source.parent(use)) == "zip" for use in uses(source, name, scope))


def is_close(lines: list[int], cut: ast.expr, above: int, below: int) -> bool:
    """Whether one of these sorted lines is at most so far above or below."""
    at = bisect_left(lines, cut.lineno - above)
    return at < len(lines) and lines[at] <= cut.lineno + below


def has_partner(source: Source, scope: ast.AST, cut: ast.Subscript, bound: ast.expr) -> bool:
    """`x[n:]` close by, so that the two parts come to overlap. With `x[n + 1 :]` they would fit."""
    starts, whole = slice_starts(source), shape(cut.value)
    lines = starts.get((scope, whole, source.text(bound).replace(" ", "")), [])
    grown = plus_one(source, bound, " + 1").replace(" ", "")
    return is_close(lines, cut, 5, 5) and (scope, whole, grown) not in starts


@per_file
def slice_starts(source: Source) -> dict[object, list[int]]:
    """The lines of each `x[n:]`, by scope, `x` and `n`."""
    table: dict[object, list[int]] = {}
    for cut, part in plain_slices(source):
        if part.lower:
            scope, start = function_of(source, cut) or source.tree, source.text(part.lower)
            key = (scope, shape(cut.value), start.replace(" ", ""))
            table.setdefault(key, []).append(cut.lineno)
    return {key: sorted(lines) for key, lines in table.items()}


def has_stride(source: Source, cut: ast.Subscript, part: ast.Slice) -> bool:
    """`x[i : i + n]` for `i` in `range(..., n)`."""
    match part:
        case ast.Slice(ast.Name(index), ast.BinOp(ast.Name(same), ast.Add(), width)):
            for above in islice(ancestors(source, cut), NEARBY_LEVELS):
                for loop in getattr(above, "generators", [above]):
                    match getattr(loop, "target", None), getattr(loop, "iter", None):
                        case ast.Name(target), ast.Call(ast.Name("range"), [_, _, step]):
                            if target == index == same and shape(step) == shape(width):
                                return True
    return False


def is_limit(source: Source, cut: ast.Subscript, bound: ast.expr) -> bool:
    """A parameter, a field or a constant whose name says how many."""
    leaves = isinstance(source.parent(cut), ast.Return | ast.Yield | ast.keyword)
    if isinstance(bound, ast.Attribute):
        return leaves and not {"limit", "max"}.isdisjoint(words(bound.attr))
    if not isinstance(bound, ast.Name) or LIMITS.isdisjoint(words(bound.id)):
        return False
    function = owner(source, bound, bound.id)
    if function is None:  # A constant may just bound how much is looked at, so the part must leave.
        return leaves and (integer(latest(source, bound)) or 0) > 0
    return all(isinstance(each, ast.arg) for each in bindings(source, function, bound.id))


def is_page(source: Source, cut: ast.Subscript, start: ast.expr, bound: ast.expr) -> bool:
    """`x[start : start + size]`, or the same with the sum named first."""
    match latest(source, bound) if isinstance(bound, ast.Name) else bound:
        case ast.BinOp(same, ast.Add(), ast.Name() as width) if shape(same) == shape(start):
            return is_limit(source, cut, width)
    return False


def is_promised(source: Source, cut: ast.Subscript, bound: ast.expr) -> bool:
    """`return x[:3]` under a docstring that says "the first 3"."""
    if integer(bound) is None or not isinstance(source.parent(cut), ast.Return):
        return False
    return bool(re.search(rf"\b(first|top|most) {integer(bound)}\b", docstring_prose(source, cut)))


def fits_literal(source: Source, cut: ast.Subscript, bound: ast.expr) -> bool:
    """`x[:4] == "http"`."""
    match source.parent(cut):
        case ast.Compare(_, [ast.Eq() | ast.NotEq()], [ast.Constant(str() | bytes() as text)]):
            return len(text) == integer(bound)
    return False


def has_length_test(source: Source, scope: ast.AST, cut: ast.Subscript, bound: ast.expr) -> bool:
    """`len(x) > n`, or `len(x) <= n` on another path."""
    lines = length_tests(source, scope).get((shape(cut.value), shape(bound)), [])
    return is_close(lines, cut, 15, 2)


@per_file
def length_tests(source: Source, scope: ast.AST) -> dict[object, list[int]]:
    """The lines of each such test, by `x` and `n`."""
    table: dict[object, list[int]] = {}
    for use in uses(source, "len", scope):
        match source.parent(source.parent(use) or use):
            case ast.Compare(ast.Call(function, [whole]), [ast.Gt() | ast.LtE()], [limit]):
                if function is use:
                    table.setdefault((shape(whole), shape(limit)), []).append(use.lineno)
    return {key: sorted(lines) for key, lines in table.items()}


def plus_one(source: Source, bound: ast.expr, suffix: str) -> str:
    text = source.text(bound)
    last = bound.right if isinstance(bound, ast.BinOp) and type(bound.op) is ast.Add else bound
    number = integer(last)
    if number is not None and text.endswith(source.text(last)):
        return text.removesuffix(source.text(last)) + str(number + 1)
    return text + suffix


def widened(source: Source, part: ast.Slice, bound: ast.expr) -> Proposal:
    style = unspaced_style(source)
    text = plus_one(source, bound, "+1" if style and not style[1] else " + 1")
    lower = source.text(part.lower) if part.lower else ""
    if isinstance(bound, ast.Name) and not style and source.text(part) == f"{lower}:{bound.id}":
        return source.replace(part, f"{lower} : {text}".lstrip())
    return source.replace(bound, text)


@per_file
def unspaced_style(source: Source) -> re.Match[str] | None:
    """The file's first slice that is not spaced as a formatter would have it."""
    found = (UNSPACED.fullmatch(brackets(source, cut)) for cut, _ in plain_slices(source))
    return next(filter(None, found), None)
