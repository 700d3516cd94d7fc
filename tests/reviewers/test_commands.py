import json
import os
import signal
import subprocess
import time

import pytest
from support.cli import argv, cli, environment, write
from support.projects import (
    FINDER,
    MODULE,
    batch_count,
    figures,
    planted,
    plants,
    scored,
    script,
    tree,
)
from support.tools import posix_only, tool

import mutationlab


@pytest.fixture
def run(tmp_path):
    return planted(tmp_path, files=2, classes="broad-except")


def test_real_ruff_scores_the_same_through_every_output(tmp_path):
    write(tmp_path / "project", {"pkg/my mod.py": "import os\n"})
    run, found = planted(tmp_path), set()
    for output in ("sarif", "json", "json-lines", "rdjson", "concise", "full", "github"):
        flags = f"--isolated --select BLE,F --output-format {output}"
        spec = f'cmd:"{tool("ruff")}" check {flags} {{files}}'
        mutationlab.review(run, spec, name=output, sandbox="auto" if output == "full" else "none")
        each = mutationlab.score(run).reviewers[output]
        found.add(
            (each.net_catch_rate, each.class_hits, each.false_alarms, each.spurious, each.errors)
        )
    assert found == {(0.5, 4, 1, 0, 0)}


def test_real_mypy_is_read_as_text_and_json(tmp_path):
    write(tmp_path / "project", {"pkg/typed.py": 'X: int = "a"\n'})
    run = planted(tmp_path, files=1, plants=1)
    for name, flags in (("text", ""), ("json", "-O json")):
        spec = f'cmd:"{tool("mypy")}" --cache-dir "{tmp_path.as_posix()}/cache" {flags} {{files}}'
        found = scored(run, spec, name=name)
        assert (found.false_alarms, found.errors) == (1, 0)


def test_nothing_tells_a_command_where_it_is(run, tmp_path):
    spy = """if 1:
        import json, os, sys
        seen = [os.getcwd(), sys.argv[1:], sys.stdin.read(), os.listdir("..")]
        seen += [os.environ["PWD"], os.environ.get("OLDPWD")]
        print(json.dumps([{"path": "x", "line": 1, "message": json.dumps(seen)}]))
    """
    said = cli(
        "review",
        "run",
        "--reviewer",
        f"spy={script(tmp_path, spy)} {{files}}",
        cwd=tmp_path,
        env={"OLDPWD": str(run)},
    )
    assert said.stderr.count("linter configuration") == 1
    _, *records = map(json.loads, (run / "reviews/spy.jsonl").read_text().splitlines())
    assert len({record["workspace"] for record in records}) == batch_count(run)
    for record in records:
        seen = record["findings"][0]["message"]
        assert "   7 |     except " in seen
        assert not os.path.exists(record["workspace"])
        for word in (tmp_path.name, "mutation", "plant", "twin", record["batch"]):
            assert word not in seen.lower()


def test_files_where_the_user_stood_are_made_absolute(run, tmp_path):
    text = (
        "import sys\nassert open(sys.argv[1]).read() == open(sys.argv[2][4:]).read() == 'rules'\n"
    )
    text += "print('pkg/mod0.py:7: x' if 'Exception' in open(sys.argv[3]).read() else '[]')"
    spec = f"it={script(tmp_path, text)} rules.txt --c=rules.txt pkg/mod0.py"
    cli("review", run, "--reviewer", spec, cwd=write(tmp_path / "project", {"rules.txt": "rules"}))
    assert mutationlab.score(run).reviewers["it"].hits == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("import sys; sys.stderr.write('bad flag'); sys.exit(2)", "bad flag"),
        ("print('pkg/mod0.py:7: x'); open('/no/such/home/file')", "crashed"),
        ("while True: print('x' * 100_000)", "16 MB"),
    ],
)
def test_a_failure_is_an_error_and_exit_3(run, tmp_path, text, said):
    cli(
        "review",
        run,
        "--reviewer",
        f"it={script(tmp_path, text)}",
        "--reviewer",
        "silent",
        status=3,
    )
    assert "incomplete" in cli("score", run, status=3).stdout
    assert (figures(run, "it")["errors"], figures(run, "silent")["complete"]) == (2, True)
    report = (run / "verdicts.md").read_text("utf-8")
    assert said in report
    assert tmp_path.parent.name not in report
    assert "/no/such" not in report


