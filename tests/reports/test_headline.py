"""The sentences that every report opens with, and the terminal's scorecard."""

import itertools
import json

import pytest
from support.cli import cli, load, write
from support.projects import figures, grep, planted
from support.skilled import skilled

import mutationlab
from mutationlab import Finding

EXCEPTS, SLICES = grep("except Exception"), grep("limit + 1")


def down(batch):
    raise ConnectionError("the server is down")


def opening(run, *words, status=0):
    """The scorecard's first paragraph, with which verdicts.md must open too."""
    printed = cli("score", run, *words, status=status).stdout
    sentences = " ".join(printed.partition("\n\n")[0].split())
    markdown = (run / "verdicts.md").read_text("utf-8").split("\n")[2]
    assert markdown.replace("&lt;", "<") == sentences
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
            "b beats a: it caught 20 of 20 planted bugs, and a caught 10. "
            "A gap this large is unlikely to be luck (p = 0.002).",
        ),
        (
            {"a": grep("except Exception", "[:limit]"), "b": SLICES},
            "b beats a: on 20 planted bugs, it has a net catch rate of 0.50, and a has 0.00.",
        ),
        (
            {"a": EXCEPTS, "b": grep("except Exception", "limit + 1", "value * 2")},
            "b beats a: it caught 20 of 20 planted bugs, and a caught 10, but b is much noisier.",
        ),
        (
            {"a": EXCEPTS, "b": SLICES, "c": skilled(0)},
            "There is no clear winner among 3 reviewers: a caught 10 of 20 planted bugs, "
            "and b caught 10. They score the same",
        ),
        (
            {"a": EXCEPTS, "b": grep("except Exception", "rows_1[: limit + 1]")},
            "There is no clear winner: b caught 11 of 20 planted bugs, and a caught 10. "
            "That gap could be luck (p = 1.000), and about",
        ),
    ],
)
def test_complete_runs(run, reviewers, expected):
    mutationlab.review(run, reviewers)
    assert opening(run).startswith(expected)


def test_a_small_run_says_what_gap_it_could_miss(run):
    mutationlab.review(run, {"a": EXCEPTS, "b": SLICES})
    assert "a gap under about 0.62 may well go unseen" in cli("score", run).stdout


def test_a_panel_does_not_headline(run):
    mutationlab.review(run, {"a": EXCEPTS, "b": SLICES})
    assert opening(run, "--panel=union:a,b").startswith("There is no clear winner: a caught 10")


def test_a_reviewer_that_only_failed_is_no_result_and_no_loser(run):
    mutationlab.review(run, "silent")
    mutationlab.review(run, down)
    assert opening(run, status=3).startswith("There is no result yet: down has 6 failed reviews")
    mutationlab.review(run, EXCEPTS, name="a")
    said = opening(run, status=3)
    assert said.startswith("a caught 10 of 20")
    assert said.endswith("; down did not finish, so the ranking may change.")
    assert "down -" in (run / "scorecard.svg").read_text("utf-8")


def test_a_run_that_was_cut_short_and_then_settled(run):
    reviewers = {"a": skilled(0), "b": skilled(1)}
    mutationlab.review(run, reviewers, until_settled=True, max_calls=12)
    assert opening(run, status=3) == (
        "There is no winner yet: b caught 4 of the 4 planted bugs that both were asked about, and "
        "a caught 0. That is not final, since b and a each have 24 reviews not yet asked for."
    )
    mutationlab.review(run, reviewers, until_settled=True)
    said = opening(run)
    assert said.startswith("b beats a: it caught 16 of the 16 planted bugs that both were asked")
    assert (
        "by the stopping rule), but a gap that is found by stopping early tends to be over" in said
    )


def test_false_alarms_do_not_grow_with_repeats(run):
    calls = itertools.count()

    def wandering(batch):
        return [Finding(path, 1 + next(calls) % 5) for path in batch.files]

    mutationlab.review(run, wandering, repeats=3)
    row = next(x for x in cli("score", run).stdout.splitlines() if x.startswith("1. "))
    assert figures(run, "wandering")["false_alarms"] > 10
    assert row.split()[-5:-1] == ["0", "of", "20", "10"]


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
    first = next(n for n, line in enumerate(lines) if line.startswith("reviewer ")) + 1
    rows = lines[first : first + len(load(run / "metrics.json")["reviewers"])]
    names = [row.lstrip("0123456789. ").split()[0] for row in rows]
    assert len(set(names)) == len(names) >= 2
