"""Which of the project's files may be shown to anyone."""

import contextlib
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath

from mutationlab.errors import MutationLabError
from mutationlab.languages import is_code
from mutationlab.options import SourceOptions
from mutationlab.project import files
from mutationlab.project.files import MAX_BYTES, Selection, SkipFile, SourceTree, is_in_repository
from mutationlab.store.batches import Files
from mutationlab.store.manifest import MARKER, holds_secret
from mutationlab.system.files import has, realpath
from mutationlab.system.git import listed_files
from mutationlab.system.strictjson import dig
from mutationlab.system.words import Progress, count

_ALIKE = 0.9
_FEWEST_LINES = 10
MAX_TOTAL_BYTES = 500_000_000
# git's own files would also act on the run folder, once that is committed.
_LITTER = re.compile(
    r"(?i).*\.(py[co]|swp|swo|orig|rej)|\.DS_Store|\.git(|attributes|ignore|modules)"
    r"|mutationlab\.toml|(plant\.toml|bug\.patch)(\.txt)?|.*\.(verify|proofs|author|judgments)\.jsonl"
)
_PRIVATE_PLACE = re.compile(
    r"(?i)(^|/)(\.(env|aws|azure|ssh|gnupg|kube|secrets?|terraform)/"
    r"|\.docker/config\.json$|\.env[^/]*$)|^auth\.json$"
)
# Code is judged by what it holds: credentials.py is a module like any other.
_PRIVATE_NAME = re.compile(
    r"(?i)(.*\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|tfstate|tfvars(\.json)?)"
    r"|id_(rsa|dsa|ecdsa|ed25519)[\w-]*|[._]netrc|kubeconfig"
    r"|\.(flaskenv|npmrc|pypirc|pgpass|htpasswd|dockercfg|s3cfg|boto|my\.cnf|vault-token|dev\.vars)"
    r"|(.*[._-])?(credentials|secrets?)(\.([\w-]+\.)?(json|ya?ml|toml|ini|cfg|conf|properties|csv))?"
    r"|(client_secret|service[_-]?account).*\.json)(~|\.(bak|backup|old|local))?"
)
# With the key's body, since code that reads keys holds their first line too.
_PRIVATE_KEY = re.compile(
    rb"(?s)(PRIVATE KEY( BLOCK)?-----|Private-Lines: |client-key-data: |AGE-SECRET-KEY-)"
    rb".{0,200}?[A-Za-z0-9+][A-Za-z0-9+/\\]{55}"
)
# Builds put these among the code, which cannot be imported without them.
_BUILT = re.compile(r"(^|/)_*version_*\.py$|\.(so|pyd|dylib|dll|node)$")
# From a [tool.mutationlab...] header up to the next table of another tool.
_OUR_TABLES = re.compile(
    rb"(?ms)^[ \t]*\[+ *tool\.mutationlab\b.*?"
    rb"""(?=^[ \t]*\[+ *(?!tool\.mutationlab\b)[\w.\"' -]+\]+[ \t]*(?:#[^\n]*)?\r?$|\Z)"""
)
_OUR_KEYS = re.compile(rb"(?m)^[ \t]*(tool\.)?mutationlab *[.=].*\n?")


@lru_cache(maxsize=256)
def substance(data: bytes) -> frozenset[bytes]:
    return frozenset(map(bytes.strip, data.splitlines())) - {b""}


def is_copy(original: frozenset[bytes], other: frozenset[bytes], share: float = _ALIKE) -> bool:
    """Of two `substance`s: whether `other` holds that share of the original, as a backup does."""
    if len(original) < _FEWEST_LINES:  # Any file may hold a few lines by chance.
        return bool(original) and original == other
    return len(original & other) >= share * len(original)


def may_show(path: str, *versions: bytes, selection: Selection | None = None) -> bool:
    """Whether a file may stand in a diff, a context or an author's copy, and so leave the machine.

    `versions` are its contents, where they have been read.
    """
    *folders, name = parts = path.split("/")
    odd = not files.is_portable(path) or any(p.lower() in ("", ".", "..", ".git") for p in parts)
    if odd or any(map(files.is_foreign_name, folders)) or _LITTER.fullmatch(name):
        return False
    tells = (selection and selection.withholds(path)) or any(map(holds_secret, versions))
    return not (tells or _is_private(path, versions, selection))


