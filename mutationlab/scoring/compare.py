"""Reviewers against each other: A against B, when to stop asking, and the ranking of a run."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

from mutationlab import __version__
from mutationlab.options import ScoreOptions
from mutationlab.reviewing.limits import Stop
from mutationlab.scoring import stats
from mutationlab.scoring.hit_rule import Rule, Verdict
from mutationlab.scoring.load import Reviews, SealedRun, note_review, total
from mutationlab.scoring.metrics import (
    Metrics,
    Scorecard,
    interval_of,
    points_of,
    rounded,
    score_of,
)
from mutationlab.scoring.outcomes import Outcome, outcomes
from mutationlab.scoring.panels import panel
from mutationlab.store.journal import ReviewRecord
from mutationlab.store.manifest import FORMAT

_NOISIER_TIMES, _NOISIER_BY = 2, 1.0  # Twice the noise, and a finding more per 1,000 lines.
SMALL_GAP = 0.1  # What a tie is asked to rule out.


class Comparison:
    """A review that failed counts against its reviewer. One that was never made does not."""

    def __init__(
        self,
        run: SealedRun,
        sides: tuple[Scorecard, Scorecard],
        indexes: Sequence[int],
        max_errors: int,
        alpha: float,
    ) -> None:
        self.a, self.b = a, b = sides
        shared = [i for i in indexes if all(row.asked for row in (*a.by_plant[i], *b.by_plant[i]))]
        self.plants, self.unasked = len(shared), len(indexes) - len(shared)
        self.scores = [score_of(run, _rows(card, shared)) for card in sides]
        self.only_a = [run.plants[i] for i in shared if a.caught(i) and b.missed(i)]
        self.only_b = [run.plants[i] for i in shared if b.caught(i) and a.missed(i)]

        # Once the stopping rule has looked at the results, only its p-value holds.
        self.is_sequential = a.reviews.watched or b.reviews.watched
        self.stopped_early = any(card.metrics.settled_on is not None for card in sides)
        # A lead is clear below this p-value. The stopping rule's pair was named beforehand.
        self.alpha = stats.ALPHA if a.metrics.settled_on or b.metrics.settled_on else alpha
        self.in_pairs = run.in_pairs(shared)  # The clusters are mirrored pairs, and not files.
        groups = run.in_review_order(shared) if self.is_sequential else run.clusters(shared)
        self.clusters = [_paired(_rows(a, group), _rows(b, group)) for group in groups]
        self.files = len(groups)
        self.p_value, ahead = stats.paired_test(self.clusters, self.is_sequential, self.in_pairs)
        gaps = [(float(of_b - of_a), plants) for of_a, of_b, plants in self.clusters]
        self.differing_files = sum(bool(gap) for gap, _ in gaps)
        self.difference = rounded(sum(gap for gap, _ in gaps) / max(1, len(shared)))  # B less A.
        self.interval = interval_of(gaps, 2, self.in_pairs)

        allowed = max_errors if shared else 0
        self.incomplete = [c for c in dict.fromkeys(sides) if c.metrics.failed_reviews > allowed]
        self.leader = self.plants_needed = None  # A leader wins once both are complete.
        if ahead and self.p_value < self.alpha and all(len(c.failures) <= allowed for c in sides):
            self.leader = b if ahead > 0 else a
        elif shared and not self.incomplete:
            swapped = [(y, x, n) for x, y, n in self.clusters]
            best_first = swapped if self.difference > 0 else self.clusters
            gap = abs(self.difference) or SMALL_GAP
            how = self.alpha, self.is_sequential, self.in_pairs
            self.plants_needed = stats.plants_to_show(gap, best_first, *how)
        self.winner = None if self.incomplete else self.leader

    @property
    def noisier_winner(self) -> bool:
        if self.winner is None:
            return False
        loser = self.a if self.winner is self.b else self.b
        ours, theirs = self.winner.metrics.noise_per_kloc, loser.metrics.noise_per_kloc
        return ours >= _NOISIER_TIMES * theirs and ours - theirs >= _NOISIER_BY


def caveat_on(cards: Iterable[Scorecard]) -> str | None:
    names = ", ".join(sorted({card.name for card in cards if card.is_bundled}))
    if not names:
        return None
    return (
        f"The bundled reviewers ({names}) are fixed rules: "
        "their numbers show harness conformance, not any model's catch rate."
    )


def _paired(a: Sequence[Outcome], b: Sequence[Outcome]) -> stats.Paired:
    """From each side's rows for the same plants. Their numbers of repeats may differ."""
    plants = len({row.plant for row in a})
    return Fraction(plants * points_of(a), len(a)), Fraction(plants * points_of(b), len(b)), plants


def alpha_among(reviewers: Iterable[Reviews]) -> float:
    """Any two may be picked for how they did, so all pairs share the one chance in 20."""
    rivals = sum(each.kind not in ("baseline", "panel") for each in reviewers)
    return stats.ALPHA / max(1, math.comb(rivals, 2))


def compare_kinds(
    run: SealedRun, a: Scorecard, b: Scorecard, max_errors: int, alpha: float
) -> tuple[Comparison, Comparison | None]:
    """On the plants that rank, and on the real bugs where those stand beside planted ones."""
    aside = sorted(set(range(len(run.plants))) - set(run.headline))
    found = Comparison(run, (a, b), run.headline, max_errors, alpha)
    return found, Comparison(run, (a, b), aside, max_errors, alpha) if aside else None


