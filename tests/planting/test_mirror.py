"""Mirrored pairs: many plants for two reviews."""

import random
from collections import Counter

import pytest
from support import outside
from support.cli import cli, load, write
from support.forges import finder, forge_serving
from support.mirrored import mirrored, sliced
from support.projects import batch_count, grep, planted, plants, scored, tree
from support.tools import tool

import mutationlab
from mutationlab.reviewers.forges.api import GitHub

KNOWS = grep("limit + 1")


def pairs(run):
    found = {}
    for plant in plants(run):
        found.setdefault(plant["pair"], []).append(plant)
    return [found[number] for number in sorted(found)]


@pytest.mark.parametrize("mode", ["files", "pr"])
def test_each_side_is_the_twin_of_the_other(tmp_path, mode):
    run = mirrored(tmp_path, mode=mode, plants=19, context=True)
    assert [len(pair) for pair in pairs(run)] == [8, 8, 3]
    assert batch_count(run) == 6
    for pair in pairs(run):
        sides = Counter((plant["batch"], plant["twin"]) for plant in pair)
        (a, b), mirror = sides
        assert mirror == (b, a) and max(sides.values()) - min(sides.values()) <= 1
        for batch in (a, b):
            files = tree(run / "batches" / batch)
            assert sorted(files) == sorted(plant["path"] for plant in pair)
            changed = {p for p in files if files[p] != (tmp_path / "project" / p).read_bytes()}
            assert changed == {plant["path"] for plant in pair if plant["batch"] == batch}
    calls = []
    found = scored(run, lambda batch: calls.append(batch) or KNOWS(batch))
    assert (found.net_catch_rate, found.noise_per_kloc, len(calls)) == (1, 0, 6)


def test_blind_reviewers_net_nothing(tmp_path):
    run = mirrored(tmp_path, mode="pr")

    def flagging(chosen):
        return lambda batch: [
            mutationlab.Finding(path, n)
            for path, text in batch.files.items()
            for n in range(1, text.count("\n") + 1)
            if chosen(n)
        ]

    luck = random.Random(1)
    for chosen in (lambda n: True, lambda n: n % 8 == 3, lambda n: luck.random() < 0.05):
        assert abs(scored(run, flagging(chosen)).net_catch_rate) <= 0.05


def test_only_a_mirrored_run_has_the_newer_format(tmp_path):
    for per_batch, stated in ((1, 2), (2, 3)):
        run = mirrored(tmp_path, f"run{per_batch}", per_batch, plants=4)
        assert load(run / "key.json")["format"] == load(run / "manifest.json")["format"] == stated


def test_more_plants_keep_the_full_pairs(tmp_path):
    small, large = (
        mirrored(tmp_path, f"r{n}", plants=n, mode="pr", context=True) for n in (20, 40)
    )
    assert pairs(small)[:2] == pairs(large)[:2]
    mutationlab.review(small, KNOWS, name="it")
    mutationlab.review(large, KNOWS, name="it", reuse=small)
    assert mutationlab.score(large).reviewers["it"].reused_reviews == 4


def test_reuse_keeps_the_pairs_under_another_secret(tmp_path):
    small = mirrored(tmp_path, "small", files=9, plants=35, mode="pr")
    large = mirrored(tmp_path, "large", files=9, plants=35, mode="pr", seed="other", reuse=small)
    mutationlab.review(small, KNOWS, name="it")
    mutationlab.review(large, KNOWS, name="it", reuse=small)
    assert mutationlab.score(large).reviewers["it"].reused_reviews >= 8


def test_no_reader_gets_both_sides(tmp_path):
    run = mirrored(tmp_path, plants=16, mode="pr")
    cli("export", run, "--out", tmp_path / "people")
    for plant in plants(run):
        sides = [next(tmp_path.glob(f"people/*/{plant[side]}")) for side in ("batch", "twin")]
        assert sides[0].parent != sides[1].parent


def test_a_bot_reviews_a_pair_as_two_pull_requests(tmp_path, monkeypatch):
    monkeypatch.setattr(GitHub, "write_gap", 0)
    run = planted(tmp_path, mode="pr", classes="broad-except", plants_per_batch=2)
    with forge_serving(tmp_path, "github", finder) as forge:
        cli("review", run, *forge.flags, env=forge.env, cwd=tmp_path)
    found = mutationlab.score(run).reviewers["bot"]
    assert (batch_count(run), found.hits, found.stray_per_review) == (2, 4, 0)


