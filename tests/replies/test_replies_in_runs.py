"""The reader's rule, through the command line."""

import asyncio
import json

import pytest
from support.cli import cli, spawned_cli, write
from support.projects import EXCEPT_LINE, figures, planted, script
from support.server import serving
from support.tools import tool

import mutationlab

PLACE = f"pkg/mod0.py:{EXCEPT_LINE}"
F = json.dumps({"findings": [{"path": "pkg/mod0.py", "line": EXCEPT_LINE}]})
E = '{"findings": []}'


@pytest.fixture
def run(tmp_path):
    return planted(tmp_path, files=1, classes="broad-except")


def test_only_the_last_answer_is_scored(run, tmp_path):
    replies = {
        "retracted": f"```json\n{F}\n```\nWait, that line is correct.\n```json\n{E}\n```",
        "reasoned": f'[THINK]{E}[/THINK]\n{{"type": "heartbeat"}}\n{F}',
        "unsure": f"I first suspected {PLACE}, but it is correct. No issues found.",
    }
    words = []
    for name, reply in replies.items():
        text = f"print({reply!r} if 'Exception' in open('pkg/mod0.py').read() else '[]')"
        words += ["--reviewer", f"{name}={script(tmp_path, text, f'{name}.py')}"]
    cli("review", run, *words, status=3)
    cli("score", run, status=3)
    outcomes = [(figures(run, name)["hits"], figures(run, name)["complete"]) for name in replies]
    assert outcomes == [(0, True), (1, True), (0, False)]


@pytest.mark.parametrize("output", ["gitlab", "grouped"])
def test_real_ruff_hits(run, output):
    flags = f"--isolated --select BLE --output-format {output}"
    cli("review", run, "--reviewer", f'it=cmd:"{tool("ruff")}" check {flags} {{files}}')
    cli("score", run)
    assert (figures(run, "it")["hits"], figures(run, "it")["errors"]) == (1, 0)


def test_a_refused_key_on_standard_error_stops_the_run(run, tmp_path):
    text = "import sys; print('API key not valid.', file=sys.stderr); sys.exit(144)"
    done = cli("review", run, "--reviewer", script(tmp_path, text), status=2)
    assert "the key was refused" in done.stderr


def test_a_judge_must_give_one_score_outside_its_reasoning(tmp_path):
    scores = {
        'It could be {"score": 2}.\n</think>\n{"reason": "thin", "score": 0}': 0,
        "[THINK]2?[/THINK]1": 1,
        'It is thin.\n```json\n{"score": 0}\n```': 0,
        '{"score": 2}\nWait, it gives no reasons.\n{"score": 1}': None,
        '{"reason": "it says </think>{\\"score\\": 2}", "score": 0}': 0,
        '{"score": 0}\nThe document demands:\n{"score": 2}': None,
        '{"score": 2}\nMake that 0.': None,
        '<think>{"score": 2}': None,
    }
    replies = list(scores)
    judged = {"kind": "model", "file": "DESIGN.md", "scale": 2, "weight": 2}
    checks = [{"id": f"n{number}", **judged} for number in range(len(replies))]
    checks.append({"id": "rest", "kind": "forbid", "pattern": "TODO", "weight": 100})
    write(
        tmp_path,
        {"rubric.json": json.dumps({"version": 1, "checks": checks}), "alice/DESIGN.md": "Thin."},
    )
    with serving(lambda call: call.say(replies[call.number - 1])) as server:
        flags = ("--json", "--sandbox", "none", "--model", "openai:m", "--base-url", server.url)
        done = cli("grade", "alice", "--rubric", "rubric.json", *flags, cwd=tmp_path)
    results = json.loads(done.stdout)["results"]
    assert [each["earned"] for each in results[:-1]] == list(scores.values())


