"""Linters and agents. The linters' samples are their real output on a few lines of our own."""

import json

import pytest

from mutationlab.llm.messages import Usage
from mutationlab.replies.parse import parse_reply
from mutationlab.replies.sarif import without_config_folders
from mutationlab.store.journal import JournalSettings, ReviewRecord

FILES = {"a.py": b"one\r\ntwo\nthree\n", "a.js": b"", "my mod.js": b"", "a.ts": b"", "a.go": b""}
EMPTY = '{"findings": []}'


def read(raw, code=0, stderr="", paths=FILES):
    text = raw if isinstance(raw, str) else json.dumps(raw)
    return parse_reply(ReviewRecord(raw=text, exit=code, stderr=stderr), JournalSettings(), paths)


def found(*reply, **more):
    record = read(*reply, **more)
    assert record.error is None
    return [(mark.path, mark.line, mark.rule) for mark in record.findings]


ESLINT = """
/w/a.js
  1:7   warning  'unused' is assigned a value but never used  no-unused-vars
  2:13  error    Expected '===' and instead saw '=='          eqeqeq

/w/my mod.js
  3:3   error    Unexpected 'debugger' statement              no-debugger

✖ 3 problems (2 errors, 1 warning)
"""
TSC = """\
a.ts(2,7): error TS2322: Type '(a: number) => void' is not assignable to type '(a: string) => void'.
  Types of parameters 'a' and 'a' are incompatible.
a.ts(4,7): error TS2741: Property 'x' is missing in type '{}' but required in type 'P'.
"""
TSC_PRETTY = """\
a.ts:4:7 - error TS2741: Property 'x' is missing in type '{}' but required in type 'P'.

4 const p: P = {};
        ~

  a.ts:3:15 - 'x' is declared here.

Found 1 error in a.ts:4
"""
PYRIGHT = """\
/w/a.py
  /w/a.py:11:12 - error: "undefined_name" is not defined (reportUndefinedVariable)
  /w/a.py:14:14 - error: Type "Literal['one']" is not assignable to declared type "int"
  \xa0\xa0"Literal['one']" is not assignable to "int" (reportAssignmentType)
2 errors, 0 warnings, 0 informations
"""
SEMGREP = """\
┌─────────────────┐
│ 3 Code Findings │
└─────────────────┘

    a.py
     ❱ no-import
          ❰❰ Blocking ❱❱
          An import.

            1┆ import sys
            ⋮┆----------------------------------------
            2┆ import os

    ❯❱ broad-except
          ❰❰ Blocking ❱❱
          This handler hides every failure.

            6┆ try:
            7┆     return {"findings": []}
"""  # noqa: RUF001
GO_VET = "# demo\n./a.go:8:2: self-assignment of x\n"
PYLINT = """\
a.py:1:0: R0801: Similar lines in 2 files
def load(cache={"findings": []}):
    x = {"path": "b.py", "line": 9} (duplicate-code)
"""


def eslint_json(*messages):
    return [{"filePath": "/w/a.js", "messages": messages, "errorCount": len(messages)}]


def pyright_json(*items):
    return {"generalDiagnostics": items, "summary": {"filesAnalyzed": 1}}


def gitlab(**where):
    return [{"check_name": "B006", "description": "No", "location": {"path": "a.py", **where}}]


def sarif(region, rules=(), **result):
    place = {"physicalLocation": {"artifactLocation": {"uri": "a.py"}, "region": region}}
    results = [{"ruleId": "R", "locations": [place], **result}]
    return {"runs": [{"tool": {"driver": {"rules": rules}}, "results": results}]}


def semgrep_json(rule):
    return {"results": [{"check_id": rule, "path": "a.py", "start": {"line": 1}}], "errors": []}


@pytest.mark.parametrize(
    ("raw", "code", "expected"),
    [
        (
            ESLINT,
            1,
            [
                ("/w/a.js", 1, "no-unused-vars"),
                ("/w/a.js", 2, "eqeqeq"),
                ("/w/my mod.js", 3, "no-debugger"),
            ],
        ),
        (eslint_json({"ruleId": "eqeqeq", "line": 2}), 1, [("/w/a.js", 2, "eqeqeq")]),
        (eslint_json(), 0, []),
        (TSC, 2, [("a.ts", 2, "TS2322"), ("a.ts", 4, "TS2741")]),
        (TSC_PRETTY, 2, [("a.ts", 4, "TS2741")]),
        (
            PYRIGHT,
            1,
            [("/w/a.py", 11, "reportUndefinedVariable"), ("/w/a.py", 14, "reportAssignmentType")],
        ),
        (
            pyright_json({"file": "a.py", "range": {"start": {"line": 0}}, "rule": "r"}),
            1,
            [("a.py", 1, "r")],
        ),
        (pyright_json(), 0, []),
        (
            SEMGREP,
            0,
            [("a.py", 1, "no-import"), ("a.py", 2, "no-import"), ("a.py", 6, "broad-except")],
        ),
        (PYLINT, 8, [("a.py", 1, "R0801")]),
        ("a.py:\n   1:8  F401 [*] `os` imported but unused\n", 1, [("a.py", 1, "F401")]),
        (gitlab(positions={"begin": {"line": 4}}), 1, [("a.py", 4, "B006")]),
        (gitlab(lines={"begin": 4}), 1, [("a.py", 4, "B006")]),
        ({"source": {"name": "reviewdog"}}, 0, []),
        ({"diagnostics": [{"message": "m", "location": {"path": "a.py"}}]}, 1, [("a.py", 0, "")]),
        (sarif({"startLine": 2}, baselineState="absent"), 0, []),
        (semgrep_json("home.me.app.no-eval"), 0, [("a.py", 1, "no-eval")]),
        (semgrep_json("python.lang.no-eval"), 0, [("a.py", 1, "python.lang.no-eval")]),
    ],
)
def test_linters_are_read(raw, code, expected):
    assert found(raw, code) == expected


