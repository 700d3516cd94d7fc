"""Findings in text, as linters print them and people type them."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import PurePosixPath

from mutationlab.replies.base import (
    MAX_FINDINGS,
    BatchNames,
    ReplyContext,
    Unreadable,
    WrittenPlace,
    files_in,
    mark,
    opens_with_place,
    places_in,
    too_many,
)
from mutationlab.store.journal import KEPT_OF_A_FAILURE, StoredFinding

_ROW = re.compile(r" ++(\d{1,30}):\d++ ++(\S.*)")
_ESLINT_ROW = re.compile(r"(?:error|warning) ++(.*)")
_RUFF_ROW = re.compile(r"([A-Z]+\d+|[a-z-]+(?=:)):? (?:\[\*\] )?(.*)")
_ESLINT_TOTAL = re.compile(r"^✖ (\d{1,9}) problems? \(", re.MULTILINE)


def grouped_findings(text: str, names: BatchNames) -> list[StoredFinding]:
    found: list[StoredFinding] = []
    path = None
    for line in text.split("\n"):
        if row := _ROW.match(line):
            if path:
                found.append(_finding(path, row[1], row[2].rstrip()))
        elif line[:1].strip():
            heading = line.rstrip().removesuffix(":")
            path = heading if names.is_source(heading) else None
        if len(found) > MAX_FINDINGS:
            raise too_many()
    if sum(map(int, _ESLINT_TOTAL.findall(text))) > len(found):
        raise Unreadable("eslint counts more problems than could be read; give it --format json")
    return found


def _finding(path: str, line: str, said: str) -> StoredFinding:
    if eslint := _ESLINT_ROW.match(said):
        message, gap, rule = eslint[1].rpartition("  ")
        if not gap:
            message, rule = eslint[1], ""
        refuse_unread_by_eslint(message)
        return mark(path, line, None, message.rstrip(), rule)
    ruff = _RUFF_ROW.match(said)
    return mark(path, line, None, ruff[2], ruff[1]) if ruff else mark(path, line, None, said)


def refuse_unread_by_eslint(message: str) -> None:
    """It reports a file that it did not check as if that were a finding."""
    if message.startswith(("Parsing error:", "File ignored ")):
        raise Unreadable(f"the linter could not read a file: {message[:200]}")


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
    marks: Sequence[StoredFinding] = ()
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


def marks_of(lines: Sequence[TextLine]) -> list[StoredFinding]:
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


def _marks(places: Sequence[WrittenPlace], said: str) -> list[StoredFinding]:
    message, rule = _message_and_rule(said[:_LONGEST_MESSAGE])
    return [mark(place.path, place.line, place.end_line, message, rule) for place in places]


def _message_and_rule(said: str) -> tuple[str, str]:
    for pattern in _RULES:
        if match := pattern.match(said):
            return said[match.end() :], match[1]
    trailing = _MYPY_RULE.search(said) or _PYRIGHT_RULE.search(said)
    return (said[: trailing.start()], trailing[1]) if trailing else (said, "")


_FINDING = re.compile(r"(?!vet: )\S[^\n]{0,1000}?:\d++:\d++: ")
# These stand at a place too, but say that the code was not checked.
_NOT_CHECKED = re.compile(
    r"\w+(Error|Warning):|(fatal|syntax) error|expected .*, found |no required module|cannot find "
    r"|missing go\.sum|package \S+ is not in |could not import|module lookup disabled|undefined: "
    r"|.*(no such file|no matching files found|not allowed$|relative import paths)"
)


def stderr_findings(err: str, names: BatchNames) -> list[StoredFinding]:
    """Empty unless it holds findings on the batch and nothing else, since failures go there too."""
    said = [line for line in err.split("\n") if line.strip() and not line.startswith("# ")]
    if not all(_FINDING.match(line) for line in said):
        return []
    marks = marks_of(read_lines("\n".join(said), names))
    if len(marks) != len(said) or not any(names.in_batch(found.path) for found in marks):
        return []
    if any(_NOT_CHECKED.match(found.message) for found in marks):
        raise Unreadable("the linter could not load the code")
    if len(err) >= KEPT_OF_A_FAILURE:
        raise Unreadable("too many findings on standard error to keep; add 2>&1 in a shell")
    return marks


ADVICE = "write one finding a line, as in cart.py:12: what is wrong, or only the word none"

_NONE = re.compile(
    r"\W*+(?:none|nothing|no (?:bug|finding|issue|problem)s?|lgtm|looks good)"
    r"(?: found| to report)?[\s.!*`\"'\u201d\u2019)]*+",
    re.IGNORECASE,
)
_BULLET = r"\s*+(?:[-*\u2022\u2013]\s++|\d{1,3}[.)]\s++)?"
_QUOTE = r"[`*\"'\u201c\u201d]*+"
_FILE = rf"{_QUOTE}(?P<file>[^\s`*\"'\u201c\u201d][^`*\"'\u201c\u201d:]{{0,300}}?){_QUOTE}"
_WORD = r"(?:lines?|ln\.?|l\.?)[ #:]{0,3}+"
_NO_COUNT = r"(?= ?[^\w ]| *$| (?:and|in|of) )"  # As in "line 12, 3 items are lost".
_RANGE = rf"\d{{1,9}}+(?:(?: ?[-\u2013] ?| to )\d{{1,9}}+{_NO_COUNT})?"
_LINES = rf"(?P<lines>{_RANGE}(?:(?:, ?|,? and | & ){_RANGE}{_NO_COUNT})*+)"
_THEN = r"[)`*]*+(?:\s*+[-:,.;\u2013\u2014](?!\d)|\s|$)\s*+(?P<message>.*)"
_FORMS = [
    re.compile(_BULLET + form + _THEN, re.IGNORECASE)
    for form in (
        rf"(?:in )?{_FILE}[\s,:(\u2013\u2014-]++(?:at |on )?{_WORD}{_LINES}",  # cart.py line 12
        rf"(?:at |on )?{_WORD}{_LINES}(?:,| in| of) {_FILE}(?=:|[,.;]?(?:\s|$))",  # line 12 of ...
        rf"{_FILE}(?:\s*+[:,]\s++|\s++:?){_LINES}(?=\s*+(?:[-:\u2013\u2014]|$))",  # cart.py 12:
    )
]
_WITH_NO_FILE = re.compile(rf"{_BULLET}(?:at |on )?{_WORD}{_LINES}{_THEN}", re.IGNORECASE)


def says_none(answer: str) -> bool:
    return bool(_NONE.fullmatch(answer))


def in_our_notation(answer: str, answer_file: str, context: ReplyContext) -> str:
    """The answer with each typed place as `path:line:`. Any other line stays as it is."""
    batch = re.escape(PurePosixPath(answer_file).name.partition(".")[0])
    # The reader sees the files in a folder that is named after the batch.
    answer = re.sub(rf"(?:(?:\./|reader-\d++[/\\]++))?\b{batch}[/\\]++", "", answer)
    lines = _composed(answer).replace("\xa0", " ").split("\n")
    return "\n".join(_rewritten(line, context) for line in lines)


def in_its_file(found: StoredFinding, paths: Collection[str]) -> StoredFinding:
    """A slip in a file's name must not pass for a miss, since the reader can still mend it."""
    written = found.path.replace("\\", "/").removeprefix("./")
    known = {_composed(path): path for path in paths}
    if written in known:
        return found._replace(path=known[written])
    meant = [
        path
        for name, path in known.items()
        if name.endswith(f"/{written}") or written.endswith(f"/{name}")
    ]
    if not meant:
        raise Unreadable(f"{found.path} is not a file of this batch")
    if len(meant) > 1:
        raise Unreadable(f"{found.path} may be {' or '.join(sorted(meant))}")
    return found._replace(path=meant[0])


def _composed(text: str) -> str:
    """A name that is copied on macOS may have its accents as characters of their own."""
    return unicodedata.normalize("NFC", text)


def _rewritten(line: str, context: ReplyContext) -> str:
    for form in _FORMS:
        match = form.fullmatch(line)
        if match and _is_a_file(match["file"], context):
            return _findings(match["file"], match["lines"], match["message"])
    match = _WITH_NO_FILE.fullmatch(line)
    if match and len(context.sources) == 1 and not _names_a_file(line, context):
        return _findings(next(iter(context.sources)), match["lines"], match["message"])
    return line


def _is_a_file(words: str, context: ReplyContext) -> bool:
    if " " in words:  # It is the start of a sentence, unless a file really has such a name.
        return words in context.names.odd
    return context.names.is_source(words)


def _names_a_file(line: str, context: ReplyContext) -> bool:
    return any(files_in(line, context.names)) or any(places_in(line, context.names))


def _findings(path: str, lines: str, message: str) -> str:
    spans = ("-".join(re.findall(r"\d+", span)) for span in re.findall(_RANGE, lines))
    # A blank line follows, so that the next line cannot pass for more of this message.
    return "".join(f"{path}:{span}: {message}\n" for span in spans)
