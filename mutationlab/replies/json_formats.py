"""Findings in JSON: our own format, and those of the linters."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mutationlab.replies import sarif
from mutationlab.replies.base import (
    NO_LINE,
    Unreadable,
    check_count,
    line_number,
    mark,
    pick,
    shape,
)
from mutationlab.replies.text_formats import refuse_unread_by_eslint
from mutationlab.store.journal import StoredFinding
from mutationlab.system.strictjson import dig
from mutationlab.system.words import tail


@dataclass(frozen=True)
class FindingKeys:
    """Where one format keeps the parts of a finding, each written as `pick` takes it."""

    sign: str  # What only this format has.
    path: str
    line: str
    end_line: str
    message: str
    rule: str


_LINTERS = {
    "gitlab": FindingKeys(
        sign="location.positions|location.lines.begin",
        path="location.path",
        line="location.positions.begin.line|location.lines.begin",
        end_line="location.positions.end.line|location.lines.end",
        message="description",
        rule="check_name",
    ),
    "rdjson": FindingKeys(
        sign="location.range",
        path="location.path",
        line="location.range.start.line",
        end_line="location.range.end.line",
        message="message",
        rule="code.value",
    ),
    "ruff": FindingKeys(
        "location.row", "filename", "location.row", "end_location.row", "message", "code|name"
    ),
    "pylint": FindingKeys(
        "message-id|messageId", "path", "line", "endLine", "message", "message-id|messageId"
    ),
    "bandit": FindingKeys("test_id", "filename", "line_number", "", "issue_text", "test_id"),
    "semgrep": FindingKeys(
        "check_id", "path", "start.line", "end.line", "extra.message", "check_id"
    ),
}
# This covers mypy's format too.
_OURS = FindingKeys(
    sign="",
    path="path|file|filename|file_path|location.path|location.file",
    line="line|line_number|start_line|location.line|location.start_line",
    end_line="end_line|endLine|location.end_line",
    message="message|description|title|body",
    rule="class|rule|rule_id|code",
)
_SEVERITY = "severity|level|issue_severity|extra.severity"
_RDJSON_KEYS = {"message", "location", "severity", "source", "code", "original_output"}
_FORGE_KEYS = {"diff_hunk", "in_reply_to_id", "original_line", "pull_request_review_id"}
_LISTS = ("findings", "diagnostics", "generalDiagnostics", "messages", "results")
# An empty list under such a common name is clean only beside the rest of a linter's report.
_COMPANIONS = {"results": "errors", "messages": "statistics"}
_UNREAD_LISTS = ("bugs", "comments", "issues", "problems")
FORMATS = ("sarif", *_LINTERS, "rdjsonl", "mypy", "eslint", "pyright")


def is_report(value: Any) -> bool:
    """A whole review, as opposed to one finding."""
    if isinstance(value, list):
        return all(map(is_finding, value[:1]))
    if not isinstance(value, dict) or _is_eslint_file(value):
        return False
    return _is_clean_rdjson(value) or any(_has_list(value, name) for name in (*_LISTS, "runs"))


def _has_list(report: Mapping[str, Any], name: str) -> bool:
    """Lines of status use the same names, for a count or for something else."""
    if name not in report or type(report[name]) is int:
        return False
    if name in _COMPANIONS:
        return _COMPANIONS[name] in report or is_finding(dig(report, name, 0))
    return True


def is_finding(value: Any) -> bool:
    return _is_eslint_file(value) or pick(value, _OURS.path) is not None or _kind(value) != "mypy"


def has_line(value: Any) -> bool:
    return any(pick(value, keys.line) is not None for keys in (_OURS, *_LINTERS.values()))


def is_a_linters(report: Any) -> bool:
    """Whether the report has a shape that no model is asked for."""
    if isinstance(report, dict):
        return "findings" not in report
    return bool(report) and (_is_eslint_file(report[0]) or _kind(report[0]) != "mypy")


def findings(value: Any, wanted: str = "auto") -> list[StoredFinding]:
    """Read a whole review or a single finding. `wanted` insists on one format."""
    if isinstance(value, list):
        return _each(value, wanted)
    if _is_clean_rdjson(value) or (wanted == "rdjson" and value == {}):
        return []
    if not is_report(value):
        return _each([value], wanted)
    if not value.get("findings"):  # Beside findings, "failed" is a verdict on the code.
        refuse_failure(value)
    if "runs" in value and wanted in ("auto", "json", "sarif"):
        return sarif.findings(value["runs"])
    name = _name_of_list(value)
    return _pyright(value, wanted) if name == "generalDiagnostics" else _each(value[name], wanted)


def refuse_failure(report: Mapping[str, Any]) -> None:
    """bandit and semgrep exit 0 on a file that they could not read, and say so only here."""
    states = (report.get(name) for name in ("status", "type", "event", "level"))
    failed = any(state in ("error", "failed", "failure", "fatal") for state in states)
    if failed or report.get("success") is False:
        raise Unreadable(f"the reviewer reported a failure: {tail(str(report.get('message')))}")
    problems = report.get("errors")
    for problem in [report.get("error"), *(problems if isinstance(problems, list) else [problems])]:
        if problem and dig(problem, "level") not in ("warn", "info"):
            raise Unreadable(f"the reviewer reported a failure: {tail(str(problem))}")


def _name_of_list(report: Mapping[str, Any]) -> str:
    name = next((name for name in _LISTS if isinstance(report.get(name), list)), None)
    if name is None:
        raise Unreadable(f"unknown shape of JSON, with no list of findings: {shape(report)}")
    if not report[name] and _COMPANIONS.get(name, name) not in report:
        raise Unreadable(f"unknown shape of JSON: {shape(report)}")
    others = (other for other in (*_LISTS, *_UNREAD_LISTS) if other != name)
    if any(has_line(dig(report, other, 0)) for other in others):
        raise Unreadable(f"unknown shape of JSON, with two lists of findings: {shape(report)}")
    return name


def _is_clean_rdjson(value: Any) -> bool:
    """reviewdog leaves an empty list out, so only the tool's name remains."""
    if dig(value, "source", "name") is None:
        return False
    return value.keys() <= {"source", "severity", "diagnostics"} and not value.get("diagnostics")


