"""Everything that a reviewer flagged besides the plants."""

import heapq
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mutationlab.scoring.evidence import Reviews, SealedRun
from mutationlab.scoring.rule import Rule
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
            self.add(path, "", _starts(in_file), in_file)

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
    noise, key = Noise(), run.key
    plants = {plant.batch: plant for plant in key.plants}
    for (batch, listing), repeat in itertools.product(key.batches.items(), range(reviews.repeats)):
        review, plant = reviews.of(batch, repeat), plants.get(batch)
        if review.error is not None:
            continue
        noise.lines_reviewed += run.sizes[batch]
        noise.clean_files.update(
            f for f in listing.files.items() if not plant or f[0] != plant.path
        )
        noise.placed += sum(map(len, review.files.values()))
        noise.unplaced += len(review.unplaced)
        noise.spurious.add_loose(review.unplaced)
        noise.on_context.add_loose(review.on_context)
        for path, marks in review.files.items():
            if plant and path == plant.path:
                pile, version = noise.spurious, key.batches[plant.twin].files[path]
                lines = _unmatched(plant, marks, reviews, repeat, rule)
            else:
                pile, version, lines = noise.false_alarms, listing.files[path], _starts(marks)
            known = (*run.rulings.right.get(path, ()), *key.repaired.get(listing.files[path], ()))
            right = lines.intersection(known)
            noise.right.add(path, version, right, marks)
            lines -= right
            if (added := run.added(batch, path)) is not None:
                # A range that reaches into the change is a finding on the change.
                reach = {
                    m.line for m in marks if m.end_line and not added.isdisjoint(rule.flags(m))
                }
                noise.outside_change.add(path, version, lines - added - reach, marks)
                lines &= added | reach
            pile.add(path, version, lines, marks)
    return noise


def _unmatched(
    plant: Plant, marks: Sequence[Mark], reviews: Reviews, repeat: int, rule: Rule
) -> set[int]:
    """The lines flagged in a planted file that are neither the plant nor drawn by the twin."""
    twin = reviews.of(plant.twin, repeat)
    if twin.error is not None:
        return set()
    at_plant = {m.line if m.run == 1 else plant.line for m in marks if rule.matches(m, plant.line)}
    drawn = twin.files.get(plant.path, ())
    return set() if drawn == marks else _starts(marks) - _starts(drawn) - at_plant


def _starts(marks: Iterable[Mark]) -> set[int]:
    return set[int]().union(*(range(mark.line, mark.line + mark.run) for mark in marks))


def _path(mark: Mark) -> str:
    return mark.path
