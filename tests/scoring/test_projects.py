"""A folder with a run for each project gives one verdict."""

import json
import re
import shutil

import pytest
from support.cli import cli, load, write
from support.gating import mixed_run
from support.projects import EXCEPT_LINE, MODULE, TWO_CLASSES, plants
from support.server import serving
from support.skilled import skilled

import mutationlab


def folder_of(tmp_path, files=8, names=("api", "shop"), **settings):
    """The projects have one folder name, the same paths and the same seed."""
    settings = {"plants": "all", "seed": "s", "classes": TWO_CLASSES, "controls": 0, **settings}
    for number, name in enumerate(names):
        texts = {f"pkg/m{n}.py": MODULE.format(n=100 * number + n) for n in range(files)}
        root = write(tmp_path / name / "src", texts)
        mutationlab.plant(root, tmp_path / "all" / name, root=root, **settings)
    return tmp_path / "all"


def only_in_api(batch):
    return (
        []
        if any(re.search(r"Module 1\d\d", text) for text in batch.files.values())
        else skilled(1)(batch)
    )


def reviewed(run, name):
    lines = (run / "reviews" / f"{name}.jsonl").read_text().splitlines()
    return {json.loads(line).get("batch") for line in lines} - {None}


@pytest.mark.parametrize("settings", [{}, {"plants_per_batch": 2, "mode": "pr", "context": True}])
def test_one_verdict_with_each_project_beside_it(tmp_path, settings):
    folder = folder_of(tmp_path, 12, **settings)
    mutationlab.review(folder, {"half": only_in_api, "whole": skilled(1), "none": "silent"})
    printed = cli("score", folder).stdout
    assert printed.startswith("whole catches more bugs than half: 100% against 50%")
    assert re.search(r"\napi +100% +100%\nshop +100% +0%\n", printed)
    half = load(folder / "metrics.json")["reviewers"]["half"]
    assert (half["plants"], half["net_catch_rate"], half["complete"]) == (48, 0.5, True)
    assert {n: p["net_catch_rate"] for n, p in half["by_project"].items()} == {"api": 1, "shop": 0}
    assert f"shop/pkg/m0.py:{EXCEPT_LINE}" in (folder / "verdicts.md").read_text()
    assert mutationlab.score(folder / "api").reviewers["half"].net_catch_rate == 1
    cli("check", folder)
    cli("compare", folder, "none", "whole", "--fail-if-worse")
    assert mutationlab.compare(folder, "whole", "none", fail_if_worse=True)["gate"]["status"] == 1
    (folder / "shop/reviews/half.jsonl").unlink()
    cli("check", folder, status=1)
    assert not mutationlab.score(folder).reviewers["half"].complete


@pytest.mark.parametrize("cap", [{"max_calls": 15}, {"max_cost": 1.55, "jobs": 3}])
def test_one_budget_ends_on_the_same_whole_pairs_of_every_project(tmp_path, cap):
    folder = folder_of(tmp_path, plants_per_batch=2)
    with serving(lambda call: call.say()) as server:
        models = ["a=ollama:m", "b=ollama:n"]
        how = {"base_url": server.url, "price_in": 1000, "price_out": 0}
        mutationlab.review(folder, models, **how, **cap)
        for run in (folder / "api", folder / "shop"):
            done = reviewed(run, "a")
            assert done
            assert done == reviewed(run, "b")
            assert all((each["batch"] in done) == (each["twin"] in done) for each in plants(run))
        spent = sum(each.cost for each in mutationlab.score(folder).reviewers.values())
        assert spent == pytest.approx(1.2)
        mutationlab.review(folder, models, **how)
    a = mutationlab.score(folder).reviewers["a"]
    assert (a.complete, a.cost, a.cost_per_call) == (True, pytest.approx(1.6), 0.1)


def test_the_projects_settle_one_question_together(tmp_path):
    folder = folder_of(tmp_path, files=24, plants_per_batch=2)
    for _ in range(2):
        mutationlab.review(folder, {"a": skilled(1), "b": skilled(0)}, until_settled=True)
        found = mutationlab.compare(folder, "a", "b")
        assert (found["winner"], found["stopped_early"], found["plants"]) == ("a", True, 32)
    assert len(reviewed(folder / "api", "a")) == len(reviewed(folder / "shop", "b"))


def test_rulings_hold_for_one_project_from_either_place(tmp_path):
    folder = folder_of(tmp_path, files=2)
    strike = '[[strike]]\npath = "{}"\nline = 7\nreason = "harmless"\n'
    right = '[[right]]\npath = "api/pkg/m0.py"\nline = 1\n'
    rulings = {"rulings.toml": strike.format("shop/pkg/m0.py") + right}
    mutationlab.review(folder, "silent")
    write(folder, rulings | {"api/rulings.toml": strike.format("pkg/m1.py")})
    mutationlab.review(folder, lambda b: [mutationlab.Finding(p, 1) for p in b.files], name="r")
    found = mutationlab.score(folder)
    assert (found.planted, found.struck, found.ruled_right) == (6, 2, 1)
    assert (found.reviewers["r"].right_findings, found.reviewers["r"].false_alarms) == (1, 3)
    assert len(reviewed(folder / "shop", "r")) == len(reviewed(folder / "shop", "silent")) - 1


def test_a_second_run_holds_a_projects_real_bugs(tmp_path):
    folder = folder_of(tmp_path, files=2)
    shutil.move(mixed_run(tmp_path, 0, 3), folder / "shop.real")
    mutationlab.review(folder, "silent")
    found = mutationlab.score(folder)
    assert (found.planted, found.real_bugs) == (8, 3)
    assert list(found.reviewers["silent"].by_project) == ["api", "shop", "shop (real bugs)"]


def test_keys_and_earlier_reviews_are_found_by_name(tmp_path):
    folder, shown = folder_of(tmp_path, files=2), []
    later = shutil.copytree(folder, tmp_path / "later")
    (tmp_path / "keys").mkdir()
    for name in ("api", "shop"):
        (later / name / "key.json").rename(tmp_path / "keys" / f"{name}.json")
    with serving(lambda call: (shown.append(call), call.say())) as server:
        mutationlab.review(folder, "ollama:m", base_url=server.url)
        mutationlab.review(later, "ollama:m", base_url=server.url, reuse=folder)
    assert mutationlab.score(later, key=tmp_path / "keys").reviewers["m"].reused_reviews == 12
    assert len(shown) == 12


def test_what_cannot_be_one_verdict_is_refused(tmp_path):
    folder = folder_of(tmp_path, files=2)
    mutationlab.review(folder / "api", "r=silent")
    mutationlab.review(folder / "shop", "r=flag-all")
    assert "cannot be scored as one" in cli("score", folder, status=2).stderr
    write(folder, {"app.py": ""})
    assert "not a run folder" in cli("score", folder, status=2).stderr
    (folder / "app.py").unlink()
    shutil.copytree(folder / "api", folder / "again")
    assert "not two projects" in cli("review", folder, "--reviewer=rules", status=2).stderr
