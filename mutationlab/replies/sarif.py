"""Findings in a SARIF log, and semgrep's text and rule ids."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from mutationlab.replies.base import (
    NO_LINE,
    Unreadable,
    check_count,
    listed,
    mark,
    pick,
    shape,
)
from mutationlab.store.journal import StoredFinding
from mutationlab.system.strictjson import dig
from mutationlab.system.words import tail

SEMGREP_TOTAL = re.compile(r"^│ (\d{1,9}) [\w -]{0,30}Findings? │", re.MULTILINE)
_FILE = re.compile(r" {2,4}([^\s❯❱].*)")  # noqa: RUF001
_RULE = re.compile(r" *+❯{0,2}❱ (\S+)")  # noqa: RUF001
_SOURCE = re.compile(r" *+(\d{1,30})┆")
_BEFORE_AN_ID = r'("(?:check_id|ruleId)": ?"|❱ )'
_FOLDERS_THEN_ID = re.compile(r"(?:home|Users|root|tmp|private|var|opt|mnt|srv)\..*\.([^.]+)")


def without_config_folders(output: str, files: Iterable[str]) -> str:
    """semgrep starts each rule id with the folders of its file, whose path we made absolute."""
    for file in sorted(files, key=len, reverse=True):
        prefix = re.sub(r"[^A-Za-z0-9._-]", "", ".".join(PurePath(file).parent.parts)).lstrip(".")
        if prefix:
            wrapped = r"\s*".join(map(re.escape, f"{prefix}."))  # Text output wraps a long id.
            output = re.sub(rf"{_BEFORE_AN_ID}{wrapped}\s*", r"\1", output)
    return output


def semgrep_rule_id(written: str) -> str:
    """For a reply that still has those folders. Only the last word is the rule's for sure."""
    folders = _FOLDERS_THEN_ID.fullmatch(written)
    return folders[1] if folders else written


def text_findings(text: str) -> list[StoredFinding]:
    """A file's name, then for each rule its id, its message and the source of each match."""
    found: list[StoredFinding] = []
    path, rule = "", ""
    message: list[str] = []
    in_id, in_match = False, False
    for line in map(str.rstrip, text.split("\n")):
        source = _SOURCE.match(line)
        if source and in_match:
            found[-1] = found[-1]._replace(end_line=int(source[1]))
        elif source:
            said = " ".join(message[:50])
            found.append(mark(path, source[1], None, said, semgrep_rule_id(rule[:1000])))
        elif heading := _RULE.match(line):
            rule, message, in_id = heading[1], [], True
        elif file := _FILE.match(line):
            path = file[1]
        elif in_id and line and not line.startswith(" " * 10):  # A message is indented further.
            rule = rule[:1000] + line.strip()
        else:
            in_id = False
            if line and "┆" not in line and "❰❰" not in line:
                message.append(line.strip()[:200])
        # A long line of source is wrapped, and its rest has no number.
        in_match = bool(source) or (in_match and bool(line) and "┆" not in line)
        check_count(len(found))
    if sum(map(int, SEMGREP_TOTAL.findall(text))) != len(found):
        raise Unreadable("semgrep counts other findings than could be read; give it --json")
    return found


_MOST_BASES = 10  # They may form a circle.


def findings(runs: Any) -> list[StoredFinding]:
    if not isinstance(runs, list) or not runs:
        raise Unreadable("the SARIF log holds no run")
    found = []
    for run in runs:
        for invocation in listed(run, "invocations"):
            _refuse_failed_invocation(invocation)
        if not isinstance(dig(run, "results"), list):
            raise Unreadable("a SARIF run has no list of results, so the tool did not finish")
        check_count(len(run["results"]))
        rules = {str(dig(rule, "id")): rule for rule in listed(run, "tool", "driver", "rules")}
        found += [_finding(each, run, rules) for each in run["results"] if _counts(each)]
    return found


def _refuse_failed_invocation(invocation: Any) -> None:
    for name in ("toolConfigurationNotifications", "toolExecutionNotifications"):
        for note in listed(invocation, name):
            if dig(note, "level") == "error":
                raise Unreadable(f"the tool failed: {tail(str(dig(note, 'message', 'text')))}")
    if dig(invocation, "executionSuccessful") is False:
        raise Unreadable("the tool failed: its SARIF log says executionSuccessful is false")


def _counts(result: Any) -> bool:
    if not isinstance(result, dict):
        raise Unreadable(f"unknown shape of SARIF result: {shape(result)}")
    if any(dig(each, "status") in (None, "accepted") for each in listed(result, "suppressions")):
        return False
    is_gone = result.get("baselineState") == "absent"
    return not is_gone and result.get("kind") not in ("pass", "notApplicable")


def _finding(result: Any, run: Any, rules: Mapping[str, Any]) -> StoredFinding:
    place = dig(result, "locations", 0, "physicalLocation")
    artifact = _entry(listed(run, "artifacts"), pick(place, "artifactLocation.index"))
    uri = _uri(dig(place, "artifactLocation"), run) or _uri(dig(artifact, "location"), run)
    rule = _entry(listed(run, "tool", "driver", "rules"), pick(result, "ruleIndex|rule.index"))
    rule_id = str(pick(result, "ruleId|rule.id") or dig(rule, "id") or "")
    rule = rule or rules.get(rule_id)
    if "semgrep" in str(pick(run, "tool.driver.name"))[:100].lower():
        rule_id = semgrep_rule_id(rule_id)
    region = dig(place, "region")
    line = NO_LINE if region is None else dig(region, "startLine")
    if line is None:
        raise Unreadable(f"a SARIF region needs a line, and not only an offset: {shape(region)}")
    message = _message(dig(result, "message"), rule, run)
    level = dig(result, "level") or pick(rule, "defaultConfiguration.level") or "warning"
    return mark(uri, line, dig(region, "endLine"), message, rule_id, level)


def _uri(location: Any, run: Any) -> Any:
    """With the folders that its `uriBaseId` stands for. Each may have a base of its own."""
    uri = dig(location, "uri")
    for _ in range(_MOST_BASES):
        location = dig(run, "originalUriBaseIds", str(dig(location, "uriBaseId")))
        base = dig(location, "uri")
        if not (isinstance(uri, str) and isinstance(base, str)) or re.match(r"/|\w+:", uri):
            break
        uri = f"{base[:1000].removesuffix('/')}/{uri}" if base else uri
    return uri


def _entry(entries: list[Any], index: Any) -> Any:
    return entries[index] if type(index) is int and 0 <= index < len(entries) else None


def _message(message: Any, rule: Any, run: Any) -> str:
    """Its own text, or the text that its id stands for, with the arguments filled in."""
    name, arguments = str(dig(message, "id")), listed(message, "arguments")
    text = (
        pick(message, "text|markdown")
        or dig(rule, "messageStrings", name, "text")
        or dig(run, "tool", "driver", "globalMessageStrings", name, "text")
    )
    if not isinstance(text, str):
        return ""

    def argument(placeholder: re.Match[str]) -> str:
        value = _entry(arguments, int(placeholder[1]))
        return value[:500] if isinstance(value, str) else placeholder[0]

    return re.sub(r"\{(\d{1,3})\}", argument, text[:4000], count=20) if arguments else text
