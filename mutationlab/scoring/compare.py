"""A against B, plant by plant."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from mutationlab.scoring import stats
from mutationlab.scoring.load import SealedRun
from mutationlab.scoring.metrics import Score, rounded, rounded_interval
from mutationlab.scoring.outcomes import Outcome
from mutationlab.scoring.scorecard import Scorecard, points_of, score_of
from mutationlab.store.key import Plant

_NOISIER_TIMES, _NOISIER_BY = 2, 1.0  # Twice the noise, and a finding more per 1,000 lines.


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


@dataclass(frozen=True)
class FileGap:
    """B's points less A's, on the plants of one file."""

    points: Fraction
    plants: int


def gap_on(a: Sequence[Outcome], b: Sequence[Outcome]) -> FileGap:
    """From each side's rows for the same plants. Their numbers of repeats may differ."""
    plants = len({row.plant for row in a})
    return FileGap(
        plants * (Fraction(points_of(b), len(b)) - Fraction(points_of(a), len(a))), plants
    )


def sequential_test(gaps: Sequence[FileGap]) -> tuple[float, bool]:
    """The stopping rule's p-value, and whether it shows a clear lead. Give them in review order."""
    p_value, lean = stats.sequential(max(-1, min(1, float(g.points / g.plants))) for g in gaps)
    return p_value, p_value < stats.ALPHA and lean * sum(gap.points for gap in gaps) > 0


def _fixed_test(gaps: Sequence[FileGap]) -> tuple[float, bool]:
    scale = math.lcm(*(gap.points.denominator for gap in gaps))  # The test takes whole numbers.
    p_value = stats.sign_flip([int(gap.points * scale) for gap in gaps])
    return p_value, p_value < stats.ALPHA


def compare(
    run: SealedRun, a: Scorecard, b: Scorecard, indexes: Sequence[int], max_errors: int
) -> Comparison:
    """A review that failed counts against its reviewer. One that was never made does not."""
    shared = [index for index in indexes if _was_asked(a, index) and _was_asked(b, index)]
    groups, is_sequential = run.clusters(shared), a.reviews.watched or b.reviews.watched
    if is_sequential:
        groups = run.in_review_order(groups)
    gaps = [gap_on(_rows(a, group), _rows(b, group)) for group in groups]
    p_value, is_clear = sequential_test(gaps) if is_sequential else _fixed_test(gaps)
    clusters = [(float(gap.points), gap.plants) for gap in gaps]
    difference = float(sum(gap.points for gap in gaps) / len(shared)) if shared else 0.0
    bounds = stats.interval(clusters, bound=2)
    differing = sum(gap.points != 0 for gap in gaps)
    allowed = max_errors if shared else 0
    cards = [a] if a is b else [a, b]
    incomplete = [card for card in cards if card.metrics.failed_reviews > allowed]
    leader = None
    if is_clear and all(len(card.failures) <= allowed for card in cards):
        leader = b if difference > 0 else a
    needed = _needed(clusters, difference, differing)
    if is_sequential:
        needed *= stats.SEQUENTIAL_PRICE
    return Comparison(
        a=a,
        b=b,
        scores=(score_of(run, _rows(a, shared)), score_of(run, _rows(b, shared))),
        plants=len(shared),
        unasked=len(indexes) - len(shared),
        difference=rounded(difference),
        interval=rounded_interval(bounds),
        p_value=p_value,
        is_sequential=is_sequential,
        files=len(groups),
        differing_files=differing,
        incomplete=incomplete,
        leader=leader,
        plants_needed=None if incomplete or leader else _rounded_up(needed),
        only_a=[run.plants[index] for index in shared if _caught_alone(a, b, index)],
        only_b=[run.plants[index] for index in shared if _caught_alone(b, a, index)],
    )


def _rows(card: Scorecard, indexes: Sequence[int]) -> list[Outcome]:
    return [row for index in indexes for row in card.by_plant[index]]


def _was_asked(card: Scorecard, index: int) -> bool:
    return all(row.asked for row in card.by_plant[index])


def _caught_alone(one: Scorecard, other: Scorecard, index: int) -> bool:
    return one.caught(index) and other.missed(index)


def _needed(clusters: Sequence[stats.Cluster], difference: float, differing: int) -> float:
    """Roughly, if the gap that we saw is the true one."""
    plants = sum(size for _, size in clusters)
    if not difference:
        return stats.ENOUGH_PLANTS
    variance = math.fsum((points - difference * size) ** 2 for points, size in clusters) / plants
    by_files = plants * stats.FEWEST_DIFFERING / differing
    return max(stats.plants_to_tell(difference, variance), by_files, 1.25 * plants)


def _rounded_up(needed: float) -> int:
    """To two digits, but for the figure that holds where no gap was seen."""
    if needed == stats.ENOUGH_PLANTS:
        return stats.ENOUGH_PLANTS
    step: int = 10 ** max(0, len(str(math.ceil(needed))) - 2)
    return math.ceil(needed / step) * step
