"""The lines that later commits mended. A fix that wrote one of them was not the whole cure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mutationlab.edit import Hunk
from mutationlab.project.history import Commit

_TRIVIAL = 12  # A shorter line, such as `return nil`, says nothing of where it stood.


@dataclass(frozen=True)
class LineChange:
    """The telling lines that a commit removed from a file and added to it, less their spacing."""

    removed: frozenset[str]
    added: frozenset[str]


@dataclass
class MendedLines:
    """Feed it commits from the newest on. Lines are known by their text."""

    _removed: dict[str, set[str]] = field(default_factory=dict)  # By path.
    _added: dict[str, set[str]] = field(default_factory=dict)

    def follow_renames(self, commit: Commit) -> None:
        for file in commit.files:
            if file.old_path and file.new_path and file.old_path != file.new_path:
                for lines in (self._removed, self._added):
                    lines.setdefault(file.old_path, set()).update(lines.get(file.new_path, ()))

    def add(self, path: str, change: LineChange) -> None:
        self._removed.setdefault(path, set()).update(change.removed)
        self._added.setdefault(path, set()).update(change.added)

    def undoes(self, path: str, change: LineChange) -> bool:
        """Whether a later commit changed what this one wrote, or put back all that it removed."""
        if change.added:
            return not change.added.isdisjoint(self._removed.get(path, ()))
        return bool(change.removed) and change.removed <= self._added.get(path, set())


def line_change(buggy: Sequence[str], fixed: Sequence[str], hunks: Sequence[Hunk]) -> LineChange:
    """The fixed file is the hunks' twin side. A line that only moved is in neither set."""
    removed = _telling(buggy[line - 1] for hunk in hunks for line in hunk.planted)
    added = _telling(fixed[line - 1] for hunk in hunks for line in hunk.twin)
    return LineChange(removed - added, added - removed)


def _telling(lines: Iterable[str]) -> frozenset[str]:
    bare = {"".join(line.split()).replace("'", '"').rstrip(";,") for line in lines} - {""}
    return frozenset({line for line in bare if len(line) >= _TRIVIAL} or bare - set("{}()[]"))
