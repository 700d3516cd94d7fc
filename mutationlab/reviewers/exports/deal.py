"""Share batches among as few readers as we can, with no two versions of a file for any reader.

That is graph colouring, for which no quick and exact method is known. Dealing greedily again, one
earlier hand after another, never needs more readers and often fewer (Culberson's iterated greedy).
"""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from mutationlab.store.batches import BatchBytes, hashes

Versions = Mapping[str, str]  # By path, a hash of the file.
_MOST_ROUNDS = 1000
_MOST_STEPS = 3_000_000  # Of trying a batch in a hand, which bounds the time on a large run.


@dataclass
class ReaderHand:
    batches: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)

    def may_take(self, versions: Versions) -> bool:
        return all(self.versions.get(path, each) == each for path, each in versions.items())

    def take(self, batch: str, versions: Versions) -> None:
        self.batches.append(batch)
        self.versions.update(versions)


def versions_in(shown: BatchBytes) -> Versions:
    """A file that the change deletes or renames counts too, since the diff shows it."""
    return hashes({**shown.base, **shown.files})


def deal(batches: Mapping[str, Versions]) -> list[list[str]]:
    """Each reader's batches. The same run is always dealt in the same way."""
    hands = _first_fit(sorted(batches), batches)
    fewest, chance = _most_versions(batches.values()), random.Random(0)
    rounds = min(_MOST_ROUNDS, _MOST_STEPS // max(1, len(batches) * len(hands)))
    for _ in range(rounds):
        if len(hands) <= fewest:
            break
        chance.shuffle(hands)
        hands = _first_fit([batch for hand in hands for batch in hand.batches], batches)
    return [sorted(hand) for hand in _evened(hands, batches)]


def _most_versions(batches: Iterable[Versions]) -> int:
    """No deal can do with fewer readers than this."""
    seen: dict[str, set[str]] = {}
    for versions in batches:
        for path, version in versions.items():
            seen.setdefault(path, set()).add(version)
    return max(map(len, seen.values()), default=0)


def _first_fit(order: Sequence[str], batches: Mapping[str, Versions]) -> list[ReaderHand]:
    hands: list[ReaderHand] = []
    for batch in order:
        hand = next((hand for hand in hands if hand.may_take(batches[batch])), None)
        if hand is None:
            hand = ReaderHand()
            hands.append(hand)
        hand.take(batch, batches[batch])
    return hands


def _evened(hands: Sequence[ReaderHand], batches: Mapping[str, Versions]) -> list[list[str]]:
    """First fit gives the first readers nearly all the work, so pass some on."""
    for full in hands:
        for batch in list(full.batches):
            lighter = [hand for hand in hands if len(hand.batches) + 1 < len(full.batches)]
            able = [hand for hand in lighter if hand.may_take(batches[batch])]
            if able:
                full.batches.remove(batch)
                min(able, key=lambda hand: len(hand.batches)).take(batch, batches[batch])
    return [hand.batches for hand in hands]
