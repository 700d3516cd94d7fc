"""Find the commits that repair one source file, for `--fixes` and `--replay` alike."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, cached_property
from typing import Self

from mutationlab.bugs.behaviour import changes_behaviour
from mutationlab.bugs.fix_messages import Purpose, purpose_of, title_of_merge
from mutationlab.bugs.outline import inline_tests
from mutationlab.edit import Hunk, hunks_between
from mutationlab.languages import is_aside, is_code, is_copied, is_test, tokens_of
from mutationlab.project import history
from mutationlab.project.files import Selection, is_generated
from mutationlab.project.history import ChangedFile, Commit
from mutationlab.store.key import Story
from mutationlab.system import sourcetext
from mutationlab.system.git import blobs

STORY = Story(
    "A real bug from the project's history",
    "This code stood in the project until a commit changed it, and that commit reads as a bug "
    "fix. It was mined by heuristic: it may be no bug, or one that the files alone cannot show.",
)
_LARGEST_FIX = 40  # Lines added and removed, comments included.
_LARGEST_LATER_FIX = 400
_MOST_FILES = 8  # With those that change only in comments or types, and mirrors.
_LONGEST_BRANCH = 5  # Of which a merge's message may describe one commit.
_NEXT_VERSIONS = 3  # Of a file, in which an undoing is always looked for.


class SkipReason(StrEnum):
    """Why a commit gives no case."""

    MERGE = "it is a merge"
    OLDEST = "this shallow clone begins with it"
    NO_SOURCE = "it changes none of the sources"
    NOT_A_FIX = "its message does not read as a fix"
    OTHER_PURPOSE = "its message names another purpose"
    MISSING = "the repository lacks an object that it needs"
    ASIDE = "the fix changes only examples, scripts or copies"
    UNDONE = "a later commit brings the old code back"
    OLDER = "the commit that wrote the lines only kept, moved or renamed what the fix repairs"
    NEEDS_LATER_CODE = "the fix uses a name that came later, so the twin would be broken"
    SEVERAL_FILES = "the fix changes several source files"
    LARGE_FIX = "the fix is too large to point at a few lines"
    NO_BEHAVIOUR = "the fix changes only wording, comments, layout, names, types, imports or tests"
    MENDED_AGAIN = "later commits mend the same lines again, and cannot join the case"
    REPEATED = "another commit makes the same fix"
    NEW_CODE = "the fix adds or removes a definition, as a change of design does"
    SEVERAL_COMMITS = "its lines come from several commits"
    SHALLOW = "its lines are older than this shallow clone"
    DOES_NOT_APPLY = "the fix does not apply to the commit that wrote the lines"
    NOT_ADDED = "the accepted lines are not among those that the commit added"
    LARGE_CHANGE = "the commit that wrote the lines is too large to review"
    BROKE_LATER = "the code may have been right when written, and broken by a later change"
    LATE_FIX = "the fix came over 180 days after the lines were written, so it needs a judge"
    OVERLAPS = "another bug of the same commit lies on the same lines"

    @property
    def is_of_a_fix(self) -> bool:
        return self.name not in ("MERGE", "OLDEST", "NO_SOURCE", "NOT_A_FIX", "OTHER_PURPOSE")


def _product_files(selection: Selection, commit: Commit) -> list[ChangedFile]:
    """The code that a commit changes, less tests, examples, build scripts and copies."""
    # What the user named as a source is never left out by a default.
    named = tuple(f"{source}/" for source in selection.sources if is_aside(f"{source}/"))
    return [
        file
        for file in commit.files
        if is_code(file.path) and not is_copied(file.path) and "/." not in f"/{file.path}"
        if selection.wants(file.path) or not is_test(file.path)
        if file.path.startswith(named) or not is_aside(file.path)
    ]


# A line is known by its text if its file has that once, and also by the lines around it.
LineKey = tuple[str, ...]
_NO_CONTENT = str.maketrans("", "", "{}()[]")


@dataclass(frozen=True)
class LineChange:
    """The lines that a commit removed from a file and added to it. A moved one is in neither."""

    removed: frozenset[LineKey]
    added: frozenset[LineKey]

    def is_undone_by(self, later: Self) -> bool:
        """Whether that one changed what this one wrote, or put back what it only removed."""
        return bool(self.added & later.removed if self.added else self.removed & later.added)


@dataclass(frozen=True)
class Repair:
    commit: Commit
    path: str
    buggy: bytes
    fixed: bytes
    hunks: Sequence[Hunk]  # Their twin side is the fixed file.
    mended_by: frozenset[str] = frozenset()  # Later commits that mend its lines again.
    is_unsure: bool = False  # Its message does not read as a fix.
    mirrors: frozenset[str] = frozenset()  # Files that repeat it.

    @cached_property
    def change(self) -> LineChange:
        old, new = (sourcetext.lines(sourcetext.decode(d)) for d in (self.buggy, self.fixed))
        removed = _keys(old, (line for hunk in self.hunks for line in hunk.planted))
        added = _keys(new, (line for hunk in self.hunks for line in hunk.twin))
        return LineChange(removed - added, added - removed)

    @property
    def signature(self) -> tuple[str, LineChange]:
        return self.path.rpartition("/")[2], self.change


class RepairFinder:
    """Feed it the commits of `ids`, newest first, in as many parts as suits."""

    def __init__(
        self, selection: Selection, ids: Sequence[str], longest: int | None, unsure: bool = False
    ) -> None:
        self._selection, self._longest_file, self.unsure = selection, longest, unsure
        self._later_fixes: dict[str, list[tuple[str, LineChange, ChangedFile]]] = {}  # By path.
        self._is_real = cache(self._changes_behaviour)  # It takes time to tell.
        self._later_edits: dict[str, list[ChangedFile]] = {}
        self._seen: set[tuple[str, LineChange]] = set()
        self.commits = history.read_messages(selection.root, ids)
        self._titles = dict(self._titles_of_merges())

    def _titles_of_merges(self) -> Iterator[tuple[str, str]]:
        """A merge's message describes the one commit of its branch that changes the product."""
        children = Counter(name for each in self.commits.values() for name in each.parents)
        branches = []
        for merge in self.commits.values():
            title = title_of_merge(merge.message)
            if len(merge.parents) == 2 and purpose_of(title) is Purpose.FIX:
                branch, at = list[str](), self.commits.get(merge.parents[1])
                while at and children[at.id] == len(at.parents) == 1:
                    branch.append(at.id)
                    at = self.commits.get(at.parents[0])
                if len(branch) <= _LONGEST_BRANCH:
                    branches.append((title, branch))
        read = history.read_commits(self._selection.root, [n for _, b in branches for n in b])[0]
        changing = {each.id for each in read if _product_files(self._selection, each)}
        for title, branch in branches:
            if len(names := changing.intersection(branch)) == 1:
                yield names.pop(), title

    def repairs(self, commits: Sequence[Commit]) -> Iterator[tuple[str, Repair | SkipReason]]:
        """One result for each commit, with its id."""
        commits = [self._with_title(commit) for commit in commits]
        wanted = {commit.id: self._files_to_read(commit) for commit in commits}
        ids = [b for files in wanted.values() for f in files for b in (f.old_blob, f.new_blob)]
        contents = blobs(self._selection.root, ids)
        for commit in commits:
            found = {
                file: repair_between(commit, file.path, next(contents), next(contents))
                for file in wanted[commit.id]
            }
            yield commit.id, self._examine(commit, found)
            self._remember(commit, found)

    def _with_title(self, commit: Commit) -> Commit:
        title = self._titles.get(commit.id)
        if title and purpose_of(commit.message) in (Purpose.UNKNOWN, Purpose.FIX_IF_TESTED):
            return replace(commit, message=f"{title}\n\n{commit.message}")
        return commit

    def _files_to_read(self, commit: Commit) -> list[ChangedFile]:
        """Those of any commit that may be a fix, or show an earlier fix to be wrong."""
        purpose = purpose_of(commit.message)
        if purpose is Purpose.OTHER or (purpose is Purpose.UNKNOWN and not self.unsure):
            return []
        files = _product_files(self._selection, commit)
        edited = (file for file in files if file.old_path and file.new_path)
        return [file for file in edited if file.counts and sum(file.counts) <= _LARGEST_LATER_FIX]

    def _examine(self, commit: Commit, found: Mapping[ChangedFile, Repair]) -> Repair | SkipReason:
        purpose, files = purpose_of(commit.message), _product_files(self._selection, commit)
        sources = [f for f in commit.files if is_code(f.path) and self._selection.wants(f.path)]
        if not sources:
            return SkipReason.NO_SOURCE
        if purpose is Purpose.OTHER:
            return SkipReason.OTHER_PURPOSE
        is_sure = _is_a_fix(commit, found)
        if not is_sure and not self.unsure:
            return SkipReason.NOT_A_FIX
        all_aside = {*sources}.isdisjoint(files)
        repair = SkipReason.ASIDE if all_aside else self._only_repair(files, found)
        if isinstance(repair, Repair):
            return replace(repair, is_unsure=not is_sure)
        return repair if is_sure else SkipReason.NOT_A_FIX

    def _remember(self, commit: Commit, found: Mapping[ChangedFile, Repair]) -> None:
        later = self._later_fixes
        for file, repair in found.items() if _is_a_fix(commit, found) else ():
            later.setdefault(repair.path, []).append((commit.id, repair.change, file))
            self._seen.add(repair.signature)
        for file in commit.files:
            if file.old_path and file.new_path and is_code(file.path):
                edits = self._later_edits.pop(file.new_path, [])
                edits.append(file)
                self._later_edits[file.old_path] = edits
            if file.old_path and file.new_path in later and file.old_path != file.new_path:
                later.setdefault(file.old_path, []).extend(later[file.path])

    def _changes_behaviour(self, file: ChangedFile) -> bool:
        buggy, fixed = blobs(self._selection.root, [file.old_blob, file.new_blob])
        return changes_behaviour(file.path, buggy, fixed)

    def _only_repair(
        self, files: Sequence[ChangedFile], found: Mapping[ChangedFile, Repair]
    ) -> Repair | SkipReason:
        """Beside it, other files may change in their comments or their types."""
        if len(files) > _MOST_FILES:
            return SkipReason.SEVERAL_FILES
        if any(file not in found for file in files):
            return SkipReason.LARGE_FIX
        written = [file for file in files if not is_generated(found[file].fixed)]
        if any(_size_less_tests(found[file]) > _LARGEST_FIX for file in written):
            return SkipReason.LARGE_FIX
        repairs = (found[file] for file in written)
        real = [each for each in repairs if changes_behaviour(each.path, each.buggy, each.fixed)]
        if not real:
            return SkipReason.NO_BEHAVIOUR
        real = [each for each in real if _stem(each.path).strip("_") != "version"] or real
        repair = min(real, key=lambda each: ("/src/" not in f"/{each.path}", each.path.count("/")))
        file = next(file for file in files if file.path == repair.path)
        is_one_fix = not real[1:] or len({(_stem(r.path), _swapped(r)) for r in real}) == 1
        if not is_one_fix or not self._selection.wants(file.path) or file.old_path != file.path:
            return SkipReason.SEVERAL_FILES
        mirrors = {each.path for each in real} | {f.path for f in files if f not in written}
        if self._longest_file and sourcetext.count_lines(repair.fixed) > self._longest_file:
            return SkipReason.LARGE_CHANGE
        if (repair.change.added or repair.change.removed) and repair.signature in self._seen:
            return SkipReason.REPEATED  # As a backport does.
        mended_by = frozenset(
            commit
            for commit, change, changed in self._later_fixes.get(repair.path, ())
            if repair.change.is_undone_by(change) and self._is_real(changed)
        )
        if not mended_by and self._is_undone(file, repair):
            return SkipReason.UNDONE
        return replace(repair, mended_by=mended_by, mirrors=frozenset(mirrors - {repair.path}))

    def _is_undone(self, file: ChangedFile, repair: Repair) -> bool:
        """By content: a later version has the old lines back, between their neighbours."""
        edits = self._later_edits.get(file.path, [])
        reverse = [e for e in edits if e.counts and e.counts[::-1] == file.counts]
        likely = [*edits[-_NEXT_VERSIONS:], *reverse[-_NEXT_VERSIONS:]]
        # Both sides of each edit, since one on another branch may never have had the fix.
        ids = [blob for edit in likely for blob in (edit.old_blob, edit.new_blob)]
        if len(edits) > _NEXT_VERSIONS:
            ids += [file.new_blob, edits[0].new_blob]
        read = dict(history.contents(self._selection.root, list(set(ids))))
        versions = [read[blob] for blob in ids]
        old = repair.buggy.splitlines(keepends=True)
        texts = (b"".join(old[max(0, h.planted.start - 2) : h.planted.stop]) for h in repair.hunks)
        return any(
            after.count(text) >= repair.buggy.count(text) > before.count(text)
            for text in texts
            if re.search(rb"\w", text) and repair.buggy.count(text) > repair.fixed.count(text)
            for before, after in zip(versions[::2], versions[1::2], strict=True)
        )


