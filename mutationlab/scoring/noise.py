"""Everything that a reviewer flagged besides the plants."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from mutationlab.scoring.hit_rule import Rule, Verdict, first_lines
from mutationlab.scoring.load import Review, Reviews, SealedRun
from mutationlab.scoring.outcomes import Outcome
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


class Counted(NamedTuple):
    batch: str
    repeat: int
    finding: StoredFinding
    kind: str  # A NoiseKind, or else plant, stray-on-both or duplicate.
    at: FileLine | None  # In the clean file. None for a finding on a plant.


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
    by_kind: dict[NoiseKind, FlaggedLines]
    on_changes: bool  # Each review was of a pull request.
    clean_files: set[tuple[str, str]] = field(default_factory=set)
    by_batch: dict[str, list[int]] = field(default_factory=dict)  # Each review's stray findings.
    findings: list[Counted] = field(default_factory=list)  # Every one, unless it is a baseline.
    lines_reviewed: int = 0
    placed: int = 0
    unplaced: int = 0
    # In a mirrored pair, the stray findings beside a plant that are listed under its twin.
    repeated: int = 0
    per_kloc: float = 0
    passes: float = 1  # How often the reviewed code was gone through, with repeats.
    false_alarms_per_pass: float = 0  # The places of all repeats together grow with their number.

    @property
    def stray(self) -> int:
        return sum(lines.occurrences for kind, lines in self.by_kind.items() if kind.is_counted)


def noise_of(run: SealedRun, reviews: Reviews, rule: Rule, rows: Sequence[Outcome]) -> Noise:
    credited: dict[tuple[str, int], set[StoredFinding]] = {}  # They caught a real bug from afar.
    for row in (row for row in rows if row.verdict is Verdict.HIT and row.judgement.found):
        turn = run.plants[row.plant].batch, row.repeat
        credited.setdefault(turn, set()).update(row.judgement.found)
    noise = Noise({kind: FlaggedLines() for kind in NoiseKind}, run.key.mode == "pr")
    alarms = [FlaggedLines() for _ in range(reviews.repeats)]
    planted: dict[tuple[str, str], list[Plant]] = {}  # One commit may hold several real bugs.
    in_file = Counter[tuple[str, str]]()  # Stray findings, by batch and path.
    for plant in run.key.plants:
        planted.setdefault((plant.batch, plant.path), []).append(plant)
    for batch, repeat in itertools.product(run.key.batches, range(reviews.repeats)):
        review = reviews.of(batch, repeat)
        if review.error is not None:
            continue
        files = run.key.batches[batch].files
        before, repeated = noise.stray, 0
        noise.lines_reviewed += run.sizes[batch]
        noise.clean_files.update(file for file in files.items() if (batch, file[0]) not in planted)
        noise.placed += sum(map(len, review.files.values()))
        noise.unplaced += len(review.unplaced)
        if caught := credited.get((batch, repeat)):
            marks: Sequence[StoredFinding] = _singles([f for f in review.findings if f in caught])
            noise.findings += (Counted(batch, repeat, mark, "plant", None) for mark in marks)
            review = review.only(set(review.findings).difference(caught).__contains__)
        _add_outside_batch(noise, NoiseKind.SPURIOUS, batch, repeat, review.unplaced)
        _add_outside_batch(noise, NoiseKind.ON_CONTEXT, batch, repeat, review.on_context)
        for path, found in review.files.items():
            if plants := planted.get((batch, path)):
                clean, kind = plants[0].twin, NoiseKind.SPURIOUS
                twin = reviews.of(clean, repeat)
                lines, marks = _beside_the_plants(plants, found, twin, rule)
                known = lines if twin.error is not None else first_lines(twin.files.get(path, ()))
            else:
                clean, kind = batch, NoiseKind.FALSE_ALARM
                lines, marks, known = first_lines(found), found, set()
            version = run.key.batches[clean].files[path]
            right = lines & {
                *run.rulings.right_in(path, version),
                *run.key.repaired.get(version, ()),
            }
            outside = _outside_change(lines - right, marks, run.added(clean, path), rule)
            stray = lines - right - outside
            kinds: dict[str, set[int]] = {"stray-on-both": stray & known}
            for each, at in (
                (NoiseKind.RIGHT, right),
                (NoiseKind.OUTSIDE_CHANGE, outside),
                (kind, stray),
            ):
                kinds[each] = at - known
                noise.by_kind[each].add(path, version, kinds[each], marks)
            if reviews.kind != "baseline":
                moved = _in_twin(plants, found, rule) if plants else None
                noise.findings += _counted(batch, repeat, found, version, kinds, moved)
            in_file[batch, path] += len(stray)
            repeated += len(stray & known)
            if plants and plants[0].pair:
                noise.repeated += len(stray & known)
            if kind is NoiseKind.FALSE_ALARM:
                alarms[repeat].add(path, version, stray, marks)
        noise.by_batch.setdefault(batch, []).append(noise.stray - before + repeated)
    if noise.lines_reviewed:
        noise.passes = noise.lines_reviewed / sum(run.sizes[batch] for batch in noise.by_batch)
    noise.false_alarms_per_pass = sum(each.places for each in alarms) / noise.passes
    # A baseline has no habits that a shared file could overstate, so its plain count stays.
    if run.weighs_once and reviews.kind != "baseline":
        noise.per_kloc = 1000 * _each_place_once(run, noise, in_file)
    else:
        noise.per_kloc = 1000 * (noise.stray + noise.repeated) / max(1, noise.lines_reviewed)
    return noise


def _each_place_once(run: SealedRun, noise: Noise, in_file: Counter[tuple[str, str]]) -> float:
    """Stray findings a line. A file weighs the same however many batches hold it."""
    twin_of = {(plant.batch, plant.path): plant.twin for plant in run.key.plants}
    reviews, stray, lines = (Counter[tuple[str, str]]() for _ in range(3))
    for batch, repeats in noise.by_batch.items():
        for path in run.key.batches[batch].files:
            file = path, run.key.batches[twin_of.get((batch, path), batch)].files[path]
            added = run.added(batch, path)
            reviews[file] += len(repeats)
            stray[file] += in_file[batch, path]
            lines[file] += len(repeats) * (run.length(batch, path) if added is None else len(added))
    found, size = (math.fsum(each[f] / n for f, n in reviews.items()) for each in (stray, lines))
    unplaced = sum(map(sum, noise.by_batch.values())) - in_file.total()
    return found / max(1, size) + unplaced / max(1, noise.lines_reviewed)


def _add_outside_batch(
    noise: Noise, kind: NoiseKind, batch: str, repeat: int, marks: Sequence[StoredFinding]
) -> None:
    path_of = attrgetter("path")
    for path, group in itertools.groupby(sorted(marks, key=path_of), path_of):
        in_file = list(group)
        noise.by_kind[kind].add(path, "", first_lines(in_file), in_file)
        noise.findings += _counted(batch, repeat, in_file, "", {kind: first_lines(in_file)}, None)


def _counted(
    batch: str,
    repeat: int,
    marks: Sequence[StoredFinding],
    version: str,
    kinds: Mapping[str, set[int]],
    moved: Mapping[int, int] | None,
) -> Iterator[Counted]:
    """One file's findings. `kinds` has the clean file's lines, and `moved` leads to those."""
    uncounted = {line: kind for kind, lines in kinds.items() for line in lines}
    for mark in _singles(marks):
        line = mark.line if moved is None else moved.get(mark.line)
        if line is None:
            yield Counted(batch, repeat, mark, "plant", None)
        else:
            at = FileLine(mark.path, version, line)
            yield Counted(batch, repeat, mark, uncounted.pop(line, "duplicate"), at)


def _singles(marks: Sequence[StoredFinding]) -> list[StoredFinding]:
    return [m._replace(line=m.line + n, run=1) for m in marks for n in range(m.run)]


def _in_twin(plants: Sequence[Plant], marks: Sequence[StoredFinding], rule: Rule) -> dict[int, int]:
    """Where the twin has each flagged line that holds no plant."""
    edit, accepted = plants[0].edit, [line for plant in plants for line in plant.edit.lines]
    at_plant = {mark.line for mark in _singles(marks) if rule.matches(mark, accepted)}
    return {n: (edit.in_twin([n]) or edit.twin_lines)[0] for n in first_lines(marks) - at_plant}


def _beside_the_plants(
    plants: Sequence[Plant], marks: Sequence[StoredFinding], twin: Review, rule: Rule
) -> tuple[set[int], Sequence[StoredFinding]]:
    """The lines that hold no plant, and the findings.

    Both are numbered as in the twin, where rulings are kept.
    """
    edit, in_twin = plants[0].edit, twin.files.get(plants[0].path, ())
    if edit.is_one_line and in_twin == marks:  # Quick, for a reviewer that flags every line.
        return first_lines(marks) - set(rule.reach(StoredFinding("", plants[0].line))), marks
    moved = _in_twin(plants, marks, rule)
    renumbered = [
        mark._replace(line=line, end_line=mark.end_line and mark.end_line + line - mark.line)
        for mark in _singles(marks)
        if (line := moved.get(mark.line)) is not None
    ]
    return first_lines(renumbered), renumbered


def _outside_change(
    lines: set[int], marks: Sequence[StoredFinding], added: set[int] | None, rule: Rule
) -> set[int]:
    """A range that reaches into a pull request's change is a finding on the change."""
    if added is None:
        return set()
    ranges = (mark for mark in marks if mark.end_line)
    return lines - added - {mark.line for mark in ranges if not added.isdisjoint(rule.flags(mark))}
