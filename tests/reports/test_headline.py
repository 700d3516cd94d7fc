"""The sentences that every report opens with, and the terminal's scorecard."""

import itertools
import json

import pytest
from support.cli import cli, load, write
from support.projects import grep, planted
from support.skilled import skilled

import mutationlab
from mutationlab import Finding

EXCEPTS, SLICES = grep("except Exception"), grep("limit + 1")


def down(batch):
    raise ConnectionError("the server is down")


def opening(run, *words, status=0):
    """The sentences with which verdicts.md opens, as the scorecard must too."""
    printed = cli("score", run, *words, status=status).stdout
    sentences = (run / "verdicts.md").read_text("utf-8").split("\n")[2].replace("&lt;", "<")
    assert " ".join(printed.split()).startswith(sentences)
    return sentences


@pytest.fixture
def run(tmp_path):
    return planted(tmp_path, files=10, controls=0)


@pytest.mark.parametrize(
    ("reviewers", "expected"),
    [
        (
            {"a": grep("no such line"), "silent": "silent", "flag-all": "flag-all"},
            "a caught 0 of 20 planted bugs, which is a net catch rate of 0.00. On more such bugs",
        ),
        ({"silent": "silent"}, "silent caught 0 of 20 planted bugs"),
        (
            {"a": grep("except Exception", "[:limit]")},
            "a caught 10 of 20 planted bugs, and flagged only the clean code for 10, "
            "which is a net catch rate of 0.00.",
        ),
        (
            {"a": EXCEPTS, "b": skilled(1)},
            "b catches more bugs than a: 100% against 50% (p = 0.002).",
        ),
        (
            {"a": grep("except Exception", "[:limit]"), "b": SLICES},
            "b catches more bugs than a: 50% against 0%",
        ),
        (
            {"a": EXCEPTS, "b": grep("except Exception", "limit + 1", "value * 2")},
            "b catches more bugs than a: 100% against 50% (p = 0.002), but it is much noisier.",
        ),
        (
            {"a": EXCEPTS, "b": SLICES, "c": skilled(0)},
            "There is no clear winner among 3 reviewers: a catches 50% and b 50% "
            "(p = 1.000). They score the same",
        ),
        (
            {"a": EXCEPTS, "b": grep("except Exception", "rows_1[: limit + 1]")},
            "There is no clear winner: b catches 55% and a 50% (p = 1.000). "
            "That gap could be luck, and about",
        ),
    ],
)
def test_complete_runs(run, reviewers, expected):
    mutationlab.review(run, reviewers)
    assert opening(run).startswith(expected)


def test_a_small_run_says_what_gap_it_could_miss(run):
    mutationlab.review(run, {"a": EXCEPTS, "b": SLICES})
    assert "gaps of about 62 points or more" in cli("score", run).stdout


def test_a_panel_does_not_headline(run):
    mutationlab.review(run, {"a": EXCEPTS, "b": SLICES})
    assert opening(run, "--panel=union:a,b").startswith("There is no clear winner: a catches 50%")


def test_a_reviewer_that_only_failed_is_no_result_and_no_loser(run):
    mutationlab.review(run, "silent")
    mutationlab.review(run, down)
    assert opening(run, status=3).startswith("There is no result yet: down has 6 failed reviews")
    mutationlab.review(run, EXCEPTS, name="a")
    said = opening(run, status=3)
    assert said.startswith("a caught 10 of 20")
    assert said.endswith(". down did not finish, so the ranking may change.")
    assert "down -" in (run / "scorecard.svg").read_text("utf-8")


def test_a_run_that_was_cut_short_and_then_settled(run):
    reviewers = {"a": skilled(0), "b": skilled(1)}
    mutationlab.review(run, reviewers, until_settled=True, max_calls=12)
    assert opening(run, status=3) == (
        "There is no winner yet: b catches 100% and a 0% on the 4 planted bugs that both were "
        "asked about (p = 0.779, by the stopping rule). "
        "That is not final, since b and a each have 24 reviews not yet asked for."
    )
    mutationlab.review(run, reviewers, until_settled=True)
    said = opening(run)
    assert said.startswith("b catches more bugs than a: 100% against 0% on the 16 planted bugs")
    assert "tends to be overstated" in " ".join(cli("score", run).stdout.split())


def test_false_alarms_do_not_grow_with_repeats(run):
    calls = itertools.count()

    def wandering(batch):
        return [Finding(path, 1 + next(calls) % 5) for path in batch.files]

    mutationlab.review(run, wandering, repeats=3)
    assert mutationlab.score(run).reviewers["wandering"].false_alarms > 10
    assert "| 0 of 20 | 10 |" in (run / "verdicts.md").read_text("utf-8")


def test_a_run_names_its_project_and_an_older_one_its_folders(run):
    mutationlab.review(run, "silent")
    about = load(run / "about.json")
    assert about.pop("project") == "project"
    assert "10 files of project," in cli("score", run).stdout
    write(run, {"about.json": json.dumps(about)})
    assert "10 files of pkg," in cli("score", run).stdout


@pytest.mark.parametrize(("name", "status"), [("compared", 0), ("crowded", 0), ("troubled", 3)])
def test_the_scorecard_fits_100_columns_and_keeps_names_distinct(request, name, status):
    run = request.getfixturevalue(name)
    *lines, _ = cli("score", run, status=status).stdout.splitlines()
    assert max(map(len, lines)) <= 100
    first = (
        next(n for n, line in enumerate(lines) if line.split()[:1] == ["caught"] and line[0] == " ")
        + 1
    )
    rows = lines[first : first + len(load(run / "metrics.json")["reviewers"])]
    names = [row.split()[0] for row in rows]
    assert len(set(names)) == len(names) >= 2
