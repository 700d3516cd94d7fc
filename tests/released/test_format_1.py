"""What users stored with a release, and programs that they wrote against it, keep working."""

import json
import re
import shutil

import pytest
from support import released
from support.cli import REPO, cli, load
from support.projects import batch_count, figures, project, tree
from support.released import assert_holds
from support.server import serving

STORED = released.FOLDER / "format-1"
SCORED = {
    "files": ("--panel", "vote=majority:rules,slices,finder"),
    "pull-requests": (),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return released.sources(tmp_path_factory.mktemp("released"))


def copy_of(name, tmp_path):
    return shutil.copytree(STORED / name, tmp_path / name)


@pytest.mark.parametrize("name", [*SCORED, "half-reviewed"])
def test_a_released_run_checks(name):
    assert "No drift" in cli("check", STORED / name).stdout


@pytest.mark.parametrize("name", SCORED)
def test_a_released_run_resumes_with_no_call_and_scores_the_same(name, root, tmp_path):
    run = copy_of(name, tmp_path)
    assert "Already planted" in cli(*released.PLANTS[name], "--out", run, cwd=root).stdout
    said = cli("review", run, *released.LOCAL, cwd=root, env={"PATH": released.PATH}).stdout
    assert len(re.findall(r"(\d+) of \1 reviews done, \1 kept from before", said)) == 3
    for journal, saved in tree(STORED / name / "reviews").items():
        assert (run / "reviews" / journal).read_bytes().count(b'"batch"') == saved.count(b'"batch"')
    cli("score", run, *SCORED[name])
    assert_holds(load(run / "metrics.json"), load(STORED / name / "metrics.json"))
    assert figures(run, "finder")["hits"] + figures(run, "slices")["hits"] > 0


def test_a_half_finished_model_run_pays_only_for_the_rest(tmp_path):
    run = copy_of("half-reviewed", tmp_path)
    with serving(released.find_excepts) as server:
        cli("review", run, "--reviewer", "openai:tiny", "--base-url", server.url)
    assert len(server.requests) == batch_count(run) - 3
    header = json.loads((run / "reviews/tiny.jsonl").read_text("utf-8").partition("\n")[0])
    for request in server.requests:
        assert request.body["messages"][0]["content"].startswith(header["reviewer"]["prompt"])
    cli("score", run)
    assert figures(run, "tiny")["verdicts"] == ["HIT", "MISS"] * 2


def test_the_manuals_program(tmp_path, monkeypatch, capsys):
    (program,) = re.findall(
        r"(?s)```python\n(.*?)```", (REPO / "docs/formats.md").read_text("utf-8")
    )
    monkeypatch.chdir(project(tmp_path / "src").parent)
    exec(program, {"__name__": "__main__"})
    assert capsys.readouterr().out == "0.0\n"


def test_a_figure_that_a_corrected_rule_moves_is_drift_until_scored_again(tmp_path):
    said = cli("check", STORED / "guessers", status=1).stdout
    assert "reviewers.stacker.verdicts[0] is" in said
    assert "reviewers.fifths.verdicts[0] is" in said
    run = copy_of("guessers", tmp_path)
    cli("score", run, "--tolerance", "2")
    assert (
        figures(run, "stacker")["verdicts"] == figures(run, "fifths")["verdicts"] == ["CRIED-WOLF"]
    )
    cli("check", run)
