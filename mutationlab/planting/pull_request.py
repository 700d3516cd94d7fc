"""Make up a change where there is no history: it adds some of each file's functions."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from mutationlab.edit import Site
from mutationlab.languages import PYTHON, Language, language_of, tokens_of
from mutationlab.planting.select import EarlierRun
from mutationlab.project import diffs
from mutationlab.project.diffs import FileChange
from mutationlab.project.files import SkipFile
from mutationlab.python.queries.tree import FUNCTIONS
from mutationlab.python.source import compiles, parse
from mutationlab.store.batches import Files
from mutationlab.store.key import Secret
from mutationlab.system.sequences import half_doublings

_CARRIES_ON = re.compile(r"[)\]}{.?:|&]|(end|else|elsif|rescue|ensure|where)\b")
_LEADS_IN = re.compile(r"@|#\[|\[\w.*\]$|template\b")  # An annotation of what follows.
_CONTAINER = re.compile(r"[\w\s]*\b(class|impl|namespace|(def)?module|mod|object|trait)\b")
_HAS_PARAMETERS = re.compile(r"\(|\bdefp?\b")


@dataclass(frozen=True)
class Unit:
    """A statement that can be taken out whole, with the blank lines and comments above it."""

    lines: range
    is_function: bool
    block: int  # The line of the class that holds it, or 0.
    block_size: int


def indented_units(language: Language, data: bytes) -> list[Unit]:
    code = language.code(data)
    return list(_in_block(code, list(code), 0))


def _in_block(code: Mapping[int, str], numbers: Sequence[int], block: int) -> Iterator[Unit]:
    statements = _statements(code, numbers)
    floor = block or min(numbers, default=1) - 1  # A licence at the top stays where it is.
    for statement in statements:
        depth = _indent(code[statement[0]])
        inner = [number for number in statement if _indent(code[number]) > depth]
        head = [number for number in statement if inner and number < inner[0]]
        if any(_CONTAINER.match(code[n]) for n in head) and len(_statements(code, inner)) > 1:
            yield from _in_block(code, inner, head[-1])
        else:
            is_function = bool(inner) and any(_HAS_PARAMETERS.search(code[n]) for n in head)
            yield Unit(range(floor + 1, statement[-1] + 1), is_function, block, len(statements))
        floor = statement[-1]


def _statements(code: Mapping[int, str], numbers: Sequence[int]) -> list[list[int]]:
    """Each starts at the outermost indentation, outside all brackets."""
    depth = min((_indent(code[number]) for number in numbers), default=0)
    found: list[list[int]] = []
    open_brackets, leads_in = 0, False
    for number in numbers:
        text = code[number].strip()
        is_outer = _indent(code[number]) == depth and open_brackets <= 0
        if not found or (is_outer and not leads_in and not _CARRIES_ON.match(text)):
            found.append([])
            open_brackets = 0
        found[-1].append(number)
        if is_outer:
            leads_in = bool(_LEADS_IN.match(text))
        marks = Counter(tokens_of(text))
        open_brackets += sum(marks[mark] for mark in "([{") - sum(marks[mark] for mark in ")]}")
    return found


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


@lru_cache(maxsize=512)
def units_of(data: bytes) -> list[Unit]:
    return list(_in_python_block(parse("", data).tree.body, 0, diffs.split(data)))


def _in_python_block(body: list[ast.stmt], block: int, lines: list[bytes]) -> Iterator[Unit]:
    floor = block or 2  # The first two lines may hold a shebang or the encoding.
    for statement in body:
        if isinstance(statement, ast.ClassDef) and len(statement.body) > 1:
            yield from _in_python_block(statement.body, statement.lineno, lines)
        else:
            first = min(n.lineno for n in [statement, *getattr(statement, "decorator_list", ())])
            while first - 1 > floor and lines[first - 2].strip()[:1] in (b"", b"#"):
                first -= 1
            is_function = any(
                isinstance(n, FUNCTIONS) for n in [statement, *ast.iter_child_nodes(statement)]
            )
            last = statement.end_lineno or first
            yield Unit(range(first, last + 1), is_function, block, len(body))
        floor = statement.end_lineno or floor


def invent(
    site: Site, files: Files, share: int, secret: Secret, earlier: EarlierRun
) -> list[FileChange] | None:
    """About `share` added lines in each file. None when no base without the site compiles."""
    homes = _homes(site, _units(site.path, files[site.path]))
    if not homes:
        return None
    was_added = earlier.added(site, site.path, files[site.path])
    has_its_change = all(was_added.issuperset(home.lines) for home in homes)
    changes = []
    for path, data in sorted(files.items(), key=lambda file: (file[0] != site.path, file[0])):
        if language_of(path) is not language_of(site.path):
            # It is a plant's evidence, and a model sees no more of such a file than the diff.
            changes += all_new({path: data})
            continue
        given = homes if path == site.path else []
        others = [unit for unit in _units(path, data) if unit.is_function and unit not in given]
        # By the function and not by the site, so that plants in one function share a twin.
        rank = partial(secret.rank, "unit", site.path, homes[0].lines[0], path)
        others.sort(key=partial(_order, homes, rank))
        if has_its_change:
            others = _earlier_first(others, earlier.added(site, path, data))
        change = _adding(path, data, _filled(given, others, share))
        if change is None and given:
            return None
        changes.append(change or FileChange(path, path, data, data, frozenset(), frozenset()))
    return changes


def all_new(files: Files) -> list[FileChange]:
    return [diffs.change_between(None, path, b"", data) for path, data in files.items()]


def _units(path: str, data: bytes) -> list[Unit]:
    """A plant's evidence may be Python that does not parse."""
    language = language_of(path)
    if language is not PYTHON:
        return indented_units(language, data) if language else []
    try:
        return units_of(data)
    except SkipFile:
        return []


