"""The order in which sites are planted: over classes first, then over files."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from mutationlab.edit import Direction, Site
from mutationlab.store.key import Secret

Made = TypeVar("Made")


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


def _rank(site: Site, secret: Secret) -> str:
    return secret.rank("site", site.defect, *site.signature)


class _Waiting(NamedTuple):
    """A site in its queue. The least comes first."""

    plants_in_file: int  # When it was last counted. The true number can only be higher.
    rank: str
    position: int  # Among all the sites.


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
                heapq.heappush(queue, _Waiting(0, _rank(site, secret), position))

    def has_sites(self, defect: str) -> bool:
        return any(self._queues[defect].values())

    def take(self, defect: str, balanced: bool) -> Made | None:
        """Plant the class in the file that has the fewest plants so far."""
        while queues := self._open_queues(defect, balanced):
            first = heapq.heappop(min(queues, key=self._first_of))
            if (made := self.plant(first.position)) is not None:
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
            head = queue[0]
            plants = self._plants_in_file[self._sites[head.position].path]
            if plants == head.plants_in_file:
                return head
            heapq.heapreplace(queue, head._replace(plants_in_file=plants))
