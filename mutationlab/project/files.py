"""Which of the user's files are sources: `select` takes the request, and `find` walks the tree."""

import contextlib
import difflib
import os
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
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
from mutationlab.store.manifest import is_run
from mutationlab.system.files import cause, has, realpath, scratch_folder, sha256
from mutationlab.system.git import git, listed_files
from mutationlab.system.sourcetext import count_lines

MAX_BYTES = 2_000_000
TOO_LARGE = "larger than 2 MB"
FACTS_FILE = "plant.toml"
PATCH_FILE = "bug.patch"
PATCH_SUFFIXES = (".patch", ".diff")
AUTHOR_JOURNAL = ".author.jsonl"

_FOREIGN = frozenset(
    {".git", ".hg", ".svn", ".tox", ".nox", ".venv", ".eggs", ".hypothesis"}
    | {"site-packages", "node_modules", "__pycache__", "__pypackages__"}
)
# A header that says so of the file itself, and not one that only speaks of generated things.
_GENERATED = re.compile(
    rb"""(?m)^\W*(\#|//|\*|"{3}|'{3})\W*(\w+: )?("""
    rb"(this|the) (file|code|module) (is|was|has been) [\w -]{0,20}generated"
    rb"|this is an? [\w -]{0,20}generated|(auto-?|automatically |machine-)generated"
    rb"|(code |file )?generated( (by|from|with|using|auto|file|code)|\W*$|[.,:]))"
    rb"|^\W*(\#|//|\*).*@generated|(^|[#.,;:!-])\W*do not edit"
)
_IGNORED = ("--others", "--ignored", "--exclude-standard", "--directory")


class SkipFile(Exception):
    """A file that cannot be planted in or shown. The text is the reason."""


