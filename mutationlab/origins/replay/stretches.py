"""The stretches of code that a fix repairs, and where an older version of the file has them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mutationlab.edit import hunks_between
from mutationlab.project.tokens import BareCode
from mutationlab.system.words import shared_start

_CONTEXT = 160  # Characters that are compared on each side of a stretch.
_CONVINCING = 40  # Fewer, with their context, may be equal by chance.
_ACROSS_A_JOIN = 10
_MOST_COPIES = 60


@dataclass(frozen=True)
class Stretch:
    """A part of some `BareCode.text`."""

    start: int
    end: int

    def lines(self, code: BareCode) -> range:
        return range(code.line_at(self.start), code.line_at(self.end - 1) + 1)

    def is_whole_lines(self, code: BareCode) -> bool:
        return code.is_between_lines(self.start) and code.is_between_lines(self.end)


def find_older(stretch: Stretch, new: BareCode, old: BareCode) -> Stretch | None:
    """The same code in the older version, however it was laid out there or has moved since."""
    text = new.text[stretch.start : stretch.end]
    here, there = (list(_copies(text, code.text)) for code in (new, old))
    there = [each for each in there if _fits_its_lines(stretch, new, each, old)]
    if not there or len(here) > _MOST_COPIES:
        return None
    best = max(there, key=lambda each: _shared_context(stretch, new, each, old))
    shared = _shared_context(stretch, new, best, old)
    # If another copy is more like the old one, then ours is the copy that the commit added.
    if any(_shared_context(each, new, best, old) > shared for each in here if each != stretch):
        return None
    return best if len(text) + shared >= min(_CONVINCING, len(old.text)) else None


def find_by_place(
    stretch: Stretch,
    new: BareCode,
    old: BareCode,
    new_lines: Sequence[str],
    old_lines: Sequence[str],
) -> Stretch | None:
    """For a commit that the project calls a reformatting: the lines that stood in its place."""
    found = []
    lines, hunks = stretch.lines(new), hunks_between(old_lines, new_lines)
    for line in (lines[0], lines[-1]):
        if any(line in hunk.planted and len(hunk.planted) != len(hunk.twin) for hunk in hunks):
            return None
        above = (len(hunk.twin) - len(hunk.planted) for hunk in hunks if hunk.planted.stop <= line)
        found.append(line + sum(above))
    older = Stretch(old.offset(found[0]), old.offset(found[1] + 1))
    return older if older.start < older.end else None


def _copies(text: str, whole: str) -> Iterator[Stretch]:
    at = -1
    for _ in range(_MOST_COPIES + 1):
        if (at := whole.find(text, at + 1)) < 0:
            return
        yield Stretch(at, at + len(text))


def _sides(one: Stretch, new: BareCode, other: Stretch, old: BareCode) -> tuple[int, int]:
    """How many characters are the same before the two stretches, and how many after them."""
    pairs = ((one, new.text), (other, old.text))
    before = [text[max(0, each.start - _CONTEXT) : each.start][::-1] for each, text in pairs]
    after = [text[each.end : each.end + _CONTEXT] for each, text in pairs]
    return _shared(*before), _shared(*after)


def _shared(one: str, other: str) -> int:
    return _CONTEXT if one == other else shared_start(one, other)


def _shared_context(one: Stretch, new: BareCode, other: Stretch, old: BareCode) -> int:
    return sum(_sides(one, new, other, old))


def _fits_its_lines(one: Stretch, new: BareCode, other: Stretch, old: BareCode) -> bool:
    """`return a` is not in `return a + b`. An end lies in mid-line only where lines were joined."""
    before, after = _sides(one, new, other, old)
    starts_well = old.is_between_lines(other.start) or before >= _ACROSS_A_JOIN
    return starts_well and (old.is_between_lines(other.end) or after >= _ACROSS_A_JOIN)
