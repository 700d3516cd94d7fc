"""Which of the project's files may be shown to anyone."""

import contextlib
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.project import files
from mutationlab.project.files import MAX_BYTES, Selection, can_read_ignores
from mutationlab.store.batches import Files
from mutationlab.store.manifest import MARKER, holds_secret
from mutationlab.system.strictjson import dig

_ALIKE = 0.9
_FEWEST_LINES = 10
MAX_TOTAL_BYTES = 500_000_000
# git's own files would also act on the run folder, once that is committed.
_WITHHELD = re.compile(
    r"\.env.*|.*\.env~?|\.flaskenv|.*\.py[co]|.*\.(swp|swo|orig|rej)|\.DS_Store"
    r"|\.git(|attributes|ignore|modules)|mutationlab\.toml|plant\.toml|bug\.patch"
    r"|.*\.(verify|proofs|author)\.jsonl",
    re.IGNORECASE,
)
# From a [tool.mutationlab...] header up to the next table of another tool.
_OUR_TABLES = re.compile(
    rb"(?ms)^[ \t]*\[+ *tool\.mutationlab\b.*?"
    rb"""(?=^[ \t]*\[+ *(?!tool\.mutationlab\b)[\w.\"' -]+\]+[ \t]*(?:#[^\n]*)?\r?$|\Z)"""
)
_OUR_KEYS = re.compile(rb"(?m)^[ \t]*(tool\.)?mutationlab *[.=].*\n?")


def substance(data: bytes) -> frozenset[bytes]:
    return frozenset(map(bytes.strip, data.splitlines())) - {b""}


def is_copy(original: frozenset[bytes], other: frozenset[bytes], share: float = _ALIKE) -> bool:
    """Of two `substance`s: whether `other` holds that share of the original, as a backup does."""
    if len(original) < _FEWEST_LINES:  # Any file may hold a few lines by chance.
        return bool(original) and original == other
    return len(original & other) >= share * len(original)


def may_show(path: str, *versions: bytes, selection: Selection | None = None) -> bool:
    """Whether a file may stand in a batch's diff or context, or in a witness's or author's copy.

    `versions` are its contents, where they have been read.
    """
    *folders, name = parts = path.split("/")
    odd = not files.is_portable(path) or any(p.lower() in ("", ".", "..", ".git") for p in parts)
    foreign = any(files.is_foreign_name(folder) or folder == ".env" for folder in folders)
    private = _WITHHELD.fullmatch(name) or (selection and selection.withholds(path))
    return not (odd or foreign or private or any(map(holds_secret, versions)))


def outside_runs(paths: Iterable[str]) -> list[str]:
    """For a listing from git, less committed runs and plants, which show by their files."""
    listed = list(paths)
    runs = tuple(p.removesuffix(MARKER) for p in listed if p.endswith(f"/{MARKER}"))
    withheld = runs + files.folders_among(listed)
    return [path for path in listed if not path.startswith(withheld)]


def working_tree(root: Path) -> Files:
    if not can_read_ignores(root):
        raise MutationLabError(
            "git is not on PATH, and --context needs it to leave ignored files out"
        )
    sizes = {path: (root / path).stat().st_size for path in working_paths(root)}
    return {path: (root / path).read_bytes() for path in within_limits(sizes, root)}


def working_paths(root: Path) -> set[str]:
    found = files.walk(root, root, lambda folder: not folder.ignored)
    entries = [entry for entry in found if not entry.ignored and may_show(entry.path)]
    paths = {entry.path for entry in entries if not entry.problem}
    # A link to a file that may be shown stands as that file, as CLAUDE.md often does.
    links = (entry.path for entry in entries if entry.links_inside)
    paths |= {p for p in links if (root / p).resolve().relative_to(root).as_posix() in paths}
    return paths


def within_limits(sizes: dict[str, int], root: Path) -> list[str]:
    paths = [path for path, size in sizes.items() if size <= MAX_BYTES]
    if sum(sizes[path] for path in paths) > MAX_TOTAL_BYTES:
        raise MutationLabError(
            f"{root}: over the limit of 500 MB for --context; give a smaller --root"
        )
    return paths


def without_settings(path: str, data: bytes) -> bytes:
    """Our own settings may hold the seed, from which the key can be rebuilt."""
    if not path.endswith("pyproject.toml") or b"mutationlab" not in data:
        return data
    rest = _OUR_TABLES.sub(b"", data)
    for candidate in (rest, _OUR_KEYS.sub(b"", rest)):
        with contextlib.suppress(ValueError):
            if dig(tomllib.loads(candidate.decode("utf-8-sig")), "tool", "mutationlab") is None:
                return candidate
    return b""


def cleaned(project: Files, in_batches: Files) -> Files:
    """Less our own settings, and any second copy of, or edit to, a file in some batch."""
    originals = {path: substance(data) for path, data in in_batches.items()}
    holders: dict[bytes, list[str]] = {}
    for path, lines in originals.items():
        for line in lines:
            holders.setdefault(line, []).append(path)

    def is_second_copy(path: str, data: bytes) -> bool:
        if b"\0" in data[:8000]:
            return False
        lines = substance(data)
        votes = Counter(other for line in lines & holders.keys() for other in holders[line])
        del votes[path]
        likely = (other for other, shared in votes.items() if 2 * shared > len(originals[other]))
        return any(is_copy(originals[other], lines) for other in likely)

    return {
        path: without_settings(path, data)
        for path, data in project.items()
        if not files.shows_edits(path, data, in_batches) and not is_second_copy(path, data)
    }