def _rows(card: Scorecard, indexes: Sequence[int]) -> list[Outcome]:
    return [row for index in indexes for row in card.by_plant[index]]


class EarlyStopRule:
    """`--until-settled`: stop after the first round at which `compare` would show a lead.

    It holds the key, and tells the scheduler nothing but when to stop.
    """

    def __init__(
        self, run: SealedRun, rule: Rule, a: Reviews, b: Reviews, a_is_saved: bool
    ) -> None:
        """With `a_is_saved`, only B is reviewing, and A has all the reviews that it will get."""
        self._run, self._rule = run, rule
        self._sides = {
            each.name: replace(each, made=dict(each.made), min_severity=rule.min_severity)
            for each in (a, b)
        }
        self._files_of_round: dict[int, list[list[int]]] = {}
        for file in run.in_review_order(run.headline):
            self._files_of_round.setdefault(run.last_round(file), []).append(file)
        self._clusters: list[stats.Paired] = []
        reached = (n + 1 for batch, n in run.round_of.items() if a.of(batch, 0).made)
        self._rounds_with_opponent = max(reached, default=1) if a_is_saved else None

    def see(self, name: str, part: str, record: ReviewRecord) -> None:
        note_review(self._sides[name].made, self._run.runs[part], record, part)

    def after(self, rounds: int) -> Stop | None:
        for file in self._files_of_round.get(rounds - 1, ()):
            a, b = (outcomes(self._run, each, self._rule, file) for each in self._sides.values())
            if any(row.is_unjudged for row in (*a, *b)):
                return Stop.UNJUDGED
            if all(row.asked for row in (*a, *b)):
                self._clusters.append(_paired(a, b))
        p_value, ahead = stats.paired_test(self._clusters, True, self._run.key.is_mirrored)
        if ahead and p_value < stats.ALPHA:
            return Stop.SETTLED
        return Stop.NO_OPPONENT if rounds == self._rounds_with_opponent else None


@dataclass(frozen=True)
class ScoredRun:
    run: SealedRun
    rule: Rule
    metrics: Metrics
    cards: Sequence[Scorecard]  # Best first, then those that are not ranked, then panels.
    unclear: frozenset[str]  # The reviewers whose lead over the next is not clear.
    contenders: Sequence[Scorecard]  # No panel, and baselines only where there is nobody else.
    lead: Comparison | None  # Of the two best contenders that have a result.

    @property
    def ranked_contenders(self) -> list[Scorecard]:
        return [card for card in self.contenders if card.has_result]

    def number_of(self, card: Scorecard) -> int:
        return self.cards.index(card) + 1

    def missed_by_all(self, plant: int) -> bool:
        """By every contender that reviewed it, and at least one did."""
        verdicts = {row.verdict for card in self.contenders for row in card.by_plant[plant]}
        return Verdict.HIT not in verdicts and verdicts != {Verdict.ERROR}


def with_panels(
    run: SealedRun, reviewers: Mapping[str, Reviews], settings: ScoreOptions
) -> dict[str, Reviews]:
    least = settings.min_severity
    everyone = {name: replace(each, min_severity=least) for name, each in reviewers.items()}
    for text in settings.panels:
        joined = panel(text, run, everyone, Rule.of(settings, run.max_range))
        everyone[joined.name] = joined
    return everyone


def result_of(
    run: SealedRun, reviewers: Mapping[str, Reviews], settings: ScoreOptions
) -> ScoredRun:
    rule = Rule.of(settings, run.max_range)
    cards = [Scorecard(run, each, rule) for each in with_panels(run, reviewers, settings).values()]
    cards.sort(
        key=lambda card: (
            card.is_panel,
            not card.has_result,
            card.metrics.unasked_reviews,
            -card.rate,
            not card.metrics.complete,
            card.metrics.noise_per_kloc,
            card.name,
        )
    )
    members = [card for card in cards if not card.is_panel]
    contenders = [card for card in members if not card.is_baseline] or members
    alpha = alpha_among(reviewers.values())

    @cache
    def versus(a: Scorecard, b: Scorecard) -> Comparison:
        return Comparison(run, (a, b), run.headline, settings.max_errors, alpha)

    neighbours = itertools.pairwise(card for card in members if card.is_ranked)
    unclear = frozenset(a.name for a, b in neighbours if versus(a, b).leader is not a)
    best = [card for card in contenders if card.has_result][:2]
    real = sum(plant.real for plant in run.plants)
    judgments = [each.judgments for each in run.runs.values()]
    metrics = Metrics(
        format=FORMAT,
        mutationlab=__version__,
        seal=run.seal,
        mode=run.key.mode,
        seeded=run.key.seeded,
        **vars(replace(settings, max_range=rule.max_range)),
        planted=len(run.plants) - real,
        real_bugs=real,
        judge=" and ".join(sorted({str(j.judge) for j in judgments if j.judge_id})) or None,
        judge_cost=total(each.cost for each in judgments),
        struck=len(run.rulings.struck),
        ruled_right=sum(map(len, run.rulings.right.values())),
        not_covered=run.key.not_covered,
        reviewers={card.name: card.metrics for card in cards},
        caveat=caveat_on(cards),
    )
    lead = versus(*best) if best[1:] else None
    return ScoredRun(run, rule, metrics, cards, unclear, contenders, lead)
