"""Follow the code that a fix repairs back to the commit that wrote it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from mutationlab.bugs.fix_commits import Repair, SkipReason
from mutationlab.bugs.replay.patch import CodeSpan, Part, bare_code, find_by_place, find_older
from mutationlab.languages import Language, is_copied, is_test, language_of
from mutationlab.project import tokens
from mutationlab.project.history import ChangedFile, Commit
from mutationlab.project.tokens import BareCode
from mutationlab.system import sourcetext
from mutationlab.system.git import blobs, git

# Follow the code that fixes repair back through the history, to the commit that wrote it.
#
# One sweep from the newest commit to the oldest carries every fix along, so the work grows with
# the history, and not with the history times the fixes as one `git blame` each would.

_MOST_FILES_OF_A_MOVE = 40


@dataclass(frozen=True)
class TracedFix:
    """Where some version of the project has the code that a fix repairs."""

    repair: Repair
    parts: Sequence[Part]
    path: str
    stretches: Sequence[CodeSpan]  # One for each part.
    joined: frozenset[str]  # The commits of all the fixes in it.


Trails = dict[str, list[TracedFix]]  # By path.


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
        trail = TracedFix(repair, parts, repair.path, [part.stretch for part in parts], joined)
        self._hand_on(repair.commit.parents[0], trail)

    def read_ahead(self, files: Iterable[ChangedFile], more_paths: Collection[str]) -> None:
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

    def pass_commit(self, commit: Commit) -> Iterator[tuple[TracedFix, ChangedFile]]:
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
        self, name: str, parents: Sequence[str], differences: Sequence[Sequence[ChangedFile]]
    ) -> Iterator[SkipReason]:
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
                yield SkipReason.SEVERAL_COMMITS

    def pass_shallow_end(self, name: str) -> Iterator[SkipReason]:
        for trails in self._waiting.pop(name, {}).values():
            yield from (SkipReason.SHALLOW for _ in trails)

    def _before(self, trail: TracedFix, file: ChangedFile, commit: Commit) -> TracedFix | None:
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

    def _in_older(
        self, trail: TracedFix, file: ChangedFile, source: ChangedFile
    ) -> TracedFix | None:
        """The trail in the old version of `source`, if that has all of its code."""
        if not source.old_path or language_of(source.old_path) is None:
            return None
        new, old = self.code(trail.path, file.new_blob), self.code(source.old_path, source.old_blob)
        stretches = [find_older(stretch, new, old) for stretch in trail.stretches]
        found = [stretch for stretch in stretches if stretch]
        return replace(trail, path=source.old_path, stretches=found) if all(stretches) else None

    def _by_place(self, trail: TracedFix, file: ChangedFile) -> TracedFix | None:
        sides = (file.new_blob, file.old_blob)
        new, old = (self.code(trail.path, blob) for blob in sides)
        new_lines, old_lines = (sourcetext.lines(sourcetext.decode(self.content(b))) for b in sides)
        stretches = [
            find_older(each, new, old) or find_by_place(each, new, old, new_lines, old_lines)
            for each in trail.stretches
        ]
        found = [stretch for stretch in stretches if stretch]
        return replace(trail, path=file.old_path or "", stretches=found) if all(stretches) else None

    def _lost(self, older: TracedFix, source: ChangedFile) -> bool:
        if source.new_path is None:
            return True
        old, new = (self.code(older.path, blob) for blob in (source.old_blob, source.new_blob))
        return not any(find_older(stretch, old, new) for stretch in older.stretches)

    def _hand_on(self, commit: str, trail: TracedFix) -> None:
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


_WORLD_MOVED = re.compile(
    r"(?i)\b(compatib\w+|newer|latest|no longer|anymore|upstream|breaking change"
    r"|(python|go|node|deno|bun|java|ruby|php|typescript|rust)(\.js|lang)? ?v?\d+(\.\d+)*"
    r"|(after|since|following) (the )?(\w+ ){0,2}"
    r"(update|upgrade|change|rename|refactor|move|commit|merge)\w*)"
)
_BLAMED = re.compile(
    r"(?i)\b(?:introduced|broken?|regress\w+|caused|since|fixes:)\D{0,20}\b([0-9a-f]{7,40})\b"
)
_KEYWORDS = "def|func|fn|fun|function|class|type|const|let|var|val|static|define"
# Tests and copies do not count. The commonest are not even read, as they are often most of a tree.
_NOT_SEARCHED = (":!*[._]test.*", ":!tests/*", ":!dist/*", ":!*_dist/*", ":!vendor/*")
_NEIGHBOURS = 10  # Lines on each side of the bug.
_LEAST_KEPT = 2 / 3  # The share of them that must last until the fix.


def broke_later(
    root: Path, trail: TracedFix, commit: Commit, then: bytes, lines: Sequence[int]
) -> bool:
    """`commit` wrote the code. `then` is its version of the file, with the bug on `lines`."""
    fix, language = trail.repair.commit, language_of(trail.path)
    assert language is not None
    blamed = (name for name in _BLAMED.findall(fix.message) if not name.isdigit())
    if _WORLD_MOVED.search(fix.subject) or not all(map(commit.id.startswith, blamed)):
        return True
    if _neighbours_were_rewritten(language, then, lines, trail.repair.buggy):
        return True
    old_names, new_names = (
        tokens.names_in([*tokens.code_of(language, _decoded(side)).values()])
        for side in zip(*((part.old, part.new) for part in trail.parts), strict=True)
    )
    at_first, at_last = (_names(language, data) for data in (then, trail.repair.buggy))
    if (new_names - old_names) & (at_last - at_first) & _defined_names(trail.repair.buggy):
        return True  # The fix needs something that the file got later.
    return _definitions_changed(root, language, old_names | new_names, commit.id, fix.parents[0])


def _neighbours_were_rewritten(
    language: Language, then: bytes, lines: Sequence[int], at_last: bytes
) -> bool:
    old, new = (_words_by_line(language, data) for data in (then, at_last))
    near = range(min(lines) - _NEIGHBOURS, max(lines) + _NEIGHBOURS + 1)
    neighbours = [old[number] for number in near if old.get(number)]
    text = "".join(new.values())  # A formatter may have broken the lines elsewhere.
    return len([each for each in neighbours if each in text]) < _LEAST_KEPT * len(neighbours)


def _words_by_line(language: Language, data: bytes) -> dict[int, str]:
    code = tokens.code_of(language, sourcetext.lines(sourcetext.decode(data)))
    return {number: re.sub(r"\W+", "", line) for number, line in code.items()}


def _decoded(parts: tuple[Collection[bytes], ...]) -> list[str]:
    return [line.decode(errors="replace") for lines in parts for line in lines]


def _names(language: Language, data: bytes) -> set[str]:
    lines = sourcetext.lines(sourcetext.decode(data))
    return set(re.findall(r"\w+", "\n".join(tokens.code_of(language, lines).values())))


def _defined_names(data: bytes) -> set[str]:
    """Roughly: those that stand somewhere as a word of their own, and not after a dot."""
    return set(re.findall(r"(?<![\w.])\w+", sourcetext.decode(data)))


def _definitions_changed(
    root: Path, language: Language, names: Collection[str], first: str, last: str
) -> bool:
    """Whether a function or a constant that the lines use has another first line by now."""
    either = "|".join(sorted(name for name in names if name.isascii() and len(name) > 2))
    if not either or first == last:
        return False
    pattern = (
        r"^[[:space:]]*(export |pub |async )*(def|func|fn|fun|function) "
        rf"(\([^)]*\) )?({either})[(<[]"
        rf"|^(export |pub |#)?(({_KEYWORDS}) )?({either})( *[:=][^:=]| [0-9])"
    )
    files = [f"*{suffix}" for suffix in language.suffixes]
    grep = ("grep", "-I", "-z", "--no-color", "--no-line-number", "--no-column", "-E", "-e")
    found = git(root, *grep, pattern, first, last, "--", *files, *_NOT_SEARCHED, ok=(0, 1))
    heads: dict[str, dict[str, set[str]]] = {first: {}, last: {}}
    for row in found.decode(errors="replace").splitlines():
        place, _, line = row.partition("\0")
        version, _, path = place.partition(":")
        name = re.search(rf"\b({either})\b *[(<[:=0-9]", line)
        if name and version in heads and not is_test(path) and not is_copied(path):
            heads[version].setdefault(name[1], set()).add(_shape(line))
    return any(heads[first].get(name, set()).isdisjoint(now) for name, now in heads[last].items())


def _shape(line: str) -> str:
    """Less its layout and its type annotations."""
    return re.sub(r"\s|['\";]|\bexport\b|(?<=[\w?])\??:[^,=)]+|->.*|<.*>", "", line)
