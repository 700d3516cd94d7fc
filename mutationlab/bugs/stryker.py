"""Read the mutants of a StrykerJS JSON report that a person might have written."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.project.files import SkipFile
from mutationlab.store.key import SuiteLabel
from mutationlab.system import strictjson
from mutationlab.system.files import realpath
from mutationlab.system.sequences import shared_ends
from mutationlab.system.sourcetext import with_lf

MAX_REPORT_BYTES = 200_000_000
# The others leave `{}`, `true`, `""` or Stryker's own name, which a search would find.
_NATURAL = (
    *("ArithmeticOperator", "AssignmentOperator", "BooleanLiteral", "EqualityOperator"),
    *("LogicalOperator", "MethodExpression", "OptionalChaining", "Regex"),
    *("UnaryOperator", "UpdateOperator"),
)
_LABELS = {
    "Killed": SuiteLabel.KILLED,
    "Survived": SuiteLabel.SURVIVED,
    "NoCoverage": SuiteLabel.SURVIVED,
    "Timeout": SuiteLabel.TIMEOUT,
    "Pending": None,
}
_LINE_END = re.compile("\r\n|[\n\r\u2028\u2029]")  # JavaScript's.
_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | `(?:\\.|[^`\\])*` | [\w$]+
    | [=!]==? | =>| (?:&&|\|\||\?\?|\*\*|<<|>>>?)=? | \+\+ | -- | \?\. | [-+*/%<>&|^]=? | \S""",
    re.VERBOSE | re.DOTALL,
)
_LOGICAL = ("&&", "||", "??")
_OPENS_AN_EXPRESSION = ("(", ",", "=", "=>", "return")
_ENDS_AN_EXPRESSION = (")", ",", ";")
_FUSED = re.compile(r"[-+*/]{2}|[\w$]{2}")
_NEARBY = 2000  # Characters.
_REGROUPS = "pasted in, it could group differently from what Stryker tested"
Token = re.Match[str]


def mutants_in(report: Path, root: Path) -> Iterator[tuple[str, str, Any]]:
    """For each: its file's path from the root, that file as Stryker read it, and its fields."""
    stored = _read(report)
    for name, file in stored["files"].items():
        match file:
            case {"source": str(source), "mutants": list(mutants)} if "\0" not in name:
                path = _from_root(name, stored.get("projectRoot"), report, root)
                yield from ((path, source, fields) for fields in mutants)
            case _:
                raise MutationLabError(f"{report}: damaged; {name} needs a source and mutants")


def _read(report: Path) -> Mapping[str, Any]:
    if not report.is_file() or report.stat().st_size > MAX_REPORT_BYTES:
        raise MutationLabError(f"{report}: not a regular file within the limit of 200 MB")
    try:
        stored: Mapping[str, Any] = strictjson.loads(report.read_bytes().decode("utf-8-sig"))
    except ValueError as error:
        raise MutationLabError(f"{report}: not valid JSON ({error})") from None
    if not isinstance(strictjson.dig(stored, "files"), dict):
        raise MutationLabError(f'{report}: not a Stryker report, as it has no table of "files"')
    if (writer := strictjson.dig(stored, "framework", "name")) not in (None, "StrykerJS"):
        raise MutationLabError(
            f"{report}: written by {str(writer)[:40]}, and only StrykerJS's reports are read; "
            "give its mutants as patches"
        )
    return stored


def _from_root(name: str, project: object, report: Path, root: Path) -> str:
    """Stryker may have run in a folder below the root, or on another machine."""
    name = name.replace("\\", "/")
    for base in (Path(str(project).replace("\0", "")), *realpath(report).parents, root):
        place = realpath(base / name)
        if place.is_relative_to(root) and os.path.isfile(place):
            return place.relative_to(root).as_posix()
    return name


