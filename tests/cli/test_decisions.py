"""compare, the gates, panels and rulings."""

import itertools
import json
import re
import shutil

import pytest
from support.cli import cli, load, write
from support.projects import EXCEPT_LINE, figures, grep, planted

import mutationlab


def failing(batch):
    if "except Exception" in batch.files.get("pkg/mod0.py", ""):
        raise RuntimeError("boom")
    return grep("except Exception", "+ 1]")(batch)


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    run = planted(tmp_path_factory.mktemp("decisions"), files=14, controls=1)
    for name, reviewer in {
        "excepts": grep("except Exception"),
        "slices": grep("+ 1]"),
        "noisy": grep("except Exception", "+ 1]", "value * 2"),
        "silent": "silent",
    }.items():
        mutationlab.review(run, reviewer, name=name)
    return run


@pytest.fixture
def run(reviewed, tmp_path):
    return shutil.copytree(reviewed, tmp_path / "run")


def compared(run, *words, status=0):
    return json.loads(cli("compare", run, *words, "--json", status=status).stdout)


def test_a_clear_winner(run):
    found = compared(run, "silent", "excepts")
    assert (found["winner"], found["difference"], len(found["only_b"])) == ("excepts", 0.5, 14)
    assert found["p_value"] == 2 / 2 ** found["files"]
    assert 0 < found["interval"][0] < 0.5 < found["interval"][1]
    assert "excepts beats silent by 0.50" in cli("compare", run, "excepts", "silent").stdout


def test_equal_scores_are_too_close_to_call(run):
    for other in ("excepts", "slices"):
        found = compared(run, "excepts", other, "--fail-if-worse", status=4)
        assert (found["winner"], found["p_value"]) == (None, 1)
        assert "too close to call" in found["sentence"]


def test_a_small_gap_says_how_many_plants_would_settle_it(run):
    mutationlab.review(
        run, grep("except Exception", "rows_1[:limit + 1]", "rows_1[: limit + 1]"), name="more"
    )
    found = compared(run, "excepts", "more")
    assert (found["winner"], found["differing_files"]) == (None, 1)
    assert f"about {found['plants_needed']} plants" in found["sentence"]
    assert found["plants_needed"] >= 6 * 28


def test_a_noisy_winner_is_called_noisy(run):
    assert "much noisier" in compared(run, "excepts", "noisy")["sentence"]


def test_fail_if_worse(run):
    assert (
        "silent is worse"
        in cli("compare", run, "excepts", "silent", "--fail-if-worse", status=1).stderr
    )
    cli("compare", run, "silent", "excepts", "--fail-if-worse")


def test_errors_name_no_winner_and_pass_no_gate(run):
    mutationlab.review(run, failing)
    assert compared(run, "silent", "failing", status=3)["winner"] is None
    compared(run, "silent", "failing", "--fail-if-worse", status=1)
    assert compared(run, "silent", "failing", "--max-errors", "1")["winner"] == "failing"
    assert "incomplete" in cli("score", run, status=3).stdout
    assert (
        "--max-errors"
        in cli("score", run, "--gate", "failing", "--min-score", "0.1", status=1).stderr
    )
    cli("score", run, "--min-score", "0.1", "--max-errors", "1")


def test_gates_give_their_reason_and_spare_the_baselines(run):
    cli("score", run, "--min-score", "0.5")
    assert "excepts scores 0.5" in cli("score", run, "--min-score", "0.6", status=1).stderr
    cli("score", run, "--min-score", "0.6", "--gate", "noisy")
    assert "noisy has" in cli("score", run, "--max-noise", "1", status=1).stderr
    cli("score", run, "--min-score", "0.1", "--gate", "silent", status=1)
    said = cli("score", run, "--min-score", "0.1", "--gate", "nobody", status=2).stderr
    assert "nobody" in said


def test_a_gate_with_nobody_to_gate_does_not_pass(run):
    for name in ("excepts", "slices", "noisy"):
        (run / f"reviews/{name}.jsonl").unlink()
    assert "no reviewer to gate" in cli("score", run, "--min-score", "0.9", status=2).stderr


def test_the_scorecard_ranks_and_marks_unclear_gaps(run):
    said = cli("score", run).stdout
    ranked = re.findall(r"(?m)^\| (\d\. [^|]*) \|", (run / "verdicts.md").read_text("utf-8"))
    assert ranked == ["1. noisy", "2. excepts \\~", "3. slices", "4. silent"]
    assert said.startswith("noisy catches more bugs than excepts")
    assert "batch lines" in (run / "verdicts.md").read_text("utf-8")


def test_panels_of_reviewers(run):
    cli(
        "score",
        run,
        "--panel",
        "both=union:excepts,slices",
        "--panel",
        "majority:excepts,silent,noisy",
    )
    assert figures(run, "both")["net_catch_rate"] == 1
    vote = figures(run, "majority-excepts-silent-noisy")
    assert (vote["net_catch_rate"], vote["false_alarms"]) == (0.5, 0)
    cli("check", run)
    assert compared(run, "excepts", "both")["winner"] == "both"
    assert compared(run, "excepts", "union:excepts,slices")["difference"] == 0.5


