"""Findings in JSON: our own format, and those of the linters."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from mutationlab.reviewers.replies.base import (
    MAX_FINDINGS,
    Unreadable,
    line_number,
    mark,
    too_many,
)
from mutationlab.store.journal import Mark
from mutationlab.system.strictjson import dig
from mutationlab.system.words import tail

Item = dict[str, Any]
# Each format's finding, as the steps to its path, line, last line, message and rule.
_LINTERS = {
    "rdjson": (
        "location.path",
        "location.range.start.line",
        "location.range.end.line",
        "message",
        "code.value",
    ),
    "ruff": ("filename", "location.row", "end_location.row", "message", "code|name"),
    "pylint": ("path", "line", "endLine", "message", "message-id|messageId"),
    "bandit": ("filename", "line_number", "", "issue_text", "test_id"),
    "semgrep": ("path", "start.line", "end.line", "extra.message", "check_id"),
}
# What only that format has. Anything else is read as our own format, which covers mypy's.
_SIGNS = {
    "rdjson": "location.path",
    "ruff": "location.row",
    "pylint": "message-id|messageId",
    "bandit": "test_id",
    "semgrep": "check_id",
}
_OURS = (
    "path|file|filename|file_path",
    "line|line_number|start_line",
    "end_line|endLine",
    "message|description|title",
    "class|rule|rule_id|code",
)
_LISTS = ("findings", "diagnostics", "messages", "results")
FORMATS = ("sarif", *_LINTERS, "rdjsonl", "mypy")


def _get(item: Any, steps: str) -> Any:
    values = (dig(item, *way.split(".")) for way in steps.split("|"))
    return next((value for value in values if value is not None), None)


def shape(value: Any) -> str:
    if isinstance(value, dict):
        return f"an object with the keys {tail(', '.join(sorted(value)), 100) or '(none)'}"
    return f"a list of {shape(value[0])}" if isinstance(value, list) and value else "a bare value"


def is_report(value: Any) -> bool:
    """A whole review, as opposed to one finding."""
    if isinstance(value, list):
        return all(map(is_finding, value[:1]))
    return isinstance(value, dict) and any(name in value for name in (*_LISTS, "runs"))


def is_finding(value: Any) -> bool:
    return any(_get(value, steps) is not None for steps in (_OURS[0], *_SIGNS.values()))


def findings(value: Any, wanted: str = "auto") -> list[Mark]:
    """Read a whole review or a single finding. `wanted` insists on one format."""
    if isinstance(value, list):
        return _each(value, lambda item: _finding(item, wanted))
    if not is_report(value):
        return _each([value], lambda item: _finding(item, wanted))
    _refuse_failure(value)
    if "runs" in value and wanted in ("auto", "json", "sarif"):
        return _sarif(value["runs"])
    name = next((name for name in _LISTS if isinstance(value.get(name), list)), None)
    if name is None:
        raise Unreadable(f"unknown shape of JSON, with no list of findings: {shape(value)}")
    # An empty "results" or "messages" is clean only beside the rest of that linter's report.
    others = {"results": "errors", "messages": "statistics"}
    if not value[name] and others.get(name, name) not in value:
        raise Unreadable(f"unknown shape of JSON: {shape(value)}")
    return findings(value[name], wanted)


def _each(items: list[Any], read: Callable[[Any], Mark | None]) -> list[Mark]:
    if len(items) > MAX_FINDINGS:
        raise too_many()
    return [found for item in items if (found := read(item))]


def _finding(item: Any, wanted: str) -> Mark | None:
    kind = next((name for name, sign in _SIGNS.items() if _get(item, sign) is not None), "mypy")
    if wanted not in ("auto", "json", kind, f"{kind}l"):
        raise Unreadable(f"not {wanted} output: {shape(item)}")
    path, line, end, message, rule = (_get(item, steps) for steps in _LINTERS.get(kind, _OURS))
    if kind == "pylint" and item.get("type") == "fatal":
        raise Unreadable(f"pylint failed: {tail(str(message))}")
    if kind == "semgrep" and dig(item, "extra", "is_ignored"):
        return None
    if isinstance(line, str) and (span := re.fullmatch(r"(\d+) *[-\u2013] *(\d+)", line.strip())):
        line, end = span.groups()
    placed = kind in _LINTERS or line_number(line) is not None or _on_no_line(item)
    if not isinstance(path, str) or not placed:
        raise Unreadable(f"unknown shape of finding, which needs a path and a line: {shape(item)}")
    return mark(path, line, end, message, rule)


def _on_no_line(item: Any) -> bool:
    return isinstance(item, dict) and item.get("line", 0) is None


def _refuse_failure(report: Item) -> None:
    """bandit and semgrep exit 0 on a file that they could not read, and say so only here."""
    if report.get("findings"):  # Beside findings, "failed" is a verdict on the code.
        return
    if report.get("status") in ("error", "failed", "failure") or report.get("success") is False:
        raise Unreadable(f"the reviewer reported a failure: {tail(str(report.get('message')))}")
    problems = report.get("errors")
    for problem in [report.get("error"), *(problems if isinstance(problems, list) else [problems])]:
        if problem and dig(problem, "level") not in ("warn", "info"):
            raise Unreadable(f"the reviewer reported a failure: {tail(str(problem))}")


def _sarif(runs: Any) -> list[Mark]:
    if not isinstance(runs, list) or not runs:
        raise Unreadable("the SARIF log holds no run")
    found = []
    for run in runs:
        for invocation in _listed(run, "invocations"):
            _refuse_failed_invocation(invocation)
        if not isinstance(dig(run, "results"), list):
            raise Unreadable("a SARIF run has no list of results, so the tool did not finish")
        found += _each(run["results"], partial(_sarif_result, run=run))
    return found


def _listed(value: Any, name: str) -> list[Any]:
    found = dig(value, name)
    return found if isinstance(found, list) else []


def _refuse_failed_invocation(invocation: Any) -> None:
    for name in ("toolConfigurationNotifications", "toolExecutionNotifications"):
        for note in _listed(invocation, name):
            if dig(note, "level") == "error":
                raise Unreadable(f"the tool failed: {tail(str(dig(note, 'message', 'text')))}")
    if dig(invocation, "executionSuccessful") is False:
        raise Unreadable("the tool failed: its SARIF log says executionSuccessful is false")


def _sarif_result(result: Any, run: Any) -> Mark | None:
    if not isinstance(result, dict):
        raise Unreadable(f"unknown shape of SARIF result: {shape(result)}")
    suppressed = any(
        dig(s, "status") in (None, "accepted") for s in _listed(result, "suppressions")
    )
    if suppressed or result.get("kind") in ("pass", "notApplicable"):
        return None
    place = dig(result, "locations", 0, "physicalLocation")
    uri, index = _get(place, "artifactLocation.uri"), _get(place, "artifactLocation.index")
    if uri is None and type(index) is int and index >= 0:
        uri = dig(run, "artifacts", index, "location", "uri")
    lines = (_get(place, "region.startLine"), _get(place, "region.endLine"))
    return mark(uri, *lines, _get(result, "message.text"), _get(result, "ruleId|rule.id"))