def apply(
    fields: Any, path: str, reported: str, read: Callable[[str], bytes]
) -> tuple[bytes, str, SuiteLabel | None]:
    """The planted file, its class and its label. Raises SkipFile with a reason that many share."""
    match fields:
        case {"mutatorName": str(kind), "status": str(status), "replacement": str(replacement)}:
            pass
        case _:
            raise SkipFile("the report gives no mutator, status or replacement")
    if status not in _LABELS:
        raise SkipFile(f"Stryker marked it {status[:40]}")
    if kind not in _NATURAL or (kind == "UnaryOperator" and replacement.startswith("+")):
        raise SkipFile("its kind of edit does not look natural")
    try:
        source = read(path).decode()
    except UnicodeDecodeError:
        raise SkipFile(f"{path} is not UTF-8") from None
    if with_lf(source) != with_lf(reported):  # Line ends differ after a checkout on Windows.
        raise SkipFile(f"{path} has changed since the report")
    starts = [0, *(match.end() for match in _LINE_END.finditer(source)), len(source)]
    start, end = (
        _offset(source, starts, strictjson.dig(fields, "location", side))
        for side in ("start", "end")
    )
    if kind == "Regex" and start < end:  # One token, which Stryker does not lay out anew.
        planted = source[:start] + replacement + source[end:]
    else:
        planted = _spliced(source, start, end, replacement)
    defect = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", kind).lower()
    return planted.encode(errors="replace"), defect, _LABELS[status]


def _offset(source: str, starts: list[int], position: Any) -> int:
    """Columns count UTF-16 units, from 1."""
    match position:
        case {"line": int(line), "column": int(column)} if 0 < line < len(starts) and column > 0:
            units = source[starts[line - 1] : starts[line]].encode("utf-16-le")
            if 2 * (column - 1) <= len(units):
                before = units[: 2 * (column - 1)].decode("utf-16-le", "ignore")
                return starts[line - 1] + len(before)
    raise SkipFile("its location is not in its file")


def _spliced(source: str, start: int, end: int, replacement: str) -> str:
    """The smallest edit that makes the span mean `replacement`. Raises SkipFile if none does.

    Stryker prints the whole mutated node afresh, and tests it as a tree. Pasting that text in would
    change the layout, which gives the plant away, and could regroup the code around it.
    """
    old, new = _tokens(source, start, end), _tokens(replacement, 0, len(replacement))
    old_words, new_words = _words(old), _words(new)
    before, after = _neighbours(source, start, end)
    if old_words[:2] == ["!", "("] and old_words[2:-1] == new_words:
        if before not in _OPENS_AN_EXPRESSION or after not in _ENDS_AN_EXPRESSION:
            raise SkipFile(_REGROUPS)
        return _joined(source[:start], source[old[2].start() : old[-2].end()], source[end:])
    head, tail = shared_ends(old_words, new_words)
    gone, come = old[head : len(old) - tail], new_words[head : len(new) - tail]
    if len(gone) == len(come) == 1:
        if come[0] in _LOGICAL and (before in _LOGICAL or after in _LOGICAL):
            raise SkipFile(_REGROUPS)
        return _joined(source[: gone[0].start()], come[0], source[gone[0].end() :])
    if gone and not come and head:
        return _joined(source[: old[head - 1].end()], "", source[gone[-1].end() :])
    # At the start of a statement, these would no longer begin an expression.
    if gone and not come and new_words and new_words[0] not in ("function", "class", "{"):
        return _joined(source[:start], "", source[old[len(gone)].start() :])
    raise SkipFile("Stryker reprinted more of it than the mutation")


def _tokens(text: str, start: int, end: int) -> list[Token]:
    return [token for token in _TOKEN.finditer(text, start, end) if not token["comment"]]


def _words(tokens: Sequence[Token]) -> list[str]:
    return [token[0] for token in tokens]


def _neighbours(source: str, start: int, end: int) -> tuple[str, str]:
    """The token before a span, and the one after it."""
    line_above = source.rfind("\n", 0, max(0, start - _NEARBY)) + 1
    before = _words(_tokens(source, line_above, start))
    after = _words(_tokens(source, end, end + _NEARBY))
    return "".join(before[-1:]), "".join(after[:1])


def _joined(left: str, middle: str, right: str) -> str:
    seams = (left[-1:] + (middle or right)[:1], middle[-1:] + right[:1])
    if any(map(_FUSED.fullmatch, seams)):
        raise SkipFile("pasted in, it would fuse with what stands beside it")
    return left + middle + right
