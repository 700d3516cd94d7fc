"""Find the commits that repair one source file, for `--fixes` and `--replay` to make cases of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from mutationlab.edit import Hunk, hunks_between
from mutationlab.origins import fix_filter
from mutationlab.origins.mended import LineChange, MendedLines, line_change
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


class Drop(StrEnum):
    """Why a commit that reads as a fix gives no case."""

    SEVERAL_FILES = "the fix changes several source files"
    LARGE_FIX = "the fix is too large to point at a few lines"
    NO_BEHAVIOUR = "the fix changes only wording, comments, layout, names, types or imports"
    MENDED_AGAIN = "a later commit mends the same lines again"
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


class RepairFinder:
    """Feed it the commits of a range, newest first, in as many parts as suits."""

    def __init__(self, selection: Selection, longest_file: int | None) -> None:
        self._selection, self._longest_file = selection, longest_file
        self._mended = MendedLines()
        self._seen: set[tuple[str, LineChange]] = set()
        self.dropped: Counter[Drop] = Counter()

    def repairs(self, commits: Sequence[Commit]) -> Iterator[Repair]:
        read = {commit.id: self._files_to_read(commit) for commit in commits}
        ids = [b for files in read.values() for f in files for b in (f.old_blob, f.new_blob)]
        contents = blobs(self._selection.root, ids)
        for commit in commits:
            found = [
                _repair(commit, file, next(contents), next(contents)) for file in read[commit.id]
            ]
            if self._is_a_fix_in_the_sources(commit):
                if drop := self._reason_to_drop(commit, found):
                    self.dropped[drop] += 1
                else:
                    yield found[0][0]
            for repair, change in found:
                self._mended.add(repair.path, change)
                self._seen.add((repair.path.rpartition("/")[2], change))
            self._mended.follow_renames(commit)

    def _files_to_read(self, commit: Commit) -> list[Touched]:
        if not fix_filter.may_mend_a_fix(commit):
            return []
        files = fix_filter.product_files(self._selection, commit)
        edited = (file for file in files if file.old_path and file.new_path)
        return [file for file in edited if file.counts and sum(file.counts) <= _LARGEST_MENDING]

    def _is_a_fix_in_the_sources(self, commit: Commit) -> bool:
        files = fix_filter.product_files(self._selection, commit)
        is_wanted = any(self._selection.wants(file.path) for file in files)
        return is_wanted and fix_filter.reads_as_fix(commit)

    def _reason_to_drop(
        self, commit: Commit, found: Sequence[tuple[Repair, LineChange]]
    ) -> Drop | None:
        file, *others = fix_filter.product_files(self._selection, commit)
        if others:
            return Drop.SEVERAL_FILES
        if not found or file.old_path != file.new_path or sum(file.counts or ()) > _LARGEST_FIX:
            return Drop.LARGE_FIX
        repair, change = found[0]
        if self._longest_file and sourcetext.count_lines(repair.fixed) > self._longest_file:
            return Drop.LARGE_CHANGE
        if not fix_filter.changes_behaviour(commit, repair.path, repair.buggy, repair.fixed):
            return Drop.NO_BEHAVIOUR
        if (change.added or change.removed) and (
            file.path.rpartition("/")[2],
            change,
        ) in self._seen:
            return Drop.REPEATED  # As a backport does.
        return Drop.MENDED_AGAIN if self._mended.undoes(repair.path, change) else None


def _repair(commit: Commit, file: Touched, buggy: bytes, fixed: bytes) -> tuple[Repair, LineChange]:
    old, new = (sourcetext.lines(sourcetext.decode(data)) for data in (buggy, fixed))
    hunks = hunks_between(new, old)
    return Repair(commit, file.path, buggy, fixed, hunks), line_change(old, new, hunks)
