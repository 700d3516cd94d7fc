"""A against B, plant by plant."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mutationlab.analysis import stats
from mutationlab.analysis.metrics import rounded
from mutationlab.analysis.scorecard import Scorecard, points_of
from mutationlab.scoring.rule import Verdict
from mutationlab.scoring.sealed import SealedRun
from mutationlab.store.key import Plant

_NOISIER_TIMES, _NOISIER_BY = 2, 1.0  # Twice the noise, and a finding more per 1,000 lines.


@dataclass(frozen=True)
class Comparison:
    a: Scorecard
    b: Scorecard
    plants: int  # Those that both were asked about.
    unasked: int  # The others, which decide nothing.
    difference: float  # B less A.
    interval: tuple[float, float] | None
    p_value: float
    files: int
    differing_files: int
    incomplete: Sequence[Scorecard]  # Those with more failed reviews than allowed.
    winner: Scorecard | None
    plants_needed: int | None
    only_a: Sequence[Plant]
    only_b: Sequence[Plant]

    @property
    def noisier_winner(self) -> bool:
        if self.winner is None:
            return False
        loser = self.a if self.winner is self.b else self.b
        ours, theirs = self.winner.metrics.noise_per_kloc, loser.metrics.noise_per_kloc
        return ours >= _NOISIER_TIMES * theirs and ours - theirs >= _NOISIER_BY


def compare(
    run: SealedRun, a: Scorecard, b: Scorecard, indexes: Sequence[int], max_errors: int
) -> Comparison:
    """A review that failed counts against its reviewer. One that was never made does not."""
    shared = [index for index in indexes if _was_asked(a, index) and _was_asked(b, index)]
    # Whole numbers for the exact test, even when the two have different numbers of repeats.
    scale = math.lcm(a.metrics.repeats, b.metrics.repeats)

    def points(card: Scorecard, index: int) -> int:
        return points_of(card.by_plant[index]) * scale // card.metrics.repeats

    groups = run.clusters(shared)
    sums = [sum(points(b, index) - points(a, index) for index in group) for group in groups]
    clusters = [(total / scale, len(group)) for total, group in zip(sums, groups, strict=True)]
    difference = sum(sums) / scale / len(shared) if shared else 0.0
    p_value, bounds = stats.sign_flip(sums), stats.interval(clusters, bound=2)
    differing = sum(total != 0 for total in sums)
    allowed = max_errors if shared else 0
    cards = [a] if a is b else [a, b]
    incomplete = [card for card in cards if card.metrics.failed_reviews > allowed]
    winner = plants_needed = None
    if not incomplete and p_value < stats.ALPHA:
        winner = b if difference > 0 else a
    elif not incomplete:
        plants_needed = _needed(clusters, difference, differing)
    return Comparison(
        a=a,
        b=b,
        plants=len(shared),
        unasked=len(indexes) - len(shared),
        difference=rounded(difference),
        interval=bounds and (rounded(bounds[0]), rounded(bounds[1])),
        p_value=p_value,
        files=len(groups),
        differing_files=differing,
        incomplete=incomplete,
        winner=winner,
        plants_needed=plants_needed,
        only_a=[run.plants[index] for index in shared if _caught_alone(a, b, index)],
        only_b=[run.plants[index] for index in shared if _caught_alone(b, a, index)],
    )


def _was_asked(card: Scorecard, index: int) -> bool:
    return all(row.asked for row in card.by_plant[index])


def _caught_alone(one: Scorecard, other: Scorecard, index: int) -> bool:
    """Caught in most repeats by one, and in none by the other. An error is not a miss."""
    hits = sum(row.verdict is Verdict.HIT for row in one.by_plant[index])
    theirs = {row.verdict for row in other.by_plant[index]}
    return 2 * hits > one.metrics.repeats and theirs.isdisjoint((Verdict.HIT, Verdict.ERROR))


def _needed(clusters: Sequence[stats.Cluster], difference: float, differing: int) -> int:
    """Roughly, if the gap that we saw is the true one."""
    plants = sum(size for _, size in clusters)
    if not difference:
        return stats.ENOUGH_PLANTS
    variance = math.fsum((points - difference * size) ** 2 for points, size in clusters) / plants
    by_files = plants * stats.FEWEST_DIFFERING / differing
    needed = max(stats.plants_to_tell(difference, variance), by_files, 1.25 * plants)
    step: int = 10 ** max(0, len(str(math.ceil(needed))) - 2)
    return math.ceil(needed / step) * step
