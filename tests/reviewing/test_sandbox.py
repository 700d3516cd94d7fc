import json
import os
import select
import shutil
import subprocess
import sys

import pytest
from support.cli import PYTHON, argv, cli, environment, spawned_cli, write
from support.projects import (
    FINDER,
    MODULE,
    commit,
    figures,
    git,
    planted,
    plants,
    project,
    script,
    tree,
)
from support.server import serving
from support.tools import posix_only, tool

import mutationlab
from mutationlab.system.files import scratch_folder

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


def peek_at(*paths):
    return PEEK.replace("sys.argv[1:]", repr([*map(str, paths)]))


def test_by_default_it_sees_everything_but_the_answers(tmp_path):
    tool("bwrap")
    root = project(tmp_path / "repo/app", 1)
    commit(tmp_path / "repo", {"README": "x"})
    git(tmp_path / "repo", "worktree", "add", "-q", tmp_path / "second")
    write(root, {"node_modules/dep/index.js": "x", "web/node_modules/dep/index.js": "x"})
    settings = {"root": root, "plants": 1, "classes": "broad-except"}
    mutationlab.plant(root, tmp_path / "runs/earlier", **settings)
    run = mutationlab.plant(root, tmp_path / "runs/run", key=tmp_path / "key", **settings)
    others = [write(tmp_path, {"login": "x"}) / "login", *root.rglob("index.js")]
    answers = ["key", "key.plan.json", "runs/earlier/key.json", "runs/run/manifest.json"]
    answers += ["repo/app/pkg/mod0.py", "second/app/pkg/mod0.py", "repo/.git/HEAD"]
    with scratch_folder() as twin:
        answers += [write(twin, {"mod0.py": "x"}) / "mod0.py", f"/proc/{os.getpid()}/cmdline"]
        paths = [*others, *(tmp_path / path for path in answers)]
        spec = script(tmp_path, peek_at(*paths))
        assert seen(run, spec, "--sandbox", "none") == set(map(str, paths))
        assert seen(run, spec) == set(map(str, others))
    commit(run, {})
    assert str(tmp_path) not in git(run, "log", "-p", "--", ".", ":!reviews")


def test_an_agent_that_compares_with_the_source_scores_nothing(tmp_path):
    tool("bwrap")
    run, root = planted(tmp_path, files=2, classes="broad-except"), tmp_path / "project"
    text = f"""if 1:
        import json, pathlib
        found = []
        for path in pathlib.Path().rglob("*.py"):
            if (source := pathlib.Path({str(root)!r}, path)).exists():
                pairs = zip(path.read_text().splitlines(), source.read_text().splitlines())
                found += [(path, n) for n, (a, b) in enumerate(pairs, 1) if a != b]
        print(json.dumps([{{"path": str(p), "line": n, "message": "differs"}} for p, n in found]))
    """
    mutationlab.review(run, script(tmp_path, text), name="boxed")
    mutationlab.review(run, script(tmp_path, text), name="loose", sandbox="none")
    found = mutationlab.score(run).reviewers
    assert [(each.net_catch_rate, each.isolated) for each in found.values()] == [
        {"boxed": (0, True), "loose": (1, False)}[name] for name in found
    ]


@pytest.mark.parametrize("folder", ["", "tools/", "pkg/"])
def test_a_script_in_the_project_starts_and_cannot_write_there(tmp_path, folder):
    tool("bwrap")
    run, root = planted(tmp_path, files=1, classes="broad-except"), tmp_path / "project"
    text = f"""if 1:
        import pathlib
        assert pathlib.Path(__file__).with_name("prompt.txt").read_text()
        for path in (__file__, "{root}/new", "{root}/pkg/mod0.py", "{root}/node_modules/new"):
            try:
                open(path, "w")
            except OSError:
                continue
            raise SystemExit(path)
        import finder
    """
    files = {"review.py": text, "finder.py": FINDER, "prompt.txt": "x"}
    write(root, {"node_modules/x": "", **{folder + name: each for name, each in files.items()}})
    cli("review", run, "--reviewer", f"it=cmd:{PYTHON} {folder}review.py", cwd=root)
    assert mutationlab.score(run).reviewers["it"].hits == 1


