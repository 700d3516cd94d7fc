"""The hit rule. It treats a planted batch and its twin alike, and it alone gives verdicts."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Self

from mutationlab.edit import Edit
from mutationlab.options import RuleOptions
from mutationlab.store.journal import StoredFinding

SPRAY_LINES, SPRAY_SHARE = 10, 5  # More than 10 lines, and more than one in 5.


class Verdict(StrEnum):
    HIT = "HIT"
    MISS = "MISS"
    CRIED_WOLF = "CRIED-WOLF"
    BACKWARDS = "BACKWARDS"
    ERROR = "ERROR"

    @property
    def points(self) -> int:
        return {Verdict.HIT: 1, Verdict.BACKWARDS: -1}.get(self, 0)


class Reason(Enum):
    """Why a verdict is what it is."""

    PLANT_ALONE = auto()
    TWIN_ALONE = auto()
    NEITHER_SIDE = auto()
    BOTH_SIDES = auto()
    CLASS_NAMED = auto()  # Both sides flag the place, and one of them names the class.
    SPRAYED = auto()
    TWIN_SPRAYED = auto()
    OUTVOTED = auto()  # Some of a panel's members would give another verdict, but too few.
    FAILED = auto()
    TWIN_FAILED = auto()


@dataclass(frozen=True)
class Rule(RuleOptions):
    @classmethod
    def of(cls, options: RuleOptions) -> Self:
        return cls.from_keywords(vars(options))

    def flags(self, mark: StoredFinding) -> range:
        span = mark.end_line - mark.line + 1 if mark.end_line else 1
        return range(mark.line, mark.line + (span if 1 < span <= self.max_range else mark.run))

    def reach(self, mark: StoredFinding) -> range:
        """Every line on which the finding would match a plant."""
        flags = self.flags(mark)
        return range(flags.start - self.tolerance, flags.stop + self.tolerance)

    def distance(self, mark: StoredFinding, lines: Iterable[int]) -> int:
        """To the nearest of these lines."""
        flags = self.flags(mark)
        return min(max(0, flags[0] - line, line - flags[-1]) for line in lines)

    def matches(self, mark: StoredFinding, lines: Iterable[int]) -> bool:
        return self.distance(mark, lines) <= self.tolerance


@dataclass(frozen=True)
class FileSize:
    length: int
    added: Collection[int] | None = None  # The lines that its change adds, in pull-request mode.


@dataclass(frozen=True)
class Target:
    """All that the rule knows of one plant."""

    edit: Edit
    names: Collection[str]  # The class and its aliases, in lower case.
    planted: FileSize
    twin: FileSize

    def is_named_by(self, mark: StoredFinding) -> bool:
        return mark.rule.casefold() in self.names


@dataclass(frozen=True)
class Spray:
    lines: int
    among: int
    of_added: bool  # It counts the added lines, and not the whole file.
    by_reach: bool  # It counts what the findings would match, and not only what they flag.


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: Reason
    named_class: bool = False
    spray: Spray | None = None


def judge(
    planted: Sequence[StoredFinding], twin: Sequence[StoredFinding], target: Target, rule: Rule
) -> Judgement:
    """From each side's findings in the planted file."""
    ours, theirs = _at_the_place(planted, twin, target, rule)
    we_name, they_name = (any(map(target.is_named_by, side)) for side in (ours, theirs))
    if not ours and not theirs:
        return Judgement(Verdict.MISS, Reason.NEITHER_SIDE)
    if not theirs:
        judged = Judgement(Verdict.HIT, Reason.PLANT_ALONE, we_name)
    elif not ours:
        judged = Judgement(Verdict.BACKWARDS, Reason.TWIN_ALONE)
    elif we_name == they_name:
        judged = Judgement(Verdict.CRIED_WOLF, Reason.BOTH_SIDES)
    else:  # A standing complaint, such as a missing docstring, does not cancel the class's name.
        verdict = Verdict.HIT if we_name else Verdict.BACKWARDS
        judged = Judgement(verdict, Reason.CLASS_NAMED, we_name)
    return unless_sprayed(judged, planted, twin, target, rule)


def unless_sprayed(
    judged: Judgement,
    planted: Sequence[StoredFinding],
    twin: Sequence[StoredFinding],
    target: Target,
    rule: Rule,
) -> Judgement:
    """A review that sprays the file has pointed at nothing, and gives no points either way."""
    if judged.verdict is Verdict.HIT and (spray := _spray(planted, target.planted, rule)):
        return Judgement(Verdict.CRIED_WOLF, Reason.SPRAYED, spray=spray)
    if judged.verdict is Verdict.BACKWARDS and (spray := _spray(twin, target.twin, rule)):
        verdict = Verdict.MISS if judged.reason is Reason.TWIN_ALONE else Verdict.CRIED_WOLF
        return Judgement(verdict, Reason.TWIN_SPRAYED, spray=spray)
    return judged


def _at_the_place(
    planted: Sequence[StoredFinding], twin: Sequence[StoredFinding], target: Target, rule: Rule
) -> tuple[list[StoredFinding], list[StoredFinding]]:
    """Each side's findings on its accepted lines."""
    if rule.require_class:
        planted, twin = (list(filter(target.is_named_by, side)) for side in (planted, twin))
    edit = target.edit
    ours = [mark for mark in planted if rule.matches(mark, edit.lines)]
    theirs = [mark for mark in twin if rule.matches(mark, edit.twin_lines)]
    # A line beside a gap is accepted on one side only. Were a complaint that both sides make of
    # it not seen on the other, a reviewer that is blind to the edit would score.
    return (
        ours or _echoes(theirs, edit.in_planted, planted, rule),
        theirs or _echoes(ours, edit.in_twin, twin, rule),
    )


def _echoes(
    marks: Sequence[StoredFinding],
    renumber: Callable[[list[int]], list[int]],
    other_side: Sequence[StoredFinding],
    rule: Rule,
) -> list[StoredFinding]:
    """The other side's findings on the same unchanged lines, if it has one for each of these."""
    found = []
    for mark in marks:
        same_line = renumber([mark.line])
        echoes = [other for other in other_side if any(n in rule.flags(other) for n in same_line)]
        if not echoes:
            return []
        found += echoes
    return found


def _spray(marks: Sequence[StoredFinding], file: FileSize, rule: Rule) -> Spray | None:
    if spray := _too_many(_union(map(rule.flags, marks)), file, by_reach=False):
        return spray
    if len(first_lines(marks)) <= SPRAY_LINES:  # So few are a review, however far they reach.
        return None
    reached = _union(map(rule.reach, marks)).intersection(range(1, file.length + 1))
    return _too_many(reached, file, by_reach=True)


def _too_many(lines: set[int], file: FileSize, by_reach: bool) -> Spray | None:
    counts = [Spray(len(lines), file.length, False, by_reach)]
    if file.added is not None:  # Or a small change in a long file could be sprayed for free.
        counts.append(Spray(len(lines.intersection(file.added)), len(file.added), True, by_reach))
    sprays = (n for n in counts if n.lines > SPRAY_LINES and n.lines * SPRAY_SHARE > n.among)
    return next(sprays, None)


def first_lines(marks: Iterable[StoredFinding]) -> set[int]:
    """The line at which each finding starts. Findings on one line count once."""
    return _union(range(mark.line, mark.line + mark.run) for mark in marks)


def _union(ranges: Iterable[range]) -> set[int]:
    return set[int]().union(*ranges)
