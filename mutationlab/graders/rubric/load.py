"""A rubric is data. Read it, and refuse whatever could grade wrongly."""

import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path, PureWindowsPath
from typing import Any

from mutationlab.errors import MutationLabError, suggest
from mutationlab.graders.labels import drop_format
from mutationlab.system.files import read_json

MODEL_SHARE = Fraction(1, 5)
_NO_TEXT = re.compile("[\0\ud800-\udfff]")
_INVISIBLE = re.compile(r"[\x1b\xa0\u2000-\u200b\u202f\u2060\ufeff]")


@dataclass(frozen=True)
class Check:
    id: str
    kind: str
    weight: float
    description: str = ""
    cmd: str = ""
    junit: str = ""
    pattern: str = ""
    file: str = ""
    scale: int = 0
    criteria: str = ""

    @property
    def points(self) -> Fraction:
        return Fraction(str(self.weight))  # As typed, so that 0.1 + 0.2 is 0.3.


@dataclass(frozen=True)
class Rubric:
    path: Path
    version: int | float | str
    checks: tuple[Check, ...]
    budget_seconds: float = 60
    memory_mb: int = 2048
    description: str = ""


def is_inside(name: str) -> bool:
    """Whether a relative path stays below its folder by its words, on any platform."""
    path = PureWindowsPath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and not _NO_TEXT.search(value)


def _number(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value <= 1_000_000


def _whole(value: Any, least: int, most: int) -> bool:
    return _number(value) and value == int(value) and least <= value <= most


_FIELDS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "version": (
        "a number or a name",
        lambda v: _text(v) or (type(v) in (int, float) and abs(v) < 1e30),
    ),
    "checks": ("a list of one check or more", lambda v: isinstance(v, list) and v),
    "budget_seconds": ("a number above 0, up to a million", _number),
    "memory_mb": ("a whole number from 16 to a million", lambda v: _whole(v, 16, 1_000_000)),
    "description": ("text", lambda v: isinstance(v, str)),
    "id": ("letters, digits and ._-", lambda v: _text(v) and re.fullmatch(r"[\w.-]{1,100}", v)),
    "kind": ("command, forbid or model", lambda v: _text(v) and v in _KINDS),
    "weight": ("a number above 0, up to a million", _number),
    "cmd": ("a shell line, up to 8,000 characters", lambda v: _text(v) and len(v) <= 8000),
    "junit": ("a relative path inside the submission", lambda v: _text(v) and is_inside(v)),
    "pattern": ("a regular expression", lambda v: isinstance(v, str) and v),
    "file": ("a relative path inside the submission", lambda v: _text(v) and is_inside(v)),
    "scale": ("a whole number from 1 to 100", lambda v: _whole(v, 1, 100)),
    "criteria": ("text", _text),
}
# The fields that each kind needs, and those that it may have.
_KINDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "command": (("cmd",), ("junit",)),
    "forbid": (("pattern",), ()),
    "model": (("file", "scale"), ("criteria",)),
}


def read_rubric(path: Path) -> Rubric:
    table = read_json(path)
    if not isinstance(table, dict):
        raise MutationLabError(f'{path}: expected an object with "version" and "checks"')
    drop_format(path, table)
    _validate(str(path), table, ("version", "checks"), ("budget_seconds", "memory_mb"))
    checks: dict[str, Check] = {}
    for number, entry in enumerate(table.pop("checks"), 1):
        check = _check(path, number, entry)
        if checks.setdefault(check.id, check) is not check:
            raise MutationLabError(f"{path}: check {check.id!r}: id is used twice")
    judged = [check for check in checks.values() if check.kind == "model"]
    held, total = (sum(check.points for check in group) for group in (judged, checks.values()))
    if held > MODEL_SHARE * total:
        names = ", ".join(repr(check.id) for check in judged)
        share = f"model checks hold {float(held):g} of {float(total):g}, and a fifth is the most"
        raise MutationLabError(f"{path}: check {names}: weight is too high: {share}")
    return Rubric(path, checks=tuple(checks.values()), **table)


def _check(path: Path, number: int, entry: Any) -> Check:
    if not isinstance(entry, dict):
        raise MutationLabError(f"{path}: check {number}: expected an object with id, kind, weight")
    place = f"{path}: check {entry['id']!r:.100}" if "id" in entry else f"{path}: check {number}"
    _validate(place, {name: entry[name] for name in entry if name == "kind"}, ("kind",), ())
    needed, optional = _KINDS[entry["kind"]]
    _validate(place, entry, ("id", "kind", "weight", *needed), optional)
    for name in (*needed, "junit"):
        # Pasted from a web page, it would fail everybody's command or hide everybody's secret.
        if found := _INVISIBLE.search(str(entry.get(name, ""))):
            problem = f"holds the invisible character U+{ord(found[0]):04X}; type it again"
            raise MutationLabError(f"{place}: {name} {problem}")
    if "pattern" in entry:
        _validate_pattern(place, entry["pattern"])
    entry["scale"] = int(entry.get("scale", 0))
    return Check(**entry)


def _validate(
    place: str, table: Mapping[str, Any], needed: tuple[str, ...], optional: tuple[str, ...]
) -> None:
    known = (*needed, *optional, "description")
    for name, value in table.items():
        if name not in known:
            raise MutationLabError(f"{place}: unknown field {name!r:.60}; {suggest(name, known)}")
        wanted, fits = _FIELDS[name]
        if not fits(value):
            raise MutationLabError(f"{place}: {name} must be {wanted}, not {value!r:.60}")
    for name in needed:
        if name not in table:
            raise MutationLabError(f"{place}: {name} is missing; it must be {_FIELDS[name][0]}")


def _validate_pattern(place: str, pattern: str) -> None:
    if "\b" in pattern:  # It would match nothing, and so pass everybody.
        raise MutationLabError(rf"{place}: pattern holds \b, a backspace in JSON; write \\b")
    try:
        with warnings.catch_warnings(action="error"):  # As for [[:alpha:]], which Python misreads.
            compiled = re.compile(pattern)
    except (re.error, Warning, RecursionError, OverflowError) as error:
        raise MutationLabError(
            f"{place}: pattern is no Python regular expression: {error}"
        ) from None
    if compiled.search(""):
        raise MutationLabError(f"{place}: pattern matches empty text, so everybody would fail")
