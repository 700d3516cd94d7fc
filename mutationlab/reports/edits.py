"""How a plant's edit is shown: in one line, by what differs, or as a diff."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mutationlab.edit import Edit
from mutationlab.system.sequences import shared_start

_REACH = 80
_LINE_BREAK = " \u21b5 "


class DiffRow(NamedTuple):
    sign: str  # "-" is the twin's, "+" is planted, and " " stands on both sides.
    number: int | None  # On its own side, or the planted one. None stands for left-out lines.
    text: str


def in_one_line(edit: Edit) -> str:
    """What the planted file has, or else what it lacks."""
    return flattened(edit.after) or f"deletes {flattened(edit.before)}"


def flattened(text: str) -> str:
    return _LINE_BREAK.join(line.strip() for line in text.split("\n") if line.strip())


def difference(old: str, new: str) -> tuple[str, str, str, str]:
    """The start that they share, what differs in whole words, and their end. Long parts are cut."""
    start = shared_start(old, new)
    while start and old[start - 1].isalnum():
        start -= 1
    shared = shared_start(old[start:][::-1], new[start:][::-1])
    while shared and old[len(old) - shared].isalnum():
        shared -= 1
    head, tail = old[:start], old[len(old) - shared :]
    return (
        head if len(head) <= _REACH else "..." + head[-_REACH:],
        old[start : len(old) - shared][: 4 * _REACH],
        new[start : len(new) - shared][: 4 * _REACH],
        tail if len(tail) <= _REACH else tail[:_REACH] + "...",
    )


def diff_rows(edit: Edit, twin: Sequence[str], around: int) -> Iterator[DiffRow]:
    """Each hunk, between `around` lines of the twin that stay."""
    planted, shown_to = iter(edit.after.split("\n")), 0

    def unchanged(first: int, last: int) -> Iterator[DiffRow]:
        lines = range(first, min(last, len(twin)) + 1)
        for line, number in zip(lines, edit.in_planted(lines), strict=True):
            yield DiffRow(" ", number, twin[line - 1])

    next_starts = [hunk.twin.start for hunk in edit.hunks[1:]] + [len(twin) + 1]
    for hunk, next_start in zip(edit.hunks, next_starts, strict=True):
        first = max(shown_to + 1, hunk.twin.start - around)
        if shown_to and first > shown_to + 1:
            yield DiffRow(" ", None, "...")
        yield from unchanged(first, hunk.twin.start - 1)
        yield from (DiffRow("-", line, twin[line - 1]) for line in hunk.twin)
        yield from (DiffRow("+", line, next(planted)) for line in hunk.planted)
        shown_to = min(hunk.twin.stop + around, next_start) - 1
        yield from unchanged(hunk.twin.stop, shown_to)