@dataclass(frozen=True)
class Selection:
    root: Path
    sources: tuple[str, ...]  # Relative to the root, which itself is "".
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    plants: tuple[str, ...] = ()  # Files and folders in the root that hold plants.
    split: str | None = None
    withheld: set[str] = field(default_factory=set, compare=False)  # Private files, to be counted.

    def excludes(self, path: str) -> bool:
        return matches(path, self.exclude)

    def withholds(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{place}/") for place in self.plants)

    def wants(self, path: str) -> bool:
        """By name alone, in any language. What the user named is never left out by a default."""
        if not is_code(path) or self.excludes(path) or self.withholds(path):
            return False
        if self.include and not matches(path, self.include):
            return False
        if self.split and _half_of(path) != self.split:
            return False
        return any(self._below(source, path) for source in self.sources)

    def _below(self, source: str, path: str) -> bool:
        if source and not path.startswith(f"{source}/"):
            return path == source
        rest = path[len(source) :].lstrip("/")
        if any(part[0] == "." or is_foreign_name(part) for part in rest.split("/")):
            return False
        asked = matches(path, [pattern for pattern in self.include if "test" in pattern])
        return (asked or not is_test(rest)) and not is_copied(rest)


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
    places = [realpath(source) for source in sources]
    for source, place in zip(sources, places, strict=True):
        if not os.path.exists(source):
            raise MutationLabError(f"{source}: no such file or folder")
        if run := next(filter(is_run, (place, *place.parents)), None):
            raise MutationLabError(f"{source}: {run} is a run folder, which is never a source")
    top = _default_root(places) if root is None else realpath(root)
    if not top.is_dir():
        raise MutationLabError(f"{root}: --root must be a folder")
    for source, place in zip(sources, places, strict=True):
        if not place.is_relative_to(top):
            raise MutationLabError(f"{source}: lies outside the root, {top}")
    names = {"/".join(place.relative_to(top).parts) for place in places}
    # A folder that also holds the sources cannot be withheld whole. Its plants still are.
    of_plants = [
        folder.relative_to(top).as_posix()
        for folder in map(realpath, plants)
        if folder.is_relative_to(top) and not any(p.is_relative_to(folder) for p in places)
    ]
    patterns = _patterns("--include", include, top), _patterns("--exclude", exclude, top)
    return Selection(top, tuple(sorted(names)), *patterns, tuple(of_plants), split)


def _patterns(flag: str, typed: Sequence[str], root: Path) -> tuple[str, ...]:
    """One may match nothing today, and be meant for the history or for another checkout."""
    known: set[str] = set()

    def enter(folder: Entry) -> bool:
        known.add(folder.path)
        return not folder.ignored

    known.update(entry.path for entry in (walk(root, root, enter) if typed else ()))
    patterns = []
    for text in typed:
        pattern = posixpath.normpath(text.strip().replace("\\", "/"))
        place = realpath(os.path.expanduser(pattern))
        if not any(matches(path, [pattern]) for path in known):
            if place.is_relative_to(root) and (inner := place.relative_to(root).as_posix()) != ".":
                pattern = inner
            if advice := _slip_in(pattern, sorted(known)):
                raise MutationLabError(f"{flag} {text!r} matches nothing in {root}; {advice}")
        patterns.append(pattern)
    return tuple(patterns)


def _slip_in(pattern: str, known: Sequence[str]) -> str | None:
    def fitting(*patterns: str) -> list[str]:
        return [path for path in known if matches(_folded(path), patterns)]

    if any(matches(path, [pattern]) for path in known):
        return None
    loose = _folded(pattern)
    words = re.findall(r"""[^\s;|"'!^$]+""", loose)
    if "," in pattern or (words != [loose] and fitting(*words)):
        return "give each pattern on its own, with no commas or quotes in it"
    names = {path if "/" in pattern else path.rpartition("/")[2] for path in known}
    near = fitting(loose, f"*/{loose}") or difflib.get_close_matches(pattern, names, 1, 0.85)
    if os.path.isabs(pattern):
        near += [path for path in known if pattern.endswith(f"/{path}")]
    return f"did you mean {near[0]}?" if near else None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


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


def find(selection: Selection) -> SourceTree:
    """By name. `visible.sources` also looks into them."""
    found = SourceTree()
    for path, problem in sorted(set(_candidates(selection)), key=lambda each: each[0]):
        if problem:
            found.skipped.append((path, problem))
        elif PYTHON.has(path):
            found.python.append(path)
        else:
            found.other.append(path)
    return found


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
    def enter(entry: Entry) -> bool:
        hidden = entry.path.rpartition("/")[2].startswith(".")
        return not (hidden or entry.ignored or selection.excludes(entry.path))

    root = selection.root
    suffixes = tuple(suffix for language in LANGUAGES for suffix in language.suffixes)
    for entry in walk(root, folder, enter, suffixes):
        if entry.ignored:
            continue
        if entry.problem:
            inside = f"{entry.path}/any{PYTHON.suffixes[0]}"
            may_hold_sources = not os.path.isfile(root / entry.path) and selection.wants(inside)
            if may_hold_sources or selection.wants(entry.path):
                yield entry.path, entry.problem
        elif selection.wants(entry.path):
            if not is_generated(_head(root / entry.path)):
                yield entry.path, None
            elif PYTHON.has(entry.path):
                yield entry.path, "its header says that it is generated"


def _head(path: Path) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.read(1000)
    return b""  # The scan reports it.


def _half_of(path: str) -> str:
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
        pattern = given.strip("/")
        names = places if "/" in pattern else places + parts
        forms = pattern, pattern.replace("**/", "")
        if pattern in names or any(fnmatchcase(name, form) for form in forms for name in names):
            return True
    return False


# Walking a tree.


@dataclass(frozen=True, slots=True)
class Entry:
    path: str  # Relative to the root.
    ignored: bool  # By git.
    problem: str | None = None  # Why it is no regular file.
    links_inside: bool = False  # It is a link to another place in the root.


def is_foreign_name(name: str) -> bool:
    return name in _FOREIGN or (name.startswith(".") and name.endswith("_cache"))


def is_build_output(name: str, is_package: bool) -> bool:
    is_named_so = name in ("build", "_build", "dist", "venv")
    return name.endswith(".egg-info") or (is_named_so and not is_package)


def walk(
    root: Path,
    start: Path,
    enter: Callable[[Entry], bool],
    suffixes: tuple[str, ...] = ("",),
    keep_builds: bool = False,
) -> Iterator[Entry]:
    """The files below `start` that have one of the suffixes, and all that is no file or folder.

    Links are not followed. `enter` may refuse more folders. `keep_builds` keeps a folder that is
    only named like build output.
    """
    top = Entry("/".join(start.relative_to(root).parts), ignored=False)
    if is_in_repository(start):
        ignored = _ignored_below(root, top.path)
    else:
        ignored = _ignored_below(root, "") if has(root, ".gitignore") else set()
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        place = os.path.join(root, folder.path) if folder.path else str(root)
        try:
            with os.scandir(place) as found:
                children = {child.name: child for child in found}
        except OSError as error:
            yield Entry(folder.path, folder.ignored, f"cannot be read: {error.strerror}")
            continue
        prefix = f"{folder.path}/" if folder.path else ""
        if folder is not top:
            if _is_left_out(place, children, keep_builds):
                continue
            if ".git" in children:  # A repository of its own, with its own rules.
                ignored |= _ignored_below(root, folder.path)
        children.pop(".git", None)
        for name, child in children.items():
            if not name.endswith(suffixes) and child.is_file(follow_symlinks=False):
                continue
            entry = Entry(prefix + name, folder.ignored or prefix + name in ignored)
            if not child.is_dir(follow_symlinks=False) or _is_junction(child):
                yield _with_problem(entry, child, root)
            elif not is_foreign_name(name) and enter(entry):
                waiting.append(entry)


def _is_left_out(folder: str, children: Collection[str], keep_builds: bool) -> bool:
    """Whether it is an environment, a run, a folder of plants, or build output."""
    parent, name = os.path.split(folder)
    is_environment = "pyvenv.cfg" in children or "conda-meta" in children
    if is_environment or is_run(folder) or _holds_plants(children):
        return True
    is_built = is_build_output(name, PACKAGE_FILE in children) and not has(parent, PACKAGE_FILE)
    return is_built and not keep_builds


def _with_problem(entry: Entry, child: os.DirEntry[str], root: Path) -> Entry:
    if not is_portable(entry.path):
        return replace(entry, problem="its name is not UTF-8")
    if not child.is_symlink() and not child.is_dir():
        return entry if child.is_file() else replace(entry, problem="not a regular file")
    if not os.path.exists(child.path):
        return replace(entry, problem="a broken link, or a link loop")
    if realpath(child.path).is_relative_to(root):
        return replace(entry, problem="a link to another place in the root", links_inside=True)
    return replace(entry, problem="a link that leaves the root")


def _is_junction(child: os.DirEntry[str]) -> bool:
    return os.name == "nt" and os.path.realpath(child.path) != os.path.abspath(child.path)


def is_portable(name: str) -> bool:
    return name.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in name)


