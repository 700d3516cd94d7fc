"""What an earlier run chose. `--reuse` keeps to it, so that the batches come out equal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mutationlab.edit import Site
from mutationlab.store.key import Key, Plant, key_path, read_key
from mutationlab.store.manifest import read_manifest
from mutationlab.system.files import sha256
from mutationlab.system.progress import Progress


@dataclass(frozen=True)
class EarlierRun:
    key: Key | None = None  # With none, nothing is preferred.

    @cached_property
    def _in_file(self) -> dict[str, list[Plant]]:
        found: dict[str, list[Plant]] = {}
        for plant in self.key.plants if self.key else ():
            found.setdefault(plant.path, []).append(plant)
        return found

    def kept(self, sites: Sequence[Site]) -> list[int]:
        """The positions of the sites that it planted. An edit above one may have moved it."""
        alike: dict[tuple[str, ...], list[int]] = {}
        for at, site in enumerate(sites):
            alike.setdefault(_wording(site), []).append(at)
        choices = [
            (abs(sites[at].line - plant.line), number, at)
            for number, plant in enumerate(self.key.plants if self.key else ())
            for at in alike.get(_wording(plant), ())
        ]
        site_of: dict[int, int] = {}
        for _, number, at in sorted(choices):
            if number not in site_of and at not in site_of.values():
                site_of[number] = at
        return list(site_of.values())

    def controls(self, site: Site) -> list[str]:
        """The files that stood beside this plant, or else beside another one in its file."""
        plant = self._nearest(site)
        if self.key is None or plant is None:
            return []
        return [path for path in self.key.batches[plant.twin].files if path != site.path]

    def added(self, site: Site, path: str, data: bytes) -> set[int]:
        """The lines of a file that this plant's change added, if the file is still the same."""
        plant = self._nearest(site)
        if self.key is None or plant is None:
            return set()
        if self.key.batches[plant.twin].files.get(path) != sha256(data):
            return set()
        runs = self.key.added.get(plant.twin, {}).get(path, ())
        return {line for first, last in runs for line in range(first, last + 1)}

    def _nearest(self, site: Site) -> Plant | None:
        return min(
            self._in_file.get(site.path, ()),
            key=lambda plant: (_wording(plant) != _wording(site), abs(plant.line - site.line)),
            default=None,
        )


def _wording(plant: Plant | Site) -> tuple[str, ...]:
    return plant.defect, plant.path, plant.edit.before, plant.edit.after


def open_earlier(run: Path | None, progress: Progress) -> EarlierRun:
    if run is None:
        return EarlierRun()
    manifest = read_manifest(run)
    if not key_path(run, None).exists():
        progress.note(
            f"warning: {run} does not hold its key, so its plants cannot be kept; "
            f"copy the key to {key_path(run, None)} while you plant"
        )
        return EarlierRun()
    return EarlierRun(read_key(run, manifest, None))
