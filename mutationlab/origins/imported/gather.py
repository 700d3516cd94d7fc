"""Read all that `--from` names, and keep the plants that fit the project."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.origins.imported import folders, stryker
from mutationlab.origins.imported.draft import Draft, ImportedPlant
from mutationlab.origins.imported.sources import ProjectFiles
from mutationlab.project.limits import Unusable
from mutationlab.project.plant_folders import FACTS_FILE, PATCH_FILE
from mutationlab.store.batches import hashes
from mutationlab.system.files import canonical, cause, real, sha256
from mutationlab.system.words import count


@dataclass
class Imports:
    files: ProjectFiles
    plants: list[ImportedPlant] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # Names and reasons.
    is_proven: bool = False  # The witnesses have been run.
    _names: dict[tuple[object, ...], str] = field(default_factory=dict)  # By a site's signature.

    def add(self, name: str, draft: Draft) -> None:
        """Raises Unusable, with the reason."""
        plant = self.files.admitted(name, draft)
        if plant.site.signature in self._names:
            raise Unusable(f"it makes the same edit as {self._names[plant.site.signature]}")
        self._names[plant.site.signature] = name
        self.plants.append(plant)

    def digest(self) -> str:
        """It changes with anything that would change the run, wherever the plants are kept."""
        return sha256(canonical(sorted(map(_digest, self.plants))))


def gather(places: Sequence[Path], files: ProjectFiles) -> Imports:
    found = Imports(files)
    for place in _each_once(places):
        if place.suffix.lower() == ".json" and not place.is_dir():
            _add_report(found, place)
            continue
        try:
            found.add(place.as_posix(), folders.draft_at(place, files.root, files.source))
        except Unusable as reason:
            found.skipped.append((place.as_posix(), str(reason)))
        except OSError as error:
            found.skipped.append((place.as_posix(), f"cannot be read: {cause(error)}"))
    return found


def _add_report(found: Imports, report: Path) -> None:
    """A report may hold thousands of mutants, so those that are skipped share a line."""
    skipped: dict[str, list[str]] = {}
    for mutant in stryker.mutants_in(report, found.files.root):
        try:
            draft = stryker.draft_of(mutant, found.files.source)
            found.add(f"{report.as_posix()}#{mutant.id}", draft)
        except Unusable as reason:
            skipped.setdefault(str(reason), []).append(mutant.id)
    for why, ids in sorted(skipped.items()):
        more = f" and {count(len(ids) - 1, 'more mutant')}" if ids[1:] else ""
        found.skipped.append((f"{report.as_posix()}#{ids[0]}{more}", why))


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
            raise MutationLabError(f"--from {place}: it holds no {FACTS_FILE}, patch or report")
        yield from below
    elif place.name in (FACTS_FILE, PATCH_FILE):
        yield place.parent
    else:
        yield place


def _digest(plant: ImportedPlant) -> str:
    facts = plant.facts
    witness = facts.witness and [facts.witness.command, hashes(facts.witness.files)]
    return sha256(canonical([plant.site.signature, vars(facts) | {"witness": witness}]))
