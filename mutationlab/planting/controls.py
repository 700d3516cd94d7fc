"""Choose the clean files that stand beside a planted one."""

import bisect
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from enum import Enum, auto

from mutationlab.store.secret import Secret
from mutationlab.system.words import shared_start

_NEAR_IN_SIZE = 40


class Likeness(Enum):
    """Of a file to the planted one."""

    NONE = auto()
    NEAR_COPY = auto()
    EXACT_COPY = auto()


class Controls:
    """One set for each planted file, so that its plants can share a twin."""

    def __init__(
        self, sizes: Mapping[str, int], planted: Collection[str], wanted: int, secret: Secret
    ) -> None:
        self._sizes, self._planted, self._wanted, self._secret = sizes, planted, wanted, secret
        usable = [path for path, size in sizes.items() if size]
        # Files with no plant anywhere go first: a reviewer with a memory could diff the others.
        self._tiers = [
            sorted((sizes[path], path) for path in usable if (path in planted) == tier)
            for tier in (False, True)
        ]
        self._folders: dict[str, list[str]] = {}
        for path in usable:
            self._folders.setdefault(path.rpartition("/")[0], []).append(path)
        self._uses: Counter[str] = Counter()
        self._sets: set[frozenset[str]] = set()
        self._chosen: dict[str, list[str]] = {}
        self.had_to_copy = False

    def of(
        self, path: str, usable: Callable[[str], bool], likeness: Callable[[str], Likeness]
    ) -> list[str]:
        if path not in self._chosen:
            near = sorted(self._near(path), key=lambda other: self._cost(path, other))
            ranked = (other for other in near if likeness(other) is Likeness.NONE and usable(other))
            chosen = list(itertools.islice(ranked, self._wanted))
            # A copy of the planted file shows its clean line, so it is the last resort.
            for level in (Likeness.NEAR_COPY, Likeness.EXACT_COPY):
                room = (
                    self._wanted - len(chosen) if level is Likeness.NEAR_COPY or not chosen else 0
                )
                copies = (other for other in near if likeness(other) == level and usable(other))
                extra = list(itertools.islice(copies, room))
                chosen, self.had_to_copy = chosen + extra, self.had_to_copy or bool(extra)
            # Files that share a twin count as one in the statistics, so differ where we can.
            while chosen and frozenset([path, *chosen]) in self._sets:
                if (other := next(ranked, None)) is None:
                    break
                chosen[-1] = other
            self._chosen[path] = chosen
            self._sets.add(frozenset([path, *chosen]))
            self._uses.update(chosen)
        return self._chosen[path]

    def _near(self, path: str) -> set[str]:
        return {*self._folders.get(path.rpartition("/")[0], ()), *self._like_in_size(path)} - {path}

    def _like_in_size(self, path: str) -> Iterator[str]:
        reach = _NEAR_IN_SIZE + self._wanted
        for tier in self._tiers:
            at = bisect.bisect(tier, (self._sizes[path], path))
            yield from (other for _, other in tier[max(0, at - reach) : at + reach])

    def _cost(self, path: str, other: str) -> tuple[bool, int, str]:
        here, there = path.split("/")[:-1], other.split("/")[:-1]
        steps = len(here) + len(there) - 2 * shared_start(here, there)
        # Whole numbers, so that no platform's logarithm can change the choice.
        small, large = sorted((self._sizes[path], self._sizes[other]))
        half_doublings = (large**2 // small**2).bit_length()
        cost = half_doublings + steps + self._uses[other]
        return other in self._planted, cost, self._secret.rank("control", path, other)
