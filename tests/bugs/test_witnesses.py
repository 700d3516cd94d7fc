"""A plant is proven only by a witness that tells the two sides apart, in a sandbox."""

import json
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from support.cli import PYTHON, cli, write
from support.outside import (
    LOWER,
    ORDERS,
    PATH,
    WITNESS,
    checkout,
    key_of,
    listed,
    patch,
    plant,
    plant_folder,
)
from support.projects import tree
from support.server import serving
from support.tools import tool

import mutationlab


def test_a_witness_that_proves_nothing_leaves_its_plant_out(tmp_path):
    tool("bwrap")
    by_size = f"import os\nassert os.path.getsize({PATH!r}) == {len(ORDERS)}\n"
    cases = {
        "fails on the clean code": "raise SystemExit('no luck')",
        "passes on the planted code": "",
        "runs past --witness-timeout": "import time\ntime.sleep(600)",
        "only gains a blank line": by_size,
    }
    for number, (reason, script) in enumerate(cases.items(), 1):
        plant_folder(tmp_path, reason, patch("return due", f"return due + {number}"), script)
    plant_folder(tmp_path, "the planted one does not", patch('"shop"', "shop"))
    plant_folder(tmp_path, "good", patch(*LOWER), WITNESS)
    found, skipped = listed(checkout(tmp_path), "--prove", "--witness-timeout", "3", "--jobs", "2")
    assert {name: site["proof"] for name, site in found.items()} == {"good": "witness"}
    assert len(skipped) == 5
    assert all(name in reason for name, reason in skipped.items())
    assert "no luck" in skipped["fails on the clean code"]


@pytest.mark.parametrize("flags", [(), ("--sandbox", "none")])
def test_a_witness_reaches_nothing_outside_its_copy(tmp_path, flags):
    tool("bwrap")
    project = write(checkout(tmp_path / "project"), {".env": "KEY=1\n"})
    with serving() as server:
        script = f"""\
import os, socket
assert "MY_API_KEY" not in os.environ and not os.path.exists(".env")
assert not os.path.exists("plants") and not os.path.exists("left-behind")
assert not os.path.exists({str(project / PATH)!r})
assert socket.socket().connect_ex(("127.0.0.1", {server.server_port}))
open("left-behind", "w").close()
os.makedirs({str(project)!r}, exist_ok=True)
open({str(project / "escaped")!r}, "w").close()
{WITNESS}"""
        plant_folder(project, "nosy", patch(*LOWER), script)
        before = tree(project)
        found, skipped = listed(project, "--prove", *flags, env={"MY_API_KEY": "not-a-real-key"})
    assert (list(found), skipped) == (["nosy"], {})
    assert tree(project) == before


def test_without_a_sandbox_a_witness_needs_trust(tmp_path):
    checkout(tmp_path, "plants")
    no_tools = {"PATH": str(tmp_path / "empty")}
    assert "--sandbox none" in plant(tmp_path, env=no_tools, status=2).stderr
    assert not (tmp_path / "run").exists()
    assert "Proof: witness 2" in plant(tmp_path, "--sandbox", "none", env=no_tools).stdout


def test_a_bare_patch_needs_no_sandbox(tmp_path):
    write(checkout(tmp_path), {"plants/a.patch": patch(*LOWER)})
    said = plant(tmp_path, env={"PATH": str(tmp_path / "empty")})
    assert "Proof: unproven 1" in said.stdout
    assert "did not get imported" in said.stderr


def test_a_witness_and_the_tests_find_node_packages(tmp_path):
    tool("bwrap")
    node, code = tool("node"), 'exports.twice = (a) => a * require("two");\n'
    check = 'process.exit(require(process.cwd() + "/src/a.js").twice(3) === 6 ? 0 : 1);\n'
    edit = patch("*", "+", code, ("src/a.js",) * 2)
    plant_folder(tmp_path, "a", edit, witness=f"{node} check.js", check=f"{node} src/a.js")
    packages = {"node_modules/two/index.js": "module.exports = 2;\n"}
    write(tmp_path, {"src/a.js": code, "check.js": check, **packages})
    more = ("--verify", f"{node} check.js", "--sandbox-allow", Path(node).resolve().parents[1])
    assert "Proof: witness 1\nTests: killed 1" in plant(tmp_path, *more, source="src").stdout
    assert packages.keys() <= tree(tmp_path).keys()


class Counting(ThreadPoolExecutor):
    def __init__(self, most):
        super().__init__(1)
        self.left = threading.Semaphore(most)

    def submit(self, task):
        if not self.left.acquire(blocking=False):
            raise KeyboardInterrupt
        return super().submit(task)


def test_proofs_resume_and_take_an_executor(tmp_path):
    tool("bwrap")
    checkout(tmp_path, "plants")
    settings = {"from_": tmp_path / "plants", "root": tmp_path, "jobs": 1}
    places = (tmp_path / "checkout", tmp_path / "run")
    with Counting(1) as executor, pytest.raises(KeyboardInterrupt):
        mutationlab.plant(*places, executor=executor, **settings)
    [logged] = (tmp_path / "run/proofs.jsonl").read_text("utf-8").splitlines()
    assert list(json.loads(logged).values()) == [None]
    with Counting(1) as executor:
        mutationlab.plant(*places, executor=executor, **settings)
    assert [entry["proof"] for entry in key_of(tmp_path)["plants"]] == ["witness"] * 2
    assert not (tmp_path / "run/proofs.jsonl").exists()
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        run = mutationlab.plant(places[0], tmp_path / "b", plants=1, executor=executor, **settings)
    assert '"proof": "witness"' in (run / "key.json").read_text("utf-8")


def test_witnesses_and_tests_share_a_log_that_a_useless_suite_does_not_leave_behind(tmp_path):
    checkout(tmp_path, "plants")
    words = ("plant", "checkout", "--from", "plants", "--sandbox", "none", "--out", "run")
    words += ("--plants", "1")
    said = cli(*words, "--verify", f"{PYTHON} -c 1/0", cwd=tmp_path, status=2).stderr
    assert "the tests fail on the untouched copy" in said
    assert not (tmp_path / "run").exists()
    cli(*words, "--verify", f'{PYTHON} -c "import checkout.orders"', cwd=tmp_path)
    found = {(entry["proof"], entry["tests"]) for entry in key_of(tmp_path)["plants"]}
    assert found == {("witness", "survived")}
