"""`mutationlab summary`, and the cost of a catch."""

import json
import re

import pytest
from support.cli import cli
from support.projects import MODULE, TWO_CLASSES, commit, git, planted, write
from support.server import serving
from support.skilled import skilled

import mutationlab


def run_of(root, out, skill=0.5, **settings):
    run = mutationlab.plant(root, out, root=root, classes=TWO_CLASSES, controls=0, **settings)
    mutationlab.review(run, skilled(skill), name="a")
    return run


def modules(first):
    return {f"m{n}.py": MODULE.format(n=first + n) for n in range(12)}


def summary(*words):
    return json.loads(cli("summary", *words, "--json").stdout)


def width(pooled):
    return pooled["interval"][1] - pooled["interval"][0]


def test_other_projects_narrow_the_interval_and_the_same_files_do_not(tmp_path):
    root = write(tmp_path / "p", modules(0))
    first = run_of(root, tmp_path / "first")
    write(root, {path: f"{text}# Edited.\n" for path, text in modules(0).items()})
    later = run_of(root, tmp_path / "later")
    other = run_of(write(tmp_path / "q", modules(100)), tmp_path / "other")
    alone, again, both = (summary(first, run)["pooled"]["a"] for run in (first, later, other))
    assert alone["interval"] == list(mutationlab.score(first).reviewers["a"].interval)
    assert [(each["planted"], each["files"]) for each in (alone, again, both)] == [
        (24, 12),
        (48, 12),
        (48, 24),
    ]
    assert width(both) < width(alone) == pytest.approx(width(again), abs=0.001)


def test_the_pooled_rate_weighs_each_plant_alike(tmp_path):
    good = run_of(write(tmp_path / "p", modules(0)), tmp_path / "good", skill=1, plants=6)
    key = tmp_path / "key.json"
    bad = run_of(write(tmp_path / "q", modules(50)), tmp_path / "bad", skill=0, plants=18, key=key)
    found = summary(good, bad, "--key", key)
    assert found["pooled"]["a"]["net_catch_rate"] == 0.25
    assert [run["reviewers"]["a"]["same_plants"] for run in found["runs"]] == [None, False]
    assert "different plants" in cli("summary", good, bad, "--key", key).stdout
    assert "no such key" in cli("summary", good, bad, status=2).stderr


def test_it_shows_the_commit_the_time_and_where_the_model_changed(tmp_path):
    root, runs = tmp_path / "p", []
    head = commit(root, {"m.py": MODULE.format(n=0), "notes.md": ""})
    for month, version in enumerate(["m-1", "m-1", "m-2\x1b"]):
        runs.append(mutationlab.plant(root, tmp_path / f"run{month}", root=root))
        with serving(lambda call, version=version: call.say(model=version)) as server:
            mutationlab.review(runs[-1], "ollama:m", base_url=server.url)
    found = summary(*runs)["runs"]
    assert {run["source_commit"] for run in found} == {head}
    entries = [run["reviewers"]["m"] for run in found]
    assert [each["version_changed"] for each in entries] == [False, False, True]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", entries[0]["first_review"])
    printed = cli("summary", *runs).stdout
    assert "m-2\\x1b (changed)" in printed
    assert head[:10] in printed
    assert "different plants" not in printed
    write(root, {"m.py": MODULE.format(n=1)})
    assert summary(run_of(root, tmp_path / "edited"))["runs"][0]["source_commit"] == f"{head}-dirty"
    assert git(root, "status", "--porcelain") == "M m.py"


def test_compare_gives_the_cost_of_a_catch(tmp_path):
    def finds_broad_excepts(call):
        prompt = call.body["messages"][1]["content"]
        path = re.search(r"File: (.*)", prompt)[1]
        found = [{"path": path, "line": 7, "message": "broad"}] * ("except Exception" in prompt)
        call.say(json.dumps({"findings": found}))

    run = planted(tmp_path, controls=0)
    with serving(finds_broad_excepts) as server:
        mutationlab.review(run, "a=ollama:m", base_url=server.url, price_in=1000, price_out=0)
        mutationlab.review(run, "b=ollama:m", base_url=server.url)
    found = json.loads(cli("compare", run, "a", "b", "--json").stdout)
    # Twelve calls of 120 tokens and ten cents each, for four catches.
    assert found["cost_per_catch"] == {"a": 0.3, "b": None}
    printed = cli("compare", run, "a", "b").stdout
    assert "$0.30" in printed
    assert "360 tokens" in printed


def test_a_new_version_of_a_model_is_marked_under_a_new_name_too(tmp_path):
    run = planted(tmp_path)
    for name, version in (("baseline", "m-1"), ("today", "m-2")):
        with serving(lambda call, version=version: call.say(model=version)) as server:
            mutationlab.review(run, "ollama:m", name=name, base_url=server.url)
    assert "m-2 (changed)" in cli("summary", run).stdout
    assert "not the key" in cli("summary", run, "--key=nope", status=2).stderr


def test_reused_reviews_are_pooled_once(tmp_path):
    root = write(tmp_path / "p", modules(0))
    small = run_of(root, tmp_path / "small", plants=10)
    large = mutationlab.plant(
        root, tmp_path / "large", root=root, classes=TWO_CLASSES, controls=0, reuse=small
    )
    mutationlab.review(large, skilled(0.5), name="a", reuse=small)
    pooled, alone = (summary(*runs)["pooled"]["a"] for runs in ([small, large], [large]))
    assert (pooled["planted"], pooled["net_catch_rate"]) == (24, alone["net_catch_rate"])


def test_it_gives_the_winner_the_noise_and_the_cost(tmp_path):
    run = run_of(write(tmp_path / "p", modules(0)), tmp_path / "run", skill=1, plants="all")
    stray = json.dumps({"findings": [{"path": "nowhere.py", "line": 1, "message": "x"}]})
    with serving(lambda call: call.say(stray)) as server:
        mutationlab.review(run, "ollama:m", base_url=server.url, price_in=1000, price_out=0)
    (found,) = summary(run)["runs"]
    model = found["reviewers"]["m"]
    assert (found["winner"], model["cost"], round(model["noise_per_kloc"])) == ("a", 3.6, 48)
    printed = " ".join(cli("summary", run).stdout.split())
    assert "47.6 $3.60" in printed
    assert "a catches more bugs than m" in printed
