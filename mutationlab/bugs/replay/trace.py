"""Follow the code that fixes repair back through the history, to the commits that wrote it.

One sweep from the newest commit to the oldest carries every fix along, so the work grows with the
history, and not with the history times the fixes as one `git blame` each would.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from mutationlab.bugs.fix_commits import Repair, SkipReason
from mutationlab.bugs.replay.patch import BareCode, CodeSpan, Part, find_by_place, find_older
from mutationlab.languages import is_copied, is_test, language_of
from mutationlab.project.history import ChangedFile, Commit, contents

_MOST_FILES_OF_A_MOVE = 40


@dataclass(frozen=True)
class TracedFix:
    """Where some version of the project has the code that a fix repairs."""

    repair: Repair
    parts: Sequence[Part]
    path: str
    blob: str
    spans: Sequence[CodeSpan]  # One for each part.
    joined: frozenset[str]  # The commits of all the fixes in it.


class Tracer:
    """Give it each commit before its parents."""

    def __init__(self, root: Path, reformattings: Collection[str]) -> None:
        self._root, self._reformattings = root, reformattings
        self._waiting: dict[str, dict[str, list[TracedFix]]] = {}  # By commit, then by path.
        self.lost: dict[str, SkipReason] = {}  # By the fix's commit.
        self._contents: dict[str, bytes] = {}  # By blob.
        self.code = lru_cache(maxsize=64)(
            lambda path, blob: BareCode(path, self._read([blob])[blob])
        )

    @property
    def is_done(self) -> bool:
        return not self._waiting

    def start(self, repair: Repair, parts: Sequence[Part], joined: frozenset[str]) -> None:
        blob = next(file.old_blob for file in repair.commit.files if file.path == repair.path)
        traced = TracedFix(repair, parts, repair.path, blob, [part.span for part in parts], joined)
        self._hand_on(repair.commit.parents[0], traced)

    def read_ahead(self, files: Iterable[ChangedFile], more_paths: Collection[str]) -> None:
        """Read at once the versions that the next commits will need, and let the others go."""
        paths = {*more_paths, *(path for fixes in self._waiting.values() for path in fixes)}
        wanted = []
        for file in files:
            if file.new_path in paths:
                paths.add(file.old_path or "")
                wanted += [file.new_blob, file.old_blob] if file.old_path else [file.new_blob]
        self._contents = {}
        self._read(wanted)

    def versions(self, files: Sequence[ChangedFile]) -> list[tuple[bytes, bytes]]:
        """Each file before and after its commit."""
        sides = [(f.old_path and f.old_blob, f.new_path and f.new_blob) for f in files]
        read = self._read(blob for pair in sides for blob in pair if blob)
        return [(read[old] if old else b"", read[new] if new else b"") for old, new in sides]

    def pass_commit(self, commit: Commit) -> Iterator[tuple[TracedFix, ChangedFile]]:
        """Yield each fix whose code this commit wrote, at least in part."""
        fixes = self._waiting.pop(commit.id, {})
        arrived = [
            (traced, file) for file in commit.files for traced in fixes.pop(file.new_path or "", ())
        ]
        if commit.parents:
            self._hand_all_on(commit.parents[0], fixes)
        for traced, file in arrived:
            if traced.blob != file.new_blob:  # A commit that cannot be read has changed it.
                self.lost[traced.repair.commit.id] = SkipReason.MISSING
            elif older := self._before(traced, file, commit):
                self._hand_on(commit.parents[0], older)
            else:
                yield traced, file

    def pass_merge(
        self, name: str, parents: Sequence[str], differences: Sequence[Sequence[ChangedFile]]
    ) -> None:
        """A fix goes to the parent that has its file, or else to one that has its code."""
        fixes = self._waiting.pop(name, {})
        by_path = [{file.new_path: file for file in files} for files in differences if fixes]
        arrived = [t for path in [*fixes] if path in by_path[0] for t in fixes.pop(path)]
        self._hand_all_on(parents[0], fixes)
        for traced in arrived:
            sides = [(p, files.get(traced.path)) for p, files in zip(parents, by_path, strict=True)]
            for parent, file in sorted(sides, key=lambda side: side[1] is not None):
                if older := traced if file is None else self._in_older(traced, file):
                    self._hand_on(parent, older)
                    break
            else:
                self.lost[traced.repair.commit.id] = SkipReason.SEVERAL_COMMITS

    def _before(self, traced: TracedFix, file: ChangedFile, commit: Commit) -> TracedFix | None:
        is_reformatting = commit.id in self._reformattings and file.old_path is not None
        if (older := self._in_older(traced, file, is_reformatting)) or is_reformatting:
            return older
        # The code may have moved here from another file, which then lost it.
        language = language_of(traced.path)
        sources = [
            other
            for other in commit.files
            if other is not file and other.old_path and other.counts and other.counts[1]
            if language_of(other.old_path) is language
            if not is_test(other.old_path) and not is_copied(other.old_path)
        ][:_MOST_FILES_OF_A_MOVE]
        self._read([source.old_blob for source in sources])
        for source in sources:
            if (older := self._in_older(traced, source)) and self._lost(older, source):
                return older
        return None

    def _in_older(
        self, traced: TracedFix, source: ChangedFile, by_place: bool = False
    ) -> TracedFix | None:
        """The fix in the old version of `source`, if that has all of its code."""
        if not source.old_path or language_of(source.old_path) is None:
            return None
        new = self.code(traced.path, traced.blob)
        old = self.code(source.old_path, source.old_blob)
        spans = [
            find_older(span, new, old) or (find_by_place(span, new, old) if by_place else None)
            for span in traced.spans
        ]
        found = [span for span in spans if span]
        older = replace(traced, path=source.old_path, blob=source.old_blob, spans=found)
        return older if all(spans) else None

    def _lost(self, older: TracedFix, source: ChangedFile) -> bool:
        if source.new_path is None:
            return True
        old, new = (self.code(older.path, blob) for blob in (source.old_blob, source.new_blob))
        return not any(find_older(span, old, new) for span in older.spans)

    def _hand_on(self, commit: str, traced: TracedFix) -> None:
        self._hand_all_on(commit, {traced.path: [traced]})

    def _hand_all_on(self, commit: str, fixes: dict[str, list[TracedFix]]) -> None:
        """The smaller table goes into the larger, so that a commit costs little."""
        smaller, larger = sorted((self._waiting.get(commit, {}), fixes), key=len)
        for path, found in smaller.items():
            larger.setdefault(path, []).extend(found)
        if larger:
            self._waiting[commit] = larger

    def _read(self, ids: Iterable[str]) -> dict[str, bytes]:
        missing = [blob for blob in dict.fromkeys(ids) if blob not in self._contents]
        self._contents.update(contents(self._root, missing))
        return self._contents
