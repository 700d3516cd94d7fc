"""A mirrored pair is the unit of the statistics, and each side's noise is its own."""

import random
from fractions import Fraction

import pytest
from support.cli import cli
from support.mirrored import ATTENTION, attentive, contest, mirrored
from support.projects import grep, plants, scored

import mutationlab
from mutationlab.scoring import stats

KNOWS = grep("limit + 1")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return mirrored(tmp_path_factory.mktemp("pairs"), mode="pr")


def test_files_that_return_do_not_chain_the_pairs(run):
    found = contest(run, attentive(0.3, "varying", 1), KNOWS).lead
    assert (found.plants, found.files, found.winner.name) == (96, 12, "b")
    assert "96" in cli("summary", run).stdout
    assert "passed" in cli("compare", run, "a", "b", "--fail-if-worse").stderr
    cli("compare", run, "b", "a", "--fail-if-worse", status=1)


def test_a_wide_gap_settles_early(run):
    found = contest(run, attentive(0.3, "varying", 1), KNOWS, until_settled=True).lead
    assert found.winner.name == "b" and found.files < 12


def test_equal_reviewers_are_covered_and_not_parted(tmp_path):
    small, covered = mirrored(tmp_path, plants=48), 0
    for seed in range(10):
        found = contest(small, *(attentive(0.6, "varying", f"{n}{seed}") for n in "ab")).lead
        covered += sum(each.interval[0] <= 0.6 <= each.interval[1] for each in found.scores)
        assert found.winner is None
    assert covered >= 19


@pytest.mark.parametrize("kind", ATTENTION)
@pytest.mark.parametrize(("pairs", "skill"), [(4, 0.5), (6, 0.9), (12, 0.2), (12, 0.9)])
def test_intervals_cover_with_few_pairs(kind, pairs, skill):
    luck = random.Random(0)

    def review():
        chance = ATTENTION[kind](luck, skill)
        return sum(luck.random() < chance for _ in range(4))

    runs = ([(review() + review(), 8) for _ in range(pairs)] for _ in range(400))
    bounds = [stats.interval(clusters, 1, in_pairs=True) for clusters in runs]
    assert sum(low <= skill <= high for low, high in bounds) >= 0.93 * 400


@pytest.mark.parametrize("kind", ["steady", "varying"])
def test_the_stopping_rule_asks_for_enough_pairs_and_not_far_more(kind):
    luck = random.Random(0)

    def points(skill):
        chances = [ATTENTION[kind](luck, skill) for _ in range(2)]
        return Fraction(sum(luck.random() < chance for chance in chances * 4))

    def drawn(pairs, skill):
        return [(points(0.55), points(skill), 8) for _ in range(pairs)]

    how = {"is_sequential": True, "in_pairs": True}
    pairs = stats.plants_to_show(0.2, drawn(200, 0.55), **how) // 8
    shown = sum(stats.paired_test(drawn(pairs, 0.35), **how)[0] < stats.ALPHA for _ in range(200))
    assert 0.8 <= shown / 200 <= 0.97


@pytest.mark.parametrize("per_batch", [1, 4])
def test_one_comment_on_every_pull_request_reads_as_one(tmp_path, per_batch):
    run = mirrored(tmp_path, per_batch=per_batch, each=1, mode="pr")

    def review(batch):
        return [*KNOWS(batch), mutationlab.Finding(min(batch.files), 2)]

    found = scored(run, review)
    assert (found.net_catch_rate, found.stray_per_review, found.reviews_with_stray) == (1, 1, 1)
    assert " 1.0\n" in cli("score", run).stdout
    assert "1.0 (100%)" in (run / "verdicts.md").read_text("utf-8")


def test_a_finding_on_the_clean_copy_of_a_place_counts_once(tmp_path):
    run = mirrored(tmp_path, plants=8)
    first = plants(run)[0]
    found = scored(run, lambda batch: [mutationlab.Finding(first["path"], first["line"])])
    assert (found.cried_wolf, found.false_alarms, found.spurious) == (1, 1, 0)
    assert found.stray_per_review == found.reviews_with_stray == 0.5


def test_shards_repeats_and_panels(tmp_path):
    run = mirrored(tmp_path, plants=16)
    for shard in (1, 2):
        mutationlab.review(run, KNOWS, name="it", repeats=2, shard=(shard, 2))
    for found in mutationlab.score(run, panels="majority:it").reviewers.values():
        assert (found.net_catch_rate, found.complete, found.stray_per_review) == (1, True, 0)
