"""The order in which sites are planted: an earlier run's first, then over classes and files."""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from mutationlab.edit import Direction, Site
from mutationlab.store.key import Key, Plant, Secret, key_path, read_key
from mutationlab.store.manifest import read_manifest
from mutationlab.system.files import sha256
from mutationlab.system.words import Progress

Made = TypeVar("Made")
# A site in its queue: the plants in its file when last counted, its rank, and its position.
_Waiting = tuple[int, str, int]


def spread(
    sites: Sequence[Site],
    secret: Secret,
    make: Callable[[int], Made | None],
    most_in_a_file: int | None = None,
    first: Collection[int] = (),
) -> Iterator[Made]:
    """Yield `make(index)` for site after site. A site that it refuses costs its class no turn.

    Each class has a turn in the first round, and then in the share of the rounds that it weighs.
    The sites at the indexes `first` come before all others, and use up their classes' turns.
    """
    supply = _Supply(sites, secret, make, most_in_a_file, set(first))
    weights = {site.defect: site.weight for site in sites}
    classes = sorted(weights, key=lambda defect: secret.rank("class", defect))
    planted: Counter[str] = Counter()
    for index in sorted(first, key=lambda index: _rank(sites[index], secret)):
        if (made := supply.plant(index)) is not None:
            planted[sites[index].defect] += 1
            yield made
    rounds = 0
    # Sites that lack a reverse come last, when nothing else is left.
    for balanced in (True, False):
        in_play = list(classes)
        while in_play:
            heaviest = max(weights[defect] for defect in in_play)
            if balanced and any(weights[d] > heaviest for d in classes if supply.has_sites(d)):
                break  # Else the light classes would have every turn, while others have sites.
            for defect in [d for d in in_play if planted[d] <= rounds * weights[d]]:
                if (made := supply.take(defect, balanced)) is None:
                    in_play.remove(defect)
                else:
                    planted[defect] += 1
                    yield made
            rounds += 1


def in_distinct_files(
    sites: Iterator[Site], width: int, paired: Collection[Site]
) -> Iterator[Site]:
    """In groups of `width` files. A site whose file is taken waits, unless it is `paired`."""
    waiting: list[Site] = []
    while True:
        paths: set[str] = set()
        earlier, waiting = iter(waiting), []
        for site in itertools.chain(earlier, sites):
            if site in paired:
                yield site
            elif site.path in paths:
                waiting.append(site)
            else:
                paths.add(site.path)
                yield site
            if len(paths) == width:
                break
        waiting += earlier
        if not paths:
            return


def _rank(site: Site, secret: Secret) -> str:
    return secret.rank("site", site.defect, *site.signature)


class _Supply(Generic[Made]):
    """The sites that are left, in one queue for each class and direction."""

    def __init__(
        self,
        sites: Sequence[Site],
        secret: Secret,
        make: Callable[[int], Made | None],
        most_in_a_file: int | None,
        unqueued: Collection[int],
    ) -> None:
        self._sites, self._make, self._most_in_a_file = sites, make, most_in_a_file
        self._queues: dict[str, dict[Direction, list[_Waiting]]] = {}
        self._plants_in_file: Counter[str] = Counter()
        self._taken: Counter[tuple[str, Direction]] = Counter()
        for position, site in enumerate(sites):
            queue = self._queues.setdefault(site.defect, {}).setdefault(site.direction, [])
            if position not in unqueued:
                heapq.heappush(queue, (0, _rank(site, secret), position))

    def has_sites(self, defect: str) -> bool:
        return any(self._queues[defect].values())

    def take(self, defect: str, balanced: bool) -> Made | None:
        """Plant the class in the file that has the fewest plants so far."""
        while queues := self._open_queues(defect, balanced):
            _, _, position = heapq.heappop(min(queues, key=self._first_of))
            if (made := self.plant(position)) is not None:
                return made
        return None

    def plant(self, position: int) -> Made | None:
        site = self._sites[position]
        if self._plants_in_file[site.path] == self._most_in_a_file:
            return None
        if (made := self._make(position)) is not None:
            self._plants_in_file[site.path] += 1
            self._taken[site.defect, site.direction] += 1
        return made

    def _open_queues(self, defect: str, balanced: bool) -> list[list[_Waiting]]:
        return [
            queue
            for direction, queue in self._queues[defect].items()
            if queue and not (balanced and self._leads_its_reverse(defect, direction))
        ]

    def _leads_its_reverse(self, defect: str, direction: Direction) -> bool:
        """Were one direction commoner than its reverse, grepping for its result would pay."""
        if direction is None:
            return False
        return self._taken[defect, direction] > self._taken[defect, (direction[1], direction[0])]

    def _first_of(self, queue: list[_Waiting]) -> _Waiting:
        """Count the head's file again, until the head is one whose count was right."""
        while True:
            counted, rank, position = queue[0]
            if (plants := self._plants_in_file[self._sites[position].path]) == counted:
                return queue[0]
            heapq.heapreplace(queue, (plants, rank, position))


