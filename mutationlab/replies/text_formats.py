"""Findings in text, as linters print them and people type them."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import PurePosixPath

from mutationlab.replies.base import (
    MAX_FINDINGS,
    BatchNames,
    Unreadable,
    WrittenPlace,
    check_count,
    file_name,
    files_in,
    mark,
    opens_with_place,
    places_in,
    sample,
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
        check_count(len(found))
    if sum(map(int, _ESLINT_TOTAL.findall(text))) > len(found):
        raise Unreadable("eslint counts more problems than could be read; give it --format json")
    return found


def _finding(path: str, line: str, said: str) -> StoredFinding:
    if eslint := _ESLINT_ROW.match(said):
        message, gap, rule = eslint[1].rpartition("  ")
        if not gap:
            message, rule = eslint[1], ""
        refuse_unread_by_eslint(message)
        return mark(path, line, None, message.rstrip(), rule, said.split()[0])
    ruff = _RUFF_ROW.match(said)
    return mark(path, line, None, ruff[2], ruff[1]) if ruff else mark(path, line, None, said)


def refuse_unread_by_eslint(message: str) -> None:
    """It reports a file that it did not check as if that were a finding."""
    if message.startswith(("Parsing error:", "File ignored ")):
        raise Unreadable(f"the linter could not read a file: {message[:200]}")


LONGEST_MESSAGE = 4000
# What may stand before the place that a line begins with: a bullet, a number or a label.
_LEAD = re.compile(r"\s*+(?:--> |[-*] +|#+ |\d+[.)] +)?[`*]*+(?:(?:File|Location)[:* ]++`?)?")
_CODEX_TITLE = re.compile(r"- .* \u2014 ")  # `codex review` ends each title with its place.
_JOINER = re.compile(r"(?:[`*\s,;&+/]|and\b|or\b){1,20}+")
_MORE_LINES = re.compile(r"[`*]*+(?:, ?(?:and )?| and | to | & |/)[`*]*+(?::|lines? )?\d")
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
ALL_CLEAR = re.compile(
    r"^[ \t]*+(All checks passed!|Success: no issues found in \d+ source files?"
    r"|No issues identified\.|Your code has been rated at 10\.00/10.*"
    r"|0 errors, 0 warnings, 0 \w+) *$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class TextLine:
    text: str
    marks: Sequence[StoredFinding] = ()

    def is_a_linters(self, exit: int | None) -> bool:
        if not self.marks or exit is None:
            return False
        has_details = self.marks[0].rule or _MACHINE_MADE.search(self.text)
        return bool(has_details or (exit and opens_with_place(self.text)))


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
        # ruff and bandit print a place on a line of its own, below its message.
        heading = above if line.lstrip().startswith("--> ") else ""
        heading = issue if line.lstrip().startswith("Location: ") else heading
        if heading.startswith(("help:", "info:", "note:")):
            continue
        current = TextLine(line, _marks_in(line, heading, names))
        # pyright indents the rest of a message with no-break spaces, and ends that with the rule.
        if current.marks or not (read and read[-1].marks and line.lstrip(" ").startswith("\xa0")):
            read.append(current)
        elif rule := _PYRIGHT_RULE.search(line):
            read[-1] = TextLine(read[-1].text, [read[-1].marks[0]._replace(rule=rule[1])])
        count += len(current.marks)
        check_count(count)
    return read


def marks_of(lines: Sequence[TextLine]) -> list[StoredFinding]:
    marks = [found for line in lines for found in line.marks]
    if any(re.match(r"\[?F00\d\d\b", found.rule or found.message) for found in marks):
        raise Unreadable("pylint failed, with a fatal message")
    return marks


def _marks_in(line: str, heading: str, names: BatchNames) -> list[StoredFinding]:
    places = list(islice(places_in(line, names), MAX_FINDINGS + 1))
    if not places:
        return []
    lead, last = line[: places[0].start], places[-1]
    if not (opens_with_place(line) or lead.startswith("::") or _LEAD.fullmatch(lead)):
        is_title = last.stop == len(line) and _CODEX_TITLE.fullmatch(line, 0, last.start)
        return _marks([last], line) if is_title else []
    subjects = places[:1]  # As in `a.py:1, a.py:5 and b.py:2`. Any later place only explains these.
    for place in places[1:]:
        if not _JOINER.fullmatch(line, subjects[-1].stop, place.start):
            break
        subjects.append(place)
    rest = line[subjects[-1].stop :]
    if _MORE_LINES.match(rest):
        raise Unreadable(f"a list of lines, where each needs its file: {sample(line)}")
    return _marks(subjects, heading or rest.lstrip(")`*: -\u2013\u2014"))


def _marks(places: Sequence[WrittenPlace], said: str) -> list[StoredFinding]:
    message, rule = said[:LONGEST_MESSAGE], ""
    if leading := next(filter(None, (pattern.match(message) for pattern in _RULES)), None):
        message, rule = message[leading.end() :], leading[1]
    elif trailing := _MYPY_RULE.search(message) or _PYRIGHT_RULE.search(message):
        message, rule = message[: trailing.start()], trailing[1]
    return [mark(place.path, place.line, place.end_line, message, rule) for place in places]


_NUMBER = r"(\d{1,9}+)(?![\w%/]|\.\d)"
_LINE_WORD = r"""(?:\b[Ll]ines?[ `*"':=#]{0,6}+|\bL)"""
_NAMED_LINE = re.compile(_LINE_WORD + _NUMBER)
_OPENS_WITH_LINE = re.compile(rf"\W{{0,12}}?(?:{_LINE_WORD}|#|(?=\d++: )){_NUMBER}")
_AFTER_A_FILE_OR_IN_A_CELL = re.compile(rf"(?:\.\w++\W{{1,8}}+|\|[ `*]*+){_NUMBER}(?! \w)")
_LONGEST_RANGE = 51


