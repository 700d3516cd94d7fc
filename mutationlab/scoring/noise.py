"""Everything that a reviewer flagged besides the plants."""

import heapq
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mutationlab.scoring.evidence import Reviews
from mutationlab.scoring.places import Review
from mutationlab.scoring.rule import Rule, first_lines
from mutationlab.scoring.sealed import SealedRun
from mutationlab.store.journal import Mark
from mutationlab.store.key import Plant

LISTED = 100


@dataclass
class FlaggedLines:
    """Findings of one kind. A line counts once in a review, and once among the distinct places."""

    occurrences: int = 0
    _lines: dict[tuple[str, str], set[int]] = field(default_factory=dict)
    _marks: dict[tuple[str, str], list[Sequence[Mark]]] = field(default_factory=dict)

    def add(self, path: str, version: str, lines: set[int], marks: Sequence[Mark]) -> None:
        self.occurrences += len(lines)
        if lines and not lines <= (known := self._lines.setdefault((path, version), set())):
            known |= lines
            self._marks.setdefault((path, version), []).append(marks)

    def add_loose(self, marks: Sequence[Mark]) -> None:
        for path, group in itertools.groupby(sorted(marks, key=_path), _path):
            in_file = list(group)
            self.add(path, "", first_lines(in_file), in_file)

    @property
    def places(self) -> int:
        return sum(map(len, self._lines.values()))

    def listed(self) -> list[Mark]:
        """The first places in path order, each with the first thing said of it."""
        found: list[Mark] = []
        for file in sorted(self._lines):
            for line in heapq.nsmallest(LISTED - len(found), self._lines[file]):
                marks = itertools.chain(*self._marks[file])
                said = next(mark for mark in marks if mark.line <= line < mark.line + mark.run)
                found.append(said._replace(line=line, run=1))
        return found


@dataclass
class Noise:
    false_alarms: FlaggedLines = field(default_factory=FlaggedLines)
    spurious: FlaggedLines = field(default_factory=FlaggedLines)
    right: FlaggedLines = field(default_factory=FlaggedLines)  # By a ruling, or by a mined fix.
    outside_change: FlaggedLines = field(default_factory=FlaggedLines)
    on_context: FlaggedLines = field(default_factory=FlaggedLines)
    clean_files: set[tuple[str, str]] = field(default_factory=set)
    lines_reviewed: int = 0
    placed: int = 0
    unplaced: int = 0


def noise_of(run: SealedRun, reviews: Reviews, rule: Rule) -> Noise:
    noise = Noise()
    planted: dict[tuple[str, str], list[Plant]] = {}  # One commit may hold several real bugs.
    for plant in run.key.plants:
        planted.setdefault((plant.batch, plant.path), []).append(plant)
    for batch, repeat in itertools.product(run.key.batches, range(reviews.repeats)):
        review = reviews.of(batch, repeat)
        if review.error is not None:
            continue
        files = run.key.batches[batch].files
        noise.lines_reviewed += run.sizes[batch]
        noise.clean_files.update(file for file in files.items() if (batch, file[0]) not in planted)
        noise.placed += sum(map(len, review.files.values()))
        noise.unplaced += len(review.unplaced)
        noise.spurious.add_loose(review.unplaced)
        noise.on_context.add_loose(review.on_context)
        for path, marks in review.files.items():
            if plants := planted.get((batch, path)):
                strays = _beside_the_plants(plants, marks, reviews.of(plants[0].twin, repeat), rule)
                _sort(run, strays, noise.spurious, noise, rule)
            else:
                strays = _Strays(batch, path, first_lines(marks), marks)
                _sort(run, strays, noise.false_alarms, noise, rule)
    return noise


class _Strays(NamedTuple):
    """Flagged lines that hold no plant, numbered as in a batch's clean file."""

    batch: str
    path: str
    lines: set[int]
    marks: Sequence[Mark]


def _beside_the_plants(
    plants: Sequence[Plant], marks: Sequence[Mark], twin: Review, rule: Rule
) -> _Strays:
    """The lines flagged in a planted file that are neither a plant nor drawn by the first twin."""
    plant, accepted = plants[0], [line for each in plants for line in each.edit.lines]
    edit, drawn = plant.edit, twin.files.get(plant.path, ())
    if twin.error is not None or (edit.is_one_line and drawn == marks):
        return _Strays(plant.twin, plant.path, set(), ())
    singles = [mark._replace(line=line, run=1) for mark in marks for line in first_lines([mark])]
    at_plant = {mark.line for mark in singles if rule.matches(mark, accepted)}
    renumbered = [
        mark._replace(line=line, end_line=mark.end_line and mark.end_line + line - mark.line)
        for mark in singles
        if mark.line not in at_plant
        for line in edit.in_twin([mark.line]) or [edit.twin_lines[0]]
    ]
    return _Strays(plant.twin, plant.path, first_lines(renumbered) - first_lines(drawn), renumbered)


def _sort(run: SealedRun, strays: _Strays, counted: FlaggedLines, noise: Noise, rule: Rule) -> None:
    """Put each line where it belongs: among the right ones, outside the change, or `counted`."""
    batch, path, lines, marks = strays
    version = run.key.batches[batch].files[path]
    right = lines & {*run.rulings.right.get(path, ()), *run.key.repaired.get(version, ())}
    noise.right.add(path, version, right, marks)
    lines = lines - right
    if (added := run.added(batch, path)) is not None:
        # A range that reaches into the change is a finding on the change.
        ranges = (mark for mark in marks if mark.end_line)
        inside = added | {mark.line for mark in ranges if not added.isdisjoint(rule.flags(mark))}
        noise.outside_change.add(path, version, lines - inside, marks)
        lines &= inside
    counted.add(path, version, lines, marks)


def _path(mark: Mark) -> str:
    return mark.path
