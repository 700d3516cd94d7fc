"""A scored run: all that the reports show."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mutationlab import __version__
from mutationlab.analysis.compare import compare
from mutationlab.analysis.metrics import Metrics
from mutationlab.analysis.scorecard import Scorecard, card_for
from mutationlab.options import ScoreOptions
from mutationlab.scoring.evidence import Reviews
from mutationlab.scoring.panels import panel
from mutationlab.scoring.rule import Rule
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
            -card.rate,
            not card.metrics.complete,
            card.metrics.noise_per_kloc,
            card.name,
        )
    )
    unclear = frozenset(
        upper.name
        for upper, lower in itertools.pairwise(cards)
        if not compare(run, upper, lower, run.headline, settings.max_errors).leader
    )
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
    return ScoredRun(run, metrics, cards, unclear)
