"""The gate, and one answer for one run."""

import json
import random
import shutil
from collections import Counter
from fractions import Fraction

import pytest
from support.cli import cli, load, write
from support.gating import exits, mixed_run, noisy
from support.projects import EXCEPT_LINE, figures, grep, planted
from support.server import completion, serving
from support.skilled import skilled

import mutationlab
from mutationlab import Finding
from mutationlab.scoring import gates, stats

PERFECT = noisy("", planted=1, real=1, noise=0)


def gate(run, old, new, status, max_drop=0.2):
    """The reason, on which the command line and the API must agree."""
    mutationlab.review(run, {"old": old, "new": new}, fresh=True)
    words = ("compare", run, "old", "new", "--fail-if-worse", "--max-drop", max_drop)
    said = cli(*words, "--json", status=status)
    found = mutationlab.compare(run, "old", "new", fail_if_worse=True, max_drop=max_drop)
    assert json.loads(said.stdout)["gate"] == found["gate"]
    assert found["gate"]["status"] == status
    assert found["gate"]["reason"] in said.stderr
    return found["gate"]["reason"]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return mixed_run(tmp_path_factory.mktemp("mixed"), files=12, real=12)


def test_a_run_of_five_files_passes_nobody(tmp_path):
    run = mixed_run(tmp_path, files=5, real=0, each=10)
    assert "(it has 50 in 5)" in gate(run, PERFECT, "silent", 4)
    gate(run, PERFECT, PERFECT, 4)


def test_a_run_of_the_size_that_it_asks_for_passes(tmp_path):
    small = mixed_run(tmp_path / "small", files=20, real=0)
    assert "needs about 49 planted bugs in 49 separate files" in gate(small, PERFECT, PERFECT, 4)
    gate(small, PERFECT, PERFECT, 0, max_drop=0.5)
    gate(mixed_run(tmp_path / "large", files=49, real=0), PERFECT, PERFECT, 0)


def test_a_fall_on_real_bugs_fails_both_gates(mixed):
    assert gate(mixed, PERFECT, noisy("", 1, 0, 0), 1) == "new is worse on real bugs"
    said = cli("score", mixed, "--min-score", "0.9", status=1).stderr
    assert "new scores 0 on real bugs" in said
    cli("score", mixed, "--min-score", "0.9", "--gate", "old")


def test_more_noise_fails_even_a_better_reviewer(mixed):
    reason = gate(mixed, noisy("", 0, 0, 0.1), noisy("", 1, 1, 0.9), 1)
    assert "over twice the noise" in reason
    gate(mixed, noisy("", 0, 0, 0.6), noisy("", 1, 1, 0.9), 0)


def test_compare_and_score_drop_the_same_severities(mixed):
    def mild(batch):
        return [Finding(each.path, each.line, severity="low") for each in PERFECT(batch)]

    gate(mixed, PERFECT, mild, 4)
    cli("compare", mixed, "old", "new", "--fail-if-worse", "--min-severity=high", status=1)


def test_max_drop_is_checked(mixed):
    assert "needs --fail" in cli("compare", mixed, "a", "b", "--max-drop=0.1", status=2).stderr
    with pytest.raises(mutationlab.MutationLabError, match="max_drop: expected"):
        mutationlab.compare(mixed, "a", "b", fail_if_worse=True, max_drop=0)


def test_noisy_reviewers_through_the_scheduler(mixed):
    """tests/benchmarks/gating.py does this at full size."""
    same, worse, noisier = exits(mixed, ["unchanged", "real drop", "ninefold noise"], 8)
    assert same[gates.FAILED] <= same.total() / 20
    assert worse[gates.PASSED] <= worse.total() / 5
    assert noisier[gates.FAILED] >= noisier.total() * 4 / 5


def drawn(luck, files, each, old, new):
    def points(rate):
        return Fraction(sum(luck.random() < rate for _ in range(each)))

    return [(points(old), points(new), each) for _ in range(files)]