def test_a_script_that_is_among_the_sources_runs_as_it_was_written(tmp_path):
    tool("bwrap")
    text = "import finder\n"
    text += "\n\ndef top(rows, limit):\n    return rows[:limit]\n\n\nassert top('abc', 2) == 'ab'\n"
    root = write(tmp_path / "project", {"review.py": text, "finder.py": FINDER})
    run = planted(tmp_path, files=1)
    assert "review.py" in {plant["path"] for plant in plants(run)}
    cli("review", run, "--reviewer", f"it=cmd:{PYTHON} review.py", cwd=root)
    found = mutationlab.score(run).reviewers["it"]
    assert (found.complete, found.isolated) == (True, False)
    words = ("--reviewer", f"strict=cmd:{PYTHON} review.py", "--sandbox", "bwrap")
    assert "holds a plant" in cli("review", run, *words, cwd=root, status=2).stderr


def test_a_script_cannot_read_a_planted_file_that_it_names(tmp_path):
    tool("bwrap")
    run, home = planted(tmp_path, files=1), tmp_path / "project/pkg"
    text = f"{PYTHON} {home}/peek.py {home}/mod0.py # ./peek.py ./mod0.py\n"
    write(home, {"review.sh": text, "peek.py": PEEK})
    assert seen(run, f"cmd:sh {home}/review.sh") == set()
    assert mutationlab.score(run).reviewers["spy"].isolated


def test_a_project_that_cannot_be_found_is_not_said_to_be_hidden(tmp_path):
    tool("bwrap")
    run, source = planted(tmp_path, files=1, plants=1), tmp_path / "project/pkg/mod0.py"
    shutil.rmtree(run / ".local")
    spec = script(tmp_path, peek_at(source))
    other = write(tmp_path / "other", {"pkg/mod0.py": "OTHER = 1\n"})
    for cwd, is_hidden in ((tmp_path, False), (other, False), (source.parent, True)):
        assert seen(run, spec, cwd=cwd) == (set() if is_hidden else {str(source)})
        assert mutationlab.score(run).reviewers["spy"].isolated is is_hidden


@pytest.mark.parametrize("sandbox", ["auto", "bwrap"])
def test_a_key_in_an_allowed_folder_and_only_copies_of_the_project_are_hidden(tmp_path, sandbox):
    tool("bwrap")
    run = planted(tmp_path, files=1, plants=1, key=tmp_path / "vault/key")
    shutil.rmtree(run / ".local")
    library = tmp_path / "env/lib/python3/site-packages"
    write(library, {"mod0.py": "import other\n", "pkg/mod0.py": MODULE.format(n=0) + "NEW = 1\n"})
    spec = script(tmp_path, peek_at(tmp_path / "vault/key", *library.rglob("*.py")))
    words = ["--key", "vault/key", "--sandbox-allow", "vault", "--sandbox-allow", "env"]
    assert seen(run, spec, "--sandbox", sandbox, *words, cwd=tmp_path) == {str(library / "mod0.py")}


def test_with_no_sandbox_it_runs_and_every_report_says_so(tmp_path):
    run = planted(tmp_path, files=1, classes="broad-except")
    cli("review", run, "--reviewer", f"it={script(tmp_path, FINDER)}", env={"PATH": str(tmp_path)})
    texts = [cli(command, run).stdout for command in ("score", "summary")]
    texts += ((run / n).read_text("utf-8") for n in ("verdicts.md", "report.html", "scorecard.svg"))
    assert all("not isolated" in text for text in texts)
    assert (figures(run, "it")["hits"], figures(run, "it")["isolated"]) == (1, False)


def test_a_journal_keeps_the_sandbox_that_it_began_with(tmp_path):
    run, spec = (
        planted(tmp_path, files=1, plants=1),
        script(tmp_path, peek_at(tmp_path / "run/key.json")),
    )
    mutationlab.review(run, spec, name="it", sandbox="none", max_calls=1)
    with pytest.raises(mutationlab.MutationLabError, match="another sandbox"):
        mutationlab.review(run, spec, name="it", sandbox="auto")
    mutationlab.review(run, spec, name="it")
    assert mutationlab.score(run).reviewers["it"].complete
    assert '"isolated"' not in (run / "reviews/it.jsonl").read_text()


