"""Make up a change where there is no history: it adds some of each file's functions."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from mutationlab.origins.sites import Site
from mutationlab.project import diffs
from mutationlab.project.diffs import FileChange
from mutationlab.project.limits import Unusable
from mutationlab.python.parsing import compile_warnings, parse
from mutationlab.python.syntax.tree import FUNCTIONS
from mutationlab.store.batches import Files
from mutationlab.store.secret import Secret


@dataclass(frozen=True)
class _Unit:
    """A statement that can be taken out whole, with the blank lines and comments above it."""

    lines: range
    is_function: bool
    block: int  # The line of the class that holds it, or 0.
    block_size: int


def invent(
    site: Site, files: Files, size: int, batch_size: int, secret: Secret
) -> list[FileChange] | None:
    """About `size` added lines. None when no base without the site compiles.

    The planted file's share is one of `batch_size`, so it is the same before controls are chosen.
    """
    home = next((unit for unit in _units(files[site.path]) if site.line in unit.lines), None)
    if home is None:
        return None
    changes: list[FileChange] = []
    for path in [site.path, *sorted(files.keys() - {site.path})]:
        left = size - sum(len(change.added) for change in changes)
        share = left // (len(files) - len(changes) if changes else batch_size)
        # Ranked by the function and not the site, so that plants in one function share a twin.
        others = sorted(
            (unit for unit in _units(files[path]) if unit.is_function and unit is not home),
            key=lambda unit: secret.rank("unit", site.path, home.lines[0], path, unit.lines[0]),
        )
        units = _filled([home] if path == site.path else [], others, share)
        change = _adding(path, files[path], units)
        if change is None and path == site.path:
            return None
        changes.append(
            change or FileChange(path, path, files[path], files[path], frozenset(), frozenset())
        )
    return changes


def _filled(given: list[_Unit], others: Sequence[_Unit], share: int) -> list[_Unit]:
    """The given units, and others up to the share: at least one, so that none stands alone."""
    chosen, taken = list(given), Counter(unit.block for unit in given)

    def leaves_a_body(unit: _Unit) -> bool:
        return not unit.block or taken[unit.block] + 1 < unit.block_size

    room = share - sum(len(unit.lines) for unit in given)
    for unit in others:
        if len(unit.lines) <= room and leaves_a_body(unit):
            chosen.append(unit)
            taken[unit.block] += 1
            room -= len(unit.lines)
    if chosen == given:
        chosen += sorted(filter(leaves_a_body, others), key=lambda unit: len(unit.lines))[:1]
    return chosen


def _adding(path: str, data: bytes, units: Sequence[_Unit]) -> FileChange | None:
    added = frozenset(number for unit in units for number in unit.lines)
    base = b"".join(line for n, line in enumerate(diffs.split(data), 1) if n not in added)
    try:
        compile_warnings(base)
    except Unusable:
        return None
    return FileChange(path if base else None, path, base, data, frozenset(), added)


@lru_cache(maxsize=512)
def _units(data: bytes) -> list[_Unit]:
    return list(_in_block(parse("", data).tree.body, 0, diffs.split(data)))


def _in_block(body: list[ast.stmt], block: int, lines: list[bytes]) -> Iterator[_Unit]:
    floor = block or 2  # The first two lines may hold a shebang or the encoding.
    for statement in body:
        if isinstance(statement, ast.ClassDef) and len(statement.body) > 1:
            yield from _in_block(statement.body, statement.lineno, lines)
        else:
            first = min(n.lineno for n in [statement, *getattr(statement, "decorator_list", ())])
            while first - 1 > floor and lines[first - 2].strip()[:1] in (b"", b"#"):
                first -= 1
            is_function = any(
                isinstance(n, FUNCTIONS) for n in [statement, *ast.iter_child_nodes(statement)]
            )
            last = statement.end_lineno or first
            yield _Unit(range(first, last + 1), is_function, block, len(body))
        floor = statement.end_lineno or floor
