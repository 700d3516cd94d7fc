"""Which of the user's files are sources."""

import contextlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.languages import (
    LANGUAGES,
    PACKAGE_FILE,
    PYTHON,
    is_code,
    is_copied,
    is_test,
    language_of,
)
from mutationlab.project import walk
from mutationlab.project.ignores import can_read_ignores
from mutationlab.project.limits import MAX_BYTES
from mutationlab.store.folder import is_run
from mutationlab.system.files import has, real, sha256
from mutationlab.system.progress import Progress
from mutationlab.system.sourcetext import count_lines

# A header that says so of the file itself, and not one that only speaks of generated things.
_GENERATED = re.compile(
    rb"""(?m)^\W*(\#|//|\*|"{3}|'{3})\W*(\w+: )?("""
    rb"(this|the) (file|code|module) (is|was|has been) [\w -]{0,20}generated"
    rb"|this is an? [\w -]{0,20}generated|(auto-?|automatically |machine-)generated"
    rb"|(code |file )?generated( (by|from|with|using|auto|file|code)|\W*$|[.,:]))"
    rb"|^\W*(\#|//|\*).*@generated|(^|[#.,;:!-])\W*do not edit"
)


@dataclass(frozen=True)
class Selection:
    root: Path
    sources: tuple[str, ...]  # Relative to the root, which itself is "".
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    plants: tuple[str, ...] = ()  # Files and folders in the root that hold plants.
    split: str | None = None

    def withholds(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{place}/") for place in self.plants)

    def wants(self, path: str) -> bool:
        """By name alone, in any language. What the user named is never left out by a default."""
        if not is_code(path) or matches(path, self.exclude) or self.withholds(path):
            return False
        if self.include and not matches(path, self.include):
            return False
        if self.split and half_of(path) != self.split:
            return False
        return any(self._below(source, path) for source in self.sources)

    def _below(self, source: str, path: str) -> bool:
        if source and not path.startswith(f"{source}/"):
            return path == source
        rest = path[len(source) :].lstrip("/")
        if any(part[0] == "." or walk.is_foreign_name(part) for part in rest.split("/")):
            return False
        asked = matches(path, [pattern for pattern in self.include if "test" in pattern])
        language = language_of(rest)
        is_generated = language is not None and rest.endswith(language.generated)
        return (asked or not is_test(rest)) and not is_generated


def half_of(path: str) -> str:
    """For `--split`. It depends on nothing but the path, and must never change."""
    name = unicodedata.normalize("NFC", path).encode(errors="replace")
    return "tune" if int(sha256(name), 16) % 2 == 0 else "test"


def is_generated(data: bytes) -> bool:
    head = b"\n".join(data[:1000].lower().split(b"\n", 6)[:6])
    return (b"generated" in head or b"do not edit" in head) and bool(_GENERATED.search(head))


def matches(path: str, patterns: Sequence[str]) -> bool:
    """A pattern fits a path or one of its folders. With no slash, it fits a name at any depth."""
    if not patterns:
        return False
    parts = path.split("/")
    places = ["/".join(parts[: n + 1]) for n in range(len(parts))]
    for given in patterns:
        pattern = given.replace("\\", "/").removeprefix("./").strip("/")
        names = places if "/" in pattern else places + parts
        if any(
            fnmatchcase(name, form)
            for form in (pattern, pattern.replace("**/", ""))
            for name in names
        ):
            return True
    return False


def select(
    sources: Sequence[str | Path],
    root: str | Path | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    plants: Sequence[Path] = (),
    split: str | None = None,
) -> Selection:
    if not sources:
        raise MutationLabError(
            "no sources; name files or folders, or set sources in mutationlab.toml"
        )
    places = [real(source) for source in sources]
    for source, place in zip(sources, places, strict=True):
        if not os.path.exists(source):
            raise MutationLabError(f"{source}: no such file or folder")
        if run := next(filter(is_run, (place, *place.parents)), None):
            raise MutationLabError(f"{source}: {run} is a run folder, which is never a source")
    top = _default_root(places) if root is None else real(root)
    if not top.is_dir():
        raise MutationLabError(f"{root}: --root must be a folder")
    for source, place in zip(sources, places, strict=True):
        if not place.is_relative_to(top):
            raise MutationLabError(f"{source}: lies outside the root, {top}")
    names = {"/".join(place.relative_to(top).parts) for place in places}
    # A folder that also holds the sources cannot be withheld whole. Its plants still are.
    withheld = [
        folder.relative_to(top).as_posix()
        for folder in map(real, plants)
        if folder.is_relative_to(top) and not any(p.is_relative_to(folder) for p in places)
    ]
    patterns = tuple(include), tuple(exclude)
    return Selection(top, tuple(sorted(names)), *patterns, tuple(withheld), split)


def _default_root(places: list[Path]) -> Path:
    here = Path.cwd().resolve()
    if all(place.is_relative_to(here) for place in places):
        return here
    try:
        common = Path(os.path.commonpath([p if p.is_dir() else p.parent for p in places]))
    except ValueError:
        raise MutationLabError("the sources lie on different drives") from None
    # A package keeps its name in its paths.
    return next((f for f in (common, *common.parents) if not has(f, PACKAGE_FILE)), common)


@dataclass(frozen=True)
class SourceTree:
    python: list[str] = field(default_factory=list)  # The files that defect classes can read.
    other: list[str] = field(default_factory=list)  # Code in the other languages.
    skipped: list[tuple[str, str]] = field(default_factory=list)  # Paths and reasons.


def find(selection: Selection, progress: Progress) -> SourceTree:
    if not can_read_ignores(selection.root):
        progress.note("note: git is not on PATH, so the files that it ignores are not left out")
    found = SourceTree()
    for path, problem in sorted(set(_candidates(selection)), key=lambda each: each[0]):
        if problem:
            found.skipped.append((path, problem))
        elif PYTHON.has(path):
            found.python.append(path)
        elif not is_copied(path):
            found.other.append(path)
    return found


def lines_by_language(root: Path, paths: Iterable[str]) -> Counter[str]:
    lines: Counter[str] = Counter()
    for path in paths:
        with contextlib.suppress(OSError), (root / path).open("rb") as file:
            if language := language_of(path):
                lines[language.name] += count_lines(file.read(MAX_BYTES))
    return +lines


def _candidates(selection: Selection) -> Iterator[tuple[str, str | None]]:
    """Each source, with the reason to skip it if there is one."""
    for source in selection.sources:
        if (selection.root / source).is_dir():
            yield from _in_folder(selection, selection.root / source)
        elif not (selection.root / source).is_file():
            yield source, "not a regular file"
        elif not is_code(source):
            yield source, "not code, by its suffix"
        elif selection.wants(source):
            yield source, None


def _in_folder(selection: Selection, folder: Path) -> Iterator[tuple[str, str | None]]:
    def enter(entry: walk.Entry) -> bool:
        hidden = entry.path.rpartition("/")[2].startswith(".")
        return not (hidden or entry.ignored or matches(entry.path, selection.exclude))

    root = selection.root
    suffixes = tuple(suffix for language in LANGUAGES for suffix in language.suffixes)
    for entry in walk.walk(root, folder, enter, suffixes):
        if entry.ignored:
            continue
        if entry.problem:
            inside = f"{entry.path}/any{PYTHON.suffixes[0]}"
            may_hold_sources = not os.path.isfile(root / entry.path) and selection.wants(inside)
            if may_hold_sources or selection.wants(entry.path):
                yield entry.path, entry.problem
        elif selection.wants(entry.path):
            if not _starts_generated(root / entry.path):
                yield entry.path, None
            elif PYTHON.has(entry.path):
                yield entry.path, "its header says that it is generated"


def _starts_generated(path: Path) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return is_generated(file.read(1000))
    except OSError:
        return False  # The scan reports it.
