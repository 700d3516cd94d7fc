"""Everything that a reviewer flagged besides the plants."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from mutationlab.scoring.hit_rule import Rule, first_lines
from mutationlab.scoring.load import Review, Reviews, SealedRun
from mutationlab.store.journal import StoredFinding
from mutationlab.store.key import Plant


class NoiseKind(StrEnum):
    FALSE_ALARM = "false-alarm"
    SPURIOUS = "spurious"
    RIGHT = "right"
    OUTSIDE_CHANGE = "outside-change"
    ON_CONTEXT = "on-context"

    @property
    def is_counted(self) -> bool:
        return self in (NoiseKind.FALSE_ALARM, NoiseKind.SPURIOUS)


class FileLine(NamedTuple):
    path: str
    version: str  # The file's hash. It is empty where a finding names no line of its batch.
    line: int


@dataclass
class FlaggedLines:
    """Findings of one kind. A line counts once in a review, and once among the distinct places."""

    occurrences: int = 0
    _lines: dict[tuple[str, str], set[int]] = field(default_factory=dict)
    _marks: dict[tuple[str, str], list[Sequence[StoredFinding]]] = field(default_factory=dict)
    # An index of `_marks` by line, made only for the files that a report lists.
    _said: dict[tuple[str, str], dict[int, list[StoredFinding]]] = field(default_factory=dict)

    def add(self, path: str, version: str, lines: set[int], marks: Sequence[StoredFinding]) -> None:
        self.occurrences += len(lines)
        if lines and not lines <= (known := self._lines.setdefault((path, version), set())):
            known |= lines
            self._marks.setdefault((path, version), []).append(marks)

    def add_loose(self, marks: Sequence[StoredFinding]) -> None:
        for path, group in itertools.groupby(sorted(marks, key=_path), _path):
            in_file = list(group)
            self.add(path, "", first_lines(in_file), in_file)

    @property
    def places(self) -> int:
        return sum(map(len, self._lines.values()))

    def places_by_path(self) -> Counter[str]:
        found = Counter[str]()
        for (path, _), lines in self._lines.items():
            found[path] += len(lines)
        return found

    def each_place(self) -> Iterator[FileLine]:
        """In path order."""
        for file in sorted(self._lines):
            yield from (FileLine(*file, line) for line in sorted(self._lines[file]))

    def said_at(self, at: FileLine) -> list[StoredFinding]:
        """What the first review that flagged this place said of it."""
        file = at.path, at.version
        if file not in self._said:
            self._said[file] = {}
            for marks in reversed(self._marks[file]):
                self._said[file] |= _by_line(marks)
        return self._said[file][at.line]


def _by_line(marks: Sequence[StoredFinding]) -> dict[int, list[StoredFinding]]:
    found: dict[int, list[StoredFinding]] = {}
    for mark in marks:
        for line in range(mark.line, mark.line + mark.run):
            found.setdefault(line, []).append(mark)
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
    # With repeats: how often the reviewed code was gone through, and each repeat's false alarms.
    passes: float = 1
    alarms_by_repeat: dict[int, FlaggedLines] = field(default_factory=dict)

    @property
    def by_kind(self) -> dict[NoiseKind, FlaggedLines]:
        return {
            NoiseKind.FALSE_ALARM: self.false_alarms,
            NoiseKind.SPURIOUS: self.spurious,
            NoiseKind.RIGHT: self.right,
            NoiseKind.OUTSIDE_CHANGE: self.outside_change,
            NoiseKind.ON_CONTEXT: self.on_context,
        }

    @property
    def false_alarms_per_pass(self) -> float:
        """The distinct places of all repeats together would grow with their number."""
        passes = self.alarms_by_repeat.values() or [self.false_alarms]
        return sum(each.places for each in passes) / self.passes


def noise_of(run: SealedRun, reviews: Reviews, rule: Rule) -> Noise:
    noise, reviewed = Noise(), set()
    planted: dict[tuple[str, str], list[Plant]] = {}  # One commit may hold several real bugs.
    for plant in run.key.plants:
        planted.setdefault((plant.batch, plant.path), []).append(plant)
    for batch, repeat in itertools.product(run.key.batches, range(reviews.repeats)):
        review = reviews.of(batch, repeat)
        if review.error is not None:
            continue
        files = run.key.batches[batch].files
        reviewed.add(batch)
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
                alarms = _sort(run, strays, noise.false_alarms, noise, rule)
                if reviews.repeats > 1:
                    of_repeat = noise.alarms_by_repeat.setdefault(repeat, FlaggedLines())
                    of_repeat.add(path, files[path], alarms, marks)
    if noise.lines_reviewed:
        noise.passes = noise.lines_reviewed / sum(run.sizes[batch] for batch in reviewed)
    return noise


class _Strays(NamedTuple):
    """Flagged lines that hold no plant, numbered as in a batch's clean file."""

    batch: str
    path: str
    lines: set[int]
    marks: Sequence[StoredFinding]


def _beside_the_plants(
    plants: Sequence[Plant], marks: Sequence[StoredFinding], twin: Review, rule: Rule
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


def _sort(
    run: SealedRun, strays: _Strays, counted: FlaggedLines, noise: Noise, rule: Rule
) -> set[int]:
    """Put each line among the right ones, outside the change, or `counted`. Returns the last."""
    batch, path, lines, marks = strays
    version = run.key.batches[batch].files[path]
    right = lines & {*run.rulings.right_in(path, version), *run.key.repaired.get(version, ())}
    noise.right.add(path, version, right, marks)
    lines = lines - right
    if (added := run.added(batch, path)) is not None:
        # A range that reaches into the change is a finding on the change.
        ranges = (mark for mark in marks if mark.end_line)
        inside = added | {mark.line for mark in ranges if not added.isdisjoint(rule.flags(mark))}
        noise.outside_change.add(path, version, lines - inside, marks)
        lines &= inside
    counted.add(path, version, lines, marks)
    return lines


def _path(mark: StoredFinding) -> str:
    return mark.path
