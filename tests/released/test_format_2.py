"""What users stored with release 0.2 opens, checks, and resumes without paying again."""

import json
import re
import shutil

import pytest
from support import released, released_2
from support.cli import cli, load, write
from support.forges import forge_serving
from support.projects import batch_count, figures, tree
from support.released import assert_holds
from support.server import serving
from support.tools import tool

import mutationlab

STORED = released.FOLDER / "format-2"
PATH = {"PATH": released.PATH}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return released_2.sources(tmp_path_factory.mktemp("released") / "project")


def copy_of(name, tmp_path):
    return shutil.copytree(STORED / name, tmp_path / name)


def reviews_in(run):
    journals = tree(run / "reviews").items()
    return {name: data.count(b'"batch"') for name, data in journals if name.endswith(".jsonl")}


def assert_scores_as_saved(run):
    cli("score", run, *released_2.SCORES.get(run.name, ()))
    saved = load(STORED / run.name / "metrics.json")
    for each in () if saved["planted"] else saved["reviewers"].values():
        each.update(each["real_bugs"])  # What its reports showed.
    assert_holds(load(run / "metrics.json"), saved)


@pytest.mark.parametrize("name", released_2.PLANTS)
def test_it_checks_and_is_not_planted_again(name, root, tmp_path):
    run = copy_of(name, tmp_path)
    assert "No drift" in cli("check", run).stdout
    assert "Already planted" in cli(*released_2.PLANTS[name], "--out", run, cwd=root).stdout
    assert tree(run / "batches") == tree(STORED / name / "batches")


@pytest.mark.parametrize(
    "stored", ["format-1/half-reviewed", "format-2/forge", "format-2/half-model", "format-2/replay"]
)
def test_check_names_each_figure_that_was_changed(stored, tmp_path):
    def changed(figures, place):
        for name, value in figures.items():
            if isinstance(value, dict):
                yield from changed(value, f"{place}.{name}")
            else:
                figures[name] = 0.77
                yield f"{place}.{name}"

    run = shutil.copytree(released.FOLDER / stored, tmp_path / "run")
    saved = load(run / "metrics.json")
    places = list(changed(saved["reviewers"], "reviewers"))
    (run / "metrics.json").write_text(json.dumps(saved), "utf-8")
    said = cli("check", run, status=1).stdout
    assert sorted(re.findall(r"metrics.json: (.*) is 0.77", said)) == sorted(places)


@pytest.mark.parametrize("name", released_2.LOCAL)
def test_a_finished_run_makes_no_call_and_scores_the_same(name, root, tmp_path):
    run = copy_of(name, tmp_path)
    said = cli("review", run, *released_2.LOCAL[name], cwd=root, env=PATH).stdout
    kept = re.findall(r"(\d+) of \1 reviews done, \1 kept from before", said)
    assert len(kept) == len(reviews_in(run))
    assert reviews_in(run) == reviews_in(STORED / name)
    assert_scores_as_saved(run)


def test_it_resumes_where_a_patch_of_then_is_no_plant_today(root, tmp_path):
    run = copy_of("from", tmp_path)
    plan = load(run / "plan.json")
    plan["sources"]["the set of plants of --from"] = "of one more patch"
    (run / "plan.json").write_text(json.dumps(plan))
    assert "Already planted" in cli(*released_2.PLANTS["from"], "--out", run, cwd=root).stdout


def test_what_a_context_holds_and_today_withholds_is_not_shown(root, tmp_path, monkeypatch):
    run, seen = tmp_path / "run", set()
    source = shutil.copytree(root / "pkg", tmp_path / "project/pkg").parent
    write(source, {"id_rsa": "private", "notes.txt": "public"})
    with monkeypatch.context() as as_then:
        as_then.setattr("mutationlab.project.visible.may_show", lambda *_, **__: True)
        cli(*released_2.SMALL, "--context", "--out", run, cwd=source)
    assert [*run.glob("context/*/id_rsa")]
    mutationlab.review(run, lambda batch: seen.update(batch.context) or [], name="spy")
    cli("export", run, "--out", tmp_path / "readers")
    assert {"notes.txt", "id_rsa"} & seen == {"notes.txt"}
    assert not [*tmp_path.glob("readers/**/id_rsa")]


