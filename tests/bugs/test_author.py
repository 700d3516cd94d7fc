"""`author`, against a model server on loopback and a script as the agent."""

import json
import re
import tomllib

import pytest
from support.cli import cli, write
from support.outside import LOWER, PATH, SAMPLE, WITNESS, checkout, listed, patch
from support.projects import script, tree
from support.server import serving
from support.tools import tool

KEY = "not-a-real-key-1234"
GOOD = {
    "evidence": ["checkout/coupons.py"],
    "story": 'Codes are "capitals".',
    "class": "Wrong key",
    "old": "upper()",
    "new": "lower()",
    "script_name": "witness.py",
    "script": WITNESS,
    "command": "python {here}/witness.py",
}
SWAP = GOOD | {
    "class": "order",
    "old": "(customer, SHOP",
    "new": "(SHOP, customer",
    "script": (SAMPLE / "plants/backwards-payment/witness.py").read_text("utf-8"),
}


@pytest.fixture
def project(tmp_path):
    tool("bwrap")
    return checkout(tmp_path / "project")


def replying(*replies):
    def answer(call):
        reply = replies[min(call.number, len(replies)) - 1]
        call.say(reply if isinstance(reply, str) else json.dumps(reply))

    return serving(answer)


def author(project, server, *more, source=PATH, **how):
    words = ("--author", "openai:m", "--base-url", server.url, "--out", "plants", *more)
    return cli("author", source, *words, cwd=project, **how)


def questions(server):
    return [request.body["messages"][1]["content"] for request in server.requests]


def test_only_proven_plants_are_kept(project):
    outside = project.parent / "escaped"
    before = tree(project)
    with replying(
        GOOD | {"old": "no such text"},
        GOOD | {"script": "raise SystemExit('always')"},
        GOOD | {"script": "import time\ntime.sleep(600)"},
        GOOD | {"script": f"open({str(outside)!r}, 'w')\nopen('/usr/escaped', 'w')\n{WITNESS}"},
        GOOD | {"script": f"assert 'upper' in open({PATH!r}).read()"},
        f"<think>{json.dumps(SWAP)}</think>```json\n{json.dumps(GOOD)}\n```",
        GOOD | {"new": "title()"},
        SWAP | {"story": f"It pays {KEY}."},
    ) as server:
        more = ("--plants", "2", "--witness-timeout", "3")
        said = author(project, server, *more, env={"OPENAI_API_KEY": KEY})
        asked = questions(server)
        assert "Proved 0 new plants, with 0 calls" in author(project, server, *more).stdout
    assert "Proved 2 new plants, with 8 calls" in said.stdout
    for reason in ("is not text of", "runs past", "reads the source", "edits that line already"):
        assert reason in said.stderr
    assert ["was rejected" in question for question in asked] == [False, True] * 4
    assert "Codes are" in asked[6]
    assert not outside.exists()
    assert before.items() <= tree(project).items()
    assert not any(KEY.encode() in data for data in tree(project).values())
    facts = tomllib.loads((project / "plants/orders-wrong-key/plant.toml").read_text("utf-8"))
    assert (facts["author"], facts["story"]) == ("openai:m", GOOD["story"])
    found, _ = listed(project)
    assert [site["line"] for site in found.values()] == [16, 10]


def test_caps_stop_it_and_a_failed_proof_goes_back_with_its_output(project):
    with replying(GOOD | {"script": "raise SystemExit(6 * 'ha')"}, "No.", GOOD) as server:
        more = ("--plants", "1", "--price-in", "1000", "--price-out", "1000")
        assert (
            "--max-calls 1" in author(project, server, *more, "--max-calls", "1", status=3).stdout
        )
        said = author(project, server, *more, "--max-cost", "0.1", status=3).stdout
        assert "$0.12" in said
        assert "holds 1 of the 1" in author(project, server, *more).stdout
    assert ["hahaha" in question for question in questions(server)] == [False, True, False]


def test_an_authors_lost_requests_count_at_the_listed_price(project, tmp_path):
    write(tmp_path, {"p.json": '{"m": {"input_cost_per_token": 0, "output_cost_per_token": 1e-3}}'})
    more = ("--prices", tmp_path / "p.json", "--max-tokens", "1000", "--max-cost", "2")
    with serving(lambda call: call.reply(b"<html>")) as server:
        assert "$2.0000 spent" in author(project, server, *more, "--jobs", "4", status=3).stdout
    assert len(server.requests) == 2


def test_a_weak_author_ends_cleanly_after_every_file_had_a_turn(project):
    write(project, {"checkout/alone.py": "def lonely():\n    return 1\n"})
    with replying("I cannot.") as server:
        said = author(project, server, "--plants", "2", "--jobs", "2", source="checkout").stdout
    assert "holds 0 of the 2" in said
    assert len(server.requests) == 12
    shown = {}
    for question in questions(server):
        first, *others = re.findall(r"(?m)^(?:The|A) file .*: checkout/(\w+)", question)
        shown[first] = set(others)
    assert shown == {
        "orders": {"coupons", "ledger"},
        "coupons": {"orders"},
        "ledger": {"orders"},
        "alone": set(),
    }


def test_a_dry_run_and_the_brief_call_and_write_nothing(project):
    before = tree(project)
    with replying(GOOD) as server:
        more = ("--dry-run", "--plants", "3", "--code-tokens", "150", "--price-in", "1")
        said = author(project, server, *more, "--price-out", "1", source="checkout").stdout
        assert not server.requests
    assert "3 calls if every plant holds" in said
    assert said.count("<file>") == 1
    brief = cli("author", "checkout", "--brief", "--plants", "7", cwd=project).stdout
    assert "Write 7 plants for the code in checkout" in brief
    assert tree(project) == before


def test_what_cannot_work_is_refused_before_any_call(project):
    with replying(GOOD) as server:
        said = author(project, server, env={"PATH": str(project / "empty")}, status=2)
        assert "--sandbox none" in said.stderr
        assert "holds sources" in author(project, server, "--out", "checkout", status=2).stderr
        assert not server.requests
    assert not (project / "plants").exists()


def test_an_agent_works_in_a_copy(project):
    files = {"bug.patch": patch(*LOWER), "witness.py": WITNESS}
    files["plant.toml"] = 'story = "Lost."\nwitness = "python {here}/witness.py"\n'
    agent = f"""\
import pathlib, sys
assert "Write one plant in {PATH}" in sys.stdin.read()
pathlib.Path({PATH!r}).write_text("ruined")
folder = pathlib.Path("new-plants/mine")
folder.mkdir(parents=True)
for name, text in {files!r}.items():
    (folder / name).write_text(text)
"""
    before = tree(project)
    words = ("author", PATH, "--out", "plants", "--plants", "1", "--author")
    failing = script(project.parent, "raise SystemExit('log in first')", "failing.py")
    assert "log in first" in cli(*words, failing, cwd=project, status=3).stderr
    assert "Proved 1 new plant" in cli(*words, script(project.parent, agent), cwd=project).stdout
    assert before.items() <= tree(project).items()
    assert 'author = "cmd:' in (project / "plants/orders-imported/plant.toml").read_text("utf-8")
