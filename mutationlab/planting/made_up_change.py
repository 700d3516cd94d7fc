"""Make up a change where there is no history: it adds some of each file's functions."""

from collections import Counter
from collections.abc import Collection, Sequence

from mutationlab.edit import Site
from mutationlab.project import diffs
from mutationlab.project.diffs import FileChange
from mutationlab.project.limits import Unusable
from mutationlab.python.parsing import compile_warnings
from mutationlab.python.units import Unit, units_of
from mutationlab.store.batches import Files
from mutationlab.store.secret import Secret


def invent(
    site: Site, files: Files, size: int, batch_size: int, secret: Secret
) -> list[FileChange] | None:
    """About `size` added lines. None when no base without the site compiles.

    The planted file's share is one of `batch_size`, so it is the same before controls are chosen.
    """
    homes = _homes(site, units_of(files[site.path]))
    if not homes:
        return None
    changes: list[FileChange] = []
    for path in [site.path, *sorted(files.keys() - {site.path})]:
        left = size - sum(len(change.added) for change in changes)
        share = left // (len(files) - len(changes) if changes else batch_size)
        # Ranked by the function and not the site, so that plants in one function share a twin.
        given = homes if path == site.path else []
        others = sorted(
            (unit for unit in units_of(files[path]) if unit.is_function and unit not in given),
            key=lambda unit: secret.rank("unit", site.path, homes[0].lines[0], path, unit.lines[0]),
        )
        units = _filled(given, others, share)
        change = _adding(path, files[path], units)
        if change is None and path == site.path:
            return None
        changes.append(
            change or FileChange(path, path, files[path], files[path], frozenset(), frozenset())
        )
    return changes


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
    """The given units, and others up to the share: at least one, so that none stands alone."""
    chosen, taken = list(given), Counter(unit.block for unit in given)

    def leaves_a_body(unit: Unit) -> bool:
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


def _adding(path: str, data: bytes, units: Sequence[Unit]) -> FileChange | None:
    added = frozenset(number for unit in units for number in unit.lines)
    base = b"".join(line for n, line in enumerate(diffs.split(data), 1) if n not in added)
    try:
        compile_warnings(base)
    except Unusable:
        return None
    return FileChange(path if base else None, path, base, data, frozenset(), added)
