"""One Python file as a defect class sees it: how it is read, and the edits that it offers."""

import ast
import contextlib
import io
import re
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mutationlab.edit import Direction
from mutationlab.project.files import SkipFile, check_lines
from mutationlab.python.index import Index, position
from mutationlab.system.sourcetext import parse_quietly, with_lf

Extent = tuple[int, int]  # A start and an end in `source.code`.

COMMENT_OR_STRING = re.compile(
    r"""\#[^\n]* | ('{3}|"{3}) (?:\\.|[^\\])*? \1 | (['"]) (?:\\.|[^\\\n])*? \2""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT = re.compile(r"#.*")
_REST_OF_LINE = re.compile(r"[ \t]*[,;]?[ \t]*(#.*)?$", re.MULTILINE)
# These speak to a tool, and hold for more than the next line.
_DIRECTIVE = re.compile(r"#(!|.*coding[:=]|\s*(fmt|pylint|ruff|mypy|isort)\s*:)")
MEMBERS = (
    *("path", "tree", "code", "nodes", "walk", "parent", "text", "span"),
    *("replace", "replace_between", "splice", "delete", "combine"),
)


class Misuse(Exception):
    """A defect class called the interface wrongly. The text says how to mend the call."""


@dataclass(frozen=True, slots=True)
class Proposal:
    """A proposal to put `text` for `code[start:end]`. The engine may still refuse it."""

    node: ast.AST
    start: int
    end: int
    text: str
    direction: Direction = None
    deletes_node: bool = False
    parts: tuple["Proposal", ...] = ()  # The edits that it was combined from.


class Source(Index):
    """`code` is the decoded text, with LF line ends and no BOM. Offsets count its characters."""

    def __init__(self, path: str, code: str, tree: ast.Module, encoding: str) -> None:
        super().__init__(code, tree)
        self.path = path
        self.encoding = encoding
        self.cache: dict[object, Any] = {}  # For analysis that several classes ask for.

    def span(self, node: Any) -> tuple[int, int]:
        """Where a node starts and ends in `code`, without parentheses around it."""
        try:
            if self.code.isascii():
                starts = self.line_starts
                return (
                    starts[node.lineno - 1] + node.col_offset,
                    starts[node.end_lineno - 1] + node.end_col_offset,
                )
            start = self._offset(node.lineno, node.col_offset)
            return start, self._offset(node.end_lineno, node.end_col_offset)
        except (AttributeError, TypeError):
            raise Misuse(
                f"{_named(node)} has no place in the text; "
                "give a statement, an expression or an argument of this file"
            ) from None

    def text(self, node: ast.AST) -> str:
        """A node's text, without parentheses around it."""
        start, end = self.span(node)
        return self.code[start:end]

    def replace(self, node: ast.AST, text: str, direction: Direction = None) -> Proposal:
        """Put `text` for a node."""
        return self.splice(node, *self.span(node), text, direction)

    def splice(
        self, node: ast.AST, start: int, end: int, text: str, direction: Direction = None
    ) -> Proposal:
        """Put `text` for `code[start:end]`, which lies within `node`."""
        first, last = self.span(node)
        if not isinstance(text, str):
            raise Misuse(f"the new text must be a str, not {_named(text)}")
        if not (isinstance(start, int) and isinstance(end, int) and first <= start <= end <= last):
            raise Misuse(f"splice: {start}:{end} is not within the node, at {first}:{last}")
        return Proposal(node, start, end, text, direction)

    def replace_between(
        self, left: ast.AST, right: ast.AST, old: str, new: str, direction: Direction = None
    ) -> Proposal | None:
        """Put `new` for the operator `old` between two children of one node, if it is there."""
        start, end = self.span(left)[1], self.span(right)[0]
        at = _uncommented(self, start, end).find(old)
        parent = self.parent(left)
        if at < 0 or parent is None:
            return None
        start, end = start + at, start + at + len(old)
        if new[:1].isalpha():  # `a==b` must not become `aisb`.
            before = "" if self.code[start - 1].isspace() else " "
            after = "" if self.code[end].isspace() else " "
            new = before + new + after
        return self.splice(parent, start, end, new, direction)

    def delete(self, node: ast.AST, direction: Direction = None) -> Proposal:
        """Remove a statement, a decorator or an argument, with its comma and its own comment."""
        self.span(node)  # It refuses what is no node.
        parent: Any = self.parent(node)
        if isinstance(node, ast.stmt):
            extent = _statement_extent(self, node)
        elif node in getattr(parent, "decorator_list", ()):
            extent = _decorator_extent(self, node, parent)
        elif node in (items := _items(parent)):
            extent = _item_extent(self, parent, items, items.index(node))
        else:
            raise Misuse(
                f"delete takes a statement, a decorator or an argument, and this {_named(node)} "
                f"is part of {_named(parent)}; use replace for it"
            )
        return Proposal(node, *extent, "", direction, deletes_node=True)

    def combine(self, *edits: Proposal) -> Proposal:
        """One edit that makes all of these. The text between them stays."""
        if not edits or not all(isinstance(edit, Proposal) for edit in edits):
            raise Misuse("combine takes one or more edits")
        parts = sorted((p for edit in edits for p in edit.parts or [edit]), key=lambda p: p.start)
        text, end = "", parts[0].start
        for part in parts:
            if part.start < end:
                raise Misuse("combine: two of the edits overlap")
            text, end = text + self.code[end : part.start] + part.text, part.end
        return Proposal(parts[0].node, parts[0].start, end, text, parts=tuple(parts))

    def line_of(self, proposal: Proposal) -> int:
        """The line on which an edit starts, less any comment that a deletion takes along."""
        start = self.span(proposal.node)[0] if proposal.deletes_node else proposal.start
        return self.line_at(start)

    def _offset(self, line: int, column: int) -> int:
        text = self.lines[line - 1]
        if not text.isascii():  # The tree counts UTF-8 bytes.
            column = len(text.encode()[:column].decode(errors="ignore"))
        return self.line_starts[line - 1] + column


def _named(value: object) -> str:
    name = type(value).__name__
    return f"ast.{name}" if isinstance(value, ast.AST) else name


def parse(path: str, data: bytes) -> Source:
    """Raises SkipFile, with the reason, for a file that Python cannot read."""
    with _compiler("does not parse"):
        code, encoding = _decode(data)
        tree = parse_quietly(code)
    return Source(path, code, tree, encoding)


def compile_warnings(data: bytes) -> int:
    """How many warnings the compiler gives. Code can parse and yet not compile."""
    with _compiler("does not compile") as caught:
        compile(data, "<source>", "exec", dont_inherit=True, optimize=0)
    return len(caught)


def compiles(data: bytes) -> bool:
    try:
        compile_warnings(data)
    except SkipFile:
        return False
    return True


def _decode(data: bytes) -> tuple[str, str]:
    check_lines(data)
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    except SyntaxError:
        raise SkipFile("not UTF-8, or its coding line names no usable encoding") from None
    try:
        code = data.decode(encoding)
    except (ValueError, LookupError):
        raise SkipFile(f"cannot be decoded as {encoding}") from None
    code = with_lf(code)
    if encoding != "utf-8" and ("\r" in code or code.count("\n") != data.count(b"\n")):
        raise SkipFile(f"its encoding, {encoding}, hides line ends")
    return code, encoding


@contextlib.contextmanager
def _compiler(failure: str) -> Iterator[list[warnings.WarningMessage]]:
    """Collect warnings, and word failures ourselves: Python's words change with its version."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield caught
    except SyntaxError as error:
        place = f" at line {error.lineno}" if error.lineno else ""
        raise SkipFile(f"{failure}{place}: a syntax error, or another Python's syntax") from None
    except (RecursionError, MemoryError):
        raise SkipFile(f"{failure}: nested too deeply") from None
    except ValueError:
        raise SkipFile(f"{failure}: it holds characters that Python refuses") from None


def _statement_extent(source: Source, node: ast.stmt) -> Extent:
    start, end = source.span(node)
    block, at = source.place_of(node)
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


def _decorator_extent(source: Source, node: ast.AST, definition: Any) -> Extent:
    later = definition.decorator_list[definition.decorator_list.index(node) + 1 :]
    last = (_line_of_sign(source, later[0]) if later else definition.lineno) - 1
    while source.lines[last - 1].lstrip()[:1] in ("", "#"):
        last -= 1
    return _whole_lines(source, _with_comment(source, _line_of_sign(source, node)), last)


def _items(parent: ast.AST | None) -> list[ast.AST]:
    """The arguments of a call or a class, or the items of a list, in the order of the text."""
    if not isinstance(parent, ast.Call | ast.ClassDef | ast.List):
        return []
    fields = ("args", "bases", "keywords", "elts")
    return sorted((item for name in fields for item in getattr(parent, name, ())), key=position)


def _item_extent(source: Source, parent: ast.AST, items: list[ast.AST], at: int) -> Extent:
    opening, closing = _brackets(source, parent, items)
    if len(items) == 1:
        keeps_brackets = not isinstance(parent, ast.ClassDef)
        return (opening + 1, closing) if keeps_brackets else (opening, closing + 1)
    extents = _with_parentheses(source, items, opening, closing)
    start, end = extents[at]
    if _is_alone(source, start, end):
        first, last = (source.line_at(offset) for offset in (start, end))
        above_ends = source.line_at(extents[at - 1][1]) if at else 0
        return _whole_lines(source, _with_comment(source, first, above_ends), last)
    gap_before = source.code[extents[at - 1][1] : start] if at else "\n"
    if at + 1 < len(items) and "\n" in gap_before:
        return start, extents[at + 1][0]
    # The comma before it goes, unless the comment of the item above stands in between.
    return (start, end) if "#" in gap_before else (extents[at - 1][1], end)


def _brackets(source: Source, parent: ast.AST, items: list[ast.AST]) -> tuple[int, int]:
    start, end = source.span(parent)
    if isinstance(parent, ast.List):
        return start, end - 1
    if isinstance(parent, ast.Call):
        return _find(source, "(", source.span(parent.func)[1]), end - 1
    after_items = source.span(items[-1])[1]
    header = _uncommented(source, after_items, _find(source, ":", after_items))
    return _find(source, "(", start), after_items + header.rindex(")")


def _with_parentheses(
    source: Source, items: list[ast.AST], opening: int, closing: int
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


def _uncommented(source: Source, start: int, end: int) -> str:
    """Text between nodes, where a # can only start a comment. Comments become spaces."""
    return _COMMENT.sub(lambda comment: " " * len(comment[0]), source.code[start:end])


def _find(source: Source, sign: str, start: int) -> int:
    found = re.compile(f"#.*|({re.escape(sign)})").finditer(source.code, start)
    return next(match.start() for match in found if match[1])


def _is_alone(source: Source, start: int, end: int) -> bool:
    """Whether it shares its lines with nothing but its own comma and comment."""
    before = source.code[source.code.rfind("\n", 0, start) + 1 : start]
    return not before.strip() and bool(_REST_OF_LINE.match(source.code, end))


def _line_of_sign(source: Source, decorator: Any) -> int:
    line: int = decorator.lineno
    while not source.lines[line - 1].lstrip().startswith("@"):
        line -= 1
    return line


def _with_comment(source: Source, line: int, above_ends: int = 0) -> int:
    """The first line of the comment that stands directly above a line, or else that line."""
    text = source.lines[line - 1]
    start = text.removesuffix(text.lstrip()) + "#"
    while line - 1 > above_ends and source.lines[line - 2].startswith(start):
        if _DIRECTIVE.match(source.lines[line - 2].lstrip()):
            break
        line -= 1
    return line


def _blank_lines(source: Source, line: int, step: int) -> int:
    """How many follow a line, upwards or downwards."""
    last = len(source.lines) if source.lines[-1] else len(source.lines) - 1
    found, line = 0, line + step
    while 1 <= line <= last and not source.lines[line - 1].strip():
        found, line = found + 1, line + step
    return found


def _whole_lines(source: Source, first: int, last: int) -> Extent:
    start, end = source.line_starts[first - 1], source.line_starts[last]
    if end > len(source.code):  # The file has no final line break, and must not gain one.
        return max(0, start - 1), len(source.code)
    return start, end