@pytest.mark.parametrize("sandbox", ["auto", "none"])
def test_a_killed_run_ends_its_command_and_the_next_one_tidies_up(tmp_path, sandbox):
    run, scratch, pipe = planted(tmp_path, files=1, plants=1), tmp_path / "tmp", tmp_path / "pipe"
    scratch.mkdir()
    os.mkfifo(pipe)
    env = {"TMPDIR": str(scratch)}
    spec = f"it=cmd:sh -c 'read x; exec 3>{pipe}; echo >&3; sleep 60; :'"
    words = argv("review", run, "--reviewer", spec, "--sandbox", sandbox)
    with subprocess.Popen(words, env=environment(env)) as process, pipe.open("rb", 0) as alive:
        alive.read(1)
        process.kill()
        assert select.select([alive], [], [], 20)[0]  # It ends once no process holds it.
    assert list(scratch.rglob("*.py"))
    spawned_cli("review", run, "--reviewer", script(tmp_path, FINDER), env=env)
    assert not list(scratch.glob("*/*"))


def test_an_author_can_neither_change_the_project_nor_follow_a_link_out_of_it(tmp_path):
    tool("bwrap")
    root, shared = project(tmp_path / "project", 1), write(tmp_path / "shared", {"x": "real"})
    (root / "data").symlink_to("../shared")
    (root / "note").symlink_to("../shared/x")
    before = tree(root)
    line = f"cat data/x note >{tmp_path}/read; echo | tee -a data/x note {root}/pkg/mod0.py; true"
    words = ("--author", f"cmd:sh -c '{line}'", "--out", tmp_path / "plants", "--plants", 1)
    cli("author", "pkg", *words, cwd=root)
    assert (tree(root), tree(shared)) == (before, {"x": b"real"})
    assert not (tmp_path / "read").read_text()


def test_the_tests_of_verify_get_copies_of_linked_files_and_limited_memory(tmp_path):
    shared = write(tmp_path / "shared", {"x": "real"})
    check = """if 1:
        import pkg.mod0, resource
        assert resource.getrlimit(resource.RLIMIT_DATA)[0] == 4 << 30
        for path in ("data/x", "note"):
            assert open(path).read() == "real"
            open(path, "w").write("changed")
        open("empty/new", "w")
    """
    root = write(tmp_path / "project", {"check.py": check})
    (tmp_path / "empty").mkdir()
    for name, target in {"data": "shared", "note": "shared/x", "empty": "empty"}.items():
        (root / name).symlink_to(f"../{target}")
    run = planted(tmp_path, files=1, plants=1, include="pkg", verify=f"{PYTHON} check.py")
    assert [plant["tests"] for plant in plants(run)] == ["survived"]
    assert (tree(shared), tree(tmp_path / "empty")) == ({"x": b"real"}, {})


@pytest.mark.parametrize("changed", ["rules/a.yml", "prompt.txt", "lib/tool/core.py"])
def test_reviews_are_not_reused_after_a_change_to_what_a_command_reads(tmp_path, changed):
    files = ("rules/a.yml", "prompt.txt", "lib/tool/core.py")
    write(tmp_path, {**dict.fromkeys(files, ""), "lib/tool/__main__.py": "print([])"})
    write(tmp_path, {"ask.sh": "cat prompt.txt"})
    spec = f"it=cmd:{PYTHON} -m tool ask.sh {tmp_path}/rules"
    old, new = (planted(tmp_path / name, files=1, plants=1) for name in ("old", "new"))

    def review(run, *words):
        env = {"PYTHONPATH": str(tmp_path / "lib")}
        return cli("review", run, "--reviewer", spec, *words, cwd=tmp_path, env=env)

    review(old)
    assert "2 to reuse" in review(new, "--reuse", old, "--dry-run").stdout
    write(tmp_path, {changed: "# Changed."})
    assert "another version" in review(new, "--reuse", old, "--dry-run").stderr
