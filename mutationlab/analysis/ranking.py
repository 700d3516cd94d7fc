"""A scored run: all that the reports show."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mutationlab import __version__
from mutationlab.analysis import stats
from mutationlab.analysis.compare import compare
from mutationlab.analysis.metrics import Metrics
from mutationlab.analysis.scorecard import Scorecard, card_for
from mutationlab.options import ScoreOptions
from mutationlab.scoring.evidence import Reviews, SealedRun
from mutationlab.scoring.panels import panel
from mutationlab.scoring.rule import Rule
from mutationlab.store.folder import FORMAT
from mutationlab.system.words import count

CAVEAT = (
    "The bundled reviewers are fixed rules: their numbers show harness conformance, "
    "not any model's catch rate."
)
_EASY = 0.9
_GUESSING_NOISE = 30


@dataclass(frozen=True)
class ScoredRun:
    run: SealedRun
    metrics: Metrics
    cards: Sequence[Scorecard]  # Best first.
    unclear: frozenset[str]  # The reviewers whose lead over the next is not clear.
    notes: Sequence[str]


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
        if not compare(run, upper, lower, run.headline, settings.max_errors).winner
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
        reviewers={card.name: card.metrics for card in cards},
        caveat=CAVEAT if any(is_bundled(card) for card in cards) else None,
    )
    notes = [caution for reviews in reviewers.values() for caution in reviews.cautions]
    notes += [*_cautions(cards), *_limits(run, metrics, cards)]
    return ScoredRun(run, metrics, cards, unclear, notes)


def is_bundled(card: Scorecard) -> bool:
    return card.metrics.kind in ("rules", "baseline")


def _cautions(cards: Sequence[Scorecard]) -> list[str]:
    notes = []
    for card in cards:
        if card.failures:
            notes.append(
                f"{card.name} is incomplete: {count(len(card.failures), 'review')} failed or "
                f"missing, and each such plant scores 0. The first: {card.failures[0].error[:400]}"
            )
        if card.noise.unplaced > max(3, card.noise.placed):
            notes.append(
                f"Most of {card.name}'s findings name no line of their batch, and cannot score. "
                "The reports list them; check how it writes paths."
            )
        if card.rate > 0 and card.metrics.noise_per_kloc > _GUESSING_NOISE:
            notes.append(
                f"{card.name} flags {card.metrics.noise_per_kloc / 10:.0f}% of all lines. "
                "At that noise, guessing by the look of a line earns points too."
            )
        if shards := card.metrics.missing_shards:
            notes.append(f"{card.name} has no journal for shard {', '.join(shards[:20])}.")
    return notes


def _limits(run: SealedRun, metrics: Metrics, cards: Sequence[Scorecard]) -> list[str]:
    notes, plants, files = [], len(run.headline), len(run.clusters(run.headline))
    if files < stats.FEWEST_FILES:
        notes.append(
            f"No interval: it takes {stats.FEWEST_FILES} planted files, and this run counts "
            f"{files}. Files that share a twin count as one."
        )
    if files < stats.FEWEST_DIFFERING:
        notes.append("This set is too small to tell any two reviewers apart.")
    elif plants < stats.ENOUGH_PLANTS:
        notes.append(
            f"This set is too small to tell close reviewers apart: {plants} plants show gaps of "
            f"{min(1, stats.smallest_gap(plants)):.2f} at best, "
            f"and a gap of 0.10 takes about {stats.ENOUGH_PLANTS}."
        )
    top = [card for card in cards if card.rate >= _EASY and card.metrics.kind != "panel"]
    if len(top) > 1 or any(card.metrics.kind == "rules" for card in top):
        notes.append(
            f"This set is too easy to tell good reviewers apart, with {_EASY:.2f} or more for "
            f"{' and '.join(card.name for card in top)}. --pack extended and --mode pr are harder."
        )
    if metrics.real_bugs:
        notes.append(
            "Real bugs are mined by heuristic and may be unfair. They stay out of the planted rate."
        )
    if metrics.struck or metrics.ruled_right:
        notes.append(
            f"Rulings: {count(metrics.struck, 'plant')} struck, and "
            f"{count(metrics.ruled_right, 'finding')} on clean code ruled right."
        )
    if metrics.seeded:
        notes.append(
            "This run was planted with --seed, so anyone who knows it can rebuild the key."
        )
    return notes