@pytest.mark.parametrize("reading", ["", "import sys; sys.stdin.buffer.read()"])
def test_a_long_prompt_may_be_read_or_ignored(tmp_path, reading):
    write(tmp_path / "project", {"pkg/long.py": "X = 1\n" * 30_000})
    text = (
        f"{reading}\nimport sys; sys.stdout.buffer.write(b'\\xff\\n'); sys.stdout.flush()\n{FINDER}"
    )
    assert (
        scored(planted(tmp_path, files=1, classes="broad-except"), script(tmp_path, text)).hits == 1
    )


def sleeper(tmp_path):
    """It starts one child in its own group and one in a new session, and records them."""
    text = f"""if 1:
        import subprocess
        children = [subprocess.Popen(["sleep", "60"], start_new_session=n) for n in (0, 1)]
        with open({str(tmp_path / "pids")!r}, "a") as log:
            print(*(child.pid for child in children), file=log)
        children[0].wait()
    """
    return f"it={script(tmp_path, text)}", "--sandbox", "none"  # There the ids are ours too.


def assert_all_ended(pids):
    assert pids
    for _ in range(200):
        listing = ["ps", "-o", "stat=", "-p", ",".join(pids)]
        states = subprocess.run(listing, capture_output=True, text=True, check=False).stdout.split()
        if all(state.startswith("Z") for state in states):
            return
        time.sleep(0.05)
    pytest.fail(f"children are still alive: {states}")


@posix_only
def test_a_timeout_ends_the_whole_tree(run, tmp_path):
    assert (
        "timeout"
        in cli(
            "review",
            run,
            "--reviewer",
            *sleeper(tmp_path),
            "--timeout",
            "2",
            "--jobs",
            "3",
            status=3,
        ).stderr
    )
    assert_all_ended((tmp_path / "pids").read_text().split())


@posix_only
@pytest.mark.parametrize(
    ("jobs", "sent"), [(1, signal.SIGINT), (3, signal.SIGINT), (3, signal.SIGTERM)]
)
def test_an_interrupt_ends_the_whole_tree(run, tmp_path, jobs, sent):
    pids = write(tmp_path, {"pids": ""}) / "pids"
    words = argv("review", run, "--reviewer", *sleeper(tmp_path), "--jobs", jobs)
    with subprocess.Popen(words, env=environment(), stderr=subprocess.PIPE, text=True) as process:
        while pids.read_text().count("\n") < jobs and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(sent)
        assert "interrupted" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert_all_ended(pids.read_text().split())
    assert (run / "reviews/it.jsonl").read_text().count('"lost_requests":1') == jobs


@pytest.mark.parametrize(
    "text",
    [
        "import sys; sys.stderr.write('sh: tool: not found'); sys.exit(127)",
        """print('{"type": "result", "is_error": true, "result": "Invalid API key"}')""",
    ],
)
def test_a_fatal_command_stops_the_run(run, tmp_path, text):
    cli("review", run, "--reviewer", script(tmp_path, text), status=2)
    assert not list((run / "reviews").iterdir())


def test_a_key_that_a_command_prints_is_not_stored(run, tmp_path):
    text = "import os, sys; key = os.environ['SOME_API_KEY']; print(key); sys.exit(key)"
    done = cli(
        "review",
        run,
        "--reviewer",
        script(tmp_path, text),
        env={"SOME_API_KEY": "sk-hush-hush"},
        status=3,
    )
    assert "[redacted]" in done.stderr
    assert not any(b"hush" in data for data in tree(run).values())


def test_python_reviewers_by_file_and_by_module(run, tmp_path):
    text = """if 1:
        from mutationlab import Finding
        def mine(batch):
            return [Finding(path, 7) for path, text in batch.files.items() if "Exception" in text]
        class Other:
            review = staticmethod(mine)
    """
    write(tmp_path, {"tools/own.py": text})
    cli(
        "review",
        run,
        "--reviewer",
        "py:tools/own.py:mine",
        "--reviewer",
        "py:tools.own:Other",
        cwd=tmp_path,
    )
    assert {name: each.hits for name, each in mutationlab.score(run).reviewers.items()} == {
        "mine": len(plants(run)),
        "Other": 2,
    }


def test_findings_on_lines_that_a_fix_has_moved_are_an_error(tmp_path):
    root = write(tmp_path / "p", {"a.py": "import os\n" + MODULE.format(n=0)})
    run = mutationlab.plant(root, tmp_path / "run", root=root, classes="broad-except")
    spec = f'cmd:"{tool("ruff")}" check --isolated --select BLE,F --output-format json {{files}}'
    assert scored(run, spec).hits == 1
    assert scored(run, f"{spec} --fix").errors == 1
    assert "rewrote files" in (run / "verdicts.md").read_text("utf-8")
