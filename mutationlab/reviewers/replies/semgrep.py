"""semgrep's text output, and its rule ids."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from mutationlab.reviewers.replies.base import MAX_FINDINGS, Unreadable, mark, too_many
from mutationlab.store.journal import Mark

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


def rule_id(written: str) -> str:
    """For a reply that still has those folders. Only the last word is the rule's for sure."""
    folders = _FOLDERS_THEN_ID.fullmatch(written)
    return folders[1] if folders else written


def is_text_report(text: str) -> bool:
    return bool(_TOTAL.search(text))


def text_findings(text: str) -> list[Mark]:
    """A file's name, then for each rule its id, its message and the source of each match."""
    found: list[Mark] = []
    path, rule = "", ""
    message: list[str] = []
    in_id, in_match = False, False
    for line in map(str.rstrip, text.split("\n")):
        source = _SOURCE.match(line)
        if source and in_match:
            found[-1] = found[-1]._replace(end_line=int(source[1]))
        elif source:
            found.append(mark(path, source[1], None, " ".join(message[:50]), rule_id(rule[:1000])))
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
