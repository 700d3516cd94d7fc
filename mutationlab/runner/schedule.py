"""Which batches a command reviews, and in what order."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mutationlab.store.folder import Manifest
from mutationlab.store.journal import Shard


class Turn(NamedTuple):
    """One review to make."""

    batch: str
    repeat: int


@dataclass(frozen=True)
class Schedule:
    batches: Sequence[str]
    shard: Shard | None = None  # Whose journal the reviews go to.

    def turns(self, repeats: int) -> Iterator[Turn]:
        """Each batch in order, then each again for the next repeat."""
        return (Turn(batch, repeat) for repeat in range(repeats) for batch in self.batches)


def in_id_order(manifest: Manifest, shard: Shard | None, wanted: Container[str]) -> Schedule:
    """Ids derive from the run's secret, so their order tells a reviewer nothing."""
    index, total = shard or (1, 1)
    return Schedule(
        [each for each in manifest.batches[index - 1 :: total] if each in wanted], shard
    )
