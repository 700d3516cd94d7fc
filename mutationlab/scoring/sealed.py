"""A run apart from its reviews: the key, checked against its seal, and the user's rulings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mutationlab.store import rounds
from mutationlab.store.batches import BatchBytes, diff_file
from mutationlab.store.folder import read_manifest
from mutationlab.store.key import Key, Plant, batches_of, read_key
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
    diffs: Mapping[str, bytes]  # By planted batch, in pull-request mode.
    source_commit: str | None = None
    project: str | None = None

    @cached_property
    def plants(self) -> list[Plant]:
        return [plant for plant in self.key.plants if plant not in self.rulings.struck]

    @cached_property
    def headline(self) -> list[int]:
        """Indexes of the plants that rank reviewers: the real bugs only when they are alone."""
        planted = [index for index, plant in enumerate(self.plants) if not plant.real]
        return planted or list(range(len(self.plants)))

    @cached_property
    def digests(self) -> dict[str, str]:
        return {batch: hashes.digest for batch, hashes in self.key.batches.items()}

    def length(self, batch: str, path: str) -> int:
        return self.lengths[self.key.batches[batch].files[path]]

    def files(self, batch: str) -> dict[str, bytes]:
        return {path: self.contents[each] for path, each in self.key.batches[batch].files.items()}

    def change(self, batch: str) -> str | None:
        """The diff of a planted batch, as a reviewer read it."""
        if batch not in self.diffs:
            return None
        return BatchBytes(self.files(batch), diff=self.diffs[batch]).batch().diff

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
        return rounds.clusters(self.plants, indexes)

    @cached_property
    def round_of(self) -> dict[str, int]:
        """By batch, counted from 0."""
        numbered = enumerate(rounds.rounds_of(self.key))
        return {batch: number for number, batches in numbered for batch in batches}

    def last_round(self, indexes: Sequence[int]) -> int:
        """The round that finishes these plants."""
        return max(self.round_of[batch] for batch in batches_of(self.plants[i] for i in indexes))

    def in_review_order(self, clusters: Sequence[list[int]]) -> list[list[int]]:
        def place(cluster: list[int]) -> tuple[int, str]:
            plants = (self.plants[index] for index in cluster)
            return self.last_round(cluster), rounds.rank_of(self.key, plants)

        return sorted(clusters, key=place)


def open_sealed(run: Path, key_file: Path | None) -> SealedRun:
    manifest = read_manifest(run)
    key = read_key(run, manifest, key_file)
    contents = verified_files(run, key)
    lengths = {digest: count_lines(data) for digest, data in contents.items()}
    rulings = read_rulings(run, key, lengths)
    changes = {plant.batch for plant in key.plants if key.batches[plant.batch].diff}
    diffs = {batch: diff_file(run, batch).read_bytes() for batch in changes}
    return SealedRun(
        manifest.seal,
        key,
        contents,
        lengths,
        rulings,
        diffs,
        manifest.source_commit,
        manifest.project,
    )
