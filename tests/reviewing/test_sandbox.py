import json
import os
import subprocess
import sys

import pytest
from support.cli import cli, write
from support.projects import FINDER, MODULE, planted, script
from support.server import serving
from support.tools import posix_only, tool

import mutationlab

pytestmark = posix_only
PEEK = """\
import json, sys
def readable(path):
    try:
        return bool(open(path).read())
    except OSError:
        return False
print(json.dumps([{"path": "seen", "line": 1, "message": p} for p in sys.argv[1:] if readable(p)]))
"""


def seen(run, spec, *words, cwd=None):
    cli("review", run, "--reviewer", f"spy={spec}", "--fresh", *words, cwd=cwd)
    _, *records = map(json.loads, (run / "reviews/spy.jsonl").read_text().splitlines())
    return {finding["message"] for record in records for finding in record["findings"]}


@pytest.mark.parametrize("key", ["run/key.json", "vault/answers"])
def test_a_reviewer_that_knows_the_paths_reads_them_only_without_the_sandbox(tmp_path, key):
    tool("bwrap")
    run = planted(tmp_path, files=1, plants=1, key=tmp_path / key)
    secrets = {tmp_path / key, *tmp_path.rglob("*plan.json"), *tmp_path.rglob("mod0.py")}
    spec = f"{script(tmp_path, PEEK)} pkg/mod0.py {' '.join(map(str, secrets))}"
    assert seen(run, spec, "--sandbox", "none") == {"pkg/mod0.py", *map(str, secrets)}
    assert seen(run, spec) == {"pkg/mod0.py"}
    assert seen(run, spec, "--sandbox", "bwrap", cwd=tmp_path) == {"pkg/mod0.py"}


def test_a_virtual_environment_in_the_project_works_less_its_copy_of_the_sources(tmp_path):
    tool("bwrap")
    run, root = planted(tmp_path, files=1, plants=1), tmp_path / "project"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    (library,) = root.glob(".venv/lib/*/site-packages")
    write(library, {"pkg/mod0.py": MODULE.format(n=0), "helper.py": "OK = 1\n"})
    write(root, {"notes/settings.txt": "x"})
    wanted = [library / "pkg/mod0.py", root / "notes/settings.txt"]
    peek = PEEK.replace("sys.argv[1:]", repr([*map(str, wanted), str(root / "pkg/mod0.py")]))
    write(root, {"peek.py": f"import helper\n{peek}"})
    spec = "cmd:.venv/bin/python peek.py"
    assert len(seen(run, spec, "--sandbox", "none", cwd=root)) == 3
    assert seen(run, spec, "--sandbox", "bwrap", cwd=root) == set()
    assert seen(run, spec, "--sandbox", "bwrap", "--sandbox-allow", "notes", cwd=root) == {
        str(wanted[1])
    }


def test_it_keeps_the_network_and_git(tmp_path):
    tool("bwrap")
    run = planted(tmp_path, files=1, classes="broad-except", mode="pr")
    with serving() as server:
        text = f"""import socket, subprocess, sys
socket.create_connection(("127.0.0.1", {server.server_port})).close()
assert subprocess.check_output(["git", "diff", "main"]) and open(sys.argv[1]).read()
{FINDER}"""
        mutationlab.review(run, f"{script(tmp_path, text)} {{diff}}", name="it", sandbox="bwrap")
    assert mutationlab.score(run).reviewers["it"].hits == 1


@pytest.mark.parametrize("fake", [None, "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1"])
def test_nothing_runs_when_the_sandbox_cannot_start(tmp_path, fake):
    run, marker = planted(tmp_path, files=1), tmp_path / "ran"
    if fake:
        (write(tmp_path, {"bin/bwrap": fake}) / "bin/bwrap").chmod(0o755)
    spec = script(tmp_path, f"open({str(marker)!r}, 'w')")
    done = cli(
        "review",
        run,
        "--reviewer",
        spec,
        "--sandbox",
        "bwrap",
        env={"PATH": str(tmp_path / "bin")},
        status=2,
    )
    (line,) = done.stderr.splitlines()
    assert "bwrap" in line
    assert not marker.exists()


def test_a_bin_folder_on_the_path_does_not_show_its_neighbours(tmp_path, monkeypatch):
    tool("bwrap")
    run, home = planted(tmp_path, files=1, plants=1), tmp_path / "local"
    write(home, {"bin/tool": "x", "share/notes": "x"})
    monkeypatch.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")
    peek = PEEK.replace("sys.argv[1:]", repr([str(home / "bin/tool"), str(home / "share/notes")]))
    assert seen(run, script(tmp_path, peek), "--sandbox", "bwrap") == {str(home / "bin/tool")}
