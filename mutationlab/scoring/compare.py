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
from mutationlab.scoring.joining import made_in
from mutationlab.scoring.load import Review, Reviews, SealedRun, note_review, total
from mutationlab.scoring.metrics import (
    Metrics,
    Score,
    Scorecard,
    card_for,
    points_of,
    rounded,
    rounded_interval,
    score_of,
)
from mutationlab.scoring.outcomes import Outcome, outcomes
from mutationlab.scoring.panels import panel
from mutationlab.store.journal import ReviewRecord
from mutationlab.store.key import Plant
from mutationlab.store.manifest import FORMAT

_NOISIER_TIMES, _NOISIER_BY = 2, 1.0  # Twice the noise, and a finding more per 1,000 lines.
SMALL_GAP = 0.1  # What a tie is asked to rule out.


@dataclass(frozen=True)
class Comparison:
    a: Scorecard
    b: Scorecard
    scores: tuple[Score, Score]  # A's and B's, on the plants that decide.
    plants: int  # Those that both were asked about.
    unasked: int  # The others, which decide nothing.
    difference: float  # B less A.
    interval: tuple[float, float] | None
    p_value: float
    is_sequential: bool  # The p-value is the stopping rule's, since that has looked at the results.
    alpha: float  # A lead is clear below this p-value.
    clusters: Sequence[stats.Paired]
    in_pairs: bool  # The clusters are mirrored pairs, and not files.
    incomplete: Sequence[Scorecard]  # Those with more failed or missing reviews than allowed.
    leader: Scorecard | None  # Clearly ahead on the plants that decide.
    plants_needed: int | None
    only_a: Sequence[Plant]
    only_b: Sequence[Plant]

    @property
    def files(self) -> int:
        return len(self.clusters)

    @property
    def differing_files(self) -> int:
        return sum(a != b for a, b, _ in self.clusters)

    @property
    def winner(self) -> Scorecard | None:
        return None if self.incomplete else self.leader

    @property
    def stopped_early(self) -> bool:
        return any(card.metrics.settled_on is not None for card in (self.a, self.b))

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
    found = compare(run, a, b, run.headline, max_errors, alpha)
    return found, compare(run, a, b, aside, max_errors, alpha) if aside else None


def compare(
    run: SealedRun,
    a: Scorecard,
    b: Scorecard,
    indexes: Sequence[int],
    max_errors: int,
    alpha: float,
) -> Comparison:
    """A review that failed counts against its reviewer. One that was never made does not."""
    shared = [i for i in indexes if all(row.asked for row in (*a.by_plant[i], *b.by_plant[i]))]
    groups, is_sequential = run.clusters(shared), a.reviews.watched or b.reviews.watched
    if is_sequential:
        groups = run.in_review_order(groups)
    if a.metrics.settled_on or b.metrics.settled_on:
        alpha = stats.ALPHA  # The stopping rule's, whose pair was named beforehand.
    clusters = [_paired(_rows(a, group), _rows(b, group)) for group in groups]
    p_value, ahead = stats.paired_test(clusters, is_sequential, run.in_pairs(shared))
    gaps = [(float(of_b - of_a), plants) for of_a, of_b, plants in clusters]
    difference = rounded(sum(points for points, _ in gaps) / max(1, len(shared)))
    allowed = max_errors if shared else 0
    cards = [a] if a is b else [a, b]
    incomplete = [card for card in cards if card.metrics.failed_reviews > allowed]
    leader = needed = None
    if ahead and p_value < alpha and all(len(card.failures) <= allowed for card in cards):
        leader = b if ahead > 0 else a
    elif shared and not incomplete:
        best_first = [(y, x, n) for x, y, n in clusters] if difference > 0 else clusters
        needed = stats.plants_to_show(
            abs(difference) or SMALL_GAP, best_first, alpha, is_sequential, run.in_pairs(shared)
        )
    return Comparison(
        a=a,
        b=b,
        scores=(score_of(run, _rows(a, shared)), score_of(run, _rows(b, shared))),
        plants=len(shared),
        unasked=len(indexes) - len(shared),
        difference=difference,
        interval=rounded_interval(stats.interval(gaps, 2, run.in_pairs(shared))),
        p_value=p_value,
        is_sequential=is_sequential,
        alpha=alpha,
        clusters=clusters,
        in_pairs=run.in_pairs(shared),
        incomplete=incomplete,
        leader=leader,
        plants_needed=needed,
        only_a=[run.plants[index] for index in shared if a.caught(index) and b.missed(index)],
        only_b=[run.plants[index] for index in shared if b.caught(index) and a.missed(index)],
    )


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
        self._made = {each.name: dict(each.made) for each in (a, b)}
        self._a, self._b = (
            replace(each, made=self._made[each.name], min_severity=rule.min_severity)
            for each in (a, b)
        )
        self._files_of_round: dict[int, list[list[int]]] = {}
        for file in run.in_review_order(run.clusters(run.headline)):
            self._files_of_round.setdefault(run.last_round(file), []).append(file)
        self._clusters: list[stats.Paired] = []
        reached = (n + 1 for batch, n in run.round_of.items() if a.of(batch, 0).made)
        self._rounds_with_opponent = max(reached, default=1) if a_is_saved else None

    def see(self, name: str, part: str, record: ReviewRecord) -> None:
        made: dict[tuple[str, int], Review] = {}
        note_review(made, self._run.parts.get(part, self._run), record)
        self._made[name].update(made_in(part, made))

    def after(self, rounds: int) -> Stop | None:
        for file in self._files_of_round.get(rounds - 1, ()):
            a, b = (outcomes(self._run, each, self._rule, file) for each in (self._a, self._b))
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
    metrics: Metrics
    cards: Sequence[Scorecard]  # Best first, then those that are not ranked, then panels.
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
    least = settings.min_severity
    everyone = {name: replace(each, min_severity=least) for name, each in reviewers.items()}
    for text in settings.panels:
        joined = panel(text, run, everyone, Rule.of(settings, run.max_range))
        everyone[joined.name] = joined
    return everyone


def result_of(
    run: SealedRun, reviewers: Mapping[str, Reviews], settings: ScoreOptions
) -> ScoredRun:
    cards = [
        card_for(run, each, Rule.of(settings, run.max_range))
        for each in with_panels(run, reviewers, settings).values()
    ]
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

    alpha, by_name = alpha_among(reviewers.values()), {card.name: card for card in cards}

    @cache
    def versus(a: str, b: str) -> Comparison:
        return compare(run, by_name[a], by_name[b], run.headline, settings.max_errors, alpha)

    neighbours = itertools.pairwise(card.name for card in members if card.is_ranked)
    unclear = frozenset(a for a, b in neighbours if versus(a, b).leader is not by_name[a])
    best = [card.name for card in contenders if card.has_result][:2]
    real = sum(plant.real for plant in run.plants)
    judgments = [each.judgments for each in run.parts.values() or [run]]
    metrics = Metrics(
        format=FORMAT,
        mutationlab=__version__,
        seal=run.seal,
        mode=run.key.mode,
        seeded=run.key.seeded,
        **vars(replace(settings, max_range=settings.max_range or run.max_range)),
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
    return ScoredRun(run, metrics, cards, unclear, contenders, versus(*best) if best[1:] else None)
