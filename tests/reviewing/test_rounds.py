"""Every call buys evidence: rounds of whole pairs, and what reports say of a run cut short."""

import json
import os
import shutil
import threading

import pytest
from support.cli import cli, load, spawned_cli
from support.projects import MODULE, figures, grep, planted, plants, write
from support.server import serving
from support.skilled import skilled

import mutationlab


def reviewed(run, name):
    lines = (run / "reviews" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [fields["batch"] for fields in map(json.loads, lines) if "batch" in fields]


def finished(run, name, key=None):
    made = set(reviewed(run, name))
    return [p for p in load(key or run / "key.json")["plants"] if {p["batch"], p["twin"]} <= made]


@pytest.mark.parametrize("jobs", [1, 4])
@pytest.mark.parametrize("has_key", [True, False])
def test_a_budget_buys_the_same_whole_pairs_for_both(tmp_path, jobs, has_key):
    key = None if has_key else tmp_path / "key.json"
    run = planted(tmp_path, files=50, controls=0, key=key)
    mutationlab.review(run, {"a": skilled(1), "b": skilled(0)}, max_calls=120, jobs=jobs)
    pairs = finished(run, "a", key)
    assert pairs == finished(run, "b", key)
    assert len(reviewed(run, "a")) == 60
    assert len({pair[side] for pair in pairs for side in ("batch", "twin")}) >= 0.85 * 60


def test_a_file_with_many_plants_is_spread_over_rounds(tmp_path):
    root = write(tmp_path / "p", {"big.py": "".join(MODULE.format(n=n) for n in range(15))})
    run = mutationlab.plant(root, tmp_path / "run", root=root, seed="s")
    assert len(plants(run)) == 30
    mutationlab.review(run, skilled(1), name="a", max_calls=9)
    assert len(finished(run, "a")) == 8


def test_order_does_not_tell_a_plant_from_its_twin(tmp_path):
    run = planted(tmp_path, files=120, controls=0, plants_per_file=1)
    mutationlab.review(run, "silent")
    order = reviewed(run, "silent")
    gaps = [order.index(plant["twin"]) - order.index(plant["batch"]) for plant in plants(run)]
    assert 45 <= sum(gap > 0 for gap in gaps) <= 75
    assert max(map(abs, gaps)) < 8
    assert [p["path"] for p in sorted(plants(run), key=lambda p: order.index(p["batch"]))] != [
        plant["path"] for plant in plants(run)
    ]


def test_the_order_of_the_rounds_is_pinned(tmp_path):
    """Journals count rounds, so another order would give a settled run other plants."""
    run = planted(tmp_path, files=6, controls=0)
    path_of = {plant[side]: plant["path"] for plant in plants(run) for side in ("batch", "twin")}
    rounds = [sorted({path_of[b][7] for b in each}) for each in load(run / "about.json")["rounds"]]
    assert rounds == [["2", "3"], ["1", "5"], ["0", "4"]]


def test_a_run_with_no_stored_rounds_gets_them_from_its_key(tmp_path):
    run = planted(tmp_path, files=20, controls=0)
    (run / "about.json").unlink()
    mutationlab.review(run, skilled(1), name="a", max_calls=12)
    assert len(finished(run, "a")) == 8


def test_damaged_rounds_are_named(tmp_path):
    run = planted(tmp_path)
    (run / "about.json").write_text('{"format": 1, "rounds": 3}')
    assert "about.json: damaged" in cli("review", run, "--reviewer=rules", status=2).stderr


def test_what_was_never_asked_is_no_error_and_no_blind_spot(tmp_path):
    run = planted(tmp_path, files=30, controls=0)
    mutationlab.review(run, {"a": skilled(1), "b": skilled(0)}, max_calls=60)
    printed = cli("score", run, status=3).stdout
    row = next(line.split() for line in printed.splitlines() if line.startswith("a (incomp"))
    assert row[2] == "100%"
    assert "| 20 of 20 |" in (run / "verdicts.md").read_text("utf-8")
    assert "a and b were each cut short, with 60 reviews not yet asked for" in printed
    verdicts = (run / "verdicts.md").read_text(encoding="utf-8")
    assert verdicts.count("| NOT-ASKED") == 80
    assert "| ERROR" not in verdicts
    assert "Failed reviews" not in verdicts
    a = figures(run, "a")
    assert (a["net_catch_rate"], a["plants"], a["errors"], a["complete"]) == (1, 20, 0, False)
    assert (a["unasked_reviews"], a["verdicts"].count("NOT-ASKED")) == (60, 40)
    assert {each["net_catch_rate"] for each in a["by_class"].values()} == {1}
    pooled = json.loads(cli("summary", run, "--json").stdout)["pooled"]["a"]
    assert (pooled["net_catch_rate"], pooled["complete"]) == (1, False)
    assert cli("summary", run).stdout.count("a (incomplete)") == 2
    said = cli("score", run, "--gate=a", "--min-score=0.5", status=1).stderr
    assert said.strip().endswith("60 reviews not yet asked for, more than --max-errors 0")
    cli("score", run, "--gate=a", "--min-score=1", "--max-errors=60")
    found = json.loads(cli("compare", run, "a", "b", "--json", status=3).stdout)
    assert (found["winner"], found["leader"], found["plants"]) == (None, "a", 20)
    assert "On the 20 plants that both have finished, a leads by 1.00" in found["sentence"]


def test_a_failed_review_still_counts_in_the_finished_rounds(tmp_path):
    def fails_on_slices(batch):
        assert not any("limit + 1" in text for text in batch.files.values())
        return grep("except Exception")(batch)

    run = planted(tmp_path, files=30, controls=0)
    mutationlab.review(run, fails_on_slices, name="a", max_calls=30)
    part = mutationlab.score(run).reviewers["a"]
    assert (part.net_catch_rate, part.errors, part.plants) == (0.5, 10, 20)


def test_each_reviewer_keeps_its_own_number_of_jobs(tmp_path):
    run, threads = planted(tmp_path), tmp_path / "threads"
    together = threading.Barrier(3, timeout=30)
    reviewer = (
        "import threading\ndef review(batch):\n"
        f"    open({str(threads)!r}, 'a').write(threading.current_thread().name + '\\n')\n"
        "    return []\n"
    )

    def three_at_once(call):
        together.wait()
        call.say()

    with serving(three_at_once) as server:
        settings = '[reviewers]\nown = "py:own.py:review"\n[reviewers.model]\njobs = 3\n'
        settings += f'spec = "ollama:m"\nbase-url = "{server.url}"\n'
        write(tmp_path, {"own.py": reviewer, "mutationlab.toml": settings})
        spawned_cli("review", run, cwd=tmp_path)
    assert os.name == "nt" or set(threads.read_text().splitlines()) == {"MainThread"}


def test_shards_still_make_one_whole_run(tmp_path):
    run = planted(tmp_path, files=10)
    for index in (1, 2, 3):
        copy = shutil.copytree(run, tmp_path / f"job{index}", ignore=lambda *_: ["key.json"])
        mutationlab.review(copy, skilled(1), name="a", shard=(index, 3))
        shutil.copytree(copy / "reviews", run / "reviews", dirs_exist_ok=True)
    score = mutationlab.score(run).reviewers["a"]
    assert (score.complete, score.net_catch_rate) == (True, 1)


def test_a_dry_run_ends_with_the_total_and_what_controls_cost(tmp_path):
    def total(run):
        models = ["--reviewer=a=ollama:m", "--reviewer=b=ollama:n", "--price-in=1", "--price-out=1"]
        lines = cli("review", run, *models, "--dry-run").stdout.splitlines()
        return lines[lines.index("Dry run: nothing was called.") + 1 :]

    def tokens(line):
        return int(line.partition("about ")[2].split()[0].replace(",", ""))

    whole, saving = total(planted(tmp_path / "three", files=9))
    (alone,) = total(planted(tmp_path / "one", files=9, controls=0))
    assert alone.startswith("Total: 54 calls, about ")
    assert "for the input" in alone
    assert "--controls 0" in saving
    assert tokens(whole) - tokens(saving) == pytest.approx(tokens(alone), rel=0.05)


def test_a_cheap_first_call_does_not_let_dear_ones_pass_the_cap(tmp_path):
    def by_length(call):
        call.say(prompt_eval_count=len(call.body["messages"][1]["content"]), eval_count=0)

    run = planted(tmp_path, files=12, controls=0)
    first = load(run / "about.json")["rounds"][0]
    root = tmp_path / "project"
    for path in {plant["path"] for plant in plants(run) if plant["batch"] not in first}:
        write(root, {path: (root / path).read_text() + "# Padding.\n" * 500})
    run = mutationlab.plant(root, tmp_path / "uneven", root=root, controls=0, reuse=run)
    with serving(by_length) as server:
        prices = {"price_in": 100, "price_out": 0}
        mutationlab.review(run, "ollama:m", base_url=server.url, jobs=16, max_cost=2, **prices)
    assert 2 <= mutationlab.score(run).reviewers["m"].cost < 4  # A long batch costs about $1.
