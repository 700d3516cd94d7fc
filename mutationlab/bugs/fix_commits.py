"""Find the commits that repair one source file, for `--fixes` and `--replay` alike."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, partial
from typing import Self

from mutationlab.bugs.behaviour import changes_behaviour
from mutationlab.edit import Hunk, hunks_between
from mutationlab.languages import is_aside, is_code, is_copied, is_test
from mutationlab.project.files import Selection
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
_MOST_FILES = 3


class SkipReason(StrEnum):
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


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![\w-])({'|'.join(patterns)})(?!\w)")


_FIX = _words(
    r"(bug|hot)?fix(e[sd]|ing)?(?!-)|correct\w*|prevent\w*|repair\w*|properly|bugs?|regression",
    r"crash\w*|panic\w*|broken?|incorrect\w*|wrong\w*|off[- ]by[- ]one|fail\w*",
    r"leak\w*|race|deadlock|overflow|infinite|hangs?|out of (range|bounds)|nil pointer|segfault",
)
# A subject with one of these may be a fix, if something else says so too.
_HINT = _words(
    r"handl(e[sd]?|ing)|avoid\w*|guard\w*|ensure\w*|don'?t|do not|never|skip\w*|ignor\w+",
    r"preserv\w+|respect\w*|honou?r\w*|resolv\w+|escap\w+|reject\w*|missing|empty",
    r"(?-i:[A-Z]\w+Error)",
    r"security|vulnerab\w+|commit from fork",  # The last is how GitHub merges an advisory's fix.
)
_FIXED_AS_ADJECTIVE = _words(r"(an?|the|to|of|for|with|us(e[sd]?|ing)) fixed")
_TYPO = _words(r"typos?")
# An issue may as well have asked for a feature: `Fixed #100`.
_ONLY_AN_ISSUE = re.compile(r"(?i)(\W|\d|fix(e[sd])?|for|issues?|and|https?://\S+)*")
_SMALLEST_FEATURE = 5  # Lines added and removed.
_OTHER_PURPOSE = _words(
    r"(mis)?spell\w+|grammar|wording|(go|js)?docs?|docstrings?|documentation|readme|comments?",
    r"(es|go|py)?lint\w*|flake8?|pep ?8|pyflakes|ruff|vet|staticcheck|golangci\S*|(go)?fmt",
    r"style|clean ?up|refactor\w*|simplif\w+|renam\w+|revert\w*|formatting|prettier|indent\w*",
    r"typings?|typed|types|mypy|pyright|generics?|infer\w*",
    r"type[- ](hint|annotation|check|definition|error|safe|mismatch|regression|incompat)\w*",
    r"deprecat\w+|bump|upgrad\w+|min(imum)? version|unused|not used|warnings",
    r"unnecessary|redundant|repeated|(unhandled|unchecked) errors|reproducib\w+",
    r"perf|performance|optimi[sz]\w+|faster|speed\w*|improv\w+|reduc\w+|feat|features?|coverage",
    r"ci|build|compil(e|ation|er) (error|issue)s?|benchmarks?|(error|log|warning) messages?",
    r"(unit|more|broken|failing|flaky|fix(e[sd])?( the)?) tests?",
)
# As in `fix(parser): ...`, where the project follows Conventional Commits.
_LABEL = re.compile(r"\s*(?P<kind>[A-Za-z]+)\s*(\((?P<scope>[^)]*)\))?!?:\s*")
_OTHER_KIND = re.compile(r"(?i)feat|chore|docs?|refactor|perf|tests?|ci|build|style|types?|release")
_OTHER_SCOPE = _words(r"types?|deps|build|tests?|bench\w*")
_FEATURE = re.compile(
    r"(?i)(add|allow|support|implement|expose|export|enable|introduce|provide|accept|new|detect"
    r"|(panic|throw|raise)(?=( \w+)? (if|when|on|an?)\b))(s|e?d)?\b"
)
_ADDS_A_FIX = _words(r"fix(e[sd])?(?!-)|missing|prevent|avoid|guard")
_REVERT = re.compile(r"(?i)\W*revert")


def _reads_as_fix(commit: Commit) -> bool:
    """Its subject says so, or hints at it with other evidence, and names no other purpose."""
    subject, label = commit.subject, _LABEL.match(commit.subject)
    if label and (
        _OTHER_KIND.fullmatch(label["kind"]) or _OTHER_SCOPE.search(label["scope"] or "")
    ):
        return False
    summary = subject[label.end() :] if label else subject
    if _OTHER_PURPOSE.search(subject) or (
        _FEATURE.match(summary) and not _ADDS_A_FIX.search(summary)
    ):
        return False
    if _FIX.search(_FIXED_AS_ADJECTIVE.sub("", subject)):
        return _has_a_test(commit) or not _needs_a_test(commit)
    return bool(_HINT.search(subject) and (_has_a_test(commit) or _FIX.search(commit.message)))


def _needs_a_test(commit: Commit) -> bool:
    size = sum(sum(file.counts) for file in commit.files if file.counts and is_code(file.path))
    may_be_a_feature = _ONLY_AN_ISSUE.fullmatch(commit.subject) and size >= _SMALLEST_FEATURE
    return bool(may_be_a_feature or _TYPO.search(commit.subject))


def _has_a_test(commit: Commit) -> bool:
    return any(is_test(file.new_path or "") for file in commit.files)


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
class LaterFix:
    commit: str
    change: LineChange
    is_real: Callable[[], bool]  # Whether it changed behaviour, which takes time to tell.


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


class RepairFinder:
    """Feed it the commits of a range, newest first, in as many parts as suits."""

    def __init__(self, selection: Selection, longest_file: int | None) -> None:
        self._selection, self._longest_file = selection, longest_file
        self._later_fixes: dict[str, list[LaterFix]] = {}  # By path.
        self._seen: set[tuple[str, LineChange]] = set()

    def repairs(self, commits: Sequence[Commit]) -> Iterator[Repair | SkipReason]:
        """One result for each commit that reads as a fix of the sources."""
        wanted = {commit.id: self._files_to_read(commit) for commit in commits}
        ids = [b for files in wanted.values() for f in files for b in (f.old_blob, f.new_blob)]
        contents = blobs(self._selection.root, ids)
        for commit in commits:
            found = {
                file: repair_between(commit, file.path, next(contents), next(contents))
                for file in wanted[commit.id]
            }
            files = _product_files(self._selection, commit)
            is_wanted = any(self._selection.wants(file.path) for file in files)
            if is_wanted and _reads_as_fix(commit):
                yield self._only_repair(files, found)
            self._remember(commit, found)

    def _files_to_read(self, commit: Commit) -> list[ChangedFile]:
        """Those of any commit that may show an earlier fix to be wrong, if in doubt too."""
        subject = commit.subject
        if not (_FIX.search(subject) or _REVERT.match(subject) or _reads_as_fix(commit)):
            return []
        files = _product_files(self._selection, commit)
        edited = (file for file in files if file.old_path and file.new_path)
        return [file for file in edited if _size(file) <= _LARGEST_LATER_FIX]

    def _remember(self, commit: Commit, found: Mapping[ChangedFile, Repair]) -> None:
        later = self._later_fixes
        for file, repair in found.items():
            is_real = cache(partial(self._changes_behaviour, commit, file))
            later.setdefault(repair.path, []).append(LaterFix(commit.id, repair.change, is_real))
            self._seen.add(repair.signature)
        for file in commit.files:
            if file.old_path and file.new_path in later and file.old_path != file.new_path:
                later.setdefault(file.old_path, []).extend(later[file.path])

    def _changes_behaviour(self, commit: Commit, file: ChangedFile) -> bool:
        buggy, fixed = blobs(self._selection.root, [file.old_blob, file.new_blob])
        return changes_behaviour(file.path, buggy, fixed, commit.subject)

    def _only_repair(
        self, files: Sequence[ChangedFile], found: Mapping[ChangedFile, Repair]
    ) -> Repair | SkipReason:
        """Beside it, other files may change in their comments or their types."""
        if len(files) > _MOST_FILES:
            return SkipReason.SEVERAL_FILES
        if any(file not in found or _size(file) > _LARGEST_FIX for file in files):
            return SkipReason.LARGE_FIX
        real = [
            file
            for file, repair in found.items()
            if changes_behaviour(repair.path, repair.buggy, repair.fixed, repair.commit.subject)
        ]
        if not real:
            return SkipReason.NO_BEHAVIOUR
        if real[1:] or not self._selection.wants(real[0].path) or real[0].old_path != real[0].path:
            return SkipReason.SEVERAL_FILES
        repair = found[real[0]]
        if self._longest_file and sourcetext.count_lines(repair.fixed) > self._longest_file:
            return SkipReason.LARGE_CHANGE
        if (repair.change.added or repair.change.removed) and repair.signature in self._seen:
            return SkipReason.REPEATED  # As a backport does.
        mended_by = frozenset(
            later.commit
            for later in self._later_fixes.get(repair.path, ())
            if repair.change.is_undone_by(later.change) and later.is_real()
        )
        return replace(repair, mended_by=mended_by)


def repair_between(commit: Commit, path: str, buggy: bytes, fixed: bytes) -> Repair:
    old, new = (sourcetext.lines(sourcetext.decode(data)) for data in (buggy, fixed))
    hunks = hunks_between(new, old)
    removed = _keys(old, (line for hunk in hunks for line in hunk.planted))
    added = _keys(new, (line for hunk in hunks for line in hunk.twin))
    return Repair(commit, path, buggy, fixed, hunks, LineChange(removed - added, added - removed))


def _size(file: ChangedFile) -> int:
    return sum(file.counts) if file.counts else _LARGEST_LATER_FIX + 1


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
