"""A plant on disk: a bare patch, or a folder with bug.patch, plant.toml and a witness's files."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.origins.imported.apply import applied, target_of
from mutationlab.origins.imported.draft import DEFAULT_CLASS, Draft, PlantFacts, ReadSource
from mutationlab.origins.imported.unified import read_patch
from mutationlab.project import walk
from mutationlab.project.limits import Unusable, read_limited
from mutationlab.project.plant_folders import FACTS_FILE, PATCH_FILE, is_patch
from mutationlab.proving.witness import Witness
from mutationlab.store.batches import Files
from mutationlab.store.folder import FORMAT, check_format, is_run
from mutationlab.store.key import REAL_BUG
from mutationlab.system.files import check_kinds, list_tree, read_toml, read_tree, real

MAX_FOLDER_BYTES = 20_000_000
STRYKER_REPORT = "mutation.json"  # Its usual name.
MAX_STORY = 2000
_CLASS_NAME = re.compile(r"[a-z0-9]+([-_][a-z0-9]+)*")
_KINDS = {
    "format": int,
    "story": str,
    "class": str,
    "evidence": list,
    "witness": str,
    "author": str,
}


def plants_below(folder: Path) -> Iterator[Path]:
    """Each plant's folder, bare patch and Stryker report, at any depth, in name order."""
    names = sorted(os.listdir(folder))
    if FACTS_FILE in names or PATCH_FILE in names:
        yield folder
        if FACTS_FILE in names:
            return
        names.remove(PATCH_FILE)
    for name in names:
        child = folder / name
        if name.startswith(".") or walk.is_foreign_name(name):
            continue
        if child.is_dir() and not child.is_symlink() and not is_run(child):
            yield from plants_below(child)
        elif is_patch(name) or name == STRYKER_REPORT:
            yield child


def draft_at(place: Path, root: Path, read: ReadSource) -> Draft:
    """Raises Unusable, with the reason."""
    is_folder = place.is_dir()
    facts = _facts(place) if is_folder and (place / FACTS_FILE).exists() else PlantFacts()
    patch = read_patch(read_limited(_patch_in(place) if is_folder else place))
    path = target_of(patch, root)
    return Draft(path, applied(patch, read(path)), facts)


def _patch_in(folder: Path) -> Path:
    patches = [name for name in os.listdir(folder) if is_patch(name)]
    if PATCH_FILE in patches:
        return folder / PATCH_FILE
    if len(patches) != 1:
        raise Unusable(f"it has no {PATCH_FILE}")
    return folder / patches[0]


def _facts(folder: Path) -> PlantFacts:
    path = folder / FACTS_FILE
    try:
        table = read_toml(path)
        check_format(path, {"format": FORMAT} | table)
        check_kinds(path, table, _KINDS)
    except MutationLabError as error:
        raise Unusable(str(error)) from None
    if not table:
        raise Unusable(f"{path}: is empty")
    defect = table.get("class", DEFAULT_CLASS).strip().lower()
    if not _CLASS_NAME.fullmatch(defect) or len(defect) > 60 or defect == REAL_BUG:
        raise Unusable(f"{path}: class must be a short name such as lost-lock, and not {REAL_BUG}")
    evidence, story = table.get("evidence", []), " ".join(table.get("story", "").split())
    if not all(isinstance(name, str) for name in evidence):
        raise Unusable(f"{path}: evidence must be a list of paths in quotes")
    if len(story) > MAX_STORY:
        raise Unusable(f"{path}: the story is longer than {MAX_STORY:,} characters")
    command = table.get("witness", "").strip()
    if "witness" in table and (not command or "\0" in command):
        raise Unusable(f"{path}: witness must be a command")
    paths = (posixpath.normpath(name.strip().replace("\\", "/")) for name in evidence)
    return PlantFacts(
        defect,
        unicodedata.normalize("NFC", story) or None,
        tuple(dict.fromkeys(paths)),
        _witness(command, folder) if command else None,
        table.get("author", "").strip()[:200] or None,
    )


def files_of(folder: Path) -> Files:
    names = list_tree(folder)
    if any(not real(folder / name).is_relative_to(real(folder)) for name in names):
        raise Unusable("a link in it leaves its folder")
    if sum((folder / name).stat().st_size for name in names) > MAX_FOLDER_BYTES:
        raise Unusable("its files are over the limit of 20 MB")
    return read_tree(folder)


def _witness(command: str, folder: Path) -> Witness:
    files = files_of(folder)
    executable = frozenset(name for name in files if os.access(folder / name, os.X_OK))
    return Witness(command, files, executable)
