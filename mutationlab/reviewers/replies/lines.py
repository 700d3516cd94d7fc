"""Findings in text: `path:line[:col]: message`, and its relatives in linters and prose."""

import re
from collections.abc import Collection

from mutationlab.reviewers.replies.base import MAX_FINDINGS, Unreadable, mark, too_many
from mutationlab.store.journal import Mark

_LONGEST_LINE = 4000
_NUMBER = re.compile(
    r"(?<=\w)[`*]{0,3}(?::L?|#L)(\d+)(?::\d+)?(?:[-\u2013]L?(\d+)(?::\d+)?)?(?!\w)"
)
_WORD = re.compile(r"""[^\s`'"*<>()\[\],;=|]*""")
_LABEL = re.compile(r"^(.*::|[A-Za-z]{2,}:(?!/))")  # As in `endColumn=9::a.py` and `File:a.py`.
_LEAD = re.compile(r"\s*(?:--> |Location: |[-*] +|#+ |\d+[.)] +)?[`*]*")
# Source that a tool quotes: ruff's gutter and proposed fixes, and bandit's numbered lines.
_QUOTED = re.compile(r" *\d* \|(?: |$)|\d+\t")
_QUOTED_BY_RUFF = re.compile(rf"{_QUOTED.pattern}| +- | *\d+ \+ | *::: ")
_LINTER_LINE = re.compile(
    r"^(?: *--> |   Location: )?[^\s{\[\"#*`-][^:{\"\n]{0,500}\.pyi?:\d+(?::\d+$|(?::\d+)?: )",
    re.MULTILINE,
)
_RULES = (
    re.compile(r"([A-Z]{1,5}\d{1,4}|[a-z0-9]+(?:-[a-z0-9]+)+(?=:))\b:?(?: \[\*\])? *"),
    re.compile(r"\[([A-Z]{1,5}\d{3,4}|[a-z0-9]+(?:-[a-z0-9]+)+)\] *"),
    re.compile(r">> Issue: \[(\w+):\w+\] *"),
)
_TRAILING_RULE = re.compile(r"  \[([a-z-]+)\]$")
_ALL_CLEAR = re.compile(
    r"^\s*(All checks passed!|Success: no issues found in \d+ source files?|No issues identified\."
    r"|Your code has been rated at 10\.00/10.*|0 errors, 0 warnings, 0 \w+) *$",
    re.MULTILINE,
)


def all_clear(text: str) -> bool:
    return bool(_ALL_CLEAR.search(text))


def quoting(text: str) -> re.Pattern[str]:
    """What marks a line of this reply as quoted source."""
    return _QUOTED_BY_RUFF if " --> " in text else _QUOTED


def is_code(language: str) -> bool:
    """Of a fence."""
    return language.lower().startswith(("py", "diff", "patch", "suggestion"))


def has_linter_lines(text: str) -> bool:
    return ".py" in text and bool(_LINTER_LINE.search(text))


def is_finding(line: str) -> bool:
    return bool(re.match(r"""[^\s{\["][^:{"]{0,500}\.\w+:\d+:""", line))


def findings(text: str, paths: Collection[str]) -> list[Mark]:
    """`paths` are the batch's, which is how a name with spaces is told from the prose before it."""
    quoted = quoting(text)
    odd = sorted(_odd_names(paths), key=len, reverse=True)
    found: list[Mark] = []
    above, issue, in_code = "", "", False
    for whole in text.split("\n"):
        line = whole[:_LONGEST_LINE].rstrip()
        if line.lstrip().startswith("```"):
            in_code = not in_code and is_code(line.strip("` "))
        elif line.startswith(">> Issue: "):
            issue = line
        elif not in_code and not quoted.match(line):
            lead = line.lstrip()
            heading = above if lead[:4] == "--> " else issue if lead[:10] == "Location: " else None
            if not (heading or "").startswith(("help:", "info:", "note:")):
                found += _on_line(line, heading, paths, odd)
        above = line
        if len(found) > MAX_FINDINGS:
            raise too_many()
    if any(re.fullmatch(r"F00\d\d", mark.rule) for mark in found):
        raise Unreadable("pylint failed, with a fatal message")
    return found


def _odd_names(paths: Collection[str]) -> set[str]:
    """The ways to write those of the batch's paths that are more than one plain word."""
    tails = {"/".join(p.split("/")[i:]) for p in paths for i in range(p.count("/") + 1)}
    odd = {tail for tail in tails if not _WORD.fullmatch(tail)}
    return odd | {tail.replace("/", "\\") for tail in odd}


def _word_before(text: str) -> str:
    match = _WORD.match(text[:-1000:-1])
    return _LABEL.sub("", match[0][::-1]) if match else ""


def _on_line(line: str, heading: str | None, paths: Collection[str], odd: list[str]) -> list[Mark]:
    found = []
    for number in _NUMBER.finditer(line):
        before = line[: number.start()]
        name = next((name for name in odd if before.endswith(name)), "")
        path = _word_before(before[: len(before) - len(name)]) + name
        if not (path.endswith((".py", ".pyi")) or path.removeprefix("./") in paths):
            continue  # A time, a port, or a tool's own configuration file.
        if len(number[1]) > 30 or len(number[2] or "") > 30:
            raise Unreadable("a line number of more than 30 digits")
        lead = before[: len(before) - len(path)]
        # What follows a leading place is its message, whatever other places that mentions.
        leads = bool(_LEAD.fullmatch(lead)) or lead.startswith("::") or is_finding(line)
        rest = line[number.end() :].lstrip("`*: -\u2013\u2014")
        said = heading or (rest if leads else line.strip())
        found.append(mark(path, number[1], number[2], *_message_and_rule(said)))
        if leads:
            break
    return found


def _message_and_rule(said: str) -> tuple[str, str]:
    for pattern in _RULES:
        if match := pattern.match(said):
            return said[match.end() :], match[1]
    trailing = _TRAILING_RULE.search(said)
    return (said[: trailing.start()], trailing[1]) if trailing else (said, "")