def test_a_panel_over_repeats_and_stability(run):
    seen = []

    def wavering(batch):
        seen.append(batch.files)
        return grep("except Exception", *["+ 1]"] * (seen.count(batch.files) == 1))(batch)

    mutationlab.review(run, wavering, repeats=3)
    found = mutationlab.score(
        run, panels=["most=majority:wavering", "any=union:wavering"]
    ).reviewers
    assert (found["wavering"].net_catch_rate, found["wavering"].stability) == (0.6667, 0.5)
    assert (found["most"].net_catch_rate, found["any"].net_catch_rate) == (0.5, 1)
    assert compared(run, "excepts", "wavering")["difference"] == 0.1667


def test_a_failed_member_fails_the_panel(run):
    mutationlab.review(run, failing)
    assert mutationlab.score(run, panels="p=union:failing,excepts").reviewers["p"].errors == 1


def test_rulings(run):
    before = mutationlab.score(run).reviewers["noisy"].false_alarms
    rulings = f"""
        [[right]]
        path = "./pkg/mod1.py"
        line = 12
        reason = "overflows"
        [[strike]]
        path = "pkg/mod2.py"
        line = {EXCEPT_LINE}
        reason = "load never fails"
    """
    write(run, {"rulings.toml": rulings})
    cli("check", run, status=1)
    assert "1 plant struck, and 1 finding" in cli("score", run).stdout
    metrics = load(run / "metrics.json")
    assert (metrics["planted"], metrics["struck"], metrics["ruled_right"]) == (27, 1, 1)
    assert (figures(run, "noisy")["false_alarms"], figures(run, "noisy")["right_findings"]) == (
        before - 1,
        1,
    )
    assert (figures(run, "excepts")["hits"], figures(run, "silent")["misses"]) == (13, 27)
    for name in ("verdicts.md", "report.html"):
        assert all(
            reason in (run / name).read_text("utf-8")
            for reason in ("overflows", "load never fails")
        )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[[strike]]\npath = "pkg/mod2.py"\nline = 7', "reason"),
        ('[[strike]]\npath = "pkg/mod2.py"\nline = 8\nreason = "x"', "no such plant"),
        ('[[right]]\npath = "pkg/nope.py"\nline = 8', "no batch"),
        ('[[right]]\npath = "pkg/mod2.py"\nline = "8"', "whole number"),
        ("[[strikes]]", "did you mean strike?"),
        ("format = 2", "newer"),
    ],
)
def test_a_bad_ruling_is_refused(run, text, said):
    with pytest.raises(mutationlab.MutationLabError, match=f"rulings.toml.*{said}"):
        mutationlab.score(write(run, {"rulings.toml": text}))


def test_a_lead_that_chance_explains_wins_nothing(run):
    """Five files give p = 0.0625, and six give 0.031."""
    for name in ("slices", "noisy"):
        (run / f"reviews/{name}.jsonl").unlink()
    for files, winner in ((5, None), (6, "some")):
        needles = [f"rows_{n}[: limit + 1]" for n in range(files)]
        mutationlab.review(run, grep(*needles), name="some", fresh=True)
        found = compared(run, "silent", "some")
        assert (found["differing_files"], found["winner"]) == (files, winner)


def test_reviews_that_were_never_made_decide_nothing(run):
    mutationlab.review(run, grep("except Exception"), name="late", max_calls=0)
    found = compared(run, "excepts", "late", "--max-errors", "999", status=3)
    assert (found["winner"], found["plants"], found["unasked"]) == (None, 0, 28)
    cli("score", run, "--gate", "late", "--max-noise", "5", "--max-errors", "999", status=1)
    mutationlab.review(run, grep("except Exception"), name="late", max_calls=20)
    found = compared(run, "excepts", "late", "--max-errors", "999", "--fail-if-worse", status=4)
    assert (found["winner"], found["difference"]) == (None, 0)
    assert 0 < found["plants"] == 28 - found["unasked"] < 28


def test_a_gate_says_when_the_run_is_too_small_to_show_it(run, tmp_path):
    assert "note" not in cli("score", run, "--gate", "noisy", "--min-score", "0.5").stderr
    assert "interval starts" in cli("score", run, "--gate", "excepts", "--min-score", "0.5").stderr
    tiny = planted(tmp_path / "tiny", files=1, classes="broad-except")
    mutationlab.review(tiny, grep("except Exception"))
    said = cli("score", tiny, "--min-score", "0.8", "--max-noise", "2").stderr
    assert "too few files" in said
    assert "42 lines cannot show that" in said


def test_a_strike_chooses_among_the_plants_of_one_line(tmp_path):
    line = "def f(rows, limit, x):\n    return rows[:limit], x.lower() == 'ab'\n"
    root = write(tmp_path / "p", {"a.py": line})
    run = mutationlab.plant(root, tmp_path / "run", root=root)
    mutationlab.review(run, "silent")
    strike = "[[strike]]\npath = 'a.py'\nline = 2\nreason = 'x'\n"
    with pytest.raises(mutationlab.MutationLabError, match="add class or batch"):
        mutationlab.score(write(run, {"rulings.toml": strike}))
    for plant, other in itertools.permutations(load(run / "key.json")["plants"]):
        for field in ("class", "batch"):
            write(run, {"rulings.toml": f"{strike}{field} = '{plant[field]}'"})
            assert list(mutationlab.score(run).reviewers["silent"].by_class) == [other["class"]]


def test_a_gate_at_zero_still_fails_a_reviewer_below_it(run):
    mutationlab.review(run, grep("except KeyError"), name="backwards")
    cli("score", run, "--gate", "backwards", "--min-score", "0", status=1)
