"""The lines that later commits mended. A fix that wrote one of them was not the whole cure."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from mutationlab.edit import Hunk
from mutationlab.project.history import Commit

# A line is known by its text if its file has that once, and also by the lines around it.
LineKey = tuple[str, ...]
_NO_CONTENT = str.maketrans("", "", "{}()[]")


@dataclass(frozen=True)
class LineChange:
    """The lines that a commit removed from a file and added to it. A moved one is in neither."""

    removed: frozenset[LineKey]
    added: frozenset[LineKey]


@dataclass(frozen=True)
class Mending:
    commit: str
    change: LineChange
    is_real: Callable[[], bool]  # Whether it changed behaviour, which takes time to tell.


class MendedLines:
    """Feed it commits from the newest on."""

    def __init__(self) -> None:
        self._later: dict[str, list[Mending]] = {}  # By path.

    def add(self, path: str, mending: Mending) -> None:
        self._later.setdefault(path, []).append(mending)

    def follow_renames(self, commit: Commit) -> None:
        for file in commit.files:
            if file.old_path and file.new_path in self._later and file.old_path != file.new_path:
                self._later.setdefault(file.old_path, []).extend(self._later[file.path])

    def menders(self, path: str, change: LineChange) -> frozenset[str]:
        """The later commits that changed what this one wrote, or put back what it only removed."""

        def touches(later: LineChange) -> bool:
            if change.added:
                return not change.added.isdisjoint(later.removed)
            return not change.removed.isdisjoint(later.added)

        later = self._later.get(path, ())
        return frozenset(each.commit for each in later if touches(each.change) and each.is_real())


def line_change(buggy: Sequence[str], fixed: Sequence[str], hunks: Sequence[Hunk]) -> LineChange:
    """The fixed file is the hunks' twin side."""
    removed = _keys(buggy, (line for hunk in hunks for line in hunk.planted))
    added = _keys(fixed, (line for hunk in hunks for line in hunk.twin))
    return LineChange(frozenset(removed - added), frozenset(added - removed))


def _keys(lines: Sequence[str], numbers: Iterable[int]) -> set[LineKey]:
    copies, keys = Counter(map(str.strip, lines)), set[LineKey]()
    for number in numbers:
        above, text, below = (_bare(lines, n) for n in (number - 1, number, number + 1))
        if text.translate(_NO_CONTENT):
            keys.add((above, text, below))
            if copies[lines[number - 1].strip()] == 1:
                keys.add((text,))
    return keys


def _bare(lines: Sequence[str], number: int) -> str:
    """Less what a formatter changes."""
    line = lines[number - 1] if 1 <= number <= len(lines) else ""
    return "".join(line.split()).replace("'", '"').rstrip(";,")
