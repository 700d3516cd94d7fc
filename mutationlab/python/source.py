"""One Python file as a defect class sees it, and how it is read and compiled."""

import ast
import contextlib
import io
import re
import tokenize
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mutationlab.edit import Direction
from mutationlab.project.files import SkipFile, check_lines
from mutationlab.python import deletion
from mutationlab.python.index import Index

_COMMENT = re.compile(r"#.*")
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
        at = _COMMENT.sub(lambda found: " " * len(found[0]), self.code[start:end]).find(old)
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
        extent = deletion.extent(self, node)
        if extent is None:
            raise Misuse(
                f"delete takes a statement, a decorator or an argument, and this {_named(node)} "
                f"is part of {_named(self.parent(node))}; use replace for it"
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
        start = self.span(proposal.node)[0] if proposal.deletes_node else proposal.start
        return bisect_right(self.line_starts, start)

    def _offset(self, line: int, column: int) -> int:
        text = self.lines[line - 1]
        if not text.isascii():  # The tree counts UTF-8 bytes.
            column = len(text.encode()[:column].decode(errors="ignore"))
        return self.line_starts[line - 1] + column


def _named(value: object) -> str:
    name = type(value).__name__
    return f"ast.{name}" if isinstance(value, ast.AST) else name


def parse(path: str, data: bytes) -> Source:
    with _compiler("does not parse"):
        code, encoding = _decode(data)
        tree = ast.parse(code)
    return Source(path, code, tree, encoding)


def parse_code(code: str) -> ast.Module:
    with _compiler("does not parse"):
        return ast.parse(code)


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
    if "\r" in code:
        code = code.replace("\r\n", "\n")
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
