"""Which text goes when a statement, a decorator or an argument is deleted."""

import ast
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mutationlab.python.source import Source

Extent = tuple[int, int]  # The start and the end, in `source.code`.

_COMMENT = re.compile(r"#.*")
_REST_OF_LINE = re.compile(r"[ \t]*[,;]?[ \t]*(#.*)?$", re.MULTILINE)
# These speak to a tool, and hold for more than the next line.
_DIRECTIVE = re.compile(r"#(!|.*coding[:=]|\s*(fmt|pylint|ruff|mypy|isort)\s*:)")


def extent(source: "Source", node: ast.AST) -> Extent | None:
    """None for a node that cannot be taken out."""
    parent: Any = source.parent(node)
    if isinstance(node, ast.stmt):
        return _statement(source, node, block_of(parent, node))
    if node in getattr(parent, "decorator_list", ()):
        return _decorator(source, node, parent)
    if node in (items := _items(parent)):
        return _item(source, parent, items, items.index(node))
    return None


def block_of(parent: ast.AST | None, statement: ast.stmt) -> list[ast.stmt]:
    blocks = (getattr(parent, field, []) for field in ("body", "orelse", "finalbody"))
    return next(block for block in blocks if statement in block)


def _statement(source: "Source", node: ast.stmt, block: list[ast.stmt]) -> Extent:
    start, end = source.span(node)
    at = block.index(node)
    if not _is_alone(source, start, end):  # It shares its line, as in `a; b`.
        if at + 1 < len(block) and block[at + 1].lineno == node.end_lineno:
            return start, source.span(block[at + 1])[0]
        return (source.span(block[at - 1])[1] if at else start), end
    decorators = getattr(node, "decorator_list", None)
    first = _line_of_sign(source, decorators[0]) if decorators else node.lineno
    above_ends = (block[at - 1].end_lineno or 0) if at else 0
    first, last = _with_comment(source, first, above_ends), node.end_lineno or first
    # Of the blank lines above and below, the wider run stays, and none at either end of a block.
    above, below = _blank_lines(source, first, -1), _blank_lines(source, last, 1)
    if node is block[-1] or (at and above <= below):
        return _whole_lines(source, first - above, last)
    return _whole_lines(source, first, last + below)


def _decorator(source: "Source", node: ast.AST, definition: Any) -> Extent:
    later = definition.decorator_list[definition.decorator_list.index(node) + 1 :]
    last = (_line_of_sign(source, later[0]) if later else definition.lineno) - 1
    while source.lines[last - 1].lstrip()[:1] in ("", "#"):
        last -= 1
    return _whole_lines(source, _with_comment(source, _line_of_sign(source, node)), last)


def _items(parent: ast.AST | None) -> list[ast.AST]:
    """The arguments of a call or a class, or the items of a list, in the order of the text."""
    items: list[Any] = []
    if isinstance(parent, ast.Call):
        items = [*parent.args, *parent.keywords]
    elif isinstance(parent, ast.ClassDef):
        items = [*parent.bases, *parent.keywords]
    elif isinstance(parent, ast.List):
        items = parent.elts
    return sorted(items, key=lambda item: (item.lineno, item.col_offset))


def _item(source: "Source", parent: ast.AST, items: list[ast.AST], at: int) -> Extent:
    opening, closing = _brackets(source, parent, items)
    if len(items) == 1:
        keeps_brackets = not isinstance(parent, ast.ClassDef)
        return (opening + 1, closing) if keeps_brackets else (opening, closing + 1)
    extents = _with_parentheses(source, items, opening, closing)
    start, end = extents[at]
    if _is_alone(source, start, end):
        first, last = (source.code.count("\n", 0, offset) + 1 for offset in (start, end))
        above_ends = source.code.count("\n", 0, extents[at - 1][1]) + 1 if at else 0
        return _whole_lines(source, _with_comment(source, first, above_ends), last)
    gap_before = source.code[extents[at - 1][1] : start] if at else "\n"
    if at + 1 < len(items) and "\n" in gap_before:
        return start, extents[at + 1][0]
    # The comma before it goes, unless the comment of the item above stands in between.
    return (start, end) if "#" in gap_before else (extents[at - 1][1], end)


def _brackets(source: "Source", parent: ast.AST, items: list[ast.AST]) -> tuple[int, int]:
    start, end = source.span(parent)
    if isinstance(parent, ast.List):
        return start, end - 1
    if isinstance(parent, ast.Call):
        return _find(source, "(", source.span(parent.func)[1]), end - 1
    after_items = source.span(items[-1])[1]
    header = _uncommented(source, after_items, _find(source, ":", after_items))
    return _find(source, "(", start), after_items + header.rindex(")")


def _with_parentheses(
    source: "Source", items: list[ast.AST], opening: int, closing: int
) -> list[Extent]:
    """Each item with the parentheses around it, which are no part of its span."""
    spans = [source.span(item) for item in items]
    extents, after_comma = [], opening + 1
    for at, (start, end) in enumerate(spans):
        gap_ends = spans[at + 1][0] if at + 1 < len(spans) else closing
        lead = _uncommented(source, after_comma, start)
        trail = _uncommented(source, end, gap_ends).partition(",")[0]
        extents.append((start - len(lead.lstrip()), end + len(trail.rstrip())))
        after_comma = end + len(trail) + 1
    return extents


def _uncommented(source: "Source", start: int, end: int) -> str:
    """Text between nodes, where a # can only start a comment. Comments become spaces."""
    return _COMMENT.sub(lambda comment: " " * len(comment[0]), source.code[start:end])


def _find(source: "Source", sign: str, start: int) -> int:
    found = re.compile(f"#.*|({re.escape(sign)})").finditer(source.code, start)
    return next(match.start() for match in found if match[1])


def _is_alone(source: "Source", start: int, end: int) -> bool:
    """Whether it shares its lines with nothing but its own comma and comment."""
    before = source.code[source.code.rfind("\n", 0, start) + 1 : start]
    return not before.strip() and bool(_REST_OF_LINE.match(source.code, end))


def _line_of_sign(source: "Source", decorator: Any) -> int:
    line: int = decorator.lineno
    while not source.lines[line - 1].lstrip().startswith("@"):
        line -= 1
    return line


def _with_comment(source: "Source", line: int, above_ends: int = 0) -> int:
    """The first line of the comment that stands directly above a line, or else that line."""
    text = source.lines[line - 1]
    start = text.removesuffix(text.lstrip()) + "#"
    while line - 1 > above_ends and source.lines[line - 2].startswith(start):
        if _DIRECTIVE.match(source.lines[line - 2].lstrip()):
            break
        line -= 1
    return line


def _blank_lines(source: "Source", line: int, step: int) -> int:
    """How many follow a line, upwards or downwards."""
    last = len(source.lines) if source.lines[-1] else len(source.lines) - 1
    found, line = 0, line + step
    while 1 <= line <= last and not source.lines[line - 1].strip():
        found, line = found + 1, line + step
    return found


def _whole_lines(source: "Source", first: int, last: int) -> Extent:
    start, end = source.line_starts[first - 1], source.line_starts[last]
    if end > len(source.code):  # The file has no final line break, and must not gain one.
        return max(0, start - 1), len(source.code)
    return start, end