def test_another_language(tmp_path):
    for name in "abcd":
        path, text = f"app/{name}.js", f"function {name}(x) {{\n  return x + 1;\n}}\n"
        write(tmp_path, {path: text})
        diff = outside.patch("x + 1", "x - 1", text, (f"a/{path}", f"b/{path}"))
        outside.plant_folder(tmp_path, name, diff)
    assert from_plants(tmp_path, "run") == [set("abcd")]
    assert scored(tmp_path / "run", grep("x - 1")).hits == 4


def test_a_copy_of_a_file_is_in_another_pair(tmp_path):
    root = sliced(tmp_path / "project", 3, 3)
    write(root, {"copy.py": (root / "m0.py").read_bytes()})
    run = mutationlab.plant(root, tmp_path / "run", root=root, plants_per_batch=2)
    assert len(plants(run)) == 12
    assert not any({"m0.py", "copy.py"} <= {each["path"] for each in p} for p in pairs(run))


def test_history_alone_cannot_be_mirrored(tmp_path):
    words = ("plant", ".", "--out", "run", "--replay", "HEAD", "--plants-per-batch", "2")
    assert "is for packs and --from" in cli(*words, cwd=tmp_path, status=2).stderr


def add_plant(folder, name, script=None, **facts):
    path, text = f"app/{name}.py", f"def {name}():\n    return 1\n"
    write(folder, {path: text})
    diff = outside.patch("return 1", "return 2", text, (f"a/{path}", f"b/{path}"))
    outside.plant_folder(folder, name, diff, script, **facts)


def from_plants(folder, out, *more):
    flags = ("--plants-per-batch", 2, "--seed", "s", "--mode", "pr", *more)
    cli("plant", "app", "--root", ".", "--from", "plants", "--out", out, *flags, cwd=folder)
    return [{plant["path"][4] for plant in pair} for pair in pairs(folder / out)]


def test_a_folder_that_grows_keeps_its_full_pairs(tmp_path):
    for name in "abcdefghijkl":
        add_plant(tmp_path, name)
    later = [(tmp_path / "plants" / name).rename(tmp_path / name) for name in "ijkl"]
    from_plants(tmp_path, "small")
    for folder in later:
        folder.rename(tmp_path / "plants" / folder.name)
    from_plants(tmp_path, "large", "--reuse", "small")
    assert pairs(tmp_path / "large")[:2] == pairs(tmp_path / "small")


def test_evidence_is_never_planted_in_the_pair(tmp_path):
    add_plant(tmp_path, "a", evidence=["app/b.py"])
    add_plant(tmp_path, "b")
    assert sorted(map(sorted, from_plants(tmp_path, "run"))) == [["a"], ["b"]]


@pytest.mark.parametrize("passes", ["a() == 1 or b() == 2", "a() == 1 and b() == 1"])
def test_a_plant_that_is_masked_or_set_off_moves(tmp_path, passes):
    """With the first witness, b masks a from a's side. With the second, it sets a's off."""
    tool("bwrap")
    both = "from app.a import a\nfrom app.b import b\n"
    add_plant(tmp_path, "a", f"{both}assert {passes}\n")
    add_plant(tmp_path, "b")
    add_plant(tmp_path, "c")
    moved = 0
    for seed in range(3):
        found = from_plants(tmp_path, f"run{seed}", "--seed", seed)
        side = {plant["path"][4]: plant for plant in plants(tmp_path / f"run{seed}")}
        assert len(side) == 3
        assert side["b"]["batch"] != side["a"]["batch" if " or " in passes else "twin"]
        moved += len(found) > 1
    assert moved


def test_a_ruling_and_a_strike_hold_in_a_pair(tmp_path):
    run = mirrored(tmp_path, plants=8)
    first, second = plants(run)[:2]
    rulings = [
        f'[[strike]]\npath = "{first["path"]}"\nline = {first["line"]}\nreason = "harmless"',
        f'[[right]]\npath = "{second["path"]}"\nline = 1',
    ]
    write(run, {"rulings.toml": "\n".join(rulings)})
    found = scored(run, lambda batch: [*KNOWS(batch), mutationlab.Finding(second["path"], 1)])
    assert (found.hits, found.right_findings, found.noise_per_kloc) == (7, 1, 0)
    assert load(run / "metrics.json")["struck"] == 1