def _kind(item: Any) -> str:
    kinds = (name for name, keys in _LINTERS.items() if pick(item, keys.sign) is not None)
    return next(kinds, "rdjson" if _is_rdjson_on_a_file(item) else "mypy")


def _is_rdjson_on_a_file(item: Any) -> bool:
    location = dig(item, "location")
    return isinstance(location, dict) and list(location) == ["path"] and item.keys() <= _RDJSON_KEYS


def _insist(wanted: str, kind: str, value: Any) -> None:
    if wanted not in ("auto", "json", kind, f"{kind}l"):
        raise Unreadable(f"not {wanted} output: {shape(value)}")


def _each(items: list[Any], wanted: str) -> list[StoredFinding]:
    check_count(len(items))
    found = []
    for item in items:
        if _is_eslint_file(item):
            found += _eslint(item, wanted)
        elif not dig(item, "extra", "is_ignored"):  # semgrep keeps what `nosemgrep` silences.
            found.append(_finding(item, wanted))
    return found


def _finding(item: Any, wanted: str) -> StoredFinding:
    if isinstance(item, dict) and "body" in item and item.keys() & _FORGE_KEYS:
        raise Unreadable("a forge's comments can be read only when nothing else is printed")
    kind = _kind(item)
    _insist(wanted, kind, item)
    keys = _LINTERS.get(kind, _OURS)
    path, line, end = pick(item, keys.path), pick(item, keys.line), pick(item, keys.end_line)
    message, rule = pick(item, keys.message), pick(item, keys.rule)
    if kind == "pylint" and item.get("type") == "fatal":
        raise Unreadable(f"pylint failed: {tail(str(message))}")
    if kind == "semgrep":
        rule = sarif.semgrep_rule_id(str(rule))
    if kind == "gitlab" and isinstance(message, str):
        message = message.removeprefix(f"{rule}: ")
    if isinstance(line, str) and (span := re.fullmatch(r"(\d+) *[-\u2013] *(\d+)", line.strip())):
        line, end = span.groups()
    if line is None and isinstance(path, str) and _says_no_line(item, path):
        line = NO_LINE
    if not isinstance(path, str) or line_number(line) is None:
        raise Unreadable(f"unknown shape of finding, which needs a path and a line: {shape(item)}")
    severity = item["type"] if kind == "pylint" and "type" in item else pick(item, _SEVERITY)
    return mark(path, line, end, message, rule, severity)


def _says_no_line(item: Mapping[str, Any], path: str) -> bool:
    elsewhere = any(item.get(name) for name in ("lines", "range", "start", "startLine", "location"))
    says_so = _is_rdjson_on_a_file(item) or ("line" in item and not elsewhere)
    return says_so and not re.search(r":\d", path)


def _is_eslint_file(value: Any) -> bool:
    return dig(value, "filePath") is not None and isinstance(value.get("messages"), list)


def _eslint(file: Mapping[str, Any], wanted: str) -> list[StoredFinding]:
    _insist(wanted, "eslint", file)
    found = []
    for item in file["messages"]:
        message = dig(item, "message")
        refuse_unread_by_eslint(str(message))
        line, end = dig(item, "line"), dig(item, "endLine")
        severity = "warning" if dig(item, "severity") == 1 else "error"
        found.append(mark(file["filePath"], line, end, message, dig(item, "ruleId"), severity))
    return found


def _pyright(report: Mapping[str, Any], wanted: str) -> list[StoredFinding]:
    _insist(wanted, "pyright", report)
    if pick(report, "summary.filesAnalyzed") == 0:
        raise Unreadable("pyright analysed no file")
    found = []
    for item in report["generalDiagnostics"]:
        if not isinstance(dig(item, "file"), str):
            raise Unreadable(f"unknown shape of finding, which needs a file: {shape(item)}")
        from_zero = (dig(item, "range", side, "line") for side in ("start", "end"))
        first, end = (number + 1 if type(number) is int else None for number in from_zero)
        line = first if "range" in item else NO_LINE
        found.append(mark(item["file"], line, end, *map(item.get, ("message", "rule", "severity"))))
    return found
