"""Everything that a reviewer flagged besides the plants."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from mutationlab.scoring.hit_rule import Rule, Verdict, first_lines
from mutationlab.scoring.load import Review, Reviews, SealedRun
from mutationlab.scoring.outcomes import Outcome
from mutationlab.store.journal import StoredFinding
from mutationlab.store.key import Plant

File = tuple[str, str]  # A path, and the hash of its clean version.


class NoiseKind(StrEnum):
    FALSE_ALARM = "false-alarm"
    SPURIOUS = "spurious"
    RIGHT = "right"
    OUTSIDE_CHANGE = "outside-change"
    ON_CONTEXT = "on-context"


ON_BOTH = "stray-on-both"  # Beside a plant, and listed under the twin, whose review has it too.
STRAY = (NoiseKind.FALSE_ALARM, NoiseKind.SPURIOUS, ON_BOTH)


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


class Noise:
    """Of one reviewer. A line counts once in a review, and once among the distinct places."""

    def __init__(
        self, run: SealedRun, reviews: Reviews, rule: Rule, rows: Sequence[Outcome]
    ) -> None:
        self._run, self._reviews, self._rule = run, reviews, rule
        self._planted = defaultdict[tuple[str, str], list[Plant]](list)  # By batch and path.
        for plant in run.key.plants:
            self._planted[plant.batch, plant.path].append(plant)
        # A baseline has no habits that a shared file could overstate, so its plain count stays.
        self._weighs_once = run.weighs_once and reviews.kind != "baseline"
        self._noisy = STRAY if self._weighs_once or run.key.is_mirrored else STRAY[:2]
        self._noise_in = Counter[File]()
        self._alarms = defaultdict[tuple[int, File], set[int]](set)  # By repeat too.
        self.lines = {kind: defaultdict[File, set[int]](set) for kind in NoiseKind}
        self.occurrences = Counter[str]()  # By kind.
        self.by_batch: dict[str, list[int]] = {}  # How many stray findings each review has.
        self.findings: list[Counted] = []  # Every one, unless it is a baseline.
        caught = defaultdict[tuple[str, int], set[StoredFinding]](set)  # Real bugs, from afar.
        for row in (row for row in rows if row.verdict is Verdict.HIT):
            caught[run.plants[row.plant].batch, row.repeat].update(row.judgement.found)
        for turn in itertools.product(run.key.batches, range(reviews.repeats)):
            if (review := reviews.of(*turn)).error is None:
                self._add_review(*turn, review, caught[turn])
        self.reviews = sum(map(len, self.by_batch.values()))
        self.lines_reviewed = sum(run.sizes[b] * len(each) for b, each in self.by_batch.items())
        # How often the reviewed code was gone through, with repeats.
        self.passes = self.lines_reviewed / max(1, sum(run.sizes[b] for b in self.by_batch)) or 1

    def _add_review(
        self, batch: str, repeat: int, review: Review, caught: set[StoredFinding]
    ) -> None:
        self.by_batch.setdefault(batch, []).append(0)
        if caught:
            marks = _singles(mark for mark in review.findings if mark in caught)
            self.findings += (Counted(batch, repeat, mark, "plant", None) for mark in marks)
            review = review.only(lambda mark: mark not in caught)
        path_of = attrgetter("path")
        outside = {NoiseKind.SPURIOUS: review.unplaced, NoiseKind.ON_CONTEXT: review.on_context}
        for kind, found in outside.items():
            for path, group in itertools.groupby(sorted(found, key=path_of), path_of):
                marks = list(group)
                self._count(batch, repeat, (path, ""), marks, {kind: first_lines(marks)})
        for path, found in review.files.items():
            self._add_file(batch, repeat, path, found)

    def _add_file(self, batch: str, repeat: int, path: str, marks: Sequence[StoredFinding]) -> None:
        """Lines are numbered as in the clean file, where rulings are kept."""
        run, lines, moved = self._run, first_lines(marks), None
        clean, kind, known = batch, NoiseKind.FALSE_ALARM, set[int]()
        if plants := self._planted.get((batch, path)):
            clean, kind = plants[0].twin, NoiseKind.SPURIOUS
            moved, twin = _in_twin(plants, marks, self._rule), self._reviews.of(clean, repeat)
            lines = set(moved.values())
            known = lines if twin.error is not None else first_lines(twin.files.get(path, ()))
        version = run.key.batches[clean].files[path]
        right = lines & {*run.rulings.right_in(path, version), *run.key.repaired.get(version, ())}
        outside = set[int]()
        if (added := run.added(clean, path)) is not None:
            # A range that reaches into a pull request's change is a finding on the change.
            own = run.added(batch, path) or set()
            into = {m.line for m in marks if m.end_line and own.intersection(self._rule.flags(m))}
            outside = lines - right - added - {moved.get(n) if moved else n for n in into}
        stray = lines - right - outside
        kinds: dict[str, set[int]] = {
            NoiseKind.RIGHT: right - known,
            NoiseKind.OUTSIDE_CHANGE: outside - known,
            kind: stray - known,
            ON_BOTH: stray & known,
        }
        self._count(batch, repeat, (path, version), marks, kinds, moved)

    def _count(
        self,
        batch: str,
        repeat: int,
        file: File,
        marks: Sequence[StoredFinding],
        kinds: Mapping[str, set[int]],
        moved: Mapping[int, int] | None = None,
    ) -> None:
        """`kinds` has the clean file's lines, and `moved` leads to those from a planted file's."""
        for kind, lines in kinds.items():
            self.occurrences[kind] += len(lines)
            self.by_batch[batch][-1] += len(lines) if kind in STRAY else 0
            self._noise_in[file] += len(lines) if kind in self._noisy else 0
            if lines and kind != ON_BOTH:
                self.lines[NoiseKind(kind)][file] |= lines
        self._alarms[repeat, file].update(kinds.get(NoiseKind.FALSE_ALARM, ()))
        if self._reviews.kind == "baseline":
            return
        uncounted = {line: kind for kind, lines in kinds.items() for line in lines}
        for mark in _singles(marks):
            line = mark.line if moved is None else moved.get(mark.line)
            at = None if line is None else FileLine(*file, line)
            kind = uncounted.pop(at.line, "duplicate") if at else "plant"
            self.findings.append(Counted(batch, repeat, mark, kind, at))

    def places(self, kind: NoiseKind) -> int:
        return sum(map(len, self.lines[kind].values()))

    @property
    def false_alarms_per_pass(self) -> float:
        """The places of all repeats together grow with their number."""
        return sum(map(len, self._alarms.values())) / self.passes

    @property
    def per_kloc(self) -> float:
        return float(sum(n * self._weight(file) for file, n in self._noise_in.items()))

    def share_of(self, each: Counted) -> float:
        """What one finding adds to `per_kloc`."""
        return float(self._weight(each.at[:2])) if each.at and each.kind in self._noisy else 0

    def _weight(self, file: File) -> Fraction:
        return self._weights.get(file) or Fraction(1000, max(1, self.lines_reviewed))

    @cached_property
    def _weights(self) -> dict[File, Fraction]:
        """A file weighs the same however many batches hold it."""
        run, reviews, lines = self._run, Counter[File](), Counter[File]()
        for batch, repeats in self.by_batch.items() if self._weighs_once else ():
            for path in run.key.batches[batch].files:
                plants, added = self._planted.get((batch, path)), run.added(batch, path)
                file = path, run.key.batches[plants[0].twin if plants else batch].files[path]
                reviews[file] += len(repeats)
                lines[file] += len(repeats) * (
                    run.length(batch, path) if added is None else len(added)
                )
        size = max(1, sum(Fraction(lines[file], n) for file, n in reviews.items()))
        return {file: Fraction(1000, n) / size for file, n in reviews.items()}

    @cached_property
    def said(self) -> dict[NoiseKind, dict[FileLine, list[StoredFinding]]]:
        """Each place, in path order, with what the first review that flagged it said there."""
        by_review = defaultdict[tuple[FileLine, str, int], list[Counted]](list)
        for each in self.findings:
            if each.at:
                by_review[each.at, each.batch, each.repeat].append(each)
        said: dict[NoiseKind, dict[FileLine, list[StoredFinding]]] = {
            kind: {} for kind in NoiseKind
        }
        for (at, _, _), found in sorted(by_review.items(), key=lambda item: item[0][0]):
            if (kind := found[0].kind) in said:
                said[NoiseKind(kind)].setdefault(at, [each.finding for each in found])
        return said


def _singles(marks: Iterable[StoredFinding]) -> list[StoredFinding]:
    return [m._replace(line=m.line + n, run=1) for m in marks for n in range(m.run)]


def _in_twin(plants: Sequence[Plant], marks: Sequence[StoredFinding], rule: Rule) -> dict[int, int]:
    """Where the twin has each flagged line that holds no plant."""
    edit, accepted = plants[0].edit, [line for plant in plants for line in plant.edit.lines]
    at_plant = {n for line in accepted for n in rule.reach(StoredFinding("", line))}
    at_plant.update(mark.line for mark in marks if mark.run == 1 and rule.matches(mark, accepted))
    lines = first_lines(marks) - at_plant
    if edit.is_one_line:  # Quick, for a reviewer that flags every line.
        return dict(zip(lines, lines, strict=True))
    return {line: (edit.in_twin([line]) or edit.twin_lines)[0] for line in lines}
