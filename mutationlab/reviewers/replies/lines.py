"""Findings in text: `path:line[:col]: message`, and its relatives in linters and prose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from mutationlab.reviewers.replies.base import MAX_FINDINGS, Unreadable, mark, too_many
from mutationlab.reviewers.replies.places import (
    BatchNames,
    WrittenPlace,
    opens_with_place,
    places_in,
)
from mutationlab.store.journal import Mark

_LONGEST_MESSAGE = 4000
_LEAD = re.compile(r"\s*+(?:--> |Location: |[-*] +|#+ |\d+[.)] +)?[`*]*+")
_JOINER = re.compile(r"(?:[`*\s,;&+/]|and\b|or\b){1,20}+")
_BEFORE_A_MESSAGE = re.compile(r"(?::\d++)*+[`*]*+ *+[-:\u2013\u2014]")
_SAME_AGAIN = re.compile(
    r"\b(same (bug|defect|issue|mistake|problem)|likewise|similarly|also (affects|at|in|on))\b",
    re.IGNORECASE,
)
# A column, or source straight after the colon as from grep. People and models write neither.
_MACHINE_MADE = re.compile(r"[:(]\d++[:,]\d|:\d++:(?! \S|$)")
_RULES = (
    re.compile(r"([A-Z]{1,5}\d{1,4}|[a-z0-9]++(?:-[a-z0-9]++)++(?=:))\b:?(?: \[\*\])? *"),
    re.compile(r"\[([A-Z]{1,5}\d{3,4}|[a-z0-9]++(?:-[a-z0-9]++)++)\] *"),
    re.compile(r">> Issue: \[(\w+):\w+\] *"),
    re.compile(r"(?:error|warning) (TS\d+): "),
)
_MYPY_RULE = re.compile(r"  \[([a-z-]+)\]$")
_PYRIGHT_RULE = re.compile(r" \((report[A-Z]\w+)\)$")
_ALL_CLEAR = re.compile(
    r"^[ \t]*+(All checks passed!|Success: no issues found in \d+ source files?"
    r"|No issues identified\.|Your code has been rated at 10\.00/10.*"
    r"|0 errors, 0 warnings, 0 \w+) *$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class TextLine:
    text: str
    marks: Sequence[Mark] = ()
    unsure: Sequence[WrittenPlace] = ()  # Each may be another finding, or only a reference.
    like_a_linter: bool = False  # It is `path:line: message`, with no markup.
    machine_made: bool = False  # It also has a rule id or a column.


def all_clear(text: str) -> bool:
    return bool(_ALL_CLEAR.search(text))


def read_lines(text: str, names: BatchNames) -> list[TextLine]:
    """The lines of a text whose quoted source is already blanked."""
    read: list[TextLine] = []
    issue, count = "", 0
    for above, line in pairwise(["", *map(str.rstrip, text.split("\n"))]):
        if not line and not above:  # One blank line says as much as many.
            continue
        if line.startswith(">> Issue: "):
            issue = line
            continue
        heading = _heading(line, above, issue)
        if heading is not None and heading.startswith(("help:", "info:", "note:")):
            continue
        current = _read_line(line, heading, names)
        if not current.marks and read and read[-1].marks and _continues_pyright(line):
            read[-1] = _with_rule_from(line, read[-1])
        else:
            read.append(current)
        count += len(current.marks)
        if count > MAX_FINDINGS:
            raise too_many()
    return read


def marks_of(lines: Sequence[TextLine]) -> list[Mark]:
    marks = [found for line in lines for found in line.marks]
    if any(re.match(r"\[?F00\d\d\b", found.rule or found.message) for found in marks):
        raise Unreadable("pylint failed, with a fatal message")
    return marks


def _heading(line: str, above: str, issue: str) -> str | None:
    """The message of a place that ruff or bandit prints on a line of its own."""
    if line.lstrip().startswith("--> "):
        return above[:_LONGEST_MESSAGE]
    return issue[:_LONGEST_MESSAGE] if line.lstrip().startswith("Location: ") else None


def _continues_pyright(line: str) -> bool:
    """It indents the rest of a message with no-break spaces, and ends that with the rule."""
    return line.lstrip(" ").startswith("\xa0")


def _with_rule_from(continuation: str, finding: TextLine) -> TextLine:
    rule = _PYRIGHT_RULE.search(continuation)
    return replace(finding, marks=[finding.marks[0]._replace(rule=rule[1])]) if rule else finding


def _read_line(line: str, heading: str | None, names: BatchNames) -> TextLine:
    places = list(islice(places_in(line, names), MAX_FINDINGS + 1))
    if not places:
        return TextLine(line)
    lead = line[: places[0].start]
    linted = opens_with_place(line) or lead.startswith("::")
    if not (linted or _LEAD.fullmatch(lead)):
        return TextLine(line, _marks(places, heading or line.strip()))
    subjects = _opening_list(line, places)
    rest = line[subjects[-1].stop :]
    marks = _marks(subjects, heading or rest.lstrip("`*: -\u2013\u2014"))
    # In `place: message`, the other places of the message only explain it.
    only_explain = _BEFORE_A_MESSAGE.match(rest) and not _SAME_AGAIN.search(rest)
    later = places[len(subjects) :]
    unsure = [place for place in later if not only_explain or _starts_anew(line, place)]
    like_a_linter = bool(heading) or (linted and not line.startswith(("#", "*", "`", "-")))
    has_details = bool(marks[0].rule or _MACHINE_MADE.search(line, 0, places[0].stop + 3))
    return TextLine(line, marks, unsure, like_a_linter, like_a_linter and has_details)


def _starts_anew(line: str, place: WrittenPlace) -> bool:
    """Whether the place opens a clause, and has a message of its own."""
    before = line[max(0, place.start - 9) : place.start].rstrip("`* ")
    return before.endswith((",", ";", ".")) and bool(_BEFORE_A_MESSAGE.match(line, place.stop))


def _opening_list(line: str, places: Sequence[WrittenPlace]) -> list[WrittenPlace]:
    """The first place, and those joined to it as in `a.py:1, a.py:5 and b.py:2`."""
    joined = [places[0]]
    for before, place in pairwise(places):
        if not _JOINER.fullmatch(line, before.stop, place.start):
            break
        joined.append(place)
    return joined


def _marks(places: Sequence[WrittenPlace], said: str) -> list[Mark]:
    message, rule = _message_and_rule(said[:_LONGEST_MESSAGE])
    return [mark(place.path, place.line, place.end_line, message, rule) for place in places]


def _message_and_rule(said: str) -> tuple[str, str]:
    for pattern in _RULES:
        if match := pattern.match(said):
            return said[match.end() :], match[1]
    trailing = _MYPY_RULE.search(said) or _PYRIGHT_RULE.search(said)
    return (said[: trailing.start()], trailing[1]) if trailing else (said, "")
