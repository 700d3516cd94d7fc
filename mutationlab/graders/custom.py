"""The user's own mutants: functions that change a copy of the submission."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from mutationlab.errors import MutationLabError
from mutationlab.graders.labels import label
from mutationlab.system.modules import load_file

Change = Callable[[Path], object]
Marked = TypeVar("Marked", bound=Change)

_MARK = "_mutationlab_mutant"


@dataclass(frozen=True)
class Custom:
    file: Path
    change: Change
    want: str | None


def mutant(name: str, *, want: str | None = None) -> Callable[[Marked], Marked]:
    """Mark a function of the copy's `Path` as a mutant, for `audit --mutants FILE.py`.

    `want` is its verdict when no labels are given: "FAIL" by default, "PASS" for an innocent one.
    """
    if not isinstance(name, str):
        raise TypeError('give the mutant a name, as in @mutant("empty_report")')

    def mark(function: Marked) -> Marked:
        setattr(function, _MARK, (name, want))
        return function

    return mark


def load_mutants(file: Path) -> dict[str, Custom]:
    names = vars(load_file(file))
    table = names.get("MUTANTS", {})
    if not isinstance(table, Mapping):
        raise MutationLabError(f"{file}: MUTANTS must be a dict of names and functions")
    entries = [(name, None, change) for name, change in table.items()]
    for value in names.values():
        if isinstance(mark := getattr(value, _MARK, None), tuple):
            entries.append((mark[0], mark[1], value))
    found: dict[str, Custom] = {}
    for name, want, change in entries:
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,99}", name):
            raise MutationLabError(f"{file}: name the mutant {name!r} in letters, digits and ._-")
        if not callable(change):
            raise MutationLabError(f"{file}: the mutant {name} must be a function of a Path")
        if name in found and found[name].change is not change:
            raise MutationLabError(f"{file}: two mutants are named {name}")
        found[name] = Custom(file, change, None if want is None else label(f"{file}: {name}", want))
    if not found:
        raise MutationLabError(f'{file}: no mutant here; define MUTANTS, or use @mutant("name")')
    return found