def _is_a_fix(commit: Commit, found: Mapping[ChangedFile, Repair]) -> bool:
    purpose = purpose_of(commit.message)
    if purpose is not Purpose.FIX_IF_TESTED:
        return purpose is Purpose.FIX
    return any(is_test(file.new_path or "") for file in commit.files) or any(
        len(inline_tests(r.path, r.fixed)) > len(inline_tests(r.path, r.buggy))
        for r in found.values()
    )


def _size_less_tests(repair: Repair) -> int:
    old, new = (inline_tests(repair.path, data) for data in (repair.buggy, repair.fixed))
    return sum(len({*hunk.planted} - old) + len({*hunk.twin} - new) for hunk in repair.hunks)


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0].lower()


def _swapped(repair: Repair) -> tuple[frozenset[str], frozenset[str]]:
    """The tokens that a fix takes away and brings, which a compiled mirror shares."""
    old, new = (
        Counter(token for key in side for token in tokens_of(key[len(key) // 2]) if len(key) > 1)
        for side in (repair.change.removed, repair.change.added)
    )
    return frozenset(old - new), frozenset(new - old)


def repair_between(commit: Commit, path: str, buggy: bytes, fixed: bytes) -> Repair:
    old, new = (sourcetext.lines(sourcetext.decode(data)) for data in (buggy, fixed))
    return Repair(commit, path, buggy, fixed, hunks_between(new, old))


def _keys(lines: Sequence[str], numbers: Iterable[int]) -> frozenset[LineKey]:
    copies, keys = Counter(map(str.strip, lines)), set[LineKey]()
    for number in numbers:
        above, text, below = (_bare(lines, n) for n in (number - 1, number, number + 1))
        if text.translate(_NO_CONTENT):
            keys.add((above, text, below))
            if copies[lines[number - 1].strip()] == 1:
                keys.add((text,))
    return frozenset(keys)


def _bare(lines: Sequence[str], number: int) -> str:
    """Less what a formatter changes."""
    line = lines[number - 1] if 1 <= number <= len(lines) else ""
    return "".join(line.split()).replace("'", '"').rstrip(";,")
