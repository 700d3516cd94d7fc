"""Choose the clean files that stand beside a planted one."""

import bisect
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from mutationlab.languages import language_of
from mutationlab.project import visible
from mutationlab.store.key import Secret
from mutationlab.system.sequences import half_doublings, shared_start

_NEAR_IN_SIZE = 40  # How many of the next larger files are looked at, and of the next smaller.
_LIKE_SIZE = 3  # In half doublings.
_UNLIKE, _NEAR_COPY, _EXACT_COPY = range(3)  # How like the planted file another is.


def _likeness(planted: bytes, other: bytes) -> int:
    ours, theirs = visible.substance(planted), visible.substance(other)
    if ours == theirs:
        return _EXACT_COPY
    return _NEAR_COPY if visible.is_copy(ours, theirs) else _UNLIKE


class Controls:
    """One set for each planted file, so that its plants can share a twin.

    `planted` gives each file's number of plants, with 0 for one that is planted elsewhere.
    `ranks` counts the run's batches by how many of their controls are larger than the plant.
    """

    def __init__(
        self,
        sizes: Mapping[str, int],
        planted: Mapping[str, int],
        read: Callable[[str], bytes],
        usable: Callable[[str], bool],
        wanted: int,
        secret: Secret,
        ranks: Counter[int],
    ) -> None:
        self._sizes, self._planted, self._wanted, self._secret = sizes, planted, wanted, secret
        self._read, self._usable, self._ranks = read, usable, ranks
        paths = [path for path, size in sizes.items() if size]
        # Files with no plant anywhere go first: a reviewer with a memory could diff the others.
        self._tiers = [
            sorted((sizes[path], path) for path in paths if (path in planted) == tier)
            for tier in (False, True)
        ]
        self._folders: dict[str, list[tuple[int, str]]] = {}
        for size, path in sorted((sizes[path], path) for path in paths):
            self._folders.setdefault(path.rpartition("/")[0], []).append((size, path))
        self._uses: Counter[str] = Counter()
        self._sets: set[frozenset[str]] = set()
        self._chosen: dict[str, list[str]] = {}
        self.had_to_copy = False

    def of(self, path: str, earlier: Sequence[str]) -> list[str]:
        """`earlier` are an earlier run's choice, which stands if each of them is still fit."""
        read, usable = self._read, self._usable

        def is_fit(other: str) -> bool:
            is_source = bool(self._sizes.get(other)) and usable(other)
            return is_source and _likeness(read(path), read(other)) == _UNLIKE

        if earlier and len(earlier) == self._wanted and all(map(is_fit, earlier)):
            if path not in self._chosen:
                self._choose(path, list(earlier))
            return list(earlier)
        if path in self._chosen:
            return self._chosen[path]
        near = sorted(self._near(path), key=lambda other: self._cost(path, other))

        def candidates(level: int) -> Iterator[str]:
            alike = (other for other in near if _likeness(read(path), read(other)) == level)
            return filter(usable, alike)

        spare = self._clearly_sized_first(path, candidates(_UNLIKE))
        chosen = list(itertools.islice(spare, self._wanted))
        # A copy of the planted file shows its clean line, so it is the last resort.
        copies = list(itertools.islice(candidates(_NEAR_COPY), self._wanted - len(chosen)))
        if not chosen and not copies:
            copies = list(itertools.islice(candidates(_EXACT_COPY), self._wanted))
        chosen += copies
        self.had_to_copy |= bool(copies)
        # Files that share a twin count as one in the statistics, so differ where we can.
        while chosen and frozenset([path, *chosen]) in self._sets and (other := next(spare, "")):
            chosen[-1] = other
        self._even_out_sizes(path, chosen, spare)
        self._choose(path, chosen)
        return self._chosen[path]

    def _choose(self, path: str, chosen: list[str]) -> None:
        self._chosen[path] = chosen
        self._sets.add(frozenset([path, *chosen]))
        self._uses.update(chosen)
        self._ranks[self._rank(path, chosen)] += self._planted[path]

    def _clearly_sized_first(self, path: str, others: Iterator[str]) -> Iterator[str]:
        """Sizes are evened out by lines. That holds for bytes too, where the two agree."""
        unclear = []
        for other in others:
            is_larger = len(self._read(other)) > len(self._read(path))
            if is_larger == (self._sizes[other] > self._sizes[path]):
                yield other
            else:
                unclear.append(other)
        yield from unclear

    def _even_out_sizes(self, path: str, chosen: list[str], spare: Iterator[str]) -> None:
        """Swap controls where the plant's place by size has been too common in this run.

        Large files hold most sites, so the largest file of a batch would mostly be the planted one.
        """
        places, rank = range(len(chosen) + 1), self._rank(path, chosen)
        if self._ranks[rank] <= self._ranks.total() / len(places) + 1:
            return
        wanted = min(places, key=self._ranks.__getitem__)
        size, needs_larger = self._sizes[path], wanted > rank

        def is_on_the_needed_side(other: str) -> bool:
            return self._sizes[other] > size if needs_larger else self._sizes[other] < size

        alike = (each for each in spare if half_doublings(size, self._sizes[each]) <= _LIKE_SIZE)
        to_swap = [at for at, other in enumerate(chosen) if not is_on_the_needed_side(other)]
        swaps = zip(reversed(to_swap), filter(is_on_the_needed_side, alike), strict=False)
        for at, other in itertools.islice(swaps, abs(wanted - rank)):
            chosen[at] = other

    def _rank(self, path: str, controls: Collection[str]) -> int:
        return sum(self._sizes[other] > self._sizes[path] for other in controls)

    def _near(self, path: str) -> set[str]:
        reach, near = _NEAR_IN_SIZE + self._wanted, set[str]()
        for tier in (*self._tiers, self._folders.get(path.rpartition("/")[0], [])):
            at = bisect.bisect(tier, (self._sizes[path], path))
            near.update(other for _, other in tier[max(0, at - reach) : at + reach])
        return near - {path}

    def _cost(self, path: str, other: str) -> tuple[bool, bool, int, str]:
        here, there = path.split("/")[:-1], other.split("/")[:-1]
        steps = len(here) + len(there) - 2 * shared_start(here, there)
        cost = half_doublings(self._sizes[path], self._sizes[other]) + steps + self._uses[other]
        is_foreign = language_of(other) is not language_of(path)
        return is_foreign, other in self._planted, cost, self._secret.rank("control", path, other)
