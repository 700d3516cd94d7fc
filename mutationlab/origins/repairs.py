"""Find the commits that repair one source file, for `--fixes` and `--replay` to make cases of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, partial

from mutationlab.edit import Hunk, hunks_between
from mutationlab.origins import fix_filter
from mutationlab.origins.cosmetic import changes_behaviour
from mutationlab.origins.mended import LineChange, MendedLines, Mending, line_change
from mutationlab.project.discover import Selection
from mutationlab.project.history import Commit, Touched
from mutationlab.store.key import Story
from mutationlab.system import sourcetext
from mutationlab.system.git import blobs

STORY = Story(
    "A real bug from the project's history",
    "This code stood in the project until a commit changed it, and that commit reads as a bug "
    "fix. It was mined by heuristic: it may be no bug, or one that the files alone cannot show.",
)
_LARGEST_FIX = 40  # Lines added and removed, comments included.
_LARGEST_MENDING = 400
_MOST_FILES = 3


class Drop(StrEnum):
    """Why a commit that reads as a fix gives no case."""

    SEVERAL_FILES = "the fix changes several source files"
    LARGE_FIX = "the fix is too large to point at a few lines"
    NO_BEHAVIOUR = "the fix changes only wording, comments, layout, names, types or imports"
    MENDED_AGAIN = "later commits mend the same lines again, and cannot join the case"
    REPEATED = "another commit makes the same fix"
    NEW_CODE = "the fix adds a definition, as a feature does"
    SEVERAL_COMMITS = "its lines come from several commits"
    SHALLOW = "its lines are older than this shallow clone"
    DOES_NOT_APPLY = "the fix does not apply to the commit that wrote the lines"
    NOT_ADDED = "the accepted lines are not among those that the commit added"
    LARGE_CHANGE = "the commit that wrote the lines is too large to review"
    BROKE_LATER = "the code may have been right when written, and broken by a later change"
    OVERLAPS = "another bug of the same commit lies on the same lines"


@dataclass(frozen=True)
class Repair:
    commit: Commit
    path: str
    buggy: bytes
    fixed: bytes
    hunks: Sequence[Hunk]  # Their twin side is the fixed file.
    change: LineChange
    mended_by: frozenset[str] = frozenset()  # Later commits that mend its lines again.

    @property
    def signature(self) -> tuple[str, LineChange]:
        return self.path.rpartition("/")[2], self.change

    def changes_behaviour(self) -> bool:
        return changes_behaviour(self.path, self.buggy, self.fixed, self.commit.subject)


class RepairFinder:
    """Feed it the commits of a range, newest first, in as many parts as suits."""

    def __init__(self, selection: Selection, longest_file: int | None) -> None:
        self._selection, self._longest_file = selection, longest_file
        self._mended = MendedLines()
        self._seen: set[tuple[str, LineChange]] = set()

    def repairs(self, commits: Sequence[Commit]) -> Iterator[Repair | Drop]:
        """One result for each commit that reads as a fix of the sources."""
        wanted = {commit.id: self._files_to_read(commit) for commit in commits}
        ids = [b for files in wanted.values() for f in files for b in (f.old_blob, f.new_blob)]
        contents = blobs(self._selection.root, ids)
        for commit in commits:
            found = {
                file: repair_between(commit, file.path, next(contents), next(contents))
                for file in wanted[commit.id]
            }
            files = fix_filter.product_files(self._selection, commit)
            is_wanted = any(self._selection.wants(file.path) for file in files)
            if is_wanted and fix_filter.reads_as_fix(commit):
                yield self._only_repair(files, found)
            for file, repair in found.items():
                is_real = cache(partial(self._changes_behaviour, commit, file))
                self._mended.add(repair.path, Mending(commit.id, repair.change, is_real))
                self._seen.add(repair.signature)
            self._mended.follow_renames(commit)

    def _files_to_read(self, commit: Commit) -> list[Touched]:
        if not fix_filter.may_mend_a_fix(commit):
            return []
        files = fix_filter.product_files(self._selection, commit)
        edited = (file for file in files if file.old_path and file.new_path)
        return [file for file in edited if _size(file) <= _LARGEST_MENDING]

    def _changes_behaviour(self, commit: Commit, file: Touched) -> bool:
        buggy, fixed = blobs(self._selection.root, [file.old_blob, file.new_blob])
        return changes_behaviour(file.path, buggy, fixed, commit.subject)

    def _only_repair(
        self, files: Sequence[Touched], found: Mapping[Touched, Repair]
    ) -> Repair | Drop:
        """Beside it, other files may change in their comments or their types."""
        if len(files) > _MOST_FILES:
            return Drop.SEVERAL_FILES
        if any(file not in found or _size(file) > _LARGEST_FIX for file in files):
            return Drop.LARGE_FIX
        real = [file for file in files if found[file].changes_behaviour()]
        if not real:
            return Drop.NO_BEHAVIOUR
        if real[1:] or not self._selection.wants(real[0].path) or real[0].old_path != real[0].path:
            return Drop.SEVERAL_FILES
        repair = found[real[0]]
        if self._longest_file and sourcetext.count_lines(repair.fixed) > self._longest_file:
            return Drop.LARGE_CHANGE
        if (repair.change.added or repair.change.removed) and repair.signature in self._seen:
            return Drop.REPEATED  # As a backport does.
        return replace(repair, mended_by=self._mended.menders(repair.path, repair.change))


def repair_between(commit: Commit, path: str, buggy: bytes, fixed: bytes) -> Repair:
    old, new = (sourcetext.lines(sourcetext.decode(data)) for data in (buggy, fixed))
    hunks = hunks_between(new, old)
    return Repair(commit, path, buggy, fixed, hunks, line_change(old, new, hunks))


def _size(file: Touched) -> int:
    return sum(file.counts) if file.counts else _LARGEST_MENDING + 1