@pytest.mark.parametrize(("files", "each", "rate"), [(49, 1, 1), (130, 1, 0.55), (24, 12, 0.7)])
def test_error_rates_where_a_run_is_just_large_enough(files, each, rate):
    luck, trials, same, worse = random.Random(0), 100, Counter(), Counter()
    for _ in range(trials):
        kinds = {kind: drawn(luck, files, each, rate, rate) for kind in ("planted", "real")}
        noise = drawn(luck, files, 2, 0.1, 0.1)
        same[gates.decide(kinds, noise)[0]] += 1
        worse[gates.decide({"real": drawn(luck, files, each, rate, rate - 0.2)}, noise)[0]] += 1
    assert same[gates.FAILED] <= trials / 20 < same[gates.PASSED]
    assert worse[gates.PASSED] <= trials / 5


def test_joined_projects_show_a_smaller_gap():
    luck = random.Random(0)
    shop, api = (drawn(luck, 8, 12, 0.6, 0.6) for _ in range(2))
    assert stats.smallest_gap_shown(shop + api) < stats.smallest_gap_shown(shop) < 0.5
    assert stats.smallest_gap_shown(shop[:5]) is None


def test_a_win_allows_for_the_number_of_reviewers_but_a_gate_does_not(tmp_path):
    run = planted(tmp_path, files=7, controls=0)
    mutationlab.review(run, {"best": skilled(1), "worst": skilled(0)})
    assert mutationlab.compare(run, "best", "worst")["winner"] == "best"
    mutationlab.review(run, {"c": skilled(0), "d": skilled(0)})
    assert mutationlab.compare(run, "best", "worst")["winner"] is None
    assert "it takes p < 0.0083" in cli("compare", run, "best", "worst").stdout
    assert cli("score", run).stdout.startswith("There is no clear winner")
    cli("compare", run, "best", "worst", "--fail-if-worse", status=1)


def test_summary_pools_planted_and_real_bugs_apart(tmp_path):
    root = mixed_run(tmp_path, files=2, real=2).parent / "project"
    real = mutationlab.plant(root, tmp_path / "real", root=root, fixes="HEAD", plants=0)
    for run in (tmp_path / "run", real):
        mutationlab.review(run, noisy("", planted=1, real=0), name="a")
    pooled = json.loads(cli("summary", tmp_path / "run", real, "--json").stdout)["pooled"]
    rates = {name: each["net_catch_rate"] for name, each in pooled.items()}
    assert rates == {"a": 1, "a on real bugs": 0}


def test_who_skips_the_hard_plants_earns_no_rank(tmp_path):
    run = planted(tmp_path, files=10, controls=0)
    mutationlab.review(run, skilled(1), name="skipper", max_calls=12)
    mutationlab.review(run, grep("except Exception"), name="steady")
    said = cli("score", run, status=3).stdout
    assert "| 1. steady " in (run / "verdicts.md").read_text("utf-8")
    assert "\nskipper (incomplete) " in said
    assert list(mutationlab.score(run).reviewers) == ["steady", "skipper"]


def test_a_range_counts_in_a_new_pull_request_run_but_not_in_a_stored_one(tmp_path):
    def bot(batch):
        flagged = grep("except Exception")(batch)
        return [Finding(each.path, EXCEPT_LINE - 3, end_line=EXCEPT_LINE) for each in flagged]

    run = planted(tmp_path, files=2, mode="pr", classes="broad-except")
    mutationlab.review(run, bot)
    stored = shutil.copytree(run, tmp_path / "stored")
    assert mutationlab.score(run).reviewers["bot"].hits == 2
    assert "--max-range 10" in (run / "verdicts.md").read_text("utf-8")
    cli("check", run)
    assert mutationlab.score(run, max_range=1).reviewers["bot"].hits == 0
    manifest = load(stored / "manifest.json")
    del manifest["max_range"]
    cli("score", write(stored, {"manifest.json": json.dumps(manifest)}))
    assert figures(stored, "bot")["hits"] == 0


def test_the_cost_of_a_call_is_in_the_results(tmp_path):
    run, usage = planted(tmp_path, files=1), {"prompt_tokens": 1000, "completion_tokens": 100}
    with serving(lambda call: call.reply(completion(call.path, "[]", usage=usage))) as server:
        mutationlab.review(run, "m=openai:m", base_url=server.url, price_in=10, price_out=100)
    assert mutationlab.score(run).reviewers["m"].cost_per_call == 0.02
    assert "cost of a call" in (run / "verdicts.md").read_text("utf-8")
