"""A fix as parts that can be put into an older version of its file."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from mutationlab.bugs.fix_commits import Repair, SkipReason
from mutationlab.bugs.outline import running_lines
from mutationlab.edit import hunks_between
from mutationlab.project import diffs
from mutationlab.system import sourcetext
from mutationlab.system.sequences import shared_ends, shared_start

_CONTEXT = 160  # Characters that are compared on each side of a span.
_CONVINCING = 40  # Fewer, with their context, may be equal by chance.
_ACROSS_A_JOIN = 10
_MOST_COPIES = 60
_QUOTES, _LAYOUT = bytes.maketrans(b"'", b'"'), b" \t\r\f,;"
_DEFINITION = re.compile(
    rb"\s*((export|pub|public|private|protected|static|async) )*(def|func|fn|fun|function|class) "
)
Placed = tuple[range, list[bytes]]  # The numbers of the lines that go, and the lines that come.


class BareCode:
    """A file's code as one string, less comments and all that a formatter would change."""

    def __init__(self, path: str, data: bytes) -> None:
        bare = "\n".join(running_lines(path, data)).encode().translate(_QUOTES, _LAYOUT)
        self.data, self.text = data, bare.replace(b"\n", b"")
        self._starts = list(accumulate(map(len, bare.split(b"\n")), initial=0))  # Of each line.

    def lines(self) -> list[str]:
        return sourcetext.lines(sourcetext.decode(self.data))

    def offset(self, line: int) -> int:
        """Where the first code at or below a line starts."""
        return self._starts[min(line, len(self._starts)) - 1]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._starts, min(offset, len(self.text) - 1))

    def is_between_lines(self, offset: int) -> bool:
        return self._starts[bisect_right(self._starts, offset) - 1] == offset


@dataclass(frozen=True)
class CodeSpan:
    """A part of some `BareCode.text`."""

    start: int
    end: int

    def lines(self, code: BareCode) -> range:
        return range(code.line_at(self.start), code.line_at(self.end - 1) + 1)


def find_older(span: CodeSpan, new: BareCode, old: BareCode) -> CodeSpan | None:
    """The same code in the older version, however it was laid out there or has moved since."""

    def shared(ours: CodeSpan, theirs: CodeSpan) -> tuple[int, int]:
        """How many characters are the same before the two, and how many after them."""
        pairs = ((ours, new.text), (theirs, old.text))
        before = [text[max(0, each.start - _CONTEXT) : each.start][::-1] for each, text in pairs]
        after = [text[each.end : each.end + _CONTEXT] for each, text in pairs]
        return _shared(*before), _shared(*after)

    text, likeness = new.text[span.start : span.end], {}
    for copy in _copies(text, old.text):
        before, after = shared(span, copy)
        # `return a` is not in `return a + b`. An end lies in mid-line only where lines were joined.
        starts_well = old.is_between_lines(copy.start) or before >= _ACROSS_A_JOIN
        if starts_well and (old.is_between_lines(copy.end) or after >= _ACROSS_A_JOIN):
            likeness[copy] = before + after
    here = list(_copies(text, new.text))
    if not likeness or len(here) > _MOST_COPIES:
        return None
    best = max(likeness, key=likeness.__getitem__)
    # If another copy is more like the old one, then ours is the copy that the commit added.
    if any(sum(shared(each, best)) > likeness[best] for each in here if each != span):
        return None
    return best if len(text) + likeness[best] >= min(_CONVINCING, len(old.text)) else None


def find_by_place(span: CodeSpan, new: BareCode, old: BareCode) -> CodeSpan | None:
    """For a commit that the project calls a reformatting: the lines that stood in its place."""
    found = []
    lines, hunks = span.lines(new), hunks_between(old.lines(), new.lines())
    for line in (lines[0], lines[-1]):
        if any(line in hunk.planted and len(hunk.planted) != len(hunk.twin) for hunk in hunks):
            return None
        above = (len(hunk.twin) - len(hunk.planted) for hunk in hunks if hunk.planted.stop <= line)
        found.append(line + sum(above))
    older = CodeSpan(old.offset(found[0]), old.offset(found[1] + 1))
    return older if older.start < older.end else None


def _copies(text: bytes, whole: bytes) -> Iterator[CodeSpan]:
    at = -1
    for _ in range(_MOST_COPIES + 1):
        if (at := whole.find(text, at + 1)) < 0:
            return
        yield CodeSpan(at, at + len(text))


def _shared(one: bytes, other: bytes) -> int:
    return _CONTEXT if one == other else shared_start(one, other)


@dataclass(frozen=True)
class Part:
    """One hunk of a fix, in lines without their endings."""

    span: CodeSpan  # The code that it replaces, or else the lines on both sides of its gap.
    old: Sequence[bytes]  # All that it replaces, comments too.
    new: Sequence[bytes]
    first_code: bytes  # The first line of the span, whose indent the others follow.
    idle_above: int  # Blank and comment lines above that code in `old`, or above the gap.
    gap_at: int | None = None  # For a part that only adds: how far into the span the gap lies.


