"""A scored run: all that the reports show."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mutationlab import __version__
from mutationlab.analysis.compare import Comparison, compare
from mutationlab.analysis.metrics import Metrics
from mutationlab.analysis.scorecard import Scorecard, card_for
from mutationlab.options import ScoreOptions
from mutationlab.scoring.evidence import Reviews
from mutationlab.scoring.panels import panel
from mutationlab.scoring.rule import Rule, Verdict
from mutationlab.scoring.sealed import SealedRun
from mutationlab.store.folder import FORMAT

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
