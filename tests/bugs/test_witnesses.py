"""A plant is proven only by a witness that tells the two sides apart, in a sandbox."""

import contextlib
import json
import os
import re
import shlex
import shutil
import threading
import venv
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
from support.tools import posix_only, tool

import mutationlab
from mutationlab.bugs import project_copy
from mutationlab.system.sandbox import Sandbox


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


@pytest.mark.parametrize("root", [".", "packages/a"])
def test_a_monorepo_s_packages_are_found_and_never_written_to(tmp_path, root):
    tool("bwrap")
    tool("node")
    code, top = 'exports.twice = (a) => a * require("two");\n', tmp_path / "top"
    files = {
        "package.json": "{}",
        "packages/a/index.js": code,
        "node_modules/two/index.js": "module.exports = 2;\n",
        "node_modules/two/cli": '#!/bin/sh\necho >> "$0"\nnode -e "$1"\n',
    }
    (write(top, files) / "node_modules/two/cli").chmod(0o755)
    for link, to in {".bin/two": "../two/cli", "@my/a": "../../packages/a"}.items():
        (top / "node_modules" / link).parent.mkdir()
        (top / "node_modules" / link).symlink_to(to)
    test = 'process.exit(require("@my/a").twice(3) - 6)'
    names = (os.path.relpath("packages/a/index.js", root),) * 2
    lines = {"witness": f"two '{test}'", "check": "two 'require(\"@my/a\")'"}
    plant_folder(tmp_path, "good", patch("*", "+", code, names), **lines)
    plant_folder(tmp_path, "broken", patch("*", "* (", code, names), **lines)
    plant_folder(tmp_path, "unchecked", patch("*", "-", code, names), witness=lines["witness"])
    program = "node_modules/.bin/two" if root == "." else "../node_modules/.bin/two"
    before, tests = tree(top), shlex.join(["sh", program, test])
    said = plant(tmp_path, "--root", top / root, "--verify", tests, source=top / root)
    assert "broken: its check fails on the planted code" in said.stderr
    whole = re.search(r"all output: (.*?)\): ", said.stderr)[1]
    assert "SyntaxError" in Path(whole).read_text("utf-8")
    found = sorted((entry["proof"], entry["tests"]) for entry in key_of(tmp_path)["plants"])
    assert found == [("unproven", "killed"), ("witness", "killed")]
    assert tree(top) == before


def test_cargo_builds_each_side_anew_and_its_token_stays_hidden(tmp_path):
    tool("bwrap")
    tool("cargo")
    code = 'fn main() {\n    println!("{}", 3 * 2);\n}\n'
    manifest = '[package]\nname = "a"\nversion = "1.0.0"\n'
    root = write(tmp_path / "a", {"Cargo.toml": manifest, "src/main.rs": code})
    home = write(tmp_path / "cargo", {"credentials.toml": "", "registry/note": ""})
    check = f"cargo build && test -e {home}/registry/note -a ! -e {home}/credentials.toml"
    for name, new in {"good": "+", "broken": "* ("}.items():
        edit = patch("*", new, code, ("src/main.rs",) * 2)
        plant_folder(root, name, edit, witness="cargo run -q | grep 6", check=check)
    env = {"CARGO_HOME": str(home)}
    found, skipped = listed(root, "--prove", "--jobs", "1", source="src", env=env)
    assert (list(found), found["good"]["proof"]) == (["good"], "witness")
    assert "its check fails on the planted code" in skipped["broken"]


@posix_only
def test_an_environment_needs_no_activating_and_is_tried_before_any_call(tmp_path):
    tool("bwrap")
    code = "import two\n\n\ndef twice(a):\n    return a * two.TWO\n"
    write(tmp_path, {"app/a.py": code})
    with serving() as server:
        words = ("app", "--out", "new", "--author", "openai:m", "--base-url", server.url)
        assert "lacks two" in cli("author", *words, cwd=tmp_path, status=2).stderr
        assert not server.requests
    venv.create(tmp_path / ".venv", symlinks=True)
    write(next(tmp_path.glob(".venv/lib/*/site-packages")), {"two.py": "TWO = 2\n"})
    edit = patch("*", "+", code, ("app/a.py",) * 2)
    plant_folder(tmp_path, "a", edit, "from app.a import twice\nassert twice(3) == 6\n")
    assert listed(tmp_path, "--prove", source="app")[0]["a"]["proof"] == "witness"


def test_a_proof_is_kept_until_something_that_it_rests_on_changes(tmp_path):
    tool("bwrap")
    plant_folder(checkout(tmp_path), "a", patch(*LOWER), WITNESS)

    def is_kept(**env):  # With no sandbox, no witness can run.
        words = ("sites", "checkout", "--from", "plants", "--prove")
        with contextlib.suppress(AssertionError):
            return "1 of them proven" in cli(*words, cwd=tmp_path, env={"PATH": "", **env}).stdout
        return False

    assert not is_kept()
    listed(tmp_path, "--prove")
    write(tmp_path, {"README.md": "x"})
    assert is_kept()
    shutil.copytree(os.environ["XDG_CACHE_HOME"], tmp_path / ".hypothesis")  # It is not copied.
    assert not is_kept(XDG_CACHE_HOME=str(tmp_path / ".hypothesis"))
    write(tmp_path, {"rates.csv": "1"})
    assert not is_kept()
    (tmp_path / "rates.csv").unlink()
    plant_folder(tmp_path, "a", patch("return due", "return due + 0"), WITNESS)
    said = cli("sites", "checkout", "--from", "plants", "--prove", cwd=tmp_path, status=1)
    assert "passes on the planted code" in said.stdout


def test_what_a_witness_hides_in_its_copy_is_undone(tmp_path):
    tool("bwrap")
    script = f"""\
import os
before = os.stat("note")
assert open("note").read() == "a" and not os.listdir(os.environ["HOME"])
open("note", "w").write("b")
os.utime("note", ns=(before.st_atime_ns, before.st_mtime_ns))
os.mkdir(os.environ["HOME"] + "/state")
{WITNESS}"""
    plant_folder(write(checkout(tmp_path), {"note": "a"}), "a", patch(*LOWER), script)
    assert listed(tmp_path, "--prove")[1] == {}


def test_a_large_copy_is_put_back_as_surely_as_a_small_one(tmp_path, monkeypatch):
    tool("bwrap")
    monkeypatch.setattr(project_copy, "_LARGE", 0)
    runs, run_line = [], Sandbox.run_line
    monkeypatch.setattr(Sandbox, "run_line", lambda *a, **k: runs.append(a) or run_line(*a, **k))
    write(checkout(tmp_path), {"data/note": "a"})
    plant_folder(tmp_path, "tidy", patch(*LOWER), f"open('left', 'x').close()\n{WITNESS}")
    # It passes and fails by turns, whatever the code, if what it writes is left there.
    toggles = "test ! -e data/on && touch data/on || { rm data/on; false; }"
    plant_folder(tmp_path, "sly", patch("return due", "return due + 0"), witness=toggles)

    def prove(name):
        settings = {"from_": tmp_path / "plants" / name, "root": tmp_path}
        return mutationlab.plant(tmp_path / "checkout", tmp_path / name, **settings)

    assert '"proof": "witness"' in (prove("tidy") / "key.json").read_text("utf-8")
    assert len(runs) == 6  # The import, and the witness's five.
    with pytest.raises(mutationlab.MutationLabError):
        prove("sly")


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
