"""Reviewers against each other: A against B, when to stop asking, and the ranking of a run."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from mutationlab import __version__
from mutationlab.options import ScoreOptions
from mutationlab.reviewing.limits import Stop
from mutationlab.scoring import stats
from mutationlab.scoring.hit_rule import Rule, Verdict
from mutationlab.scoring.load import Reviews, SealedRun, note_review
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

CAVEAT = (
    "The bundled reviewers are fixed rules: their numbers show harness conformance, "
    "not any model's catch rate."
)
_NOISIER_TIMES, _NOISIER_BY = 2, 1.0  # Twice the noise, and a finding more per 1,000 lines.
FileGap = tuple[Fraction, int]  # B's points less A's in one file, and its number of plants.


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
    files: int
    differing_files: int
    incomplete: Sequence[Scorecard]  # Those with more failed or missing reviews than allowed.
    leader: Scorecard | None  # Clearly ahead on the plants that decide.
    plants_needed: int | None
    only_a: Sequence[Plant]
    only_b: Sequence[Plant]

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


def _gap(a: Sequence[Outcome], b: Sequence[Outcome]) -> FileGap:
    """From each side's rows for the same plants. Their numbers of repeats may differ."""
    plants = len({row.plant for row in a})
    return plants * (Fraction(points_of(b), len(b)) - Fraction(points_of(a), len(a))), plants


def _sequential_test(gaps: Sequence[FileGap]) -> tuple[float, bool]:
    """The stopping rule's p-value, and whether it shows a clear lead. Give them in review order."""
    p_value, lean = stats.sequential(max(-1, min(1, float(points / n))) for points, n in gaps)
    return p_value, p_value < stats.ALPHA and lean * sum(points for points, _ in gaps) > 0


def _fixed_test(gaps: Sequence[FileGap]) -> tuple[float, bool]:
    scale = math.lcm(*(points.denominator for points, _ in gaps))  # The test takes whole numbers.
    p_value = stats.sign_flip([int(points * scale) for points, _ in gaps])
    return p_value, p_value < stats.ALPHA


def compare(
    run: SealedRun, a: Scorecard, b: Scorecard, indexes: Sequence[int], max_errors: int
) -> Comparison:
    """A review that failed counts against its reviewer. One that was never made does not."""
    shared = [i for i in indexes if all(row.asked for row in (*a.by_plant[i], *b.by_plant[i]))]
    groups, is_sequential = run.clusters(shared), a.reviews.watched or b.reviews.watched
    if is_sequential:
        groups = run.in_review_order(groups)
    gaps = [_gap(_rows(a, group), _rows(b, group)) for group in groups]
    p_value, is_clear = _sequential_test(gaps) if is_sequential else _fixed_test(gaps)
    clusters = [(float(points), plants) for points, plants in gaps]
    difference = float(sum(points for points, _ in gaps) / len(shared)) if shared else 0.0
    allowed = max_errors if shared else 0
    cards = [a] if a is b else [a, b]
    incomplete = [card for card in cards if card.metrics.failed_reviews > allowed]
    leader = None
    if is_clear and all(len(card.failures) <= allowed for card in cards):
        leader = b if difference > 0 else a
    needed = _plants_needed(clusters, difference, is_sequential)
    return Comparison(
        a=a,
        b=b,
        scores=(score_of(run, _rows(a, shared)), score_of(run, _rows(b, shared))),
        plants=len(shared),
        unasked=len(indexes) - len(shared),
        difference=rounded(difference),
        interval=rounded_interval(stats.interval(clusters, bound=2)),
        p_value=p_value,
        is_sequential=is_sequential,
        files=len(groups),
        differing_files=sum(points != 0 for points, _ in gaps),
        incomplete=incomplete,
        leader=leader,
        plants_needed=None if incomplete or leader else needed,
        only_a=[run.plants[index] for index in shared if a.caught(index) and b.missed(index)],
        only_b=[run.plants[index] for index in shared if b.caught(index) and a.missed(index)],
    )


def _rows(card: Scorecard, indexes: Sequence[int]) -> list[Outcome]:
    return [row for index in indexes for row in card.by_plant[index]]


def _plants_needed(clusters: Sequence[stats.Cluster], gap: float, is_sequential: bool) -> int:
    """Roughly, if the gap that we saw is the true one. It is rounded up to two digits."""
    needed: float = stats.ENOUGH_PLANTS
    if gap:
        plants = sum(size for _, size in clusters)
        variance = math.fsum((points - gap * size) ** 2 for points, size in clusters) / plants
        by_files = plants * stats.FEWEST_DIFFERING / sum(points != 0 for points, _ in clusters)
        needed = max(stats.plants_to_tell(gap, variance), by_files, 1.25 * plants)
    if is_sequential:
        needed *= stats.SEQUENTIAL_PRICE
    if needed == stats.ENOUGH_PLANTS:  # A stated figure, and no estimate to round.
        return stats.ENOUGH_PLANTS
    step: int = 10 ** max(0, len(str(math.ceil(needed))) - 2)
    return math.ceil(needed / step) * step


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
        self._gaps: list[FileGap] = []
        reached = (n + 1 for batch, n in run.round_of.items() if a.of(batch, 0).made)
        self._rounds_with_opponent = max(reached, default=1) if a_is_saved else None

    def see(self, name: str, record: ReviewRecord) -> None:
        note_review(self._made[name], self._run, record)

    def after(self, rounds: int) -> Stop | None:
        for file in self._files_of_round.get(rounds - 1, ()):
            a, b = (outcomes(self._run, each, self._rule, file) for each in (self._a, self._b))
            if all(row.asked for row in (*a, *b)):
                self._gaps.append(_gap(a, b))
        _, is_clear = _sequential_test(self._gaps)
        if is_clear:
            return Stop.SETTLED
        return Stop.NO_OPPONENT if rounds == self._rounds_with_opponent else None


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
    least = settings.min_severity
    everyone = {name: replace(each, min_severity=least) for name, each in reviewers.items()}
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
