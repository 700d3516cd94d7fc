"""The lines that reviewers flagged besides the plants, joined across reviewers."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mutationlab.analysis.scorecard import Scorecard
from mutationlab.scoring.noise import FileLine, NoiseKind

Flagger = tuple[Scorecard, NoiseKind]


@dataclass(frozen=True, slots=True)
class FlaggedPlace:
    at: FileLine
    flaggers: Sequence[Flagger]
    shared_by: int  # Reviewers. A panel only repeats its members.

    @property
    def reading_order(self) -> tuple[bool, int, str, int, str]:
        """What counts against a reviewer comes first, and of that what most of them share."""
        is_counted = any(kind.is_counted for _, kind in self.flaggers)
        return not is_counted, -self.shared_by, self.at.path, self.at.line, self.at.version


def by_claim(cards: Sequence[Scorecard]) -> Iterator[FlaggedPlace]:
    """Every place, in an order that can be cut anywhere.

    Reviewers take turns, and so do each one's files. A noisy reviewer or a long file then never
    crowds out the others. `flag-all` is left out, since it would share every finding.
    """
    flaggers: dict[FileLine, list[Flagger]] = {}
    for card in (card for card in cards if not card.is_baseline):
        for kind, flagged in card.noise.by_kind.items():
            for at in flagged.each_place():
                flaggers.setdefault(at, []).append((card, kind))
    queues: dict[str, list[FlaggedPlace]] = {card.name: [] for card in cards}
    for at, found in flaggers.items():
        voices = {card.name for card, _ in found if card.metrics.kind != "panel"}
        place = FlaggedPlace(at, found, len(voices))
        for name in {card.name for card, _ in found}:
            queues[name].append(place)
    given: set[FileLine] = set()
    for turn in itertools.zip_longest(*map(_files_in_turn, queues.values())):
        for place in filter(None, turn):
            if place.at not in given:
                given.add(place.at)
                yield place


def _files_in_turn(places: Sequence[FlaggedPlace]) -> list[FlaggedPlace]:
    depth, ranks = Counter[str](), {}
    for place in places:
        depth[place.at.path] += 1
        ranks[place.at] = (*place.reading_order[:2], depth[place.at.path], place.at)
    return sorted(places, key=lambda place: ranks[place.at])
