"""Follow the code that fixes repair back through the history, to the commit that wrote it.

One sweep from the newest commit to the oldest carries every fix along, so the work grows with
the history, and not with the history times the fixes as one `git blame` each would.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from mutationlab.languages import is_copied, is_test, language_of
from mutationlab.origins.repairs import Drop, Repair
from mutationlab.origins.replay.patch import Part, bare_code
from mutationlab.origins.replay.stretches import Stretch, find_by_place, find_older
from mutationlab.project.history import Commit, Touched
from mutationlab.project.tokens import BareCode
from mutationlab.system import sourcetext
from mutationlab.system.git import blobs

_MOST_FILES_OF_A_MOVE = 40


@dataclass(frozen=True)
class Trail:
    """Where some version of the project has the code that a fix repairs."""

    repair: Repair
    parts: Sequence[Part]
    path: str
    stretches: Sequence[Stretch]  # One for each part.
    joined: frozenset[str]  # The commits of all the fixes in it.


Trails = dict[str, list[Trail]]  # By path.


class Tracer:
    """Give it each commit before its parents."""

    def __init__(self, root: Path, reformattings: Collection[str]) -> None:
        self._root, self._reformattings = root, reformattings
        self._waiting: dict[str, Trails] = {}  # By the commit that they have reached.
        self._contents: dict[str, bytes] = {}  # By blob.
        self.code = lru_cache(maxsize=64)(self._code)

    @property
    def is_done(self) -> bool:
        return not self._waiting

    def start(self, repair: Repair, parts: Sequence[Part], joined: frozenset[str]) -> None:
        trail = Trail(repair, parts, repair.path, [part.stretch for part in parts], joined)
        self._hand_on(repair.commit.parents[0], trail)

    def read_ahead(self, files: Iterable[Touched], more_paths: Collection[str]) -> None:
        """Read at once the versions that the next commits will need, and let the others go."""
        paths = {*more_paths, *(path for trails in self._waiting.values() for path in trails)}
        wanted = []
        for file in files:
            if file.new_path in paths:
                paths.add(file.old_path or "")
                wanted += [file.new_blob, file.old_blob] if file.old_path else [file.new_blob]
        self._contents = {}
        self._read(wanted)

    def content(self, blob: str) -> bytes:
        self._read([blob])
        return self._contents[blob]

    def pass_commit(self, commit: Commit) -> Iterator[tuple[Trail, Touched]]:
        """Yield each trail whose code this commit wrote, at least in part."""
        trails = self._waiting.pop(commit.id, {})
        arrived = [
            (trail, file) for file in commit.files for trail in trails.pop(file.new_path or "", ())
        ]
        if commit.parents:
            self._hand_all_on(commit.parents[0], trails)
        for trail, file in arrived:
            if older := self._before(trail, file, commit):
                self._hand_on(commit.parents[0], older)
            else:
                yield trail, file

    def pass_merge(
        self, name: str, parents: Sequence[str], differences: Sequence[Sequence[Touched]]
    ) -> Iterator[Drop]:
        """A trail goes to the parent that has its file, or else to one that has its code."""
        trails = self._waiting.pop(name, {})
        by_path = (
            [{file.new_path: file for file in files} for files in differences] if trails else []
        )
        arrived = [t for path in [*trails] if path in by_path[0] for t in trails.pop(path)]
        self._hand_all_on(parents[0], trails)
        for trail in arrived:
            sides = [(p, files.get(trail.path)) for p, files in zip(parents, by_path, strict=True)]
            for parent, file in sorted(sides, key=lambda side: side[1] is not None):
                if older := trail if file is None else self._in_older(trail, file, file):
                    self._hand_on(parent, older)
                    break
            else:
                yield Drop.SEVERAL_COMMITS

    def pass_shallow_end(self, name: str) -> Iterator[Drop]:
        for trails in self._waiting.pop(name, {}).values():
            yield from (Drop.SHALLOW for _ in trails)

    def _before(self, trail: Trail, file: Touched, commit: Commit) -> Trail | None:
        if older := self._in_older(trail, file, file):
            return older
        if commit.id in self._reformattings and file.old_path:
            return self._by_place(trail, file)
        # The code may have moved here from another file, which then lost it.
        language = language_of(trail.path)
        sources = [
            other
            for other in commit.files
            if other is not file and other.old_path and other.counts and other.counts[1]
            if language_of(other.old_path) is language
            if not is_test(other.old_path) and not is_copied(other.old_path)
        ][:_MOST_FILES_OF_A_MOVE]
        self._read([source.old_blob for source in sources])
        for source in sources:
            if (older := self._in_older(trail, file, source)) and self._lost(older, source):
                return older
        return None

    def _in_older(self, trail: Trail, file: Touched, source: Touched) -> Trail | None:
        """The trail in the old version of `source`, if that has all of its code."""
        if not source.old_path or language_of(source.old_path) is None:
            return None
        new, old = self.code(trail.path, file.new_blob), self.code(source.old_path, source.old_blob)
        stretches = [find_older(stretch, new, old) for stretch in trail.stretches]
        found = [stretch for stretch in stretches if stretch]
        return replace(trail, path=source.old_path, stretches=found) if all(stretches) else None

    def _by_place(self, trail: Trail, file: Touched) -> Trail | None:
        sides = (file.new_blob, file.old_blob)
        new, old = (self.code(trail.path, blob) for blob in sides)
        new_lines, old_lines = (sourcetext.lines(sourcetext.decode(self.content(b))) for b in sides)
        stretches = [
            find_older(each, new, old) or find_by_place(each, new, old, new_lines, old_lines)
            for each in trail.stretches
        ]
        found = [stretch for stretch in stretches if stretch]
        return replace(trail, path=file.old_path or "", stretches=found) if all(stretches) else None

    def _lost(self, older: Trail, source: Touched) -> bool:
        if source.new_path is None:
            return True
        old, new = (self.code(older.path, blob) for blob in (source.old_blob, source.new_blob))
        return not any(find_older(stretch, old, new) for stretch in older.stretches)

    def _hand_on(self, commit: str, trail: Trail) -> None:
        self._hand_all_on(commit, {trail.path: [trail]})

    def _hand_all_on(self, commit: str, trails: Trails) -> None:
        """The smaller table goes into the larger, so that a commit costs little."""
        smaller, larger = sorted((self._waiting.get(commit, {}), trails), key=len)
        for path, found in smaller.items():
            larger.setdefault(path, []).extend(found)
        if larger:
            self._waiting[commit] = larger

    def _read(self, ids: Iterable[str]) -> None:
        missing = [blob for blob in dict.fromkeys(ids) if blob not in self._contents]
        self._contents.update(zip(missing, blobs(self._root, missing), strict=True))

    def _code(self, path: str, blob: str) -> BareCode:
        return bare_code(path, self.content(blob))
