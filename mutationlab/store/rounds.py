"""The order of reviewing: small rounds of whole pairs, with the files in a secret order.

A journal says after how many rounds its reviewing was settled, so this order must never change.
"""

from collections.abc import Iterable, Sequence

from mutationlab.store.folder import Rounds
from mutationlab.store.key import Key, Plant, batches_of
from mutationlab.store.secret import Secret
from mutationlab.system.groups import linked

_ROUND = 8  # Batches at most. A stop wastes less than one round.


def clusters(plants: Sequence[Plant], indexes: Iterable[int]) -> list[list[int]]:
    """These plants by source file. Files that share a twin or a commit count as one."""
    return linked(indexes, lambda index: links_of(plants[index]))


def links_of(plant: Plant) -> tuple[str, ...]:
    return plant.path, f"/{plant.batch}", f"/{plant.twin}"


def rank_of(key: Key, cluster: Iterable[Plant]) -> str:
    """Its place in the order. The salt derives from the run's secret."""
    return Secret(key.salt.encode()).rank("order", min(plant.path for plant in cluster))


def rounds_of(key: Key) -> Rounds:
    """Within a round the batches stand in id order, which tells no plant from its twin."""
    indexes = clusters(key.plants, range(len(key.plants)))
    files = [[key.plants[index] for index in cluster] for cluster in indexes]
    rounds: list[set[str]] = [set()]
    placed: set[str] = set()

    def make_room(batches: set[str]) -> None:
        if rounds[-1] and len(rounds[-1]) + len(batches) > _ROUND:
            rounds.append(set())

    for file in sorted(files, key=lambda plants: rank_of(key, plants)):
        make_room(batches_of(file))
        # A file with many plants goes on into the next round.
        for plant in sorted(file, key=lambda plant: (plant.twin, plant.batch)):
            new = {plant.batch, plant.twin} - placed
            make_room(new)
            rounds[-1] |= new
            placed |= new
    return tuple(tuple(sorted(batches)) for batches in rounds)
