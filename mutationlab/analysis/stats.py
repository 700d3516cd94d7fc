"""The interval and the test. Plants in one file are not independent, so both count files."""

import math
import operator
from collections.abc import Sequence
from functools import cache

FEWEST_FILES = 10
ALPHA = 0.05
FEWEST_DIFFERING = 6  # With fewer, the test cannot reach ALPHA.
_POWER = (1.96 + 0.8416) ** 2  # 95% confidence and 80% power.
# Of the difference per plant, when two reviewers disagree on one plant in five.
TYPICAL_VARIANCE = 0.2
ENOUGH_PLANTS = 155  # For a gap of 0.10, at about that variance.
Cluster = tuple[float, int]  # Points and plants.


@cache
def t_quantile(df: int) -> float:
    """The t that holds 95% between its negative and itself."""
    low, high = 0.0, 16.0
    for _ in range(45):
        middle = (low + high) / 2
        low, high = (middle, high) if _t_within(middle, df) < 1 - ALPHA else (low, middle)
    return high


def _t_within(t: float, df: int) -> float:
    """P(|T| < t), by the finite series that whole degrees of freedom allow."""
    angle = math.atan(t / math.sqrt(df))
    squared, odd = math.cos(angle) ** 2, df % 2
    term, total = (math.cos(angle) if odd else 1.0), 0.0
    for k in range(odd, df - 1, 2):
        total += term
        term *= squared * (k + 1) / (k + 2)
    total *= math.sin(angle)
    return 2 / math.pi * (angle + total) if odd else total


def interval(clusters: Sequence[Cluster], bound: float = 1) -> tuple[float, float] | None:
    """Two pseudo-files, one all +1 and one all -1, keep it honest for scores near the ends."""
    if len(clusters) < FEWEST_FILES:
        return None
    plants = sum(size for _, size in clusters)
    estimate, average = math.fsum(points for points, _ in clusters) / plants, plants / len(clusters)
    padded = [*clusters, (average, average), (-average, average)]
    files, total = len(padded), plants + 2 * average
    centre = estimate * plants / total
    scatter = math.fsum((points - centre * size) ** 2 for points, size in padded)
    half = t_quantile(files - 1) * math.sqrt(files / (files - 1) * scatter) / total
    return max(-bound, min(estimate, centre - half)), min(bound, max(estimate, centre + half))


def sign_flip(differences: Sequence[int]) -> float:
    """The exact two-sided p-value: the share of sign choices whose sum is as far from 0."""
    sizes = [abs(difference) for difference in differences if difference]
    if not sum(differences):
        return 1.0
    # A sum is that large when the sizes with a minus sign add up to `most` or less.
    most = (sum(sizes) - abs(sum(differences))) // 2
    ways = [1] + [0] * most
    for size in sizes:
        ways[size:] = map(operator.add, ways[size:], ways[:])
    return 2 * sum(ways) / (1 << len(sizes))


def plants_to_tell(gap: float, variance: float) -> int:
    return math.ceil(_POWER * variance / gap**2)


def smallest_gap(plants: int) -> float:
    return math.sqrt(_POWER * TYPICAL_VARIANCE / plants)
