"""Put a bug into a pair of batches: the planted one and its clean twin."""

import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from mutationlab.bugs.witness import Witness
from mutationlab.edit import Site
from mutationlab.options import PlantOptions
from mutationlab.planting import pull_request
from mutationlab.planting.controls import Controls
from mutationlab.planting.select import EarlierRun, in_distinct_files, spread
from mutationlab.project import diffs
from mutationlab.project.diffs import FileChange
from mutationlab.store.batches import BatchBytes, Files
from mutationlab.store.key import Secret

Item = TypeVar("Item")


@dataclass(frozen=True)
class DraftBatch:
    """One batch of a pair."""

    shown: BatchBytes
    changes: Sequence[FileChange] = ()  # In pull-request mode.

    def added(self) -> dict[str, list[list[int]]]:
        return {c.new_path: diffs.runs(c.added) for c in self.changes if c.new_path and c.added}


@dataclass(frozen=True)
class Bug:
    """What every source yields: an edit, and the clean files that it is shown in."""

    site: Site
    clean: BatchBytes  # With no diff, which each side renders for itself.
    changes: Sequence[FileChange] = ()  # The twin's, in pull-request mode.
    origin: str | None = None  # The commit whose tree surrounds it. None is the working tree.
    labels: Mapping[str, str] = field(default_factory=dict)  # More fields for the key.
    committed: FileChange | None = None  # The planted file's change, where the history has it.
    evidence: Collection[str] = ()  # The other files that show it to be a bug.
    witness: Witness | None = None
    # In a mirrored pair: its number, the other plants of this side, and those of the twin.
    pair: int | None = None
    beside: Sequence[Site] = ()
    opposite: Sequence[Site] = ()

    def twin(self) -> DraftBatch:
        return self._with(self.opposite)

    def planted(self) -> DraftBatch:
        """Made on demand, so that a run's planted files are never all in memory."""
        return self._with([self.site, *self.beside])

    def _with(self, sites: Sequence[Site]) -> DraftBatch:
        files, changes = dict(self.clean.files), self.changes
        for site in sites:
            files[site.path] = site.plant(files[site.path])
            changes = [
                self.committed or _planted(site, change) if change.new_path == site.path else change
                for change in changes
            ]
        diff = diffs.render(changes) if changes else None
        return DraftBatch(replace(self.clean, files=files, diff=diff), changes)


class Planter:
    """Makes every choice that depends on the run's secret, or on the run that `--reuse` names."""

    def __init__(self, options: PlantOptions, secret: Secret, earlier: EarlierRun) -> None:
        self._options, self._secret, self._earlier = options, secret, earlier
        self.had_to_copy = False  # Some control is a near copy of its planted file.

    def shuffle(self, commits: Sequence[str]) -> list[str]:
        return sorted(commits, key=lambda name: self._secret.rank("commit", name))

    def in_order(
        self, sites: Sequence[Site], make: Callable[[int], Item | None], most_in_a_file: int | None
    ) -> Iterator[Item]:
        """The order of planting: by the secret, and spread over classes and files."""
        return spread(sites, self._secret, make, most_in_a_file, self._earlier.kept(sites))

    def for_pairs(self, ordered: Iterator[Site], among: Sequence[Site]) -> Iterator[Site]:
        """Reordered so that the first of them fill whole mirrored pairs."""
        if not (width := self._options.places):
            return ordered
        paired = {among[at] for pair in self._earlier.full_pairs(among, width) for at in pair}
        return in_distinct_files(ordered, width, paired)

    def choose_controls(
        self,
        sites: Sequence[Site],
        sizes: Mapping[str, int],
        read: Callable[[str], bytes],
        *,
        usable: Callable[[str], bool] = lambda _: True,
        planted_elsewhere: Collection[str] = (),
        ranks: Counter[int] | None = None,
    ) -> dict[Site, list[str]]:
        """From among the files in `sizes`. Calls that share `ranks` even out sizes together."""
        planted = dict.fromkeys(planted_elsewhere, 0) | Counter(site.path for site in sites)
        ranks = Counter() if ranks is None else ranks
        wanted = self._options.controls
        controls = Controls(sizes, planted, read, usable, wanted, self._secret, ranks)
        # The largest files first: no control can outdo them, so the others must make up for that.
        by_size = sorted(sites, key=lambda site: -sizes[site.path])
        chosen = {site: controls.of(site.path, self._earlier.controls(site)) for site in by_size}
        self.had_to_copy |= controls.had_to_copy
        return chosen

    def place(self, site: Site, files: Files, batch_size: int) -> Bug | None:
        """Among loose files, or in a made-up change. None if no such change can hide it."""
        if self._options.mode == "files":
            return Bug(site, BatchBytes(files))
        share = (self._options.change_size or 0) // (self._options.places or batch_size)
        changes = pull_request.invent(site, files, share, self._secret, self._earlier)
        return in_change(site, changes) if changes and hides(site, changes) else None


def in_change(site: Site, changes: Sequence[FileChange]) -> Bug:
    files = {change.new_path: change.new for change in changes if change.new_path}
    base = {change.old_path: change.old for change in changes if change.old_path}
    return Bug(site, BatchBytes(files, base), changes)


def hides(site: Site, changes: Sequence[FileChange]) -> bool:
    """Whether the plant lies among the added lines, with nothing in the diff to betray it."""
    twin = next(change for change in changes if change.new_path == site.path)
    if not twin.added.issuperset(site.edit.removed):
        return False
    planted = _planted(site, twin)
    if twin.added.isdisjoint(site.edit.twin_lines) or planted.added.isdisjoint(site.edit.lines):
        return False
    if not planted.is_consistent():
        return False
    edited = _texts(twin.new, site.edit.removed) | _texts(planted.new, site.edit.added)
    if any(edited & _texts(change.old, change.removed) for change in changes):
        return False  # The diff would show the answer as a removed line.
    if edited.isdisjoint(map(_bare, diffs.split(twin.old))) or not shutil.which("git"):
        return True
    return _git_aligns_alike(site, twin, planted)


def _planted(site: Site, twin: FileChange) -> FileChange:
    added = frozenset([*site.edit.in_planted(twin.added), *site.edit.added])
    return replace(twin, new=site.plant(twin.new), added=added)


def _git_aligns_alike(site: Site, twin: FileChange, planted: FileChange) -> bool:
    """Where the base has an edited line too, a reviewer's own git may align the sides apart."""
    twin_added = diffs.as_git_sees(twin.old, twin.new)[1]
    planted_added = diffs.as_git_sees(planted.old, planted.new)[1]
    expected = _planted(site, replace(twin, added=twin_added)).added
    unadded = set(site.edit.removed) - twin_added
    return not _texts(twin.new, unadded) and not _texts(planted.new, planted_added ^ expected)


def _texts(data: bytes, numbers: Collection[int]) -> set[bytes]:
    """Of those of these lines that are not blank."""
    lines = diffs.split(data) if numbers else []
    return {_bare(lines[number - 1]) for number in numbers} - {b""}


def _bare(line: bytes) -> bytes:
    """Less what a formatter changes, since a reformatted line is still the same line."""
    return line.translate(None, b" \t\r\n\"'")
