"""A against B, plant by plant."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mutationlab.analysis import stats
from mutationlab.analysis.metrics import rounded
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.scoring.evidence import SealedRun
from mutationlab.store.key import Plant
from mutationlab.system.words import count

_NOISIER_TIMES, _NOISIER_BY = 2, 1.0  # Twice the noise, and a finding more per 1,000 lines.


@dataclass(frozen=True)
class Comparison:
    a: Scorecard
    b: Scorecard
    plants: int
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

    @property
    def sentence(self) -> str:
        a, b, gap = self.a, self.b, abs(self.difference)
        p = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        if self.incomplete:
            failed = (
                f"{c.name} has {count(c.metrics.failed_reviews, 'failed review')}"
                for c in self.incomplete
            )
            return f"No winner: {' and '.join(failed)}; review again, or raise --max-errors."
        if self.winner:
            ours, theirs = self.winner, a if self.winner is b else b
            noise = (
                f", but it is much noisier: {ours.metrics.noise_per_kloc:.1f} against "
                f"{theirs.metrics.noise_per_kloc:.1f} stray findings per 1,000 lines"
            )
            return (
                f"{ours.name} beats {theirs.name} by {gap:.2f} ({p}){noise * self.noisier_winner}."
            )
        if not gap:
            return (
                f"{a.name} and {b.name} are too close to call: they score the same on "
                f"{count(self.plants, 'plant')}, and a true gap of 0.10 would show in about "
                f"{self.plants_needed:,} plants."
            )
        few = self.differing_files < stats.FEWEST_DIFFERING
        spread = f", in {stats.FEWEST_DIFFERING} or more files with different twins," * few
        return (
            f"{a.name} and {b.name} are too close to call ({p}): about {self.plants_needed:,} "
            f"plants{spread} would settle a gap of {gap:.2f}, and this run has {self.plants:,}."
        )


def compare(
    run: SealedRun, a: Scorecard, b: Scorecard, indexes: Sequence[int], max_errors: int
) -> Comparison:
    # Whole numbers for the exact test, even when the two have different numbers of repeats.
    scale = math.lcm(a.metrics.repeats, b.metrics.repeats)

    def points(card: Scorecard, index: int) -> int:
        return sum(o.points for o in card.outcomes[index]) * scale // card.metrics.repeats

    def only(one: Scorecard, other: Scorecard) -> list[Plant]:
        """Caught in most repeats by one, and in none by the other. An error is not a miss."""
        return [
            run.plants[index]
            for index in indexes
            if 2 * sum(o.verdict == "HIT" for o in one.outcomes[index]) > one.metrics.repeats
            and not any(o.verdict in ("HIT", "ERROR") for o in other.outcomes[index])
        ]

    groups = run.clusters(indexes)
    sums = [sum(points(b, index) - points(a, index) for index in group) for group in groups]
    clusters = [(total / scale, len(group)) for total, group in zip(sums, groups, strict=True)]
    difference, p_value = sum(sums) / scale / len(indexes), stats.sign_flip(sums)
    bounds, differing = stats.interval(clusters, bound=2), sum(map(bool, sums))
    incomplete = [
        card for card in ([a] if a is b else [a, b]) if card.metrics.failed_reviews > max_errors
    ]
    clear = p_value < stats.ALPHA and not incomplete
    return Comparison(
        a=a,
        b=b,
        plants=len(indexes),
        difference=rounded(difference),
        interval=bounds and (rounded(bounds[0]), rounded(bounds[1])),
        p_value=p_value,
        files=len(groups),
        differing_files=differing,
        incomplete=incomplete,
        winner=(b if difference > 0 else a) if clear else None,
        plants_needed=None if clear or incomplete else _needed(clusters, difference, differing),
        only_a=only(a, b),
        only_b=only(b, a),
    )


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
