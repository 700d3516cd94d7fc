"""Read a project's commits. Nothing here touches the working tree or the index."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.project import context, walk
from mutationlab.project.languages import PACKAGE_FILE
from mutationlab.store.batches import Files
from mutationlab.system.git import blobs, git
from mutationlab.system.process import find_program

_REGULAR = ("100644", "100755")
# The user's configuration must not change what we parse.
_LOG = (
    *("log", "-z", "--raw", "--numstat", "--no-abbrev", "--root", "--relative", "-M"),
    *("--no-show-signature", "--no-notes", "--no-color", "--no-ext-diff", "--no-textconv"),
    *("--encoding=UTF-8", "--format=%H %P%x00%B"),
)


@dataclass(frozen=True)
class Touched:
    """One file of a commit. A path is None on a side where it is absent or no regular file."""

    old_path: str | None
    new_path: str | None
    old_blob: str
    new_blob: str
    counts: tuple[int, int] | None  # Lines added and removed. None for a binary file.


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    message: str
    files: tuple[Touched, ...]

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0]


def commit_ids(root: Path, revisions: str) -> list[str]:
    find_program("git", "reading the history")
    words = revisions.split()
    if not words or any(word.startswith("-") for word in words):
        raise MutationLabError(f"{revisions!r} is no range of commits; try HEAD or v1.0..HEAD")
    ids = git(root, "rev-list", *words, "--").decode().split()
    if not ids:
        raise MutationLabError(f"{root}: the range {revisions} holds no commit")
    return ids


def read_commits(root: Path, ids: Sequence[str]) -> tuple[list[Commit], int]:
    """The usable commits, and how many others there were.

    A merge only repeats the commits that it merges. The oldest commits of a shallow clone look as
    if they added every file.
    """
    shallow = root / os.fsdecode(git(root, "rev-parse", "--git-path", "shallow").strip())
    cut = set(shallow.read_text("ascii").split()) if shallow.is_file() else set()
    asked = "".join(f"{name}\n" for name in ids if name not in cut).encode()
    out = git(root, *_LOG, "--no-walk=unsorted", "--stdin", stdin=asked) if asked else b""
    commits = [commit for commit in _parsed(out) if len(commit.parents) < 2]
    return commits, len(ids) - len(commits)


def _parsed(out: bytes) -> Iterator[Commit]:
    tokens = out.decode("utf-8", "surrogateescape").split("\0")[::-1]
    while len(tokens) > 2:
        name, *parents = tokens.pop().split()
        message, sides = tokens.pop(), []
        while tokens[-1].lstrip("\n").startswith(":"):
            old_mode, new_mode, old, new, status = tokens.pop().lstrip("\n:").split()
            old_path = tokens.pop()
            new_path = tokens.pop() if status[0] in "RC" else old_path
            paths = (
                p if mode in _REGULAR else None
                for p, mode in ((old_path, old_mode), (new_path, new_mode))
            )
            sides.append((next(paths), next(paths), old, new))
        files = []
        for side in sides:
            plus, minus, path = tokens.pop().split("\t", 2)
            if not path:  # A rename's two paths follow.
                del tokens[-2:]
            files.append(Touched(*side, None if plus == "-" else (int(plus), int(minus))))
        yield Commit(name, tuple(parents), message.encode(errors="replace").decode(), tuple(files))


def listing(root: Path, commit: str) -> dict[str, tuple[str, int]]:
    """The files that a reviewer may see at a commit, with their blobs and sizes."""
    found = {}
    for row in git(root, "ls-tree", "-r", "-l", "-z", commit).split(b"\0")[:-1]:
        facts, _, path = row.decode("utf-8", "surrogateescape").partition("\t")
        mode, _, blob, size = facts.split()
        if mode in _REGULAR and size.isdigit():
            found[path] = (blob, int(size))
    packages = {path.rpartition("/")[0] for path in found if path.endswith(f"/{PACKAGE_FILE}")}

    def is_built(path: str) -> bool:
        parts = path.split("/")
        return any(
            walk.is_build_output(parts[n], "/".join(parts[: n + 1]) in packages)
            for n in range(len(parts) - 1)
        )

    return {
        p: found[p] for p in context.outside_runs(found) if context.may_show(p) and not is_built(p)
    }


def tree(root: Path, commit: str) -> Files:
    found = listing(root, commit)
    paths = context.within_limits({path: size for path, (_, size) in found.items()}, root)
    return dict(zip(paths, blobs(root, [found[path][0] for path in paths]), strict=True))
