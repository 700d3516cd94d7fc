"""The order in which sites are planted: over classes first, then over files."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from mutationlab.origins.sites import Site
from mutationlab.python.source import Direction
from mutationlab.store.secret import Secret

Made = TypeVar("Made")
_Queue = list[tuple[int, str, int]]  # Plants already in the file, rank, index of the site.


def spread(
    sites: Sequence[Site], secret: Secret, make: Callable[[int], Made | None]
) -> Iterator[Made]:
    """Yield `make(index)` for site after site. A site that it refuses costs its class no turn.

    Each class has a turn in the first round, and then in the share of the rounds that it weighs.
    """
    queues: dict[str, dict[Direction, _Queue]] = {}
    for index, site in enumerate(sites):
        rank = secret.rank("site", site.defect, site.path, site.line, site.after)
        queue = queues.setdefault(site.defect, {}).setdefault(site.direction, [])
        heapq.heappush(queue, (0, rank, index))
    in_file: Counter[str] = Counter()
    taken: Counter[tuple[str, Direction]] = Counter()

    def best(queue: _Queue) -> tuple[int, str, int]:
        while (now := in_file[sites[queue[0][2]].path]) != queue[0][0]:
            heapq.heapreplace(queue, (now, *queue[0][1:]))
        return queue[0]

    def ahead(defect: str, direction: Direction) -> bool:
        """Were one direction commoner than its reverse, grepping for its result would pay."""
        if direction is None:
            return False
        return taken[defect, direction] > taken[defect, (direction[1], direction[0])]

    def take(defect: str, balanced: bool) -> Made | None:
        while open_ := [
            queue
            for direction, queue in queues[defect].items()
            if queue and not (balanced and ahead(defect, direction))
        ]:
            index = heapq.heappop(min(open_, key=best))[2]
            if (made := make(index)) is not None:
                in_file[sites[index].path] += 1
                taken[defect, sites[index].direction] += 1
                return made
        return None

    def is_waiting(defect: str) -> bool:
        return any(queues[defect].values())

    weights = {site.defect: site.weight for site in sites}
    planted: Counter[str] = Counter()
    rounds = 0
    for balanced in (True, False):  # Sites with no reverse come last, when nothing else is left.
        turns = sorted(queues, key=lambda defect: secret.rank("class", defect))
        while turns:
            heaviest = max(map(weights.__getitem__, turns))
            if balanced and any(weights[each] > heaviest for each in filter(is_waiting, queues)):
                break  # Else the light classes would have every turn, while others have sites.
            for defect in list(turns):
                if planted[defect] > rounds * weights[defect]:
                    continue
                if (made := take(defect, balanced)) is None:
                    turns.remove(defect)
                else:
                    planted[defect] += 1
                    yield made
            rounds += 1
