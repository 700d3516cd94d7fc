"""A run apart from its reviews: the key, checked against its seal, and the user's rulings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mutationlab.store.folder import read_manifest
from mutationlab.store.key import Key, Plant, read_key
from mutationlab.store.rulings import Rulings, read_rulings
from mutationlab.store.seal import verified_files
from mutationlab.system.sourcetext import count_lines


@dataclass(frozen=True)
class SealedRun:
    seal: str
    key: Key
    contents: Mapping[str, bytes]  # By hash.
    lengths: Mapping[str, int]  # In lines, by hash.
    rulings: Rulings

    @cached_property
    def plants(self) -> list[Plant]:
        return [plant for plant in self.key.plants if plant not in self.rulings.struck]

    @cached_property
    def headline(self) -> list[int]:
        """Indexes of the plants that rank reviewers: the real bugs only when they are alone."""
        planted = [index for index, plant in enumerate(self.plants) if not plant.real]
        return planted or list(range(len(self.plants)))

    def length(self, batch: str, path: str) -> int:
        return self.lengths[self.key.batches[batch].files[path]]

    def added(self, batch: str, path: str) -> set[int] | None:
        if batch not in self.key.added:
            return None
        return set[int]().union(*(range(a, b + 1) for a, b in self.key.added[batch].get(path, ())))

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The lines under review in each batch: all of them, or those that its change adds."""
        added = self.key.added
        return {
            batch: sum(last - first + 1 for runs in added[batch].values() for first, last in runs)
            if batch in added
            else sum(self.lengths[digest] for digest in listing.files.values())
            for batch, listing in self.key.batches.items()
        }

    def clusters(self, indexes: Sequence[int]) -> list[list[int]]:
        """These plants by source file. Files that share a twin or a commit count as one."""
        leaders: dict[str, str] = {}

        def leader(name: str) -> str:
            while (above := leaders.setdefault(name, name)) != name:
                name = above
            return name

        for index in indexes:
            plant = self.plants[index]
            for batch in (plant.twin, plant.batch):
                leaders[leader(f"/{batch}")] = leader(plant.path)
        groups: dict[str, list[int]] = {}
        for index in indexes:
            groups.setdefault(leader(self.plants[index].path), []).append(index)
        return list(groups.values())


def open_sealed(run: Path, key_file: Path | None) -> SealedRun:
    manifest = read_manifest(run)
    key = read_key(run, manifest, key_file)
    contents = verified_files(run, key)
    lengths = {digest: count_lines(data) for digest, data in contents.items()}
    return SealedRun(manifest.seal, key, contents, lengths, read_rulings(run, key, lengths))
