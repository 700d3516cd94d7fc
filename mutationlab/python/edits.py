"""Put an edit into a Python file's bytes, and name the lines that it is accepted on."""

import ast
import codecs
import contextlib
import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from mutationlab.edit import Edit, Hunk, Splice, is_deletion
from mutationlab.python.source import Proposal, Source
from mutationlab.system.words import shared_start


class Splicer:
    def __init__(self, source: Source, data: bytes) -> None:
        self._source, self._data = source, data
        self._encoding = source.encoding.removesuffix("-sig")
        self._first = len(codecs.BOM_UTF8) if source.encoding == "utf-8-sig" else 0

    def splice(self, edit: Edit) -> Splice | None:
        """None if the encoding cannot hold the new text."""
        first, last = edit.hunks[0].twin.start, edit.hunks[-1].twin.stop
        start, end = self._starts[first - 1], self._starts[last - 1]
        with contextlib.suppress(UnicodeError):
            data = b"".join(self._planted_lines(edit))
            if end <= len(self._data):
                return Splice(start, end, data)
            # The file has no final line break, so each line brings the break above it instead.
            above = self._ending(first - 1) if first > 1 else b""
            return Splice(start - len(above), len(self._data), (above + data).rstrip(b"\r\n"))
        return None

    @cached_property
    def _lines(self) -> list[bytes]:
        """Each with a line break, which the last one may lack in the file."""
        lines = self._data[self._first :].splitlines(keepends=True)
        if not lines[-1].endswith(b"\n"):
            lines[-1] += b"\r\n" if lines[0].endswith(b"\r\n") else b"\n"
        return lines

    @cached_property
    def _starts(self) -> list[int]:
        return list(itertools.accumulate(map(len, self._lines), initial=self._first))

    def _ending(self, line: int) -> bytes:
        return b"\r\n" if self._lines[min(line, len(self._lines)) - 1].endswith(b"\r\n") else b"\n"

    def _planted_lines(self, edit: Edit) -> list[bytes]:
        """From the first hunk to the last."""
        texts, found, unchanged_from = iter(edit.after.split("\n")), [], edit.hunks[0].twin.start
        for hunk in edit.hunks:
            found += self._lines[unchanged_from - 1 : hunk.twin.start - 1]
            for text in itertools.islice(texts, len(hunk.planted)):
                raw = (
                    self._edited(hunk.twin.start, text) if hunk.is_one_line else self._encoded(text)
                )
                found.append(raw + self._ending(hunk.twin.start))
            unchanged_from = hunk.twin.stop
        return found

    def _encoded(self, text: str) -> bytes:
        return text.encode(self._encoding)

    def _edited(self, line: int, new: str) -> bytes:
        """Keep the bytes on both sides of the change, since some encodings do not round-trip."""
        if self._encoding == "utf-8":
            return new.encode()
        old, raw = self._source.lines[line - 1], self._lines[line - 1].rstrip(b"\r\n")
        head = shared_start(old, new)
        tail = shared_start(old[head:][::-1], new[head:][::-1])
        start, end = len(self._encoded(old[:head])), len(self._encoded(old[: len(old) - tail]))
        planted = raw[:start] + self._encoded(new[head : len(new) - tail]) + raw[end:]
        if planted.decode(self._encoding) != new:
            raise UnicodeError
        return planted


def heads_of(source: Source, planted: Sequence[str], hunks: Sequence[Hunk]) -> set[int]:
    """Lines of the clean file: each statement's first where it loses a line, and the `def` or
    `class` line where a decorator goes."""
    found = set()
    for hunk in hunks:
        if is_deletion(source.lines, planted, hunk):
            code = (n for n in hunk.twin if source.lines[n - 1].lstrip()[:1] not in ("", "#"))
            if (first := next(code, None)) and (head := _head_of(source, first)):
                found.add(head)
    return found


def heads_of_parts(source: Source, proposal: Proposal) -> set[int]:
    """The first line of each statement that a combined edit changes a part of."""
    lines = (source.line_of(part) for part in proposal.parts if not isinstance(part.node, ast.stmt))
    return {head for line in lines if (head := _head_of(source, line))}


def _head_of(source: Source, line: int) -> int | None:
    statements: list[Any] = source.on_line(line)
    if not statements:
        return None
    statement = statements[-1]  # The innermost.
    head: int = getattr(statement, "lineno", line)
    for decorator in getattr(statement, "decorator_list", ()):
        if decorator.lineno < line <= decorator.end_lineno:
            head = decorator.lineno
    return head