def is_in_repository(folder: Path) -> bool:
    return any(has(each, ".git") for each in (folder, *folder.parents))


def _ignored_below(root: Path, path: str) -> set[str]:
    """Relative to the root. A download or a copy may have its .gitignore and no repository."""
    folder, prefix = root / path, f"{path}/" if path else ""
    if is_in_repository(folder):
        listed = listed_files(folder, *_IGNORED)
    else:
        with scratch_folder() as empty:
            git(empty, "init", "-q", "--template=", own=True)
            listed = listed_files(folder, *_IGNORED, borrowed=empty / ".git")
    return {prefix + name.rstrip("/") for name in listed}


# Files that hold plants, and so are never sources or context.


def is_patch(name: str) -> bool:
    return name.lower().removesuffix(".txt").endswith(PATCH_SUFFIXES)  # Notepad adds the .txt.


def _holds_plants(names: Collection[str]) -> bool:
    """By a folder's listing: whether it is one plant's, or one that `author` or `export` wrote."""
    has_plant = FACTS_FILE in names and any(map(is_patch, names))
    is_export = "INSTRUCTIONS.txt" in names and any(".answer" in name for name in names)
    return has_plant or is_export or AUTHOR_JOURNAL in names


def folders_among(paths: Iterable[str]) -> tuple[str, ...]:
    """For a listing from git. Each ends in a slash."""
    listings: dict[str, list[str]] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        listings.setdefault(folder, []).append(name)
    return tuple(f"{name}/" for name in listings if name and _holds_plants(listings[name]))


def shows_edits(path: str, data: bytes, files: Iterable[str]) -> bool:
    """Whether a file is a mutation tester's report, or a patch to one of these files."""
    if path.endswith((".json", ".html")):
        return b'"mutatorName"' in data
    text = data.replace(b"\0", b"") if is_patch(path) else b""  # It may be UTF-16.
    return bool(text) and any(file.rpartition("/")[2].encode() in text for file in files)


# Reading a source.


def read_limited(path: Path | str) -> bytes:
    if os.path.exists(path) and not os.path.isfile(path):  # A pipe would never end.
        raise SkipFile("not a regular file")
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise SkipFile(TOO_LARGE)
            return file.readall()
    except OSError as error:
        raise SkipFile(f"cannot be read: {cause(error)}") from None


def check_lines(data: bytes) -> None:
    """Raise SkipFile unless it is text whose lines every tool numbers alike."""
    if len(data) > MAX_BYTES:
        raise SkipFile(TOO_LARGE)
    if b"\0" in data:
        raise SkipFile("holds NUL bytes: it is binary, or UTF-16")
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        raise SkipFile("a lone CR ends a line, so tools disagree on its line numbers")


def lines_by_language(root: Path, paths: Iterable[str]) -> Counter[str]:
    lines: Counter[str] = Counter()
    for path in paths:
        with contextlib.suppress(OSError), (root / path).open("rb") as file:
            if language := language_of(path):
                lines[language.name] += count_lines(file.read(MAX_BYTES))
    return +lines
