"""Read a project's commits. Nothing here touches the working tree or the index."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.languages import PACKAGE_FILE
from mutationlab.project import diffs, visible
from mutationlab.project.diffs import FileChange
from mutationlab.project.files import MAX_BYTES, Selection, is_build_output, is_in_repository
from mutationlab.store.batches import Files
from mutationlab.system.files import has, scratch_folder
from mutationlab.system.git import GitFailed, blobs, git, listed_files, on_objects
from mutationlab.system.process import find_program

_REGULAR = ("100644", "100755")
_DIFF = ("-z", "--raw", "--no-abbrev", "--relative")
# The 0 keeps the field where a commit has no readable date.
_LOG = ("log", "--stdin", "-z", "--no-walk=unsorted", "--format=%H 0%at %P%x00%B")


@dataclass(frozen=True)
class ChangedFile:
    """One file of a commit. A path is None on a side where it is absent or no regular file."""

    old_path: str | None
    new_path: str | None
    old_blob: str
    new_blob: str
    counts: tuple[int, int] | None  # Lines added and removed. None for a binary file.

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    message: str
    files: tuple[ChangedFile, ...]
    time: int  # When it was written, in seconds.

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0]


def commit_ids(root: Path, revisions: str) -> list[str]:
    """Newest first."""
    find_program("git", "reading the history")
    words = revisions.split()
    if not words or any(word.startswith("-") for word in words):
        raise MutationLabError(f"{revisions!r} is no range of commits; try HEAD or v1.0..HEAD")
    if not is_in_repository(root) and not has(root, "HEAD"):
        raise MutationLabError(f"{root}: is in no git repository, so it has no history to read")
    ids = _rev_list(root, *words).split()
    if not ids:
        raise MutationLabError(f"{root}: the range {revisions} holds no commit")
    _refuse_partial_clone(root, revisions)
    return ids


def _rev_list(root: Path, *words: str) -> str:
    """A history that has lost a commit ends there, as a shallow one does."""
    try:
        return git(root, "rev-list", *words, "--").decode()
    except GitFailed as failure:
        if not failure.said.startswith("error: Could not read"):
            raise
    rows = git(root, "cat-file", "--batch-all-objects", "--batch-check").decode().splitlines()
    ids = [row.split()[0] for row in rows if " commit " in row]
    known = {name.encode() for name in ids}
    ends = [
        name
        for name, data in zip(ids, blobs(root, ids), strict=True)
        if not known.issuperset(re.findall(rb"\nparent (\w+)", data.partition(b"\nauthor")[0]))
    ]
    with scratch_folder() as folder:
        (folder / "ends").write_bytes("".join(f"{name}\n" for name in ends).encode())
        return git(root, "--shallow-file", str(folder / "ends"), "rev-list", *words, "--").decode()


def _readable(root: Path, words: Sequence[str], rows: Sequence[str]) -> bytes:
    """git's output for these rows of input, less those for which it lacks an object."""
    asked, half = "".join(f"{row}\n" for row in rows).encode(), len(rows) // 2
    try:
        return on_objects(root, *words, stdin=asked) if rows else b""
    except GitFailed:
        halves = (rows[:half], rows[half:]) if half else ()
        return b"".join(_readable(root, words, part) for part in halves)


def read_messages(root: Path, ids: Sequence[str]) -> dict[str, Commit]:
    """The commits, merges too, without their files."""
    fields = _readable(root, _LOG, ids).decode(errors="replace").split("\0")
    rows = zip(map(str.split, fields[::2]), fields[1::2], strict=False)
    return {
        name: Commit(name, tuple(parents), text, (), int(time))
        for (name, time, *parents), text in rows
    }