class EarlierRun:
    """What an earlier run chose. `--reuse` keeps to it, so that the batches come out equal."""

    def __init__(self, key: Key | None = None) -> None:
        """With no key, nothing is preferred."""
        self.key, self._plants = key, key.plants if key else ()
        self._in_file: dict[str, list[Plant]] = {}
        for plant in self._plants:
            self._in_file.setdefault(plant.path, []).append(plant)

    def kept(self, sites: Sequence[Site]) -> list[int]:
        """The positions of the sites that it planted. An edit above one may have moved it."""
        return list(self._site_of(sites).values())

    def full_pairs(self, sites: Sequence[Site], width: int) -> list[list[int]]:
        """Its mirrored pairs that have lost no plant, as positions of sites. Sides take turns."""
        pairs: dict[int, dict[str, list[int | None]]] = {}
        site_of, found = self._site_of(sites), []
        for number, plant in enumerate(self._plants):
            if plant.pair:
                sides = pairs.setdefault(plant.pair, {})
                sides.setdefault(plant.batch, []).append(site_of.get(number))
        for _, sides in sorted(pairs.items()):
            turns = itertools.zip_longest(*sorted(sides.values(), key=len, reverse=True))
            pair = [at for turn in turns for at in turn if at is not None]
            if len(pair) == sum(map(len, sides.values())) <= width:
                found.append(pair)
        return found

    def _site_of(self, sites: Sequence[Site]) -> dict[int, int]:
        """By the position of each plant that is still among them."""
        alike: dict[tuple[str, ...], list[int]] = {}
        for at, site in enumerate(sites):
            alike.setdefault(_wording(site), []).append(at)
        choices = [
            (abs(sites[at].line - plant.line), number, at)
            for number, plant in enumerate(self._plants)
            for at in alike.get(_wording(plant), ())
        ]
        site_of: dict[int, int] = {}
        for _, number, at in sorted(choices):
            if number not in site_of and at not in site_of.values():
                site_of[number] = at
        return site_of

    def controls(self, site: Site) -> list[str]:
        """The files that stood beside this plant, or else beside another one in its file."""
        if self.key is None or (twin := self._twin_near(site)) is None:
            return []
        return [path for path in self.key.batches[twin].files if path != site.path]

    def added(self, site: Site, path: str, data: bytes) -> set[int]:
        """The lines of a file that this plant's change added, if the file is still the same."""
        twin = self._twin_near(site)
        if not self.key or not twin or self.key.batches[twin].files.get(path) != sha256(data):
            return set()
        runs = self.key.added.get(twin, {}).get(path, ())
        return {line for first, last in runs for line in range(first, last + 1)}

    def _twin_near(self, site: Site) -> str | None:
        def distance(plant: Plant) -> tuple[bool, int]:
            return _wording(plant) != _wording(site), abs(plant.line - site.line)

        return (
            min(self._in_file[site.path], key=distance).twin if site.path in self._in_file else None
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
