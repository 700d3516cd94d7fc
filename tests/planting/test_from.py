"""Runs of plants from outside: their batches, what reviewers never see, and their reports."""

import pytest
from support.cli import PYTHON, cli, load, write
from support.outside import LOWER, PATH, checkout, key_of, patch, plant, plant_folder, planted_file
from support.projects import commit, figures, grep, scored, tree
from support.server import serving
from support.tools import tool

STORY = "Quite <b>secret</b> | \x1b[31m"
SCRIPT = """\
import { log } from "./log";

export function one{n}(a: number): number {
  return a + {n};
}

export class Box{n} {
  @traced
  open(a: number) {
    if (a) {
      log("}");
    }
    return a * {n};
  }

  close(
    a: number,
  ) {
    return a - {n};
  }
}
"""


def test_the_sample_plants_are_proven_and_stand_beside_their_evidence(tmp_path):
    tool("bwrap")
    before = tree(checkout(tmp_path, "plants"))
    assert "Proof: witness 2" in plant(tmp_path, "--controls", "1").stdout
    key = key_of(tmp_path)
    assert key["format"] == 2
    for entry, evidence in zip(key["plants"], ("coupons", "ledger"), strict=True):
        assert (entry["proof"], entry["scope"]) == ("witness", "project")
        assert set(key["batches"][entry["batch"]]) == {PATH, f"checkout/{evidence}.py"}
    metrics = scored(tmp_path / "run", grep("lower()"))
    assert metrics.by_scope["project"].net_catch_rate == metrics.by_proof["witness"].hits / 2 == 0.5
    assert before.items() <= tree(tmp_path).items()


@pytest.mark.parametrize("mode", ["files", "pr"])
def test_a_model_is_shown_evidence_of_any_kind_and_no_story(tmp_path, mode):
    write(checkout(tmp_path), {"RULES.md": "Codes are in capitals.\n"})
    facts = {"story": STORY, "evidence": ["RULES.md"], "author": "anthropic:big-4-5"}
    plant_folder(tmp_path, "a", patch(*LOWER), **facts)
    plant(tmp_path, "--mode", mode)
    with serving() as server:
        reviewers = ("--reviewer", "same=openai:lab/Big-4.5", "--reviewer", "other=openai:big-5")
        cli("review", "run", *reviewers, "--base-url", server.url, cwd=tmp_path)
    for request in server.requests:
        assert "in capitals.\n" in request.body["messages"][1]["content"]
        assert "secret" not in str(request.body)
    said = cli("score", "run", cwd=tmp_path).stdout
    assert "same also wrote 1 of these plants" in said
    assert "other also wrote" not in said
    assert figures(tmp_path / "run", "same")["by_proof"]["unproven"]["planted"] == 1
    for name in ("verdicts.md", "report.html"):
        report = (tmp_path / "run" / name).read_text("utf-8")
        assert "Quite &lt;b&gt;secret" in report or "Quite \\u003cb>secret" in report
        assert "\x1b" not in report


def test_no_plant_in_the_project_reaches_a_reviewer_or_the_tests(tmp_path):
    plant_folder(checkout(tmp_path), "a", patch(*LOWER), story=STORY)
    hidden = "def hidden(secret):\n    return secret\n"
    files = {
        "plants/README.md": hidden,
        "plants/helper.py": hidden,
        "checkout/old/b/plant.toml": 'story = "secret"',
        "checkout/old/b/bug.patch": "",
        "checkout/old/b/witness.py": hidden,
        "notes/another.diff": patch("return due", "return secret"),
        "check.py": "import os, checkout.orders as o\nassert o.price(100, 'spring') == 75\n"
        "assert not os.path.exists('plants') and not os.path.exists('checkout/old/b')\n",
    }
    write(tmp_path, files)
    more = ("--context", "--controls", "9", "--verify", f"{PYTHON} check.py")
    assert "Tests: killed 1" in plant(tmp_path, *more, source=".").stdout
    shown = tree(tmp_path / "run/batches") | tree(tmp_path / "run/context")
    assert any(name.endswith("check.py") for name in shown)
    assert [name for name, data in shown.items() if b"secret" in data] == []


def test_committed_plants_stay_out_of_a_commit_that_is_shown(tmp_path):
    plant_folder(checkout(tmp_path, "app"), "a", patch(*LOWER), story=STORY)
    commit(tmp_path, {})
    words = ("--mode", "pr", "--commits", "HEAD", "--context", "--plants", "1")
    cli("plant", "app", *words, "--out", "run", cwd=tmp_path)
    assert not list((tmp_path / "run").rglob("plant.toml"))


def test_a_made_up_change_in_another_language(tmp_path):
    files = {f"src/m{n}.ts": SCRIPT.replace("{n}", str(n)) for n in range(1, 5)}
    edits = {"method": ("a * 1", "a / 1"), "head": ("class Box1", "class Crate1")}
    for name, edit in edits.items():
        plant_folder(tmp_path, name, patch(*edit, files["src/m1.ts"], ("src/m1.ts",) * 2))
    write(tmp_path, files | {"src/tool.py": "x = 1\n"})
    plant(tmp_path, "--mode", "pr", "--change-size", "30", source="src")
    key = key_of(tmp_path)
    head, method = key["plants"]
    for entry in (head, method):
        assert [name[-3:] for name in key["batches"][entry["batch"]]] == [".ts"] * 3
        added = key["changes"][entry["batch"]]["added"]["src/m1.ts"]
        assert any(first <= entry["line"] <= last for first, last in added)
    base = (tmp_path / "run/changes" / method["batch"] / "base/src/m1.ts").read_text("utf-8")
    assert "close(" in base
    assert "@traced" not in base
    assert base.count("{") == base.count("}")
    assert b"a / 1" in planted_file(tmp_path, method)
    assert not key["changes"][head["batch"]]["base"]  # No unit holds a class's first line.


def test_a_run_resumes_only_with_the_same_plants(tmp_path):
    plant_folder(checkout(tmp_path), "a", patch(*LOWER), story="One.")
    plant(tmp_path)
    assert "Already planted" in plant(tmp_path).stdout
    plant_folder(tmp_path, "a", patch(*LOWER), story="Two.")
    assert "plants of --from has changed" in plant(tmp_path, status=2).stderr


def test_packs_and_limits_go_with_plants_from_outside(tmp_path):
    for number in range(3):
        plant_folder(tmp_path, f"p{number}", patch("return due", f"return due + {number}"))
    write(checkout(tmp_path, "app"), {"mutationlab.toml": 'from = "plants"\n'})
    words = ("--classes", "broad-except", "--plants-per-file", "2", "--out", "run")
    cli("plant", "app", "checkout", *words, cwd=tmp_path)
    classes = [entry["class"] for entry in load(tmp_path / "run/key.json")["plants"]]
    assert classes == ["broad-except", "imported", "imported"]
