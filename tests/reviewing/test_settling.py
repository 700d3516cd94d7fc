"""`--until-settled`."""

import json
import math

import pytest
from support.cli import cli
from support.projects import figures, planted, plants
from support.skilled import skilled

import mutationlab
from mutationlab import MutationLabError

BETS = [sign * bet for bet in (0.1, 0.25, 0.45, 0.65, 0.85) for sign in (1, -1)]


def compared(run, a="a", b="b", status=0):
    return json.loads(cli("compare", run, a, b, "--json", status=status).stdout)


def figures_of(run, name):
    return mutationlab.score(run).reviewers[name]


def calls(run):
    texts = (path.read_text(encoding="utf-8") for path in (run / "reviews").glob("*.jsonl"))
    return sum(text.count('"batch":') for text in texts)


@pytest.fixture
def run(tmp_path):
    return planted(tmp_path, files=40, controls=0)


def test_a_clear_gap_stops_the_run_which_is_then_complete(run):
    mutationlab.review(run, {"a": skilled(0), "b": skilled(1)}, until_settled=True)
    # Eight files in a row are the first to bring the mean wealth to 20, and a round has two.
    assert calls(run) == 2 * 8 * 3
    printed = cli("score", run, "--gate=b", "--min-score=0.9").stdout
    assert "stopped after 16 of 80 plants" in printed
    assert "tends to be overstated" in " ".join(printed.split())
    b = figures(run, "b")
    assert (b["complete"], b["net_catch_rate"], b["errors"], b["settled_on"]) == (True, 1, 0, 16)
    assert b["verdicts"].count("NOT-ASKED") == 64
    found = compared(run)
    assert (found["winner"], found["test"], found["plants"]) == ("b", "sequential", 16)
    assert found["p_value"] == pytest.approx(10 / math.fsum((1 + bet) ** 8 for bet in BETS))
    assert "overstated" in found["sentence"]
    cli("compare", run, "b", "a", "--fail-if-worse", status=1)
    cli("check", run)


def test_asking_again_calls_nothing_and_plain_reviews_finish_the_run(run):
    reviewers = {"a": skilled(0), "b": skilled(1)}
    mutationlab.review(run, reviewers, until_settled=True, jobs=4)
    made = calls(run)
    mutationlab.review(run, reviewers, until_settled=True, jobs=4)
    assert calls(run) == made < 90
    assert figures_of(run, "a").settled_on == figures_of(run, "b").settled_on >= 16
    mutationlab.review(run, reviewers, max_calls=12)
    assert compared(run)["winner"] == "b"
    for shard in (1, 2):
        mutationlab.review(run, reviewers, shard=(shard, 2))
    found = compared(run)
    assert (found["plants"], found["test"], found["stopped_early"]) == (80, "sequential", False)


def test_a_run_that_never_settles_is_still_judged_by_the_stopping_rule(run):
    mutationlab.review(run, {"a": skilled(0.5, "a"), "b": skilled(0.5, "b")}, until_settled=True)
    found = compared(run)
    assert (found["winner"], found["plants"], found["test"]) == (None, 80, "sequential")


def test_a_budget_and_a_second_sitting_settle_where_one_would(run):
    reviewers = {"a": skilled(0), "b": skilled(1)}
    mutationlab.review(run, reviewers, until_settled=True, max_calls=21)
    assert compared(run, status=3)["winner"] is None
    mutationlab.review(run, reviewers, until_settled=True)
    assert (compared(run)["plants"], calls(run)) == (16, 48)


def test_one_reviewer_is_set_against_a_saved_one_whose_journal_stays(run):
    mutationlab.review(run, "silent")
    mutationlab.review(run, skilled(1), name="a")
    before = (run / "reviews/a.jsonl").read_bytes()
    mutationlab.review(run, skilled(0), name="b", until_settled=True)
    assert (run / "reviews/a.jsonl").read_bytes() == before
    assert (compared(run)["winner"], compared(run)["plants"]) == ("a", 16)
    assert compared(run, "a", "silent")["test"] == "sign-flip"
    with pytest.raises(MutationLabError, match="--against with one of a, b"):
        mutationlab.review(run, skilled(0), name="c", until_settled=True)


