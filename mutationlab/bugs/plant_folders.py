"""A plant on disk: a bare patch, or a folder with bug.patch, plant.toml and a witness's files."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mutationlab.bugs.patches import applied, read_patch, target_of
from mutationlab.bugs.witness import Witness
from mutationlab.edit import Site
from mutationlab.errors import MutationLabError
from mutationlab.project.files import (
    FACTS_FILE,
    PATCH_FILE,
    SkipFile,
    is_foreign_name,
    is_patch,
    read_limited,
)
from mutationlab.store.batches import Files
from mutationlab.store.key import REAL_BUG, PlantScope, Proof, Story, SuiteLabel
from mutationlab.store.manifest import FORMAT, check_format, is_run
from mutationlab.system.files import check_kinds, list_tree, read_toml, read_tree, realpath

DEFAULT_CLASS = "imported"
STORY = Story(
    "A plant from outside the packs",
    "A person, a model or another mutation tester wrote this edit. It is proven only if a witness "
    "passed on the clean code and failed on the planted code.",
)
ReadSource = Callable[[str], bytes]  # By path from the root. Raises Unusable for what is no source.


@dataclass(frozen=True)
class PlantFacts:
    """What comes with an edit."""

    defect: str = DEFAULT_CLASS
    story: str | None = None
    evidence: tuple[str, ...] = ()
    witness: Witness | None = None
    author: str | None = None
    tests: SuiteLabel | None = None  # What another mutation tester saw.

    @property
    def proof(self) -> Proof:
        """What it has once its witness has held."""
        return Proof.WITNESS if self.witness else Proof.UNPROVEN

    @property
    def scope(self) -> PlantScope:
        return PlantScope.PROJECT if self.evidence else PlantScope.FILE


@dataclass(frozen=True)
class Draft:
    path: str
    planted: bytes  # The whole file.
    facts: PlantFacts


@dataclass(frozen=True)
class ImportedPlant:
    name: str
    site: Site
    facts: PlantFacts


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
        if name.startswith(".") or is_foreign_name(name):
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
        raise SkipFile(f"it has no {PATCH_FILE}")
    return folder / patches[0]


def _facts(folder: Path) -> PlantFacts:
    path = folder / FACTS_FILE
    try:
        table = read_toml(path)
        check_format(path, {"format": FORMAT} | table)
        check_kinds(path, table, _KINDS)
    except MutationLabError as error:
        raise SkipFile(str(error)) from None
    if not table:
        raise SkipFile(f"{path}: is empty")
    defect = table.get("class", DEFAULT_CLASS).strip().lower()
    if not _CLASS_NAME.fullmatch(defect) or len(defect) > 60 or defect == REAL_BUG:
        raise SkipFile(f"{path}: class must be a short name such as lost-lock, and not {REAL_BUG}")
    evidence, story = table.get("evidence", []), " ".join(table.get("story", "").split())
    if not all(isinstance(name, str) for name in evidence):
        raise SkipFile(f"{path}: evidence must be a list of paths in quotes")
    if len(story) > MAX_STORY:
        raise SkipFile(f"{path}: the story is longer than {MAX_STORY:,} characters")
    command = table.get("witness", "").strip()
    if "witness" in table and (not command or "\0" in command):
        raise SkipFile(f"{path}: witness must be a command")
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
    if any(not realpath(folder / name).is_relative_to(realpath(folder)) for name in names):
        raise SkipFile("a link in it leaves its folder")
    if sum((folder / name).stat().st_size for name in names) > MAX_FOLDER_BYTES:
        raise SkipFile("its files are over the limit of 20 MB")
    return read_tree(folder)


def _witness(command: str, folder: Path) -> Witness:
    files = files_of(folder)
    executable = frozenset(name for name in files if os.access(folder / name, os.X_OK))
    return Witness(command, files, executable)
