"""A planted batch and its twin, before they have ids."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mutationlab.origins.sites import Site, apply
from mutationlab.project import diffs
from mutationlab.project.diffs import FileChange
from mutationlab.store.batches import BatchBytes, Files


@dataclass(frozen=True)
class Pair:
    site: Site
    twin: BatchBytes
    changes: Sequence[FileChange] = ()  # The twin's, in pull-request mode.
    origin: str | None = None  # The commit whose tree surrounds it. None is the working tree.
    labels: Mapping[str, str] = field(default_factory=dict)  # More fields for the key.

    def planted(self) -> BatchBytes:
        """Made on demand, so that a run's planted files are never all in memory."""
        path = self.site.path
        data = apply(self.site, self.twin.files[path])
        changes = [replace(c, new=data) if c.new_path == path else c for c in self.changes]
        diff = diffs.render(changes) if changes else None
        return replace(self.twin, files={**self.twin.files, path: data}, diff=diff)

    def added(self) -> dict[str, list[list[int]]]:
        return {c.new_path: diffs.runs(c.added) for c in self.changes if c.new_path and c.added}


def of_files(site: Site, files: Files) -> Pair:
    return Pair(site, BatchBytes(files))


def of_change(site: Site, changes: Sequence[FileChange]) -> Pair:
    files = {change.new_path: change.new for change in changes if change.new_path}
    base = {change.old_path: change.old for change in changes if change.old_path}
    return Pair(site, BatchBytes(files, base, diffs.render(changes)), changes)


def hides(site: Site, changes: Sequence[FileChange]) -> bool:
    """Whether the plant is one added line among others, with nothing in the diff to betray it."""
    change = next(change for change in changes if change.new_path == site.path)
    if site.line not in change.added:
        return False
    planted = apply(site, change.new)
    sides = {_bare(diffs.split(data)[site.line - 1]) for data in (change.new, planted)}
    for other in changes:
        old = diffs.split(other.old)
        if any(_bare(old[number - 1]) in sides for number in other.removed):
            return False  # The diff would show the answer as a removed line.
    if sides.isdisjoint(map(_bare, diffs.split(change.old))) or not shutil.which("git"):
        return True
    # The base has such a line too, so a reviewer's own git may align the two sides differently.
    added = diffs.as_git_sees(change.old, change.new)[1]
    return site.line in added and diffs.as_git_sees(change.old, planted)[1] == added


def _bare(line: bytes) -> bytes:
    """Less what a formatter changes, since a reformatted line is still the same line."""
    return line.translate(None, b" \t\r\n\"'")
