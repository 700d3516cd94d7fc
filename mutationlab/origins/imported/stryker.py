"""Read the mutants of a StrykerJS JSON report that a person might have written."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.origins.imported.draft import Draft, PlantFacts, ReadSource
from mutationlab.origins.imported.reprint import spliced
from mutationlab.project.limits import Unusable
from mutationlab.store.key import SuiteLabel
from mutationlab.system import strictjson
from mutationlab.system.files import decode_marked, real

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


@dataclass(frozen=True)
class StrykerMutant:
    path: str  # From the root.
    source: str  # Its file, as Stryker read it.
    fields: Any  # As the report has them.

    @property
    def id(self) -> str:
        return str(strictjson.dig(self.fields, "id"))[:40]


def mutants_in(report: Path, root: Path) -> Iterator[StrykerMutant]:
    stored = _read(report)
    for name, file in stored["files"].items():
        match file:
            case {"source": str(source), "mutants": list(mutants)} if "\0" not in name:
                path = _from_root(name, stored.get("projectRoot"), report, root)
                yield from (StrykerMutant(path, source, fields) for fields in mutants)
            case _:
                raise MutationLabError(f"{report}: damaged; {name} needs a source and mutants")


def _read(report: Path) -> Mapping[str, Any]:
    if not report.is_file() or report.stat().st_size > MAX_REPORT_BYTES:
        raise MutationLabError(f"{report}: not a regular file within the limit of 200 MB")
    try:
        stored: Mapping[str, Any] = strictjson.loads(decode_marked(report.read_bytes()))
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
    for base in (Path(str(project).replace("\0", "")), *real(report).parents, root):
        place = real(base / name)
        if place.is_relative_to(root) and os.path.isfile(place):
            return place.relative_to(root).as_posix()
    return name


def draft_of(mutant: StrykerMutant, read: ReadSource) -> Draft:
    """Raises Unusable, with a reason that many mutants can share."""
    match mutant.fields:
        case {"mutatorName": str(kind), "status": str(status), "replacement": str(replacement)}:
            pass
        case _:
            raise Unusable("the report gives no mutator, status or replacement")
    if status not in _LABELS:
        raise Unusable(f"Stryker marked it {status[:40]}")
    if kind not in _NATURAL or (kind == "UnaryOperator" and replacement.startswith("+")):
        raise Unusable("its kind of edit does not look natural")
    source = _same_source(mutant, read(mutant.path))
    starts = [0, *(match.end() for match in _LINE_END.finditer(source)), len(source)]
    start, end = (
        _offset(source, starts, strictjson.dig(mutant.fields, "location", side))
        for side in ("start", "end")
    )
    if kind == "Regex" and start < end:  # One token, which Stryker does not lay out anew.
        planted = source[:start] + replacement + source[end:]
    else:
        planted = spliced(source, start, end, replacement)
    defect = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", kind).lower()
    facts = PlantFacts(defect, tests=_LABELS[status])
    return Draft(mutant.path, planted.encode(errors="replace"), facts)


def _same_source(mutant: StrykerMutant, data: bytes) -> str:
    """The file's own text. Only its line ends may differ, as after a checkout on Windows."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise Unusable(f"{mutant.path} is not UTF-8") from None
    if text.replace("\r\n", "\n") != mutant.source.replace("\r\n", "\n"):
        raise Unusable(f"{mutant.path} has changed since the report")
    return text


def _offset(source: str, starts: list[int], position: Any) -> int:
    """Columns count UTF-16 units, from 1."""
    match position:
        case {"line": int(line), "column": int(column)} if 0 < line < len(starts) and column > 0:
            units = source[starts[line - 1] : starts[line]].encode("utf-16-le")
            if 2 * (column - 1) <= len(units):
                before = units[: 2 * (column - 1)].decode("utf-16-le", "ignore")
                return starts[line - 1] + len(before)
    raise Unusable("its location is not in its file")
