import json
import multiprocessing
import shutil
import subprocess
import threading
from concurrent.futures import ProcessPoolExecutor

import pytest
from support.cli import argv, cli, environment, write
from support.projects import FINDER, batch_count, planted, script
from support.server import serving
from support.tools import posix_only

import mutationlab


@pytest.fixture
def run(tmp_path):
    return planted(tmp_path)


def answer(call):
    prompt = call.body["messages"][1]["content"]
    planted_in = [
        part.split("\n")[0] for part in prompt.split("File: ") if "except Exception" in part
    ]
    call.say(json.dumps([{"path": path, "line": 7} for path in planted_in]))


def words(run, server, *more):
    return ("review", run, "--reviewer", "m=openai:tiny", "--base-url", server.url, *more)


def verdicts(run, name="m"):
    return list(mutationlab.score(run).reviewers[name].verdicts)


RIGHT = ["HIT", "MISS"] * 4


def test_repeats_are_separate_calls_and_none_is_made_twice(run):
    with serving(answer) as server:
        cli(*words(run, server))
        cli(*words(run, server, "--repeats", "3"))
        cli(*words(run, server))
    assert len(server.requests) == 3 * batch_count(run)
    found = mutationlab.score(run).reviewers["m"]
    assert (found.repeats, found.hits, found.stability) == (3, 12, 1)


def test_jobs_really_overlap(run):
    together = threading.Barrier(4, timeout=30)
    assert batch_count(run) % 4 == 0
    with serving(lambda call: (together.wait(), answer(call))) as server:
        cli(*words(run, server, "--jobs", "4"))
    assert verdicts(run) == RIGHT


def test_kill_9_repeats_only_the_calls_in_flight_and_frees_the_lock(run):
    stuck, killed = threading.Semaphore(0), threading.Event()

    def hang_after_five(call):
        if call.number > 5 and not killed.is_set():
            stuck.release()
            killed.wait(60)
        answer(call)

    with serving(hang_after_five) as server:
        command = words(run, server, "--jobs", "2")
        with subprocess.Popen(argv(*command), env=environment()) as process:
            assert stuck.acquire(timeout=60)
            assert stuck.acquire(timeout=60)
            for more in ((), ("--fresh",)):
                assert "another process" in cli(*command, *more, status=2).stderr
            process.kill()
        killed.set()
        cli(*command)
    assert len(server.requests) == batch_count(run) + 2
    assert verdicts(run) == RIGHT


@pytest.mark.parametrize(("kept", "calls"), [(slice(-1), 0), (slice(-30), 1), (slice(20), 12)])
def test_a_torn_last_line_costs_only_itself(run, kept, calls):
    journal = run / "reviews/m.jsonl"
    with serving(answer) as server:
        cli(*words(run, server))
        journal.write_bytes(journal.read_bytes()[kept])
        cli(*words(run, server, "--clean-pattern", "x"))
    assert len(server.requests) == batch_count(run) + calls
    assert all(map(json.loads, journal.read_text().splitlines()))
    assert verdicts(run) == RIGHT


@posix_only
def test_a_full_disk_loses_one_call(run):
    with serving(answer) as server:
        limited = ["sh", "-c", 'ulimit -f 3; exec "$@"', "sh", *argv(*words(run, server))]
        env = environment({"PYTHONDONTWRITEBYTECODE": "1"})
        done = subprocess.run(limited, env=env, capture_output=True, text=True, check=False)
        assert (done.returncode, "m.jsonl" in done.stderr) == (2, True)
        cli(*words(run, server))
    assert len(server.requests) == batch_count(run) + 1
    assert verdicts(run) == RIGHT


def test_max_calls_stops_and_resumes(run):
    with serving(answer) as server:
        cli(*words(run, server, "--max-calls", "7", "--jobs", "4"), status=3)
        assert len(server.requests) == 7
        assert not mutationlab.score(run).reviewers["m"].complete
        cli(*words(run, server, "--max-calls", "7"))
    assert len(server.requests) == batch_count(run)


def test_a_changed_reviewer_is_refused_until_it_starts_afresh(run, tmp_path):
    prompt = write(tmp_path, {"prompt.md": "Look closely."}) / "prompt.md"
    with serving(answer) as server:
        cli(*words(run, server))
        for changed, what in (
            (("--prompt", prompt), "prompt"),
            (("--temperature", "1"), "temperature"),
        ):
            assert f"another {what}" in cli(*words(run, server, *changed), status=2).stderr
        for spec in ("m=openai:other", "m=rules"):
            assert (
                "--fresh"
                in cli("review", run, "--reviewer", spec, "--base-url", server.url, status=2).stderr
            )
        assert "only in case" in cli("review", run, "--reviewer", "M=rules", status=2).stderr
        old = (run / "reviews/m.jsonl").read_bytes()
        cli(*words(run, server, "--prompt", prompt, "--fresh"))
    assert (run / "reviews/m.jsonl.old1").read_bytes() == old
    assert len(server.requests) == 2 * batch_count(run)


def test_an_edited_script_may_repair_errors_but_not_inherit_a_finished_score(run, tmp_path):
    spec = f"m={script(tmp_path, FINDER + 'assert not found')}"
    cli("review", run, "--reviewer", spec, status=3)
    script(tmp_path, FINDER)
    assert "code has changed" in cli("review", run, "--reviewer", spec).stderr
    assert "mixes two versions" in cli("score", run).stdout
    script(tmp_path, "print('[]')")
    assert "--fresh" in cli("review", run, "--reviewer", spec, status=2).stderr
    assert "another command" in cli("review", run, "--reviewer", f"{spec} -v", status=2).stderr


