"""The rest of the project, for `--context`, without anything private or any answer."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.planting import copies, walk
from mutationlab.planting.source import MAX_BYTES
from mutationlab.store.batches import Files
from mutationlab.store.folder import MARKER, holds_secret

MAX_TOTAL_BYTES = 500_000_000
# git's own files would also act on the run folder, once that is committed.
_WITHHELD = re.compile(
    r"\.env($|[.-].*)|.*\.env|\.envrc|.*\.py[co]|.*\.(swp|swo|orig|rej)|\.DS_Store"
    r"|\.git(|attributes|ignore|modules)|mutationlab\.toml|.*\.verify\.jsonl",
    re.IGNORECASE,
)
# From a [tool.mutationlab...] header up to the next table of another tool.
_OUR_TABLES = re.compile(
    rb"(?ms)^[ \t]*\[+ *tool\.mutationlab\b.*?"
    rb"""(?=^[ \t]*\[+ *(?!tool\.mutationlab\b)[\w.\"' -]+\]+[ \t]*(?:#[^\n]*)?\r?$|\Z)"""
)


def may_show(path: str) -> bool:
    *folders, name = parts = path.split("/")
    odd = not walk.is_portable(path) or any(p.lower() in ("", ".", "..", ".git") for p in parts)
    foreign = any(walk.is_foreign_name(folder) or folder == ".env" for folder in folders)
    return not (odd or foreign or _WITHHELD.fullmatch(name))


def outside_runs(paths: Iterable[str]) -> list[str]:
    """For a listing from git, where a committed run shows by its marker."""
    listed = list(paths)
    runs = tuple(p.removesuffix(MARKER) for p in listed if p.endswith(f"/{MARKER}"))
    return [path for path in listed if not path.startswith(runs)]


def working_tree(root: Path) -> Files:
    if not walk.can_read_ignores(root):
        raise MutationLabError(
            "git is not on PATH, and --context needs it to leave ignored files out"
        )
    entries = walk.walk(root, root, lambda folder: not folder.ignored)
    paths = [e.path for e in entries if not e.ignored and not e.problem and may_show(e.path)]
    sizes = {path: (root / path).stat().st_size for path in paths}
    return {path: (root / path).read_bytes() for path in within_limits(sizes, root)}


def within_limits(sizes: dict[str, int], root: Path) -> list[str]:
    paths = [path for path, size in sizes.items() if size <= MAX_BYTES]
    if sum(sizes[path] for path in paths) > MAX_TOTAL_BYTES:
        raise MutationLabError(
            f"{root}: over the limit of 500 MB for --context; give a smaller --root"
        )
    return paths


def cleaned(project: Files, in_batches: Files) -> Files:
    """Less keys, our own settings, and any second copy of a file that some batch shows."""
    originals = {path: copies.substance(data) for path, data in in_batches.items()}
    holders: dict[bytes, list[str]] = {}
    for path, lines in originals.items():
        for line in lines:
            holders.setdefault(line, []).append(path)

    def is_second_copy(path: str, data: bytes) -> bool:
        if b"\0" in data[:8000]:
            return False
        lines = copies.substance(data)
        votes = Counter(other for line in lines & holders.keys() for other in holders[line])
        del votes[path]
        return any(copies.is_copy(originals[other], lines) for other, _ in votes.most_common(5))

    return {
        path: _OUR_TABLES.sub(b"", data) if path.endswith("pyproject.toml") else data
        for path, data in project.items()
        if not holds_secret(data) and not is_second_copy(path, data)
    }
