"""From a class's proposal to the lines that it is accepted on, and to the file's new bytes."""

import ast
import codecs
import contextlib
import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from mutationlab.edit import Edit, Hunk, Splice, edit_of, hunks_between, is_deletion
from mutationlab.languages import PYTHON
from mutationlab.python.queries.tree import per_file
from mutationlab.python.source import Proposal, Source
from mutationlab.system.sequences import shared_ends


def edit_from(source: Source, proposal: Proposal) -> Edit | None:
    """The lines that a proposal changes and is accepted on. None if it changes nothing."""
    starts = source.line_starts
    first, last = source.line_at(proposal.start), source.line_at(proposal.end)
    head = source.code[starts[first - 1] : proposal.start]
    tail = source.code[proposal.end : starts[last] - 1]
    old, new = source.lines[first - 1 : last], (head + proposal.text + tail).split("\n")
    if old == new:
        return None
    # A combined edit is also accepted on the first line of each statement that it changes in part.
    inner = (part for part in proposal.parts if not isinstance(part.node, ast.stmt))
    heads = {line for part in inner if (line := _head_of(source, source.line_of(part)))}
    if len(old) == len(new) == 1 and heads <= {first}:  # Most edits, which need no diff.
        return Edit.of_line(first, old[0], new[0])
    hunks = hunks_between(old, new, first)
    planted = source.lines[: first - 1] + new + source.lines[last:]
    if len(hunks) == 1 and hunks[0].is_one_line and heads <= {hunks[0].twin.start}:
        line = hunks[0].twin.start
        return Edit.of_line(line, source.lines[line - 1], planted[line - 1])

    # Only the nearest code on each side matters, so a long file is not read again for each edit.
    clean = _clean_code_lines(source)
    above, below = bisect_left(clean, first), bisect_right(clean, last)
    planted_code = [
        *clean[max(0, above - 1) : above],
        *(first - 1 + line for line in PYTHON.code_lines(new)),
        *(line + len(new) - len(old) for line in clean[below : below + 1]),
    ]

    def code_lines(lines: Sequence[str]) -> list[int]:
        return clean if lines is source.lines else planted_code

    heads |= heads_of(source, planted, hunks)
    return edit_of(source.lines, planted, hunks, code_lines, heads)


@per_file
def _clean_code_lines(source: Source) -> list[int]:
    return PYTHON.code_lines(source.lines)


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


class Splicer:
    """Puts edits into one file's bytes, and keeps its encoding and its line ends."""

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
            line = hunk.twin.start
            found += self._lines[unchanged_from - 1 : line - 1]
            for text in itertools.islice(texts, len(hunk.planted)):
                raw = self._edited(line, text) if hunk.is_one_line else text.encode(self._encoding)
                found.append(raw + self._ending(line))
            unchanged_from = hunk.twin.stop
        return found

    def _edited(self, line: int, new: str) -> bytes:
        """Keep the bytes on both sides of the change, since some encodings do not round-trip."""
        if self._encoding == "utf-8":
            return new.encode()
        old, raw = self._source.lines[line - 1], self._lines[line - 1].rstrip(b"\r\n")
        head, tail = shared_ends(old, new)
        start, end = (len(old[:at].encode(self._encoding)) for at in (head, len(old) - tail))
        planted = raw[:start] + new[head : len(new) - tail].encode(self._encoding) + raw[end:]
        if planted.decode(self._encoding) != new:
            raise UnicodeError
        return planted