@pytest.mark.parametrize(
    ("raw", "code", "stderr"),
    [
        (ESLINT.replace("3 problems", "4 problems"), 1, ""),
        (SEMGREP.replace("3 Code", "4 Code"), 0, ""),
        ("/w/a.js\n  1:7  error  Parsing error: Unexpected token =\n", 1, ""),
        (eslint_json({"ruleId": None, "message": "File ignored because no matching"}), 0, ""),
        (eslint_json({"ruleId": "eqeqeq"}), 1, ""),
        (gitlab(), 1, ""),
        (sarif({"startColumn": 3}), 0, ""),
        ("", 1, GO_VET + "vet: ./a.go:3:12: undefined: missing\n"),
        ("", 1, "a.go:2:8: package foo/bar is not in std (/go/src/foo/bar)\n"),
        ("", 1, "a.go:2:8: no required module provides package example.com/x/y\n"),
        ("", 1, "a.go:8:2: self-assignment of x\n" * 700),
    ],
    ids=range(11),
)
def test_a_linter_that_is_not_read_whole_is_an_error(raw, code, stderr):
    assert read(raw, code, stderr).findings is None


def test_go_vet_reports_on_standard_error():
    assert found("", 1, GO_VET) == [("./a.go", 8, "")]


def test_a_linter_run_once_for_each_file_is_read_whole():
    reports = [gitlab(lines={"begin": 4}), [], gitlab(lines={"begin": 9}), []]
    assert [line for _, line, _ in found("\n".join(map(json.dumps, reports)), 1)] == [4, 9]


def test_an_offset_with_no_line_is_an_error():
    assert "offset" in read(sarif({"charOffset": 5})).error


def test_a_sarif_message_may_be_given_by_its_id():
    rules = [{"id": "R", "messageStrings": {"default": {"text": "{0} is unused"}}}]
    log = sarif({"startLine": 1}, rules, message={"id": "default", "arguments": ["os"]})
    assert read(log).findings[0].message == "os is unused"


def test_the_folders_of_a_semgrep_config_leave_its_rule_ids():
    raw = json.dumps(semgrep_json("code.myapp.team.no-eval"))
    plain = without_config_folders(raw, ["/code/my app/rules.yml"])
    assert found(plain) == [("a.py", 1, "team.no-eval")]


def codex(*items, tokens=9):
    usage = {"input_tokens": tokens, "output_tokens": tokens}
    events = [{"type": "item.completed", "item": item} for item in items]
    return "\n".join(map(json.dumps, [*events, {"type": "turn.completed", "usage": usage}]))


def ran(command, code, output=""):
    fields = {"command": command, "exit_code": code, "aggregated_output": output}
    return {"type": "command_execution", **fields}


SAYS_CLEAN = {"type": "agent_message", "text": EMPTY}
CLAUDE_CLEAN = {"type": "result", "subtype": "success", "result": EMPTY}
TOOL_ERROR = {"type": "user", "message": {"content": [{"type": "tool_result", "is_error": True}]}}


@pytest.mark.parametrize(
    "raw",
    [
        codex(ran("git diff", 1, "denied"), ran("cat a.py", 126), SAYS_CLEAN),
        [TOOL_ERROR, CLAUDE_CLEAN],
        {"response": EMPTY, "stats": {"tools": {"totalSuccess": 0, "totalFail": 2}}},
    ],
)
def test_an_agent_whose_every_command_failed_is_not_clean(raw):
    assert "every command" in read(raw).error


def test_an_agent_with_one_command_that_worked_may_be_clean():
    assert found(codex(ran("pytest", 2), ran("cat a.py", 0), SAYS_CLEAN)) == []
    assert found(codex(ran("rg TODO", 1), SAYS_CLEAN)) == []


def test_zero_tokens_are_unknown():
    assert read(codex(SAYS_CLEAN, tokens=0)).usage == Usage()
    assert read(codex(SAYS_CLEAN)).usage == Usage(9, 9)


def test_claudes_tokens_include_those_of_its_subagents():
    model = {"inputTokens": 5, "cacheReadInputTokens": 2, "outputTokens": 3, "costUSD": 0.25}
    counts = {"usage": {"input_tokens": 0}, "modelUsage": {"big": model, "small": model}}
    usage = read({**CLAUDE_CLEAN, **counts, "total_cost_usd": 0}).usage
    assert usage == Usage(14, 6, 0.5, cached_tokens=4)


BAD_KEY = "401 Unauthorized: invalid_api_key. " + "See the docs. " * 40


@pytest.mark.parametrize(
    ("raw", "code", "stderr"),
    [
        ({"type": "turn.failed", "error": {"message": BAD_KEY}}, 1, ""),
        ("", 1, f"ERROR: {BAD_KEY}"),
        ("", 144, json.dumps({"error": {"message": "API key not valid.", "code": 400}}, indent=2)),
    ],
    ids=["codex events", "codex text", "gemini"],
)
def test_a_refused_key_stops_the_run(raw, code, stderr):
    assert read(raw, code, stderr).fatal_reason == "the key was refused"


def test_code_that_speaks_of_keys_does_not_stop_the_run():
    record = read("", 1, '   7 | raise Error("invalid api key")\nERROR: stream closed')
    assert record.error and not record.fatal_reason
