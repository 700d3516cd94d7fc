"""Which batches a command reviews, and in what order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mutationlab.store.folder import Manifest, Rounds
from mutationlab.store.journal import Shard


class Turn(NamedTuple):
    """One review to make."""

    batch: str
    repeat: int


@dataclass(frozen=True)
class Schedule:
    rounds: Rounds
    shard: Shard | None = None  # Whose journal the reviews go to.

    def turns(self, repeats: int) -> Iterator[Turn]:
        """Each round in order, with all its repeats."""
        for batches in self.rounds:
            yield from (Turn(batch, repeat) for repeat in range(repeats) for batch in batches)

    @cached_property
    def round_of(self) -> dict[str, int]:
        return {batch: number for number, batches in enumerate(self.rounds) for batch in batches}


def schedule_for(manifest: Manifest, rounds: Rounds, shard: Shard | None) -> Schedule:
    """A shard has its share of every round, so shards that stop early have reached alike."""
    index, total = shard or (1, 1)
    share = set(manifest.batches[index - 1 :: total])
    return Schedule(tuple(tuple(filter(share.__contains__, each)) for each in rounds), shard)
