"""A change to one file, and its unified diff."""

import io
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mutationlab.system.files import scratch_folder, write_tree
from mutationlab.system.git import git, quoted

_CONTEXT = 3


@dataclass(frozen=True)
class FileChange:
    """A path is None on the side where the file does not exist."""

    old_path: str | None
    new_path: str | None
    old: bytes
    new: bytes
    removed: frozenset[int]
    added: frozenset[int]

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    def is_consistent(self) -> bool:
        """Whether the lines that it neither removes nor adds are the same on both sides."""
        old = [line for n, line in enumerate(split(self.old), 1) if n not in self.removed]
        return old == [line for n, line in enumerate(split(self.new), 1) if n not in self.added]


def split(data: bytes) -> list[bytes]:
    """At LF alone, as git does, with the endings kept."""
    return io.BytesIO(data).readlines()


def change_between(
    old_path: str | None, new_path: str | None, old: bytes, new: bytes
) -> FileChange:
    return FileChange(old_path, new_path, old, new, *as_git_sees(old, new))


def as_git_sees(old: bytes, new: bytes) -> tuple[frozenset[int], frozenset[int]]:
    """The removed and the added line numbers."""
    if not old or not new:
        return frozenset(range(1, len(split(old)) + 1)), frozenset(range(1, len(split(new)) + 1))
    with scratch_folder() as folder:
        write_tree(folder, {"old": old, "new": new})
        rows = split(git(folder, "diff", "--no-index", "--text", "old", "new", own=True, ok=(0, 1)))
    removed, added, before, after = set(), set(), 0, 0
    for row in itertools.dropwhile(lambda row: not row.startswith(b"@@"), rows):
        sign = row[:1]
        if sign == b"@":
            before, after = (int(side[1:].split(b",")[0]) for side in row.split()[1:3])
        elif sign == b"-":
            removed.add(before)
            before += 1
        elif sign == b"+":
            added.add(after)
            after += 1
        elif sign == b" ":
            before, after = before + 1, after + 1
    return frozenset(removed), frozenset(added)


def runs(numbers: Iterable[int]) -> list[list[int]]:
    """[first, last] of each run of neighbours."""
    found: list[list[int]] = []
    for number in sorted(numbers):
        if found and found[-1][1] == number - 1:
            found[-1][1] = number
        else:
            found.append([number, number])
    return found


def render(changes: Iterable[FileChange]) -> bytes:
    """It has no `index` lines, since their hashes would name the other side's objects."""
    changed = (c for c in changes if c.added or c.removed or c.old_path != c.new_path)
    ordered = sorted(changed, key=lambda change: change.path)
    return b"".join(row for change in ordered for row in (*_header(change), *_hunks(change)))


def _header(change: FileChange) -> Iterator[bytes]:
    old, new = change.old_path, change.new_path
    left, right = quoted(f"a/{old or new}"), quoted(f"b/{new or old}")
    yield b"diff --git %s %s\n" % (left, right)
    if old is None or new is None:
        yield b"%s file mode 100644\n" % (b"deleted" if old else b"new")
    elif old != new:
        yield b"rename from %s\nrename to %s\n" % (quoted(old), quoted(new))
    if change.added or change.removed:
        for sign, path, name in ((b"---", old, left), (b"+++", new, right)):
            shown = name + b"\t" if b" " in name else name  # The tab shows where it ends.
            yield b"%s %s\n" % (sign, shown if path else b"/dev/null")


class _Row(NamedTuple):
    sign: bytes
    text: bytes
    old_above: int  # How many lines of the old side lie above it.
    new_above: int


def _rows(change: FileChange) -> Iterator[_Row]:
    old, new, before, after = split(change.old), split(change.new), 0, 0
    while before < len(old) or after < len(new):
        if before + 1 in change.removed:
            yield _Row(b"-", old[before], before, after)
            before += 1
        elif after + 1 in change.added:
            yield _Row(b"+", new[after], before, after)
            after += 1
        else:
            yield _Row(b" ", new[after], before, after)
            before, after = before + 1, after + 1


def _hunks(change: FileChange) -> Iterator[bytes]:
    rows = list(_rows(change))
    changed = (index for index, row in enumerate(rows) if row.sign != b" ")
    shown = {near for at in changed for near in range(at - _CONTEXT, at + _CONTEXT + 1)}
    for first, last in runs(shown.intersection(range(len(rows)))):
        hunk = rows[first : last + 1]
        old = _extent(hunk[0].old_above, sum(row.sign != b"+" for row in hunk))
        new = _extent(hunk[0].new_above, sum(row.sign != b"-" for row in hunk))
        yield b"@@ -%s +%s @@\n" % (old, new)
        for row in hunk:
            yield row.sign + row.text
            if not row.text.endswith(b"\n"):
                yield b"\n\\ No newline at end of file\n"


def _extent(above: int, lines: int) -> bytes:
    """A side with no lines is numbered by the line above it."""
    return b"%d,%d" % (above + 1 if lines else above, lines)
