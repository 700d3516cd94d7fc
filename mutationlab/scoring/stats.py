"""The interval and the tests. They count files or mirrored pairs, whose plants fare alike."""

import math
import operator
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache
from statistics import NormalDist

FEWEST_FILES = 10
FEWEST_PAIRS = 4
_PSEUDO_PAIR = 0.4  # Of an average pair, which is two reviews and so varies less than a file.
ALPHA = 0.05
FEWEST_DIFFERING = 6  # With fewer, the test cannot reach ALPHA.
_POWER = 0.8
_AIM = 0.85  # Above the power that we promise, since the variance is only an estimate.
_TYPICAL_VARIANCE = 0.2  # Of a plant's gap, when two reviewers disagree on one plant in five.
_SEQUENTIAL_PRICE = 1.7  # For the same power, it takes this many times the fixed test's plants.
_SPARE_FILES = 2  # The exact test needs about this many more than the normal curve says.
_BETS = (0.1, 0.25, 0.45, 0.65, 0.85)
_RICH = 1e300  # Keeps a wealth from overflowing.
Cluster = tuple[float, int]  # Points and plants.
Paired = tuple[Fraction, Fraction, int]  # A's points, B's and the plants, in one cluster.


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


def interval(
    clusters: Sequence[Cluster], bound: float = 1, in_pairs: bool = False
) -> tuple[float, float] | None:
    """Two pseudo-files, one all +1 and one all -1, keep it honest for scores near the ends."""
    if len(clusters) < (FEWEST_PAIRS if in_pairs else FEWEST_FILES):
        return None
    plants = sum(size for _, size in clusters)
    estimate, average = math.fsum(points for points, _ in clusters) / plants, plants / len(clusters)
    if in_pairs:
        average = max(1, _PSEUDO_PAIR * average)
    padded = [*clusters, (average, average), (-average, average)]
    files, total = len(clusters if in_pairs else padded), plants + 2 * average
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


def sequential(gaps: Iterable[float]) -> tuple[float, int]:
    """A p-value that holds however often it is looked at, and the sign of the gap at its best.

    Each of ten gamblers bets a fixed share of a wealth on every gap, which lies in [-1, 1]. If the
    true gap is 0, their mean wealth has a chance of at most 1 in n ever to reach n.
    """
    bets = [sign * bet for bet in _BETS for sign in (1, -1)]
    wealths, highest, lean = [1.0] * len(bets), 1.0, 0
    for gap in filter(None, gaps):  # A gap of 0 changes no wealth.
        wealths = [
            min(_RICH, had * (1 + bet * gap)) for bet, had in zip(bets, wealths, strict=True)
        ]
        if (mean := sum(wealths) / len(wealths)) > highest:
            highest, lean = mean, 1 if bets[wealths.index(max(wealths))] > 0 else -1
    return 1 / highest, lean


def _stake(plants: float, in_pairs: bool) -> float:
    """A pair's gap is the mean of many plants' gaps, so it is steadier and bears a higher stake."""
    return max(1, min(2, math.sqrt(plants / 2))) if in_pairs else 1


def paired_test(
    clusters: Sequence[Paired], is_sequential: bool = False, in_pairs: bool = False
) -> tuple[float, int]:
    """The p-value, and 1 if it speaks for B or -1 for A. A sequential test needs review order."""
    gaps = [b - a for a, b, _ in clusters]
    ahead = (sum(gaps) > 0) - (sum(gaps) < 0)
    if is_sequential:
        bets = (_stake(n, in_pairs) * float((b - a) / n) for a, b, n in clusters)
        p_value, lean = sequential(max(-1, min(1, bet)) for bet in bets)
        return p_value, ahead if lean == ahead else 0
    scale = math.lcm(*(gap.denominator for gap in gaps))  # The test takes whole numbers.
    return sign_flip([int(gap * scale) for gap in gaps]), ahead


def plants_to_show(
    gap: float,
    clusters: Sequence[Paired],
    alpha: float = ALPHA,
    is_sequential: bool = False,
    in_pairs: bool = False,
) -> int:
    """How many plants, in clusters like these, show 4 times in 5 that B is `gap` behind A.

    B is thought to lose hits at random until it is that far behind. So the answer grows with how
    much the two disagree by chance, and with how alike the plants of one cluster fare.
    """
    of_a, of_b, plants = (float(sum(column)) for column in zip(*clusters, strict=True))
    kept = min(1, max(0, (of_a - gap * plants) / of_b)) if of_b > 0 else 1
    behind = (of_a - kept * of_b) / plants
    scatter = math.fsum((a - kept * b - behind * n) ** 2 for a, b, n in clusters)
    # Hits in one file tend to be lost together. Those of a pair lie in different files.
    together = 1 if in_pairs else min(2, plants / len(clusters))
    variance = max(gap * (1 - gap), (scatter + together * kept * (1 - kept) * of_b) / plants)
    # The test takes the gap itself for chance, which costs most where clusters are large.
    square = variance + gap**2 * sum(n * n for _, _, n in clusters) / plants
    z = NormalDist().inv_cdf
    needed = ((z(1 - alpha / 2) * math.sqrt(square) + z(_AIM) * math.sqrt(variance)) / gap) ** 2
    needed += _SPARE_FILES * plants / len(clusters)
    if is_sequential:  # However steady the gap, a wealth grows only so fast.
        bet = min(1, gap * _stake(plants / len(clusters), in_pairs))
        files = math.log(2 * len(_BETS) / alpha) / math.log1p(max(_BETS) * bet)
        needed = _SEQUENTIAL_PRICE * max(needed, files * plants / len(clusters))
    return math.ceil(needed)


def smallest_gap_shown(
    clusters: Sequence[Paired],
    alpha: float = ALPHA,
    is_sequential: bool = False,
    in_pairs: bool = False,
) -> float | None:
    """The smallest lead of A that these show 4 times in 5. They may come from several runs."""
    plants, gaps = sum(n for _, _, n in clusters), (step / 100 for step in range(1, 101))
    how = alpha, is_sequential, in_pairs
    return next((gap for gap in gaps if plants_to_show(gap, clusters, *how) <= plants), None)


def smallest_gap(plants: int) -> float:
    """Before any review, for typical reviewers."""
    z = NormalDist().inv_cdf
    return (z(1 - ALPHA / 2) + z(_POWER)) * math.sqrt(_TYPICAL_VARIANCE / plants)