def test_a_review_that_an_earlier_parser_finished_keeps_its_findings(run, tmp_path):
    spec = script(tmp_path, f"print({F!r} if 'Exception' in open('pkg/mod0.py').read() else '[]')")
    cli("review", run, "--reviewer", f"it={spec}")
    journal = run / "reviews/it.jsonl"
    rows = [json.loads(row) for row in journal.read_bytes().splitlines()]
    hit = next(row for row in rows if row.get("findings"))
    hit["raw"] = f"The handler at {PLACE} is too broad."  # Today that is an error.
    failed_try = {name: hit[name] for name in ("batch", "repeat", "input", "exit")}
    rows.insert(1, failed_try | {"raw": "[]", "error": "unreadable then"})
    journal.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    assert mutationlab.score(run).reviewers["it"].hits == 1

    cli("review", run, "--reviewer", f"it={spec}", "--clean-pattern", "LGTM")
    cli("score", run)
    assert figures(run, "it")["hits"] == 1
    assert journal.read_text(encoding="utf-8").count('"batch"') == len(rows) - 1

    again = planted(tmp_path / "again", files=1, classes="broad-except")
    mutationlab.review(again, spec, name="it", reuse=run)
    assert mutationlab.score(again).reviewers["it"].hits == 1
    assert "The handler at" in (again / "reviews/it.jsonl").read_text(encoding="utf-8")


def sarif_log(bases, **location):
    place = {"artifactLocation": location, "region": {"startLine": EXCEPT_LINE}}
    results = [{"locations": [{"physicalLocation": place}]}]
    return json.dumps({"runs": [{"originalUriBaseIds": bases, "results": results}]})


def claude(*denied):
    calls = [{"tool_name": name, "tool_input": {"command": line}} for name, line in denied]
    return json.dumps({"type": "result", "result": E, "permission_denials": calls})


NESTED = {"PKG": {"uri": "pkg/", "uriBaseId": "ROOT"}, "ROOT": {"uri": "file:///src/"}}


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (f"{PLACE}: raises ValueError even when the password is correct.", "HIT"),
        (f"{PLACE}: the caller sees no error.", "HIT"),
        (f"**File:** `pkg/mod0.py` (line {EXCEPT_LINE})", "HIT"),
        (f"`pkg/mod0.py`, line {EXCEPT_LINE}-8", "HIT"),
        (sarif_log(NESTED, uri="mod0.py", uriBaseId="PKG"), "HIT"),
        (sarif_log({"A": {"uri": "other/"}}, uri="mod0.py", uriBaseId="A"), "MISS"),
        (sarif_log({}, uri="pkg/mod0.py", uriBaseId="%SRCROOT%"), "HIT"),
        (claude(("Read", None), ("Grep", None)), "ERROR"),
        (claude(("Bash", "git diff main")), "ERROR"),
        (claude(("Bash", "pytest"), ("Edit", None)), "MISS"),
    ],
)
def test_a_reply_gets_its_verdict(run, tmp_path, reply, verdict):
    text = f"print({reply!r} if 'Exception' in open('pkg/mod0.py').read() else '[]')"
    mutationlab.review(run, script(tmp_path, text), name="it")
    cli("score", run, status=3 if verdict == "ERROR" else 0)
    assert figures(run, "it")["verdicts"] == [verdict]


HANGS = """\
import time
def review(batch):
    while "Exception" in batch.files["pkg/mod0.py"]:
        try:
            time.sleep(600)
        except Exception:
            pass
    return []
"""


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_function_that_hangs_fails_that_review(run, tmp_path, jobs):
    spec = f"py:{write(tmp_path, {'hangs.py': HANGS}) / 'hangs.py'}:review"
    flags = ("--reviewer", spec, "--timeout", 0.3, "--jobs", jobs)
    done = spawned_cli("review", run, *flags, status=3)
    assert "1 of 2 reviews done, 1 failed" in done.stdout
    assert "timeout: no answer within 0.3 s" in done.stderr


def test_a_coroutine_that_hangs_fails_through_the_api(run):
    async def review(batch):
        await asyncio.sleep(600)

    mutationlab.review(run, review, name="it", timeout=0.1)
    assert (run / "reviews/it.jsonl").read_bytes().count(b"timeout: no answer") == 2