def _order(homes: Sequence[Unit], rank: Callable[[int], str], unit: Unit) -> tuple[int, str]:
    """Long functions hold most sites, so the others must be as long, or length would tell.

    Few are, so the aim is a little longer than the planted one.
    """
    aim = sum(len(home.lines) for home in homes) * 5 // 4
    return half_doublings(aim, len(unit.lines)), rank(unit.lines[0])


def _earlier_first(units: Sequence[Unit], added: set[int]) -> list[Unit]:
    """The longest leads, since a unit that passes the file's share is taken only as its first."""
    return sorted(units, key=lambda unit: -len(unit.lines) if added.issuperset(unit.lines) else 0)


def _homes(site: Site, units: Sequence[Unit]) -> list[Unit]:
    """The units that the change must add, so that each side adds an accepted line."""
    edit = site.edit

    def holding(lines: Collection[int]) -> list[Unit]:
        return [unit for unit in units if any(line in unit.lines for line in lines)]

    edited, beside = holding(edit.removed), edit.in_twin(edit.lines)
    if edited and (edit.added or not set(edited).isdisjoint(holding(beside))):
        return edited
    return holding([*edit.removed, *edit.twin_lines, *beside])


def _filled(given: list[Unit], others: Sequence[Unit], share: int) -> list[Unit]:
    """The given units and others, up to the share. Every file gets two even past its share."""
    chosen, taken = list(given), Counter(unit.block for unit in given)
    room = share - sum(len(unit.lines) for unit in given)

    def take(unit: Unit) -> None:
        nonlocal room
        chosen.append(unit)
        taken[unit.block] += 1
        room -= len(unit.lines)

    def is_open(unit: Unit) -> bool:
        leaves_a_body = not unit.block or taken[unit.block] + 1 < unit.block_size
        return leaves_a_body and unit not in chosen

    for unit in others:
        if (not chosen or len(unit.lines) <= room) and is_open(unit):
            take(unit)
    if len(chosen) == 1 and (rest := list(filter(is_open, others))):
        take(min(rest, key=lambda unit: len(unit.lines)))
    return chosen


def _adding(path: str, data: bytes, units: Sequence[Unit]) -> FileChange | None:
    added = frozenset(number for unit in units for number in unit.lines)
    base = b"".join(line for n, line in enumerate(diffs.split(data), 1) if n not in added)
    if PYTHON.has(path) and not compiles(base):
        return None
    return FileChange(path if base else None, path, base, data, frozenset(), added)