def test_it_stops_where_the_saved_reviewer_did(run, caplog):
    mutationlab.review(run, {"a": skilled(0), "b": skilled(1)}, until_settled=True)
    mutationlab.review(run, skilled(1), name="c", until_settled=True, against="b")
    assert calls(run) == 3 * 24
    assert "no more reviews to compare with" in caplog.text
    assert not mutationlab.score(run).reviewers["c"].complete


def test_failures_do_not_make_a_winner_and_are_tried_again_first(run, tmp_path):
    def mended_later(batch):
        if not any("Exception" in text for text in batch.files.values()):
            return skilled(1)(batch)
        (tmp_path / "mended").stat()
        return skilled(1)(batch)

    reviewers = {"a": mended_later, "b": skilled(1)}
    mutationlab.review(run, reviewers, until_settled=True)
    assert calls(run) < 240
    assert compared(run, status=3)["leader"] is None
    (tmp_path / "mended").touch()
    mutationlab.review(run, reviewers, until_settled=True)
    found = compared(run)
    assert (found["winner"], found["plants"]) == (None, len(plants(run)))


def test_the_command_line_ends_well_on_a_settled_run(tmp_path):
    root = planted(tmp_path, files=30).parent / "project"
    words = ["--reviewer=silent", "--reviewer=rules", "--until-settled", "--controls=0"]
    printed = cli("run", ".", "--out=../other", "--seed=s", *words, cwd=root).stdout
    assert "rules and silent stopped after" in printed
    again = cli("review", tmp_path / "other", *words[:3]).stdout
    assert "not needed" in again
    assert "Settled" in again


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--reviewer=rules"], "needs a second --reviewer"),
        (["--reviewer=rules", "--against=nobody"], "no saved reviewer 'nobody'"),
        (["--reviewer=rules", "--reviewer=silent", "--reviewer=flag-all"], "give two"),
        (["--reviewer=rules", "--reviewer=silent", "--shard=1/2"], "cannot go with --shard"),
        (["--reviewer=rules", "--reviewer=silent", "--key=gone.json"], "no such key"),
    ],
)
def test_what_cannot_be_settled_is_refused_before_any_call(tmp_path, words, cause):
    run = planted(tmp_path)
    assert cause in cli("review", run, "--until-settled", *words, status=2).stderr
    assert not calls(run)


def test_a_stop_hides_no_review_and_no_failure_from_before(run):
    last = json.loads((run / "about.json").read_text())["rounds"][-1]
    blocked = next(plant["path"] for plant in plants(run) if plant["batch"] in last)

    def fails_on_one_file(batch):
        assert blocked not in batch.files
        return skilled(1)(batch)

    mutationlab.review(run, fails_on_one_file, name="a")
    mutationlab.review(run, {"a": fails_on_one_file, "b": skilled(0)}, until_settled=True)
    a = figures_of(run, "a")
    assert (a.complete, a.failed_reviews, a.hits, a.settled_on) == (False, 3, 78, None)
    assert figures_of(run, "b").settled_on == 16
    assert calls(run) == 120 + 3 + 24


def test_a_strike_that_takes_the_evidence_away_opens_the_question_again(run):
    reviewers = {"a": skilled(0), "b": skilled(1)}
    mutationlab.review(run, reviewers, until_settled=True)
    first = json.loads((run / "about.json").read_text())["rounds"][0]
    strikes = (
        f'[[strike]]\npath = "{plant["path"]}"\nline = {plant["line"]}\nreason = "Harmless."\n'
        for plant in plants(run)
        if plant["batch"] in first
    )
    (run / "rulings.toml").write_text("".join(strikes))
    assert "review both again with --until-settled" in compared(run)["sentence"]
    mutationlab.review(run, reviewers, until_settled=True)
    assert compared(run)["winner"] == "b"
