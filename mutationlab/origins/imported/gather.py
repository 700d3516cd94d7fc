"""Read all that `--from` names, and keep the plants that fit the project."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.origins.imported import folders
from mutationlab.origins.imported.draft import Draft, ImportedPlant
from mutationlab.origins.imported.sources import ProjectFiles
from mutationlab.project.limits import Unusable
from mutationlab.project.plant_folders import FACTS_FILE, PATCH_FILE
from mutationlab.store.batches import hashes
from mutationlab.system.files import canonical, cause, real, sha256


@dataclass
class Imports:
    files: ProjectFiles
    plants: list[ImportedPlant] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # Names and reasons.
    is_proven: bool = False  # The witnesses have been run.

    def digest(self) -> str:
        """It changes with anything that would change the run, wherever the plants are kept."""
        return sha256(canonical(sorted(map(_digest, self.plants))))


def gather(places: Sequence[Path], files: ProjectFiles) -> Imports:
    found = Imports(files)
    first_with: dict[tuple[object, ...], str] = {}

    def add(name: str, draft: Draft) -> None:
        plant = files.admitted(name, draft)
        if (first := first_with.setdefault(plant.site.signature, name)) != name:
            raise Unusable(f"it makes the same edit as {first}")
        found.plants.append(plant)

    for place in _each_once(places):
        try:
            add(place.as_posix(), folders.draft_at(place, files.root, files.source))
        except Unusable as reason:
            found.skipped.append((place.as_posix(), str(reason)))
        except OSError as error:
            found.skipped.append((place.as_posix(), f"cannot be read: {cause(error)}"))
    return found


def _each_once(places: Sequence[Path]) -> list[Path]:
    """Folders come first, so that of two equal edits the one with a story is kept."""
    by_real_path = {real(each): each for place in places for each in _at(place)}
    return sorted(by_real_path.values(), key=lambda place: not place.is_dir())


def _at(place: Path) -> Iterator[Path]:
    if not os.path.exists(place):
        raise MutationLabError(f"--from {place}: no such file or folder")
    if place.is_dir():
        below = list(folders.plants_below(place))
        if not below:
            raise MutationLabError(f"--from {place}: it holds no {FACTS_FILE}, .patch or .diff")
        yield from below
    elif place.name in (FACTS_FILE, PATCH_FILE):
        yield place.parent
    else:
        yield place


def _digest(plant: ImportedPlant) -> str:
    facts = plant.facts
    witness = facts.witness and [facts.witness.command, hashes(facts.witness.files)]
    return sha256(canonical([plant.site.signature, vars(facts) | {"witness": witness}]))