def parts_of(repair: Repair) -> list[Part] | SkipReason:
    """Hunks that change only comments are left out."""
    buggy, fixed = BareCode(repair.path, repair.buggy), BareCode(repair.path, repair.fixed)
    old, new = repair.buggy.splitlines(), repair.fixed.splitlines()
    parts = []
    for hunk in repair.hunks:
        lines = hunk.planted
        start, end = buggy.offset(lines.start), buggy.offset(lines.stop)
        taken, given = old[lines.start - 1 : lines.stop - 1], [new[n - 1] for n in hunk.twin]
        if start < end:
            if _definitions(taken) > _definitions(given):
                return SkipReason.NEW_CODE
            first = buggy.line_at(start)
            span = CodeSpan(start, end)
            parts.append(Part(span, taken, given, old[first - 1], first - lines.start))
        elif fixed.offset(hunk.twin.start) < fixed.offset(hunk.twin.stop):
            if not 0 < start < len(buggy.text) or _definitions(given):
                return SkipReason.NEW_CODE
            above, below = buggy.line_at(start - 1), buggy.line_at(start)
            around = CodeSpan(buggy.offset(above), buggy.offset(below + 1))
            # A docstring above may have been longer then, so new code stays just above the next.
            idle = len(old) if lines.start == below else lines.start - above - 1
            parts.append(Part(around, taken, given, old[above - 1], idle, start - around.start))
    return parts or SkipReason.NO_BEHAVIOUR


def _definitions(lines: Sequence[bytes]) -> int:
    return sum(bool(_DEFINITION.match(line)) for line in lines)


def apply_parts(parts: Sequence[Part], spans: Sequence[CodeSpan], code: BareCode) -> bytes | None:
    """The older file with the fix in it. `spans` say where it has each part's code."""
    raw = diffs.split(code.data)
    ending = b"\r\n" if raw[0].endswith(b"\r\n") else b"\n"
    lines, free_above = code.data.splitlines(), len(raw) + 1
    last_first = sorted(zip(parts, spans, strict=True), key=lambda pair: -pair[1].start)
    for part, span in last_first:
        placed = _insert if part.gap_at is not None else _replace
        found = placed(part, span, code, lines)
        if found is None or found[0].stop > free_above:
            return None
        taken, given = found
        if taken.stop > len(raw) and not code.data.endswith(b"\n"):
            raw[taken.start - 1 :] = [ending.join(given)]
        else:
            raw[taken.start - 1 : taken.stop - 1] = [line + ending for line in given]
        free_above = taken.start
    return b"".join(raw)


def _insert(part: Part, span: CodeSpan, code: BareCode, lines: Sequence[bytes]) -> Placed | None:
    gap = span.start + (part.gap_at or 0)
    if not code.is_between_lines(gap) or not span.start < gap < span.end:
        return None
    at = min(code.line_at(gap - 1) + 1 + part.idle_above, code.line_at(gap))
    stop = at + len(part.old) if _same(lines[at - 1 : at - 1 + len(part.old)], part.old) else at
    return range(at, stop), _reindent(part, lines[code.line_at(span.start) - 1])


def _replace(part: Part, span: CodeSpan, code: BareCode, lines: Sequence[bytes]) -> Placed | None:
    numbers = span.lines(code)
    start = numbers.start - part.idle_above
    there = lines[max(0, start - 1) : start - 1 + len(part.old)]
    if there == part.old:
        return range(start, start + len(part.old)), list(part.new)
    if _same(part.old, part.new):  # It mends the layout itself, which was another then.
        return None
    # The file was laid out otherwise then. Its own style is kept where that can be done.
    if edited := _edit_in_place(part, lines[numbers.start - 1 : numbers.stop - 1]):
        return numbers, edited
    if not code.is_between_lines(span.start) or not code.is_between_lines(span.end):
        return None
    taken = range(start, start + len(part.old)) if _same(there, part.old) else numbers
    return taken, _reindent(part, lines[numbers.start - 1])


def _edit_in_place(part: Part, lines: Sequence[bytes]) -> list[bytes] | None:
    """For a fix within one line: change the same few words, if the lines have them just once."""
    if len(part.old) != 1 or len(part.new) != 1:
        return None
    old, new, text = part.old[0].strip(), part.new[0].strip(), b"\n".join(lines)
    head, tail = shared_ends(old, new)
    for more in range(len(old)):  # Take in more of the line, until it stands in one place.
        start, cut = max(0, head - more), max(0, tail - more)
        before, after = old[start : len(old) - cut], new[start : len(new) - cut]
        if before and text.count(before) == 1:
            return text.replace(before, after).split(b"\n")
    return None


def _reindent(part: Part, first_code: bytes) -> list[bytes]:
    """The part's new lines, moved as far as its first line of code has moved."""
    then, now = (line.removesuffix(line.lstrip()) for line in (first_code, part.first_code))

    def moved(line: bytes) -> bytes:
        if then == now or not line.strip():
            return line
        depth = len(line) - len(line.lstrip())
        if then and now and then[:1] != now[:1]:  # Tabs have become spaces, or the reverse.
            return then[:1] * (depth * len(then) // len(now)) + line.lstrip()
        return (then or now)[:1] * max(0, depth + len(then) - len(now)) + line.lstrip()

    return [moved(line) for line in part.new]


def _same(one: Sequence[bytes], other: Sequence[bytes]) -> bool:
    """Less spacing, commas and the kind of quotes."""
    first, second = ([line.translate(None, b" \t,;\"'") for line in side] for side in (one, other))
    return first == second