def test_a_half_finished_command_is_called_only_for_the_rest(root, tmp_path):
    run = copy_of("half-command", tmp_path)
    cli("review", run, *released_2.COMMAND, cwd=root, env=PATH)
    assert len((root / "calls.log").read_bytes()) == batch_count(run) - 3
    cli("score", run)
    assert figures(run, "counted")["verdicts"] == ["HIT", "MISS"] * 2


def test_a_script_that_was_edited_since_is_refused(root, tmp_path):
    run, edited = copy_of("half-command", tmp_path), shutil.copytree(root, tmp_path / "edited")
    (edited / "counted.py").write_text("print('[]')")
    said = cli("review", run, *released_2.COMMAND, cwd=edited, env=PATH, status=2).stderr
    assert "changed (counted.py)" in said


def test_a_programs_reviews_are_reused_once_its_code_is_recorded(root, tmp_path):
    old, new = copy_of("half-command", tmp_path), copy_of("half-command", tmp_path / "new")
    shutil.rmtree(new / "reviews")

    def review(run, *more, status=0):
        words = (*released_2.COMMAND, "--sandbox", "none", *more)
        return cli("review", run, *words, cwd=root, env=PATH, status=status)

    assert "no record of its code" in review(new, "--reuse", old, "--dry-run").stderr
    review(old, "--max-calls", "0", status=3)
    assert "3 to reuse" in review(new, "--reuse", old, "--dry-run").stdout


def test_a_half_finished_model_pays_only_for_the_rest_at_its_prompt_and_prices(tmp_path):
    run = copy_of("half-model", tmp_path)
    with serving(released.find_excepts) as server:
        cli("review", run, *released_2.model(server))
    assert len(server.requests) == batch_count(run) - 3
    header = json.loads((run / "reviews/tiny.jsonl").read_text("utf-8").partition("\n")[0])
    for request in server.requests:
        assert request.body["messages"][0]["content"].startswith(header["reviewer"]["prompt"])
        assert "tools" not in request.body
    cli("score", run)
    assert figures(run, "tiny")["verdicts"] == ["HIT", "MISS"] * 2
    assert figures(run, "tiny")["cost"] == pytest.approx(batch_count(run) * 0.00036, abs=1e-4)


def test_a_half_finished_bot_gets_only_the_other_pull_requests(tmp_path):
    run = copy_of("forge", tmp_path)
    with forge_serving(tmp_path / "host", "github") as forge:
        cli("review", run, *forge.flags, env=forge.env, cwd=tmp_path)
    assert len(forge.requests) == batch_count(run) - 2
    cli("score", run)
    assert sorted(figures(run, "bot")["verdicts"]) == ["HIT", "MISS"]


def test_answers_are_kept_and_score_the_same(tmp_path):
    run, reading = copy_of("answers", tmp_path), copy_of("reading", tmp_path)
    cli("review", run, "--reviewer", f"team=answers:{reading}")
    assert reviews_in(run) == reviews_in(STORED / "answers")
    assert_scores_as_saved(run)


def test_authored_plants_are_not_paid_for_again_and_can_be_planted(root, tmp_path):
    tool("bwrap")
    folder = copy_of("authored", tmp_path)
    with serving() as server:
        cli(*released_2.AUTHOR, "--base-url", server.url, "--out", folder, cwd=root)
    assert not server.requests
    cli("plant", "checkout", "--from", folder, "--out", tmp_path / "run", cwd=root)
    assert [plant["proof"] for plant in load(tmp_path / "run/key.json")["plants"]] == ["witness"]