def test_raw_replies_are_read_again_with_no_new_call(run):
    with serving(lambda call: call.say("LGTM")) as server:
        cli(*words(run, server), status=3)
        cli(*words(run, server, "--clean-pattern", "LGTM"))
    assert len(server.requests) == batch_count(run)
    assert set(verdicts(run)) == {"MISS"}
    journal = run / "reviews/m.jsonl"  # As if an older parser had failed on a good reply.
    journal.write_text(journal.read_text().replace('"raw":"LGTM"', '"raw":"pkg/mod0.py:1: x"'))
    assert mutationlab.score(run).reviewers["m"].false_alarms == 1


def test_shards_score_as_one_and_a_missing_one_is_named(run, tmp_path):
    spec = f"m={script(tmp_path, FINDER)}"
    for number in (1, 3, 2):
        elsewhere = shutil.copytree(
            run, tmp_path / str(number), ignore=shutil.ignore_patterns("reviews", "key.json")
        )
        cli("review", elsewhere, "--reviewer", spec, "--shard", f"{number}/3")
        if number == 2:
            assert "shard 2/3" in cli("score", run, status=3).stdout
        shutil.copytree(elsewhere / "reviews", run / "reviews", dirs_exist_ok=True)
    assert verdicts(run) == RIGHT
    assert "12 kept" in cli("review", run, "--reviewer", spec).stdout
    assert "--shard" in cli("review", run, "--reviewer", spec, "--shard", "4/3", status=2).stderr


def test_any_executor_needs_no_run_folder(run, tmp_path):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        mutationlab.review(run, script(tmp_path, FINDER), name="m", executor=pool)
        mutationlab.review(run, "rules", name="far", executor=pool)
        with pytest.raises(mutationlab.MutationLabError, match="could not run"):
            mutationlab.review(run, lambda batch: [], executor=pool)
    mutationlab.review(run, "rules", name="near")
    assert (verdicts(run), verdicts(run, "far")) == (RIGHT, verdicts(run, "near"))


def test_another_lambda_does_not_inherit_the_first_ones_reviews(run):
    mutationlab.review(run, lambda batch: [])
    with pytest.raises(mutationlab.MutationLabError, match="code or settings changed"):
        mutationlab.review(run, lambda batch: [mutationlab.Finding("pkg/mod0.py", 7)])


def test_nor_does_an_object_with_other_settings_even_midway(run):
    class Asking:
        def __init__(self, prompt):
            self.prompt, self.calls, self.seconds = prompt, 0, 0.0

        def review(self, batch):
            self.calls, self.seconds = self.calls + 1, self.seconds + 0.5
            return []

    first = Asking("terse")
    mutationlab.review(run, first, max_calls=2)
    with pytest.raises(mutationlab.MutationLabError, match="code or settings changed"):
        mutationlab.review(run, Asking("wordy"))
    mutationlab.review(run, first)
    assert first.calls == batch_count(run)


def test_a_python_reviewer_changes_with_what_it_uses_and_not_with_its_file(run, tmp_path):
    text = (
        "WORD = 'a'\ndef word():\n    return WORD\ndef mine(batch):\n    return [] * len(word())\n"
    )
    for more, status in (("", 0), ("def other(batch): ...", 0), ("WORD = 'b'", 2)):
        write(tmp_path, {"own.py": text + more})
        said = cli("review", run, "--reviewer", "py:own.py:mine", cwd=tmp_path, status=status)
    assert "code or settings changed (WORD)" in said.stderr


@posix_only
def test_a_script_with_no_suffix_is_watched_too(run, tmp_path):
    for more, status in (("", 0), ("echo '[]'", 2)):
        (write(tmp_path, {"check": f"#!/bin/sh\n{more}"}) / "check").chmod(0o755)
        said = cli("review", run, "--reviewer", "cmd:./check", cwd=tmp_path, status=status)
    assert "code or settings changed (./check" in said.stderr


@posix_only
def test_a_tool_that_updates_itself_may_finish_its_run_but_not_inherit_a_finished_one(
    run, tmp_path
):
    def review(version, *more, status):
        (write(tmp_path, {"bin/lint": f"#!/bin/sh\n# {version}"}) / "bin/lint").chmod(0o755)
        words = ("review", run, "--reviewer", "cmd:lint", *more)
        return cli(*words, env={"PATH": str(tmp_path / "bin")}, status=status)

    review(1, "--max-calls", "2", status=3)
    assert "2 kept" in review(2, status=0).stdout
    assert "mixes two versions" in cli("score", run).stdout
    assert "changed (its program)" in review(3, status=2).stderr


def test_shards_of_two_scripts_are_not_scored_as_one(run, tmp_path):
    elsewhere = shutil.copytree(run, tmp_path / "elsewhere")
    for folder, text, shard in ((run, FINDER, "1/2"), (elsewhere, "print('[]')", "2/2")):
        cli("review", folder, "--reviewer", f"m={script(tmp_path, text)}", "--shard", shard)
    shutil.copytree(elsewhere / "reviews", run / "reviews", dirs_exist_ok=True)
    assert "cannot be scored as one" in cli("score", run, status=2).stderr


def test_a_module_that_a_reviewer_imports_late_is_watched(run, tmp_path):
    late = "def review(batch):\n    import patterns\n    return patterns.FOUND\n"
    write(tmp_path, {"late.py": late, "patterns.py": "FOUND = []\n"})
    words = ("review", run, "--reviewer", "py:late:review")
    cli(*words, cwd=tmp_path)
    cli(*words, cwd=tmp_path)
    write(tmp_path, {"patterns.py": "FOUND = [{'path': 'pkg/mod0.py', 'line': 7}]\n"})
    assert "changed (patterns.py)" in cli(*words, cwd=tmp_path, status=2).stderr