def refuse_stray_places(
    lines: Sequence[TextLine], marks: Sequence[StoredFinding], names: BatchNames
) -> None:
    """Outside the message of a finding, a line of code that is named may be another finding."""
    known = {
        (file_name(found.path), number)
        for found in marks
        for number in range(found.line, (found.end_line or found.line) + 1)[:_LONGEST_RANGE]
    }
    known_numbers = {number for _, number in known}
    in_message = False
    for above, line in pairwise([TextLine(""), *lines]):
        text = line.text
        is_indented = text.startswith(" ")
        in_message = bool(line.marks) or (in_message and (is_indented or bool(above.text)))
        if line.marks or (in_message and is_indented):
            continue
        places = {(file_name(p.path), p.line) for p in places_in(text, names)}
        has_file = any(names.in_batch(path) for path, _ in files_in(text, names))
        numbers = _AFTER_A_FILE_OR_IN_A_CELL.findall(text) if has_file else []
        if has_file or not in_message:
            numbers += _NAMED_LINE.findall(text)
        if opening := _OPENS_WITH_LINE.match(text):
            numbers.append(opening[1])
        if places - known or set(map(int, numbers)) - known_numbers:
            raise Unreadable(
                f"a line is named that may be another finding, and a finding must begin "
                f"with path:line: {sample(text)}"
            )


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
    marks = marks_of(read_lines("\n".join(said), names)) if all(map(_FINDING.match, said)) else []
    if len(marks) != len(said) or not any(names.in_batch(found.path) for found in marks):
        return []
    if any(_NOT_CHECKED.match(found.message) for found in marks):
        raise Unreadable("the linter could not load the code")
    if len(err) >= KEPT_OF_A_FAILURE:
        raise Unreadable("too many findings on standard error to keep; add 2>&1 in a shell")
    return marks


ADVICE = "write one finding a line, as in cart.py:12: what is wrong, or only the word none"

SAYS_NONE = re.compile(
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
_OPENS_WITH_NUMBER = re.compile(rf"{_BULLET}(?:also |and )?#?\d++,? ++[a-z]", re.IGNORECASE)


def in_our_notation(answer: str, answer_file: str, names: BatchNames) -> str:
    """The answer with each typed place as `path:line:`. Any other line stays as it is."""
    batch = re.escape(PurePosixPath(answer_file).name.partition(".")[0])
    # The reader sees the files in a folder that is named after the batch.
    answer = re.sub(rf"(?:(?:\./|reader-\d++[/\\]++))?\b{batch}[/\\]++", "", answer)
    lines = _composed(answer).replace("\xa0", " ").split("\n")
    return "\n".join(_rewritten(line, names) for line in lines)


def in_its_file(found: StoredFinding, paths: Collection[str]) -> StoredFinding:
    """A slip in a file's name must not pass for a miss, since the reader can still mend it."""
    written = found.path.replace("\\", "/").removeprefix("./")
    known = {_composed(path): path for path in paths}
    if written in known:
        return found._replace(path=known[written])
    meant = [known[n] for n in known if n.endswith(f"/{written}") or written.endswith(f"/{n}")]
    if not meant:
        raise Unreadable(f"{found.path} is not a file of this batch")
    if len(meant) > 1:
        raise Unreadable(f"{found.path} may be {' or '.join(sorted(meant))}")
    return found._replace(path=meant[0])


def _composed(text: str) -> str:
    """A name that is copied on macOS may have its accents as characters of their own."""
    return unicodedata.normalize("NFC", text)


def _rewritten(line: str, names: BatchNames) -> str:
    for match in filter(None, (form.fullmatch(line) for form in _FORMS)):
        file = match["file"]  # With a space it starts a sentence, unless a file has such a name.
        if file in names.odd if " " in file else names.is_source(file):
            return _findings(file, match["lines"], match["message"])
    bare = _WITH_NO_FILE.fullmatch(line) if len(names.paths) == 1 else None
    if bare and not any(files_in(line, names)) and not any(places_in(line, names)):
        return _findings(next(iter(names.paths)), bare["lines"], bare["message"])
    if _OPENS_WITH_NUMBER.match(line):
        raise Unreadable(f"a line is named without its file: {sample(line)}")
    # A person writes one finding a line, so the next line is no part of this one's message.
    if any(places_in(line, names)):
        return f"{line}\n"
    return f"\n{line.lstrip()}" if _NAMED_LINE.search(line) else line


def _findings(path: str, lines: str, message: str) -> str:
    spans = ("-".join(re.findall(r"\d+", span)) for span in re.findall(_RANGE, lines))
    return "".join(f"{path}:{span}: {message}\n" for span in spans)
