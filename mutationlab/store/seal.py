"""Check every file that a reviewer can see against the key."""

from collections.abc import Mapping
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.store import batches
from mutationlab.store.key import Key
from mutationlab.system.files import read_tree, sha256


def verified_files(run: Path, key: Key, keep: bool = True) -> dict[str, bytes]:
    """Raises at the first file that differs. With `keep`, it gives the batches' files by hash."""
    contents: dict[str, bytes] = {}
    for batch, listing in key.batches.items():
        files = _verified(batches.files_folder(run, batch), listing.files, contents)
        if keep:
            contents.update((listing.files[path], data) for path, data in files.items())
        if listing.diff:
            _verified(batches.base_folder(run, batch), listing.base, contents)
            diff = batches.diff_file(run, batch)
            if not diff.is_file() or sha256(diff.read_bytes()) != listing.diff:
                raise _broken(diff, "changed or missing")
    for context, sealed in key.contexts.items():
        _verified(batches.context_folder(run, context), sealed, {})
    index = {batch: listing.context for batch, listing in key.batches.items() if listing.context}
    if batches.read_index(run) != index:
        raise _broken(batches.index_file(run), "changed or missing")
    return contents


def _verified(folder: Path, sealed: Mapping[str, str], known: Mapping[str, bytes]) -> batches.Files:
    files = read_tree(folder)
    for path in sorted(files.keys() | sealed.keys()):
        if path not in sealed:
            raise _broken(folder / path, "added")
        if path not in files:
            raise _broken(folder / path, "removed")
        # Controls recur, and comparing bytes is cheaper than hashing them again.
        if known.get(sealed[path]) != files[path] and sha256(files[path]) != sealed[path]:
            windows = sha256(files[path].replace(b"\r\n", b"\n")) == sealed[path]
            raise _broken(folder / path, "converted to CRLF line ends" if windows else "changed")
    return files


def _broken(path: Path, how: str) -> MutationLabError:
    return MutationLabError(f"{path}: {how} since planting, so the seal is broken")
