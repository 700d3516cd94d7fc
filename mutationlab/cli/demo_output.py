"""The demo's folder. It lists its own files, so that it never replaces anyone else's."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.store.folder import FORMAT, holds_secret, read_stored
from mutationlab.system.files import list_tree, pretty, write_atomic

GRADERS = "graders"  # The other demo's folder, inside this one's.
_RECEIPT = ".demo.json"


def _with_receipt(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {_RECEIPT: pretty({"format": FORMAT, "files": sorted(files)}).encode(), **files}


def _held(out: Path) -> set[str]:
    if out.exists() and not out.is_dir():
        raise MutationLabError(f"{out}: is a file; --out must be a folder")
    return {name for name in list_tree(out) if not name.startswith(f"{GRADERS}/")}


def replace(out: Path, files: Mapping[str, bytes]) -> None:
    held = _held(out)
    earlier = (
        {_RECEIPT, *read_stored(out / _RECEIPT).get("files", ())} if _RECEIPT in held else set()
    )
    in_the_way = (held - earlier) & files.keys() if earlier else held
    if in_the_way:
        raise MutationLabError(
            f"{out}: holds {min(in_the_way)}, which the demo did not write; give another --out"
        )
    for name in (held & earlier) - files.keys() - {_RECEIPT}:
        (out / name).unlink()
        with contextlib.suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (out / folder).rmdir()
    for name, data in _with_receipt(files).items():
        write_atomic(out / name, data, private=holds_secret(data))


def differences(out: Path, files: Mapping[str, bytes]) -> list[str]:
    held, made = _held(out), _with_receipt(files)
    found = [f"{out / name}: missing" for name in made.keys() - held]
    found += [f"{out / name}: extra" for name in held - made.keys()]
    found += [
        f"{out / n}: changed" for n in held & made.keys() if (out / n).read_bytes() != made[n]
    ]
    return sorted(found)
