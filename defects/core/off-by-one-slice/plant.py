"""`[:n]` becomes `[: n + 1]`, where the file states the bound a second time."""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Proposal,
    Source,
    ancestors,
    bindings,
    called,
    docstring,
    function_of,
    integer,
    is_read,
    latest,
    owner,
    parameters,
    reads,
    shape,
    words,
)

SLICE = re.compile(r"\[[^\[\]\n\"':]*:[^\[\]\n]+\]")
UNSPACED = re.compile(r"\[\w*:\w+( ?)[+-] ?\w+\]")  # As in `[:n+1]`, where black has `[: n + 1]`.
LIMITS = {"limit", "max", "maximum", "maxlen", "maxsize", "size", "count", "length", "width", "n"}
LIMITS |= {"k", "num"}
# Most paths have lost `./` when it is looked for. Batches that filter a query may well overlap.
NO_MATTER = re.compile(r"""== (?:["']\./["']|os\.(?:path\.)?curdir)|__in\b""")


def sites(source: Source) -> Iterator[Proposal | None]:
    for cut in source.nodes(ast.Subscript, near=SLICE):
        part = cut.slice
        if not isinstance(part, ast.Slice) or part.upper is None or part.step is not None:
            continue
        scope, bound = function_of(source, cut) or source.tree, part.upper
        if not is_read(cut) or not can_grow(source, cut, bound) or zipped(source, scope, cut):
            continue
        if NO_MATTER.search(source.lines[cut.lineno - 1]) or is_unpacked(source, cut):
            continue
        if has_partner(source, scope, cut, bound) or has_stride(source, cut, part):
            yield widened(source, part, bound)
        elif part.lower is None or integer(part.lower) == 0:
            stated = is_limit(source, cut, bound) or fits_literal(source, cut, bound)
            if (
                stated
                or is_promised(source, cut, bound)
                or has_length_test(source, scope, cut, bound)
            ):
                yield widened(source, part, bound)
        elif is_page(source, cut, part.lower, bound):
            yield widened(source, part, bound)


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
        declared = [source.text(each) for each in (arg, default) if each]
        if re.search(r"\b(None|Optional)\b", " ".join(declared)):
            tests = [getattr(above, "test", None) for above in ancestors(source, cut)]
            return any(test and f"{bound.id} is not None" in source.text(test) for test in tests)
    return isinstance(bound, ast.Name | ast.Attribute | ast.Call | ast.Constant)


def is_unpacked(source: Source, cut: ast.Subscript) -> bool:
    """`a, b = x[:2]` would crash at once."""
    return isinstance(getattr(source.parent(cut), "targets", [None])[0], ast.Tuple)


def zipped(source: Source, scope: ast.AST, cut: ast.Subscript) -> bool:
    """`zip` would drop the extra item again."""
    uses: list[ast.AST] = [cut]
    match source.parent(cut):
        case ast.Assign([ast.Name(name)]) if "zip(" in source.code:
            uses += reads(source, scope, name)
    return any(called(source.parent(use)) == "zip" for use in uses)


def around(
    source: Source, scope: ast.AST, cut: ast.expr, text: str, above: int, below: int
) -> list[ast.AST]:
    """The nodes of the statements close by, in the same function, that hold some text."""
    lines = range(max(1, cut.lineno - above), min(len(source.lines), cut.lineno + below) + 1)
    found = (each for n in lines if text in source.lines[n - 1] for each in source.on_line(n))
    close = (each for each in dict.fromkeys(found) if scope in ancestors(source, each))
    return [node for each in close for node in source.parts(each)]


def has_partner(source: Source, scope: ast.AST, cut: ast.Subscript, bound: ast.expr) -> bool:
    """`x[n:]` close by, so that the two parts come to overlap."""
    starts = [
        other.slice.lower
        for other in around(source, scope, cut, f"{source.text(cut.value)}[", 5, 5)
        if isinstance(other, ast.Subscript) and isinstance(other.slice, ast.Slice)
        if other.slice.lower and shape(other.value) == shape(cut.value)
    ]
    texts = {source.text(start).replace(" ", "") for start in starts}
    grown = plus_one(source, bound, " + 1").replace(" ", "")
    return source.text(bound).replace(" ", "") in texts and grown not in texts


def has_stride(source: Source, cut: ast.Subscript, part: ast.Slice) -> bool:
    """`x[i : i + n]` for `i` in `range(..., n)`."""
    match part:
        case ast.Slice(ast.Name(index), ast.BinOp(ast.Name(same), ast.Add(), width)):
            for above in ancestors(source, cut):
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
    return bool(re.search(rf"\b(first|top|most) {integer(bound)}\b", docstring(source, cut)))


def fits_literal(source: Source, cut: ast.Subscript, bound: ast.expr) -> bool:
    """`x[:4] == "http"`."""
    match source.parent(cut):
        case ast.Compare(_, [ast.Eq() | ast.NotEq()], [ast.Constant(str() | bytes() as text)]):
            return len(text) == integer(bound)
    return False


def has_length_test(source: Source, scope: ast.AST, cut: ast.Subscript, bound: ast.expr) -> bool:
    """`len(x) > n`, or `len(x) <= n` on another path."""
    for test in around(source, scope, cut, f"len({source.text(cut.value)})", 15, 2):
        match test:
            case ast.Compare(ast.Call(ast.Name("len"), [whole]), [ast.Gt() | ast.LtE()], [limit]):
                if shape(whole) == shape(cut.value) and shape(limit) == shape(bound):
                    return True
    return False


def plus_one(source: Source, bound: ast.expr, suffix: str) -> str:
    text = source.text(bound)
    last = bound.right if isinstance(bound, ast.BinOp) and type(bound.op) is ast.Add else bound
    number = integer(last)
    if number is not None and text.endswith(source.text(last)):
        return text.removesuffix(source.text(last)) + str(number + 1)
    return text + suffix


def widened(source: Source, part: ast.Slice, bound: ast.expr) -> Proposal:
    if UNSPACED not in source.cache:
        source.cache[UNSPACED] = UNSPACED.search(source.code)
    style = source.cache[UNSPACED]
    text = plus_one(source, bound, "+1" if style and not style[1] else " + 1")
    lower = source.text(part.lower) if part.lower else ""
    if isinstance(bound, ast.Name) and not style and source.text(part) == f"{lower}:{bound.id}":
        return source.replace(part, f"{lower} : {text}".lstrip())
    return source.replace(bound, text)