def _is_private(path: str, versions: Iterable[bytes], selection: Selection | None) -> bool:
    is_private = bool(
        _PRIVATE_PLACE.search(path)
        or (not is_code(path) and _PRIVATE_NAME.fullmatch(path.rpartition("/")[2]))
        or (selection and selection.excludes(path))
        or any(map(_PRIVATE_KEY.search, versions))
    )
    if is_private and selection:
        selection.withheld.add(path)
    return is_private


def note_withheld(selection: Selection, progress: Progress) -> None:
    if paths := sorted(selection.withheld):
        progress.note(
            f"withheld {count(len(paths), 'file')} as excluded, not tracked by git or holding "
            f"credentials: {', '.join(paths[:3])}{', ...' if paths[3:] else ''}"
        )


def selected(
    places: Sequence[str | Path], options: SourceOptions, config: Path | None
) -> Selection:
    # A pyproject.toml is the project's too, so only our part of it is withheld.
    withheld = [*options.from_, *([config] if config and config.name != "pyproject.toml" else [])]
    return files.select(
        places, options.root, options.include, options.exclude, withheld, options.split
    )


def sources(selection: Selection) -> SourceTree:
    """The files that may be planted in, or stand beside a plant."""

    def is_shown(path: str) -> bool:
        try:
            return not _is_private(path, [files.read_limited(selection.root / path)], selection)
        except SkipFile:
            return True  # Whoever reads it next gives the reason.

    found = files.find(selection)
    python, other = (list(filter(is_shown, paths)) for paths in (found.python, found.other))
    return SourceTree(python, other, found.skipped)


def outside_runs(paths: Iterable[str]) -> list[str]:
    """For a listing from git, less committed runs and plants, which show by their files."""
    listed = list(paths)
    runs = tuple(p.removesuffix(MARKER) for p in listed if p.endswith(f"/{MARKER}"))
    withheld = runs + files.folders_among(listed)
    return [path for path in listed if not path.startswith(withheld)]


def working_tree(selection: Selection) -> Files:
    root = selection.root
    sizes = {path: (root / path).stat().st_size for path in working_paths(selection)}
    tree = {path: (root / path).read_bytes() for path in within_limits(sizes, root)}
    return {path: data for path, data in tree.items() if may_show(path, data, selection=selection)}


def working_paths(selection: Selection) -> set[str]:
    root = selection.root
    found = files.walk(root, root, lambda folder: not folder.ignored)
    entries = [e for e in found if not e.ignored and may_show(e.path, selection=selection)]
    untracked = _untracked(root, {entry.path for entry in entries})
    selection.withheld.update(untracked)
    paths = {entry.path for entry in entries if not entry.problem} - untracked
    # A link to a file that may be shown stands as that file, as CLAUDE.md often does.
    links = {entry.path for entry in entries if entry.links_inside} - untracked
    return paths | {p for p in links if (root / p).resolve().relative_to(root).as_posix() in paths}


def for_authors(selection: Selection) -> Callable[[str], bool]:
    """The test for an author's copy: the context, and what the code needs in order to run."""
    shown, root = working_tree(selection).keys(), selection.root

    def is_shown(path: str) -> bool:
        links_inside = (root / path).is_symlink() and realpath(root / path).is_relative_to(root)
        is_needed = _BUILT.search(path) or links_inside
        return path in shown or bool(is_needed and may_show(path, selection=selection))

    return is_shown


def _untracked(root: Path, paths: set[str]) -> set[str]:
    """A root that is in no repository may hold several."""
    folders = {f"{folder}/" for path in paths for folder in PurePosixPath(path).parents[:-1]}
    tops = [""] if is_in_repository(root) else [f for f in folders if has(root / f, ".git")]
    tracked = {top + p for top in tops for p in listed_files(root / top, "--recurse-submodules")}
    return {path for path in paths - tracked if path.startswith(tuple(tops))}


def within_limits(sizes: dict[str, int], root: Path) -> list[str]:
    paths = [path for path, size in sizes.items() if size <= MAX_BYTES]
    if sum(sizes[path] for path in paths) > MAX_TOTAL_BYTES:
        raise MutationLabError(
            f"{root}: over the limit of 500 MB for a context; give a smaller --root"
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
