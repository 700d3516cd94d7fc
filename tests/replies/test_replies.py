"""A review that failed or cannot be read is an error, never "no findings"."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutationlab.replies.parse import parse_reply
from mutationlab.store.journal import JournalSettings, ReviewRecord

PATHS = ("a.py", "pkg/my mod.py")
ONE = '{"findings": [{"path": "a.py", "line": 7}]}'
AT_7 = [("a.py", 7)]


def read(raw, code=0, stderr="", truncated=False, **settings):
    text = raw if isinstance(raw, str) else json.dumps(raw)
    return parse_reply(
        ReviewRecord(raw=text, exit=code, stderr=stderr, truncated=truncated),
        JournalSettings(**settings),
        PATHS,
    )


def claude(result, **more):
    return {"type": "result", "subtype": "success", "is_error": False, "result": result, **more}


def events(*values):
    return "\n".join(map(json.dumps, values))


def codex(text):
    return {"type": "item.completed", "item": {"type": "agent_message", "text": text}}


def sarif(results, **run):
    return {"version": "2.1.0", "runs": [{"results": results, **run}]}


def result(**more):
    place = {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": 7}}
    return {"ruleId": "R", "locations": [{"physicalLocation": place}], **more}


RDJSON = {"location": {"path": "a.py", "range": {"start": {"line": 7}}}, "code": {"value": "R"}}
DONE = {"type": "turn.completed", "usage": {"input_tokens": 9, "output_tokens": 2}}


@pytest.mark.parametrize(
    ("raw", "code", "places"),
    [
        (ONE, 0, AT_7),
        (ONE, 1, AT_7),
        ("a.py:7:0: W0718: broad", 12, AT_7),
        ([{"file": "a.py", "line": "7"}], 0, AT_7),
        ([{"filename": "a.py", "line": 7.0}], 0, AT_7),
        ([{"path": "a.py", "line": "7-9"}], 0, AT_7),
        ("\ufeff\x1b[1ma.py\x1b[0m:7: caf\ufffd\r\n", 1, AT_7),
        (f"See:\n```python\nx = [{{'a': 1}}]\nb.py:3\n```\nSo:\n```json\n{ONE}\n```", 0, AT_7),
        (f"I found {ONE} in a.py:7.", 0, AT_7),
        (f'<think>{{"findings": []}} a.py:1</think>{ONE}', 0, AT_7),
        (f"perhaps a.py:1\n</think>\n{ONE}", 0, AT_7),
        (f'The form is {{"findings": [{{"path": ...}}]}}, so: {ONE}', 0, AT_7),
        ("**a.py:7** is wrong", 0, AT_7),
        ("`pkg/my mod.py:3` and a.py#L7.", 0, [("pkg/my mod.py", 3), *AT_7]),
        ("C:\\work\\a.py:7:1: E1 no", 1, [("C:\\work\\a.py", 7)]),
        ("a.py:7: also defined at b.py:3", 1, AT_7),
        ('a.py:7: B006 default [] or {"findings": []}', 1, AT_7),
        ('B006 Bad\n --> a.py:7:9\n  |\n7 | x = {"findings": []}  # b.py:1\n', 1, AT_7),
        ("a.py:7: C1 x\nYour code has been rated at 10.00/10", 16, AT_7),
        (sarif([result(), result(suppressions=[{"kind": "inSource"}])]), 1, AT_7),
        (
            sarif(
                [
                    {
                        "ruleId": "R",
                        "locations": [{"physicalLocation": {"artifactLocation": {"uri": "a.py"}}}],
                    }
                ]
            ),
            0,
            [("a.py", 0)],
        ),
        ({"diagnostics": [RDJSON]}, 1, AT_7),
        (events(RDJSON, RDJSON | {"message": "again"}), 1, AT_7 * 2),
        ([{"filename": "a.py", "location": {"row": 7}, "code": None}], 1, AT_7),
        ([{"path": "a.py", "line": 7, "endLine": None, "message-id": "W1"}], 4, AT_7),
        ({"messages": [{"path": "a.py", "line": 7, "messageId": "W1"}]}, 4, AT_7),
        (
            {"errors": [], "results": [{"filename": "a.py", "line_number": 7, "test_id": "B1"}]},
            1,
            AT_7,
        ),
        (
            {"errors": [], "results": [{"path": "a.py", "start": {"line": 7}, "check_id": "c"}]},
            0,
            AT_7,
        ),
        ('{"file": "a.py", "line": 7, "code": "misc", "severity": "error"}\n', 1, AT_7),
        (claude(f"```json\n{ONE}\n```"), 0, AT_7),
        ([{"type": "system"}, claude("", structured_output=json.loads(ONE))], 0, AT_7),
        (events({"type": "thread.started"}, codex("looking"), codex(ONE), DONE), 0, AT_7),
        ("Loaded credentials.\n" + json.dumps({"response": ONE, "stats": {}}, indent=1), 0, AT_7),
        ("  -   a.py:7 bad\n  -   a.py:9 worse", 0, [("a.py", 7), ("a.py", 9)]),
        (f'```json\n{ONE}\n```\nIt should return {{"error": "missing"}}.', 0, AT_7),
        (f"{ONE}\nThe default `{{'type': 1}}` is shared.", 0, AT_7),
        ('a.py:7: bad\n```suggestion\n{"path": path}\n```', 0, AT_7),
        (
            'a.py:7:1: E501 long\n    {"type": "x", "body": body}\n    {"path": "b", "line": 1}',
            1,
            AT_7,
        ),
        ([{"path": "a.py", "line": 7}, {"path": "a.py", "line": None}], 0, [*AT_7, ("a.py", 0)]),
        ("context.py:7:1: F401 unused", 1, [("context.py", 7)]),
        ({"status": "failed", "errors": 1, **json.loads(ONE)}, 1, AT_7),
        ([{"path": "a.py", "line": 7, "error": "E1"}], 0, AT_7),
        ("ERROR a.py:7: the quota check is off by one", 1, AT_7),
        ('```\nx = {"findings": found}\n```\n```json\n[{"path": "a.py", "line": 7}]\n```', 0, AT_7),
        ("a.py:7:def f(x={'findings': []}):", 0, AT_7),
        # The only ways to be clean.
        (f'{ONE}\nNo, that is fine. Final answer: {{"findings": []}}', 0, []),
        (f"<thinking>{ONE}</thinking>[]", 0, []),
        ("I checked a.py:7 and it is fine.\n```json\n[]\n```", 0, []),
        ("", 0, []),
        ("\n", 0, []),
        ("[]", 0, []),
        ("Nothing.\n```json\n[]\n```", 0, []),
        ('a.py:7 looks odd but is fine. {"findings": []}', 0, []),
        ("All checks passed!", 0, []),
        ("Success: no issues found in 3 source files", 0, []),
        (sarif([]), 0, []),
        (claude('{"findings": []}'), 0, []),
    ],
)
def test_readable(raw, code, places):
    record = read(raw, code)
    assert record.error is None
    assert [(mark.path, mark.line) for mark in record.findings] == places


@pytest.mark.parametrize(
    ("raw", "more", "said"),
    [
        ("", {"code": 2, "stderr": "bad flag"}, "bad flag"),
        ("", {"stderr": "Error: rate limit"}, "rate limit"),
        ("", {"stderr": "a.py:7: bad"}, "standard error"),
        ("", {"code": None}, "empty"),
        ("[]", {"code": 2}, "exit 2"),
        ("ERROR agent.py:3 401 no", {"code": 1}, "exit 1"),
        ("agent.py:3 401 no", {"code": 1}, "no finding on the batch"),
        ("/lib/x.py:12: DeprecationWarning: old", {"code": 1}, "no finding on the batch"),
        ("a.py:7: x", {"code": 2, "stderr": "Error: it broke\n"}, "gave up"),
        ("a.py:7: x\nError: rate limit exceeded", {"code": 1}, "gave up"),
        ("[]", {"stderr": "ERROR: 401 unauthorized"}, "gave up"),
        ("No issues", {"code": 2, "clean_pattern": "No issues"}, "exit 2"),
        (
            "a.py:1: error: x\nFound 1 error (errors prevented further checking)",
            {"code": 2},
            "prevented",
        ),
        ({"status": "error", "message": "busy", "findings": []}, {}, "busy"),
        ('If all is well I say {"findings": []}. Line 12 is', {"truncated": True}, "--max-tokens"),
        ("setup.cfg:3: bad option", {"code": 2}, "exit 2"),
        (f"I found {ONE} in a.py:9.", {}, "another finding"),
        ('I found a bug at a.py:7, so not {"findings": []} this time.', {}, "another finding"),
        ("[]\na.py:7: late", {}, "lacks them"),
        ("a.py:7: early\n[]", {}, "lacks them"),
        (f"{ONE}\n{ONE.replace('7', '9')}", {}, "several answers"),
        ("Looks good to me!", {}, "--clean-pattern"),
        ("Beware of x=[] as a default.", {}, "unreadable"),
        ("connect to api.example.com:443 failed at 12:30:45", {}, "unreadable"),
        ("All checks passed!", {"stderr": "warning: Failed to lint a.py"}, "Failed to lint"),
        ("No issues identified.\nFiles skipped (1):\n\ta.py (syntax error)", {}, "could not read"),
        ("a.py:7: bad", {"code": -9}, "crashed"),
        ("a.py:7: bad", {"code": 1, "stderr": "Traceback (most recent call last):\n"}, "crashed"),
        ("a.py:1:0: F0002: Fatal error", {"code": 1}, "pylint failed"),
        (claude("API Error", is_error=True), {}, "API Error"),
        (claude(""), {}, "empty"),
        (claude(None, subtype="error_max_turns"), {}, "error_max_turns"),
        (events(codex("[]"), {"type": "turn.failed", "error": {"message": "gone"}}), {}, "gone"),
        (events(codex("[]")), {}, "mid-turn"),
        ({"response": "[]", "error": {"message": "gone"}}, {}, "gone"),
        ({"diagnostics": [{"row": 7}]}, {}, "row"),
        ({"issues": []}, {}, "issues"),
        ({"results": []}, {}, "unknown shape"),
        ({}, {}, "unknown shape"),
        ("null", {}, "unknown shape"),
        ({"findings": None}, {}, "unknown shape"),
        ({"findings": [], "error": "no model"}, {}, "no model"),
        ([{"path": "a.py", "line": True}], {}, "a line"),
        ([{"path": "a.py"}], {}, "a line"),
        ({"results": [], "errors": [{"filename": "a.py", "reason": "syntax"}]}, {}, "syntax"),
        (
            sarif([], invocations=[{"toolConfigurationNotifications": [{"level": "error"}]}]),
            {},
            "failed",
        ),
        (sarif(None), {}, "did not finish"),
        ({"runs": []}, {}, "no run"),
        (ONE[:-2] + ', {"path": "a.py", "li', {}, "broken JSON"),
        ('{"findings": [oops, {"path": "a.py", "line": 7}]}', {}, "broken JSON"),
        ("{'findings': [{'path': 'a.py', 'line': 7}]}", {}, "broken JSON"),
        ("a.py:7: bad\na.py:", {"truncated": True}, "--max-tokens"),
        ('<think>{"findings": []}', {}, "never ended"),
        ('[{"path": "a.py", "line": NaN}]', {}, "NaN"),
        pytest.param("[" * 100_000 + "]" * 100_000, {}, "nested", id="nesting"),
        pytest.param('[{"path": "a.py", "line": ' + "9" * 5000 + "}]", {}, "digits", id="digits"),
        pytest.param("a.py:" + "9" * 3000 + ": x", {}, "digits", id="text digits"),
        pytest.param('x {"a' * 100_000, {}, "broken", id="openings"),
        pytest.param("a.py:7: x\n" * 10_001, {}, "10,000", id="many lines"),
        pytest.param([{"path": "a.py", "line": 1}] * 10_001, {}, "10,000", id="many items"),
        ("a.py:7: bad", {"reply_format": "json"}, "unreadable"),
        (ONE, {"reply_format": "sarif"}, "not sarif"),
        (ONE, {"reply_format": "claude"}, "claude"),
    ],
)
def test_errors(raw, more, said):
    record = read(raw, **more)
    assert record.findings is None
    assert said in record.error


@pytest.mark.parametrize(
    "stderr",
    [
        "a.py: checking",
        "config file not found, using defaults",
        "warning: failed to write the cache",
        "a.py:3: SyntaxWarning: invalid escape\n  raise ValueError('x')",
        "ERROR: rate limit hit, retrying in 2s",
    ],
)
def test_ordinary_logging_is_no_failure(stderr):
    assert read("", stderr=stderr).findings == read("[]", stderr=stderr).findings == []


def test_a_range_in_an_agents_prose():
    (mark,) = read("- [P1] Bad bound \u2014 /abs/batch/a.py:7-8").findings
    assert mark[:3] == ("/abs/batch/a.py", 7, 8)


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("a.py:7:1: F401 [*] unused", "F401"),
        ("a.py:7:1: blind-except: Do not", "blind-except"),
        ("a.py:7: error: Bad  [return-value]", "return-value"),
        (">> Issue: [B101:assert_used] Use\n   Location: ./a.py:7:8", "B101"),
        ("a.py:7: Warning: plain words", ""),
    ],
)
def test_rule_ids_in_text(line, rule):
    assert [mark.rule for mark in read(line).findings] == [rule]


def test_a_clean_pattern_never_hides_findings():
    assert read("LGTM", clean_pattern="^LGTM").findings == []
    assert read("", code=1, clean_pattern="^$").findings == []
    assert len(read("LGTM, but\na.py:7: bad", clean_pattern="^LGTM").findings) == 1


def test_an_envelopes_cost_counts_even_when_it_failed():
    usage = {"input_tokens": 5, "cache_read_input_tokens": 3, "output_tokens": 2}
    record = read(claude("API Error", is_error=True, total_cost_usd=0.1, usage=usage))
    assert (record.usage.cost, record.usage.input_tokens) == (0.1, 8)


KEYS = "findings results runs path line type result location response stats item usage errors"
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from(["result", "turn.completed", "a.py", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
)


@given(st.lists(JSON.map(json.dumps) | st.text(), max_size=3).map("\n".join))
def test_any_reply_gives_findings_or_an_error(raw):
    record = read(raw)
    assert (record.findings is None) != (record.error is None)
