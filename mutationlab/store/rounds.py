"""The order of reviewing: small rounds of whole pairs, with the files in a secret order.

A journal says after how many rounds its reviewing was settled, so this order must never change.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.store import rulings
from mutationlab.store.key import Key, Plant, Secret, batches_of, read_key, verified_files
from mutationlab.store.manifest import Manifest, Rounds
from mutationlab.system.sequences import linked
from mutationlab.system.sourcetext import count_lines

_ROUND = 8  # Batches at most. A stop wastes less than one round.


def clusters(plants: Sequence[Plant], indexes: Iterable[int]) -> list[list[int]]:
    """These plants by source file. Files that share a twin or a commit count as one."""
    return linked(indexes, lambda index: links_of(plants[index]))


def links_of(plant: Plant) -> tuple[str, ...]:
    """A file may return in a later mirrored pair, and does not join the two."""
    batches = f"/{plant.batch}", f"/{plant.twin}"
    return batches if plant.pair else (plant.path, *batches)


def rank_of(key: Key, cluster: Iterable[Plant]) -> str:
    """Its place in the order. The salt derives from the run's secret."""
    first = min(cluster, key=lambda plant: plant.path)
    if first.pair:  # Their numbers follow the secret too, and stay when a run grows.
        return f"{first.pair:064}"
    return Secret(key.salt.encode()).rank("order", first.path)


def rounds_of(key: Key) -> Rounds:
    """Within a round the batches stand in id order, which tells no plant from its twin."""
    indexes = clusters(key.plants, range(len(key.plants)))
    files = [[key.plants[index] for index in cluster] for cluster in indexes]
    rounds: list[set[str]] = [set()]
    placed: set[str] = set()
    size = 2 if key.is_mirrored else _ROUND

    def make_room(batches: set[str]) -> None:
        if rounds[-1] and batches and len(rounds[-1]) + len(batches) > size:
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


def key_if_at_hand(run: Path, manifest: Manifest, key_file: Path | None) -> Key | None:
    """Reviewing needs no key, so only one that the user names must be right."""
    try:
        return read_key(run, manifest, key_file)
    except MutationLabError:
        if key_file is None:
            return None
        raise


def wanted_rounds(
    run: Path, manifest: Manifest, key: Key | None, shard: tuple[int, int] | None
) -> Rounds:
    """A shard has its share of every round, so shards that stop early have reached alike."""
    index, total = shard or (1, 1)
    share = set(manifest.batches[index - 1 :: total])
    rounds = manifest.rounds if key is None else _unstruck_rounds(run, key)
    return tuple(tuple(filter(share.__contains__, batches)) for batches in rounds)


def _unstruck_rounds(run: Path, key: Key) -> Rounds:
    """Less the batches of struck plants, which may leave one empty. It refuses a changed batch."""
    contents = verified_files(run, key, keep=(run / rulings.NAME).exists())
    lengths = {digest: count_lines(data) for digest, data in contents.items()}
    struck = rulings.read_rulings(run, key, lengths).struck
    wanted = batches_of(plant for plant in key.plants if plant not in struck)
    return tuple(tuple(filter(wanted.__contains__, batches)) for batches in rounds_of(key))
