import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.projects import grep, planted, scored

from mutationlab.scoring import stats


@pytest.mark.parametrize(
    ("df", "t"), [(1, 12.7062), (2, 4.3027), (11, 2.2010), (30, 2.0423), (1000, 1.9623)]
)
def test_quantiles_match_the_printed_tables(df, t):
    assert stats.t_quantile(df) == pytest.approx(t, abs=1e-4)


def test_eighty_of_a_hundred():
    assert [round(end, 2) for end in stats.interval([(1, 1)] * 80 + [(0, 1)] * 20)] == [0.70, 0.87]


def test_uneven_files_against_a_calculation_in_longhand():
    # With pseudo-files (2, 2) and (-2, 2): N = 24 and c = 15/24.
    low, high = stats.interval([(3, 3)] * 5 + [(0, 1)] * 5)
    squares = 5 * (3 - 1.875) ** 2 + 5 * 0.625**2 + 0.75**2 + 3.25**2
    half = 2.200985 * (12 / 11 * squares) ** 0.5 / 24
    assert (low, high) == pytest.approx((0.625 - half, min(1, 0.625 + half)), abs=1e-6)


def test_few_files_and_shared_twins_give_no_interval(tmp_path):
    assert stats.interval([(1, 1)] * 9) is None
    assert scored(planted(tmp_path / "apart", 12, controls=0), grep("Exception")).interval
    assert scored(planted(tmp_path / "one", 12, controls=11), grep("Exception")).interval is None


@given(st.lists(st.integers(-4, 4), max_size=10))
def test_the_exact_test_equals_brute_force(differences):
    flips = list(itertools.product((1, -1), repeat=len(differences)))
    sums = (sum(s * d for s, d in zip(signs, differences, strict=True)) for signs in flips)
    assert stats.sign_flip(differences) == sum(abs(s) >= abs(sum(differences)) for s in sums) / len(
        flips
    )


def file_points(rng, rate, size):
    """A file's plants are caught or missed largely together."""
    chance = rng.betavariate(rate, 1 - rate)
    return sum(rng.random() < chance for _ in range(size))


@pytest.mark.parametrize(("files", "rate"), list(itertools.product((10, 40), (0.1, 0.5, 0.9))))
def test_coverage_and_false_wins_with_correlated_files(files, rate):
    rng, covered, told_apart, trials = random.Random(1), 0, 0, 1500
    for _ in range(trials):
        sizes = [rng.choice((1, 1, 2, 3, 8)) for _ in range(files)]
        a, b = ([file_points(rng, rate, size) for size in sizes] for _ in "ab")
        low, high = stats.interval(list(zip(a, sizes, strict=True)))
        covered += low <= rate <= high
        told_apart += stats.sign_flip([x - y for x, y in zip(a, b, strict=True)]) < stats.ALPHA
    assert covered / trials >= 0.94
    assert told_apart / trials <= 0.05


def drawn_gaps(skills, plants, drawn):
    """Of 400 files."""
    return [
        sum((drawn.random() < skills[1]) - (drawn.random() < skills[0]) for _ in range(plants))
        / plants
        for _ in range(400)
    ]


def settles(gaps):
    """After any of these files, since the p-value keeps its lowest."""
    return stats.sequential(gaps)[0] < stats.ALPHA


@pytest.mark.parametrize("plants", [1, 4])
def test_looking_after_every_file_seldom_parts_equal_reviewers(plants):
    drawn = random.Random(plants)
    assert sum(settles(drawn_gaps((0.6, 0.6), plants, drawn)) for _ in range(400)) <= 20


def test_a_large_gap_mostly_settles_within_thirty_files():
    drawn = random.Random(0)
    runs = [drawn_gaps((0.4, 0.8), 1, drawn) for _ in range(61)]
    assert all(map(settles, runs))
    assert sum(settles(gaps[:30]) for gaps in runs) > 30


def test_the_stopping_rule_keeps_its_best_evidence_and_says_for_whom():
    p_value, lean = stats.sequential([-1] * 10)
    assert (p_value < stats.ALPHA, lean) == (True, -1)
    assert stats.sequential([-1] * 10 + [1] * 5) == (p_value, lean)
    assert stats.sequential([]) == stats.sequential([0, 0]) == (1, 0)
    assert 0 < stats.sequential([1] * 2000)[0] < 1e-200
