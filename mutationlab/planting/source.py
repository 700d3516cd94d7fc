"""One Python file, as a defect class sees it: its tree, its text, and ways to propose an edit."""

import ast
import contextlib
import io
import re
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mutationlab.planting.index import Index

MAX_BYTES = 2_000_000
TOO_LARGE = "larger than 2 MB"
Direction = tuple[str, str] | None

_COMMENT = re.compile(r"#.*")


class Unusable(Exception):
    """A file that cannot be planted in or shown. The text is the reason."""


@dataclass(frozen=True, slots=True)
class Edit:
    """A proposal to put `text` for `code[start:end]`. The engine may still refuse it."""

    node: ast.AST
    start: int
    end: int
    text: str
    direction: Direction = None


class Source(Index):
    """`code` is the decoded text, with LF line ends and no BOM. Offsets count its characters."""

    def __init__(self, path: str, code: str, tree: ast.Module, encoding: str) -> None:
        super().__init__(code, tree)
        self.path = path
        self.encoding = encoding
        self.cache: dict[object, Any] = {}  # For analysis that several classes ask for.

    def span(self, node: Any) -> tuple[int, int]:
        """Where a node starts and ends in `code`, without parentheses around it."""
        if self.code.isascii():
            starts = self.line_starts
            return (
                starts[node.lineno - 1] + node.col_offset,
                starts[node.end_lineno - 1] + node.end_col_offset,
            )
        start = self._offset(node.lineno, node.col_offset)
        return start, self._offset(node.end_lineno, node.end_col_offset)

    def text(self, node: ast.AST) -> str:
        start, end = self.span(node)
        return self.code[start:end]

    def replace(self, node: ast.AST, text: str, direction: Direction = None) -> Edit:
        """Put `text` for a node. The node may span lines, as long as only one of them changes."""
        return Edit(node, *self.span(node), text, direction)

    def splice(
        self, node: ast.AST, start: int, end: int, text: str, direction: Direction = None
    ) -> Edit:
        """Put `text` for `code[start:end]`, which lies within `node`."""
        first, last = self.span(node)
        if not first <= start <= end <= last:
            raise ValueError(f"splice: {start}:{end} is not within the node, at {first}:{last}")
        return Edit(node, start, end, text, direction)

    def replace_between(
        self, left: ast.AST, right: ast.AST, old: str, new: str, direction: Direction = None
    ) -> Edit | None:
        """Put `new` for the operator `old` between two children of one node, if it is there."""
        start, end = self.span(left)[1], self.span(right)[0]
        at = _COMMENT.sub(lambda found: " " * len(found[0]), self.code[start:end]).find(old)
        parent = self.parent(left)
        if at < 0 or parent is None:
            return None
        start, end = start + at, start + at + len(old)
        if new[:1].isalpha():  # `a==b` must not become `aisb`.
            new = " " * (not self.code[start - 1].isspace()) + new
            new += " " * (not self.code[end].isspace())
        return self.splice(parent, start, end, new, direction)

    def _offset(self, line: int, column: int) -> int:
        text = self.lines[line - 1]
        if not text.isascii():  # The tree counts UTF-8 bytes.
            column = len(text.encode()[:column].decode(errors="ignore"))
        return self.line_starts[line - 1] + column


def parse(path: str, data: bytes) -> Source:
    with _compiler("does not parse"):
        code, encoding = _decode(data)
        tree = ast.parse(code)
    return Source(path, code, tree, encoding)


def compile_warnings(data: bytes) -> int:
    """How many warnings the compiler gives. Code can parse and yet not compile."""
    with _compiler("does not compile") as caught:
        compile(data, "<source>", "exec", dont_inherit=True, optimize=0)
    return len(caught)


def _decode(data: bytes) -> tuple[str, str]:
    if len(data) > MAX_BYTES:
        raise Unusable(TOO_LARGE)
    if b"\0" in data:
        raise Unusable("holds NUL bytes: it is binary, or UTF-16")
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        raise Unusable("a lone CR ends a line, so tools disagree on its line numbers")
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    except SyntaxError:
        raise Unusable("not UTF-8, or its coding line names no usable encoding") from None
    try:
        code = data.decode(encoding)
    except (ValueError, LookupError):
        raise Unusable(f"cannot be decoded as {encoding}") from None
    if "\r" in code:
        code = code.replace("\r\n", "\n")
    if encoding != "utf-8" and ("\r" in code or code.count("\n") != data.count(b"\n")):
        raise Unusable(f"its encoding, {encoding}, hides line ends")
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
        raise Unusable(f"{failure}{place}: a syntax error, or another Python's syntax") from None
    except (RecursionError, MemoryError):
        raise Unusable(f"{failure}: nested too deeply") from None
    except ValueError:
        raise Unusable(f"{failure}: it holds characters that Python refuses") from None
