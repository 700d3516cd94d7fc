"""Findings in a SARIF log, and semgrep's text and rule ids."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from mutationlab.replies.base import (
    MAX_FINDINGS,
    NO_LINE,
    Unreadable,
    listed,
    mark,
    pick,
    shape,
    too_many,
)
from mutationlab.store.journal import StoredFinding
from mutationlab.system.strictjson import dig
from mutationlab.system.words import tail

_TOTAL = re.compile(r"^│ (\d{1,9}) [\w -]{0,30}Findings? │", re.MULTILINE)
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


def is_text_report(text: str) -> bool:
    return bool(_TOTAL.search(text))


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
            found.append(
                mark(path, source[1], None, " ".join(message[:50]), semgrep_rule_id(rule[:1000]))
            )
        elif heading := _RULE.match(line):
            rule, message, in_id = heading[1], [], True
        elif file := _FILE.match(line):
            path = file[1]
        elif in_id and _continues_id(line):
            rule = rule[:1000] + line.strip()
        else:
            in_id = False
            if line and "┆" not in line and "❰❰" not in line:
                message.append(line.strip()[:200])
        # A long line of source is wrapped, and its rest has no number.
        in_match = bool(source) or (in_match and bool(line) and "┆" not in line)
        if len(found) > MAX_FINDINGS:
            raise too_many()
    if sum(map(int, _TOTAL.findall(text))) != len(found):
        raise Unreadable("semgrep counts other findings than could be read; give it --json")
    return found


def _continues_id(line: str) -> bool:
    """The rest of a long id is indented less than a message."""
    return bool(line) and not line.startswith(" " * 10)


# Where each line starts, given a file's URI and whether to count "char" or "byte".
LineStarts = Callable[[str, str], list[int]]
_MOST_BASES = 10  # They may form a circle.


def findings(runs: Any, sources: Mapping[str, bytes]) -> list[StoredFinding]:
    """`sources` are the batch's files, which turn an offset into a line."""
    if not isinstance(runs, list) or not runs:
        raise Unreadable("the SARIF log holds no run")
    found = []
    line_starts = cache(partial(_line_starts, sources))
    for run in runs:
        for invocation in listed(run, "invocations"):
            _refuse_failed_invocation(invocation)
        if not isinstance(dig(run, "results"), list):
            raise Unreadable("a SARIF run has no list of results, so the tool did not finish")
        if len(run["results"]) > MAX_FINDINGS:
            raise too_many()
        rules = {str(dig(rule, "id")): rule for rule in listed(run, "tool", "driver", "rules")}
        found += [
            _finding(each, run, rules, line_starts) for each in run["results"] if _counts(each)
        ]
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


def _finding(
    result: Any, run: Any, rules: Mapping[str, Any], line_starts: LineStarts
) -> StoredFinding:
    place = dig(result, "locations", 0, "physicalLocation")
    artifact = _entry(listed(run, "artifacts"), pick(place, "artifactLocation.index"))
    uri = _uri(dig(place, "artifactLocation"), run) or _uri(dig(artifact, "location"), run)
    indexed = _entry(listed(run, "tool", "driver", "rules"), pick(result, "ruleIndex|rule.index"))
    rule_id = str(pick(result, "ruleId|rule.id") or dig(indexed, "id") or "")
    message = _message(dig(result, "message"), indexed or rules.get(rule_id), run)
    if "semgrep" in str(pick(run, "tool.driver.name"))[:100].lower():
        rule_id = semgrep_rule_id(rule_id)
    first, last = _lines(dig(place, "region"), str(uri), line_starts)
    level = dig(result, "level") or pick(
        indexed or rules.get(rule_id), "defaultConfiguration.level"
    )
    return mark(uri, first, last, message, rule_id, level or "warning")  # SARIF's own default.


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


def _lines(region: Any, uri: str, line_starts: LineStarts) -> tuple[Any, Any]:
    if region is None:
        return NO_LINE, None
    if dig(region, "startLine") is not None:
        return region["startLine"], region.get("endLine")
    for unit in ("char", "byte"):
        offset, length = dig(region, f"{unit}Offset"), dig(region, f"{unit}Length")
        if type(offset) is int and offset >= 0:
            starts = line_starts(uri, unit)
            last = offset + length - 1 if type(length) is int else offset
            return bisect_right(starts, offset), bisect_right(starts, last)
    raise Unreadable(f"a SARIF region needs a line or an offset: {shape(region)}")


def _line_starts(sources: Mapping[str, bytes], uri: str, unit: str) -> list[int]:
    """The end of the file is the last entry, so that an offset past it is on no real line."""
    data = sources.get(_longest_ending(unquote(uri), sources))
    if data is None:
        raise Unreadable(f"a SARIF result has an offset and no line, and no text of {tail(uri)}")
    text = data.decode("latin-1" if unit == "byte" else "utf-8-sig", "replace")
    if max(text, default="") > "\uffff":  # Some tools count such a character as two.
        raise Unreadable(
            f"a SARIF result has an offset and no line, which is unsure in {tail(uri)}"
        )
    return [0, *(ending.end() for ending in re.finditer(r"\r\n?|\n|\Z", text))]


def _longest_ending(path: str, sources: Mapping[str, bytes]) -> str:
    parts = path[-1000:].split("/")
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((ending for ending in endings if ending in sources), "")
