"""A scored run: all that the reports show."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mutationlab import __version__
from mutationlab.options import ScoreOptions
from mutationlab.scoring.compare import Comparison, compare
from mutationlab.scoring.hit_rule import Rule, Verdict
from mutationlab.scoring.load import Reviews, SealedRun
from mutationlab.scoring.metrics import Metrics
from mutationlab.scoring.noise import FileLine, NoiseKind
from mutationlab.scoring.panels import panel
from mutationlab.scoring.scorecard import Scorecard, card_for
from mutationlab.store.manifest import FORMAT

_FEW = 6


@dataclass(frozen=True)
class ClassGroups:
    telling: Sequence[str]  # The few on which the reviewers differ most, widest gap first.
    others: Sequence[str]
    zeros: Sequence[str]  # Reviewed, and nobody has a hit or a point there.


def class_groups(cards: Sequence[Scorecard]) -> ClassGroups:
    """Failed reviews are left out here, since they say nothing about a class."""
    names = sorted({name for card in cards for name in card.judged.by_class})
    gaps, zeros = {}, []
    for name in names:
        slices = [card.judged.by_class[name] for card in cards if name in card.judged.by_class]
        rates = [each.net_catch_rate for each in slices]
        # A gap on many plants says more than the same gap on one.
        gaps[name] = (max(rates) - min(rates)) * math.sqrt(min(each.planted for each in slices))
        if not any(each.hits or each.net_catch_rate for each in slices):
            zeros.append(name)
    telling = sorted(filter(gaps.get, names), key=lambda name: -gaps[name])[:_FEW]
    return ClassGroups(telling, [name for name in names if name not in (*telling, *zeros)], zeros)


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


CAVEAT = (
    "The bundled reviewers are fixed rules: their numbers show harness conformance, "
    "not any model's catch rate."
)


@dataclass(frozen=True)
class ScoredRun:
    run: SealedRun
    metrics: Metrics
    cards: Sequence[Scorecard]  # Best first.
    unclear: frozenset[str]  # The reviewers whose lead over the next is not clear.
    contenders: Sequence[Scorecard]  # No panel, and baselines only where there is nobody else.
    lead: Comparison | None  # Of the two best contenders that have a result.

    @property
    def ranked_contenders(self) -> list[Scorecard]:
        return [card for card in self.contenders if card.has_result]

    def number_of(self, card: Scorecard) -> int:
        return [each.name for each in self.cards].index(card.name) + 1

    def missed_by_all(self, plant: int) -> bool:
        """By every contender that reviewed it, and at least one did."""
        verdicts = {row.verdict for card in self.contenders for row in card.by_plant[plant]}
        return Verdict.HIT not in verdicts and verdicts != {Verdict.ERROR}


def with_panels(
    run: SealedRun, reviewers: Mapping[str, Reviews], settings: ScoreOptions
) -> dict[str, Reviews]:
    everyone = dict(reviewers)
    for text in settings.panels:
        joined = panel(text, run, everyone, Rule.of(settings))
        everyone[joined.name] = joined
    return everyone


def result_of(
    run: SealedRun, reviewers: Mapping[str, Reviews], settings: ScoreOptions
) -> ScoredRun:
    cards = [
        card_for(run, each, Rule.of(settings))
        for each in with_panels(run, reviewers, settings).values()
    ]
    cards.sort(
        key=lambda card: (
            not card.has_result,
            -card.rate,
            not card.metrics.complete,
            card.metrics.noise_per_kloc,
            card.name,
        )
    )
    members = [card for card in cards if card.metrics.kind != "panel"]
    contenders = [card for card in members if not card.is_baseline] or members

    def neighbours(ranked: Sequence[Scorecard]) -> Iterator[Comparison]:
        for upper, lower in itertools.pairwise(card for card in ranked if card.has_result):
            yield compare(run, upper, lower, run.headline, settings.max_errors)

    unclear = frozenset(found.a.name for found in neighbours(cards) if found.leader is not found.a)
    real = sum(plant.real for plant in run.plants)
    metrics = Metrics(
        format=FORMAT,
        mutationlab=__version__,
        seal=run.seal,
        mode=run.key.mode,
        seeded=run.key.seeded,
        **vars(settings),
        planted=len(run.plants) - real,
        real_bugs=real,
        struck=len(run.rulings.struck),
        ruled_right=sum(map(len, run.rulings.right.values())),
        not_covered=run.key.not_covered,
        reviewers={card.name: card.metrics for card in cards},
        caveat=CAVEAT if any(card.is_bundled for card in cards) else None,
    )
    return ScoredRun(run, metrics, cards, unclear, contenders, next(neighbours(contenders), None))