def contents(root: Path, ids: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Each blob with its id. One that the repository has lost is empty."""
    try:
        yield from zip(ids, blobs(root, ids), strict=True)
    except MutationLabError:
        for blob in ids:
            yield from contents(root, [blob]) if ids[1:] else [(blob, b"")]


def files_between(root: Path, old: str, new: str) -> list[ChangedFile]:
    return _pop_files(_tokens(git(root, "diff-tree", "-r", *_DIFF, old, new)))


def shallow_ends(root: Path) -> set[str]:
    shallow = root / os.fsdecode(git(root, "rev-parse", "--git-path", "shallow").strip())
    return set(shallow.read_text("ascii").split()) if shallow.is_file() else set()


def source_commit(root: Path, sources: Sequence[str]) -> str | None:
    """The commit that the sources are from, with `-dirty` if they have been edited since."""
    if not is_in_repository(root):
        return None
    paths = [f":(literal){source or '.'}" for source in sources]
    try:
        if not git(root, "ls-tree", "HEAD", "--", *paths):
            return None
        commit = git(root, "rev-parse", "HEAD").decode().strip()
        status = ("-c", "core.fsmonitor=false", "status", "--porcelain", "-uno")
        edits = git(root, *status, "--", *paths)
    except MutationLabError:  # No git, or no commit yet.
        return None
    return f"{commit}-dirty" if edits else commit


def read_commits(root: Path, ids: Sequence[str]) -> tuple[list[Commit], int]:
    """The usable commits, and how many others there were.

    A merge only repeats the commits that it merges. The oldest commits of a shallow clone look as
    if they added every file, and git cannot read one that has lost an object.
    """
    oldest = shallow_ends(root)
    later = [name for name in ids if name not in oldest]
    out = _readable(root, (*_LOG, *_DIFF, "-M", "--numstat", "--root"), later)
    commits, tokens = [], _tokens(out)
    while len(tokens) > 2:
        name, time, *parents = tokens.pop().split()
        message = tokens.pop().encode(errors="replace").decode()
        files = [replace(file, counts=_pop_counts(tokens)) for file in _pop_files(tokens)]
        if len(parents) < 2:
            commits.append(Commit(name, tuple(parents), message, tuple(files), int(time)))
    return commits, len(ids) - len(commits)


def lineage(root: Path, revisions: str) -> dict[str, list[str]]:
    """The parents of the range's commits and of all before them. Children come first."""
    ends = git(root, "rev-parse", *revisions.split(), "--").decode().split()
    tips = [end for end in ends if not end.startswith(("^", "-"))]
    rows = _rev_list(root, "--date-order", "--parents", *tips).splitlines()
    return {name: parents for name, *parents in map(str.split, rows)}


def read_merges(
    root: Path, merges: Mapping[str, Sequence[str]]
) -> dict[str, list[list[ChangedFile]]]:
    """For each merge, the files in which it differs from each of its parents."""
    pairs = [f"{name} {parent}" for name in merges for parent in merges[name]]
    words = ("diff-tree", *_DIFF, "-r", "--stdin", "--always", "-M")
    tokens = _tokens(_readable(root, words, pairs))
    found: dict[str, list[list[ChangedFile]]] = {}
    while len(tokens) > 1:
        name = tokens.pop().strip()
        found.setdefault(name, []).append(_pop_files(tokens))
    return {name: sides for name, sides in found.items() if len(sides) == len(merges[name])}


def reformatting_commits(root: Path, tip: str) -> set[str]:
    """Those that the project lists in .git-blame-ignore-revs."""
    listed = git(root, "cat-file", "blob", f"{tip}:.git-blame-ignore-revs", ok=(0, 128))
    return set(re.findall(r"(?m)^\s*([0-9a-f]{40,64})\b", listed.decode(errors="replace")))


def _refuse_partial_clone(root: Path, revisions: str) -> None:
    """git would fetch each missing file on its own, from the network."""
    pattern = r"^(remote\..*\.promisor|extensions\.partialclone)$"
    if git(root, "config", "--get-regexp", pattern, ok=(0, 1)):
        objects = git(root, "rev-list", "--objects", "--missing=print", *revisions.split(), "--")
        if b"\n?" in objects:
            raise MutationLabError(
                f"{root}: is a partial clone, which lacks old versions of its files; "
                "clone it again without --filter"
            )


def _tokens(out: bytes) -> list[str]:
    """Last first, to be popped."""
    return out.decode("utf-8", "surrogateescape").split("\0")[::-1]


def _pop_files(tokens: list[str]) -> list[ChangedFile]:
    files = []
    while tokens[-1].lstrip("\n").startswith(":"):
        old_mode, new_mode, old_blob, new_blob, status = tokens.pop().lstrip("\n:").split()
        old_name = tokens.pop()
        new_name = tokens.pop() if status[0] in "RC" else old_name
        old_path = old_name if old_mode in _REGULAR else None
        new_path = new_name if new_mode in _REGULAR else None
        files.append(ChangedFile(old_path, new_path, old_blob, new_blob, None))
    return files


def _pop_counts(tokens: list[str]) -> tuple[int, int] | None:
    plus, minus, path = tokens.pop().split("\t", 2)
    if not path:  # A rename's two paths follow.
        del tokens[-2:]
    return None if plus == "-" else (int(plus), int(minus))


def _ignored_since(root: Path, commit: str) -> set[str]:
    """Its files that git ignores today, as it does a secret that was once committed by mistake."""
    if not is_in_repository(root):
        return set()
    flags = ("--cached", "--ignored", "--exclude-standard")
    ignored = listed_files(root, *flags, f"--with-tree={commit}")
    return ignored and ignored - listed_files(root, *flags)


@lru_cache(maxsize=1)
def _excluded_since(selection: Selection, tip: str) -> set[str]:
    """The former names of files that were moved to an excluded place."""
    words = ("log", "-z", "--format=", "--name-status", "--relative", "-M", "--diff-filter=R")
    out = on_objects(selection.root, *words, "--topo-order", tip, ok=(0, 128))
    rows, names = os.fsdecode(out).split("\0"), set()
    for old, new in zip(rows[1::3], rows[2::3], strict=False):
        if new in names or selection.excludes(new):
            names.add(old)
    return names


def _shown_among(selection: Selection, paths: set[str], *commits: str) -> set[str]:
    """By their names."""
    shown = {p for p in visible.outside_runs(paths) if visible.may_show(p, selection=selection)}
    hidden = {path for commit in commits for path in _ignored_since(selection.root, commit)}
    if selection.exclude:
        hidden |= _excluded_since(selection, git(selection.root, "rev-parse", "HEAD").decode()[:-1])
    selection.withheld.update(shown & hidden)
    return shown - hidden


def listing(selection: Selection, commit: str) -> dict[str, tuple[str, int]]:
    """The files that a reviewer may see at a commit, with their blobs and sizes."""
    found = {}
    for row in git(selection.root, "ls-tree", "-r", "-l", "-z", commit).split(b"\0")[:-1]:
        facts, _, path = row.decode("utf-8", "surrogateescape").partition("\t")
        mode, _, blob, size = facts.split()
        if mode in _REGULAR and size.isdigit():
            found[path] = (blob, int(size))
    packages = {path.rpartition("/")[0] for path in found if path.endswith(f"/{PACKAGE_FILE}")}

    def is_built(path: str) -> bool:
        parts = path.split("/")
        return any(
            is_build_output(parts[n], "/".join(parts[: n + 1]) in packages)
            for n in range(len(parts) - 1)
        )

    shown = _shown_among(selection, set(found), commit)
    return {path: found[path] for path in found if path in shown and not is_built(path)}


def tree(selection: Selection, commit: str) -> Files:
    found, root = listing(selection, commit), selection.root
    paths = visible.within_limits({path: size for path, (_, size) in found.items()}, root)
    read = zip(paths, blobs(root, [found[path][0] for path in paths]), strict=True)
    return {path: data for path, data in read if visible.may_show(path, data, selection=selection)}


def is_shown(file: ChangedFile) -> bool:
    paths = [path for path in (file.old_path, file.new_path) if path]
    return bool(paths) and file.counts is not None and all(map(visible.may_show, paths))


def changes_of(selection: Selection, commit: Commit) -> list[FileChange]:
    """The commit as it was made, less binary, huge and private files, links and submodules."""
    root, paths = selection.root, {p for f in commit.files for p in (f.old_path, f.new_path) if p}
    hidden = paths - _shown_among(selection, paths, commit.id, *commit.parents)
    files = [f for f in commit.files if is_shown(f) and hidden.isdisjoint((f.old_path, f.new_path))]
    olds = blobs(root, [file.old_blob for file in files if file.old_path])
    news = blobs(root, [file.new_blob for file in files if file.new_path])
    changes = []
    for file in files:
        old, new = next(olds) if file.old_path else b"", next(news) if file.new_path else b""
        is_small = max(len(old), len(new)) <= MAX_BYTES
        if is_small and visible.may_show(file.path, old, new, selection=selection):
            old, new = (visible.without_settings(file.path, data) for data in (old, new))
            changes.append(diffs.change_between(file.old_path, file.new_path, old, new))
    return changes
