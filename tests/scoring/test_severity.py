"""A reviewer's severities are kept, and `--min-severity` leaves out what is below one."""

import json

import pytest
from support.cli import cli
from support.projects import figures, grep, planted, script

import mutationlab

KNOWS = grep("except Exception", "limit + 1", severity="Major")


@pytest.mark.parametrize(
    ("message", "severity", "stays"),
    [
        ("x", "WARNING", False),
        ("x", "error", True),
        ("x", "whatever", True),
        ("nit: rename it", "", False),
        ("[P2] Rename it", "", False),
        ("![medium](medium-priority.svg) Rename it", "", False),
        ("**Severity: low** Rename it", "", False),
        ("_\u26a0 Potential issue_ | _\U0001f7e1 Minor_\n\nRename it", "", False),
        ("_\u26a0 Potential issue_ | _\U0001f7e0 Major_\n\nRename it", "", True),
        ("Low stock is not checked", "", True),
        ("low_mark is unused", "", True),
    ],
)
def test_findings_below_a_severity_are_left_out(tmp_path, message, severity, stays):
    run = planted(tmp_path, files=1)

    def review(batch):
        return [*KNOWS(batch), mutationlab.Finding("pkg/mod0.py", 1, message, severity=severity)]

    mutationlab.review(run, review, name="it")
    assert mutationlab.score(run).reviewers["it"].false_alarms == 1
    found = mutationlab.score(run, min_severity="high").reviewers["it"]
    assert (found.net_catch_rate, found.false_alarms) == (1, stays)


def test_a_hit_below_the_severity_goes_too_also_in_a_panel(tmp_path):
    run = planted(tmp_path, files=1)
    mutationlab.review(run, {"a": KNOWS, "b": KNOWS})
    cli("score", run, "--min-severity", "critical", "--panel", "both=union:a,b")
    assert figures(run, "a")["hits"] == figures(run, "both")["hits"] == 0
    cli("check", run)


def sarif(**result):
    place = {"artifactLocation": {"uri": "pkg/mod0.py"}, "region": {"startLine": 1}}
    result |= {"message": {"text": "x"}, "locations": [{"physicalLocation": place}]}
    return json.dumps({"version": "2.1.0", "runs": [{"results": [result]}]})


@pytest.mark.parametrize(
    "reply",
    [
        sarif(level="note"),
        sarif(),
        '[{"path": "pkg/mod0.py", "line": 1, "message-id": "C0114", "type": "convention"}]',
        '[{"filePath": "pkg/mod0.py", "messages": [{"line": 1, "severity": 1, "message": "x"}]}]',
        "pkg/mod0.py:1:1: warning: x",
    ],
)
def test_a_tool_s_severity_is_read(tmp_path, reply):
    run = planted(tmp_path, files=1, plants=1)
    mutationlab.review(run, script(tmp_path, f"print({reply!r})"), name="it", sandbox="none")
    alarms = (mutationlab.score(run, min_severity=s).reviewers["it"] for s in ("low", "high"))
    assert [each.false_alarms for each in alarms] == [1, 0]
