"""An edit to one file, and the lines on which a finding counts as having found it.

The *twin* side is the clean file, and the *planted* side is the file after the edit. Lines count
from 1 on both.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Self

from mutationlab.system.sequences import shared_ends, shared_start

MAX_ACCEPTED_LINES = 10  # With more, a finding on one of them would show little.
Direction = tuple[str, str] | None
CodeLines = Callable[[Sequence[str]], list[int]]  # Which of a file's lines are code.


@dataclass(frozen=True, slots=True)
class Hunk:
    """The lines that differ in one place. An empty range is a gap, just above its start."""

    twin: range
    planted: range

    @property
    def is_one_line(self) -> bool:
        return len(self.twin) == len(self.planted) == 1


@dataclass(frozen=True, slots=True)
class Edit:
    hunks: tuple[Hunk, ...]
    lines: tuple[int, ...]  # The accepted lines of the planted side, in order.
    twin_lines: tuple[int, ...]
    before: str  # The twin's lines that the edit takes away, with "\n" between them.
    after: str  # The planted lines that it puts in.

    @classmethod
    def of_line(cls, line: int, before: str, after: str) -> Self:
        changed = range(line, line + 1)
        return cls((Hunk(changed, changed),), (line,), (line,), before, after)

    @property
    def is_one_line(self) -> bool:
        """Whether one line of code takes the place of another."""
        is_swap = len(self.hunks) == 1 and self.hunks[0].is_one_line
        return is_swap and self.lines == self.twin_lines == (self.hunks[0].twin.start,)

    @property
    def is_too_wide(self) -> bool:
        return max(len(self.lines), len(self.twin_lines)) > MAX_ACCEPTED_LINES

    @property
    def removed(self) -> list[int]:
        return [line for hunk in self.hunks for line in hunk.twin]

    @property
    def added(self) -> list[int]:
        return [line for hunk in self.hunks for line in hunk.planted]

    def in_twin(self, lines: Iterable[int]) -> list[int]:
        """Where the twin has these planted lines. Those that the edit put in are left out."""
        return _across([(hunk.planted, hunk.twin) for hunk in self.hunks], lines)

    def in_planted(self, twin_lines: Iterable[int]) -> list[int]:
        """Where the planted side has these lines. Those that the edit took away are left out."""
        return _across([(hunk.twin, hunk.planted) for hunk in self.hunks], twin_lines)


@dataclass(frozen=True, slots=True)
class Splice:
    """The edit in the file's own bytes: `data` takes the place of `[start:end]`."""

    start: int
    end: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Site:
    """A place where a defect can be planted."""

    defect: str
    path: str
    edit: Edit
    splice: Splice
    direction: Direction = None  # For edits to be balanced with their reverse.
    weight: float = 1.0  # That of its class.

    @property
    def line(self) -> int:
        return self.edit.lines[0]

    @property
    def signature(self) -> tuple[object, ...]:
        """What tells it from every other site of the same version of its file."""
        place = (self.path, self.line, self.edit.after)
        if self.edit.is_one_line:
            return place
        return (*place, tuple(self.edit.removed), tuple(self.edit.added))

    def plant(self, clean: bytes) -> bytes:
        return clean[: self.splice.start] + self.splice.data + clean[self.splice.end :]


def hunks_between(twin: Sequence[str], planted: Sequence[str], first_line: int = 1) -> list[Hunk]:
    """The two may be excerpts, which both begin at `first_line`."""
    head, tail = shared_ends(twin, planted)
    whole = Hunk(range(head, len(twin) - tail), range(head, len(planted) - tail))
    # The first pass does not match on common lines, such as blank ones, which takes long.
    rough = _split(twin, planted, whole, quickly=True)
    return [
        Hunk(_moved(hunk.twin, first_line), _moved(hunk.planted, first_line))
        for part in rough
        for hunk in _split(twin, planted, part, quickly=False)
    ]


def _split(twin: Sequence[str], planted: Sequence[str], part: Hunk, quickly: bool) -> list[Hunk]:
    """The places within a part that really differ. Here lines count from 0."""
    old, new = part.twin, part.planted
    matcher = SequenceMatcher(
        None, twin[old.start : old.stop], planted[new.start : new.stop], quickly
    )
    steps = matcher.get_opcodes()
    return [Hunk(old[a:b], new[c:d]) for step, a, b, c, d in steps if step != "equal"]


def _moved(lines: range, by: int) -> range:
    return range(lines.start + by, lines.stop + by)


def edit_of(
    twin: Sequence[str],
    planted: Sequence[str],
    hunks: Sequence[Hunk],
    code_lines: CodeLines,
    heads: Collection[int] = (),
) -> Edit:
    """The edit between two whole files, with its accepted lines.

    On each side those are the lines of code that change. Where a side has none, they are the
    nearest line of code above the gap and the one below it. `heads` are more lines of the twin to
    accept on both sides, such as the first line of a call that lost an argument.
    """
    twin_code, planted_code = code_lines(twin), code_lines(planted)
    twin_lines = set(heads)
    lines = set(_across([(hunk.twin, hunk.planted) for hunk in hunks], heads))
    for hunk in hunks:
        if _within(twin_code, hunk.twin) or _within(planted_code, hunk.planted):
            twin_lines.update(_accepted(twin_code, hunk.twin))
            lines.update(_accepted(planted_code, hunk.planted))
    return Edit(
        tuple(hunks),
        tuple(sorted(lines)),
        tuple(sorted(twin_lines)),
        before="\n".join(twin[line - 1] for hunk in hunks for line in hunk.twin),
        after="\n".join(planted[line - 1] for hunk in hunks for line in hunk.planted),
    )


def is_deletion(twin: Sequence[str], planted: Sequence[str], hunk: Hunk) -> bool:
    """Whether a hunk loses lines, and all that is left of them stood there before."""
    old, new = (
        "".join("".join(side[line - 1].split()) for line in lines)
        for side, lines in ((twin, hunk.twin), (planted, hunk.planted))
    )
    return len(hunk.planted) < len(hunk.twin) and old.endswith(new[shared_start(old, new) :])


def _within(code: list[int], changed: range) -> list[int]:
    return code[bisect_left(code, changed.start) : bisect_left(code, changed.stop)]


def _accepted(code: list[int], changed: range) -> list[int]:
    below = bisect_left(code, changed.start)
    return _within(code, changed) or code[max(0, below - 1) : below + 1]


def _across(hunks: Sequence[tuple[range, range]], lines: Iterable[int]) -> list[int]:
    """Renumber lines from each hunk's first side to its second."""
    found = []
    for line in lines:
        if not any(line in here for here, _ in hunks):
            above = (len(there) - len(here) for here, there in hunks if here.stop <= line)
            found.append(line + sum(above))
    return found
