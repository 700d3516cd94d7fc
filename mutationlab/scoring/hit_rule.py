"""The hit rule: one verdict on a plant, from a review of its file and a review of the clean twin.

    the place is flagged when planted | in the twin | verdict    | points
    yes                               | no          | HIT        | +1
    no                                | no          | MISS       |  0
    yes                               | yes         | CRIED-WOLF |  0
    no                                | yes         | BACKWARDS  | -1

The place is the edit's accepted lines on that side: for a plant of one line, that line. By default
a finding must start on one of them, and what it says does not matter. `Rule` changes that.

The table is refined in three ways. Each treats both sides alike.

1. A line beside a deletion is accepted on one side only. A complaint that both reviews make of
   that unchanged line flags both sides.
2. If both sides are flagged and only one names the plant's class, only that side counts.
3. A review that sprays the file has pointed at nothing, so it neither gains nor loses a point.

If either review failed, the verdict is ERROR. It scores 0, and stays in the mean.
real_bugs.py says when a side of a real bug is flagged.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from mutationlab.edit import Edit
from mutationlab.options import RuleOptions
from mutationlab.store.journal import StoredFinding

SPRAY_LINES, SPRAY_SHARE = 10, 5  # A spray flags more than 10 lines, and more than one in 5.


class Verdict(StrEnum):
    HIT = "HIT"
    MISS = "MISS"
    CRIED_WOLF = "CRIED-WOLF"
    BACKWARDS = "BACKWARDS"
    ERROR = "ERROR"

    @classmethod
    def of(cls, on_plant: bool, on_twin: bool) -> "Verdict":
        if on_plant:
            return cls.CRIED_WOLF if on_twin else cls.HIT
        return cls.BACKWARDS if on_twin else cls.MISS

    @property
    def points(self) -> int:
        return {Verdict.HIT: 1, Verdict.BACKWARDS: -1}.get(self, 0)


@dataclass(frozen=True)
class Rule:
    """Which lines a finding stands for, under `--max-range` and `--tolerance`."""

    tolerance: int = 0
    max_range: int = 1
    require_class: bool = False
    min_severity: str = "low"

    @classmethod
    def of(cls, options: RuleOptions, default_range: int) -> Self:
        max_range = options.max_range or default_range
        return cls(options.tolerance, max_range, options.require_class, options.min_severity)

    def flags(self, finding: StoredFinding) -> range:
        """Its first line, or its whole range if that is no longer than `max_range`."""
        span = finding.end_line - finding.line + 1 if finding.end_line else 1
        length = span if 1 < span <= self.max_range else finding.run
        return range(finding.line, finding.line + length)

    def reach(self, finding: StoredFinding) -> range:
        """The lines that it flags, and `tolerance` more at each end. It matches a plant on any."""
        flags = self.flags(finding)
        return range(flags.start - self.tolerance, flags.stop + self.tolerance)

    def distance(self, finding: StoredFinding, lines: Iterable[int]) -> int:
        """To the nearest of these lines."""
        flags = self.flags(finding)
        return min(max(0, flags[0] - line, line - flags[-1]) for line in lines)

    def matches(self, finding: StoredFinding, lines: Iterable[int]) -> bool:
        return self.distance(finding, lines) <= self.tolerance


@dataclass(frozen=True)
class Side:
    """The planted file or its twin, with one review's findings in it."""

    findings: Sequence[StoredFinding]
    length: int
    added: Collection[int] | None  # The lines that its change adds, in pull-request mode.


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    why: str = ""  # Where the table alone does not say.
    named_class: bool = False
    flags_both: bool = False
    # Only by the rules of real_bugs.py: the findings that flag each side.
    found: Sequence[StoredFinding] = ()
    twin_found: Sequence[StoredFinding] = ()


def judge(planted: Side, twin: Side, edit: Edit, names: Collection[str], rule: Rule) -> Judgement:
    """`names` are the plant's class and its aliases, in lower case."""

    def naming_class(findings: Sequence[StoredFinding]) -> list[StoredFinding]:
        return [each for each in findings if each.rule.casefold() in names]

    in_planted = naming_class(planted.findings) if rule.require_class else planted.findings
    in_twin = naming_class(twin.findings) if rule.require_class else twin.findings
    on_plant = [each for each in in_planted if rule.matches(each, edit.lines)]
    on_twin = [each for each in in_twin if rule.matches(each, edit.twin_lines)]

    # 1. Or a reviewer that is blind to the edit would score beside a deletion.
    if not on_twin:
        on_twin = _same_complaints(on_plant, edit.in_twin, in_twin, rule)
    elif not on_plant:
        on_plant = _same_complaints(on_twin, edit.in_planted, in_planted, rule)

    plant_named, twin_named = bool(naming_class(on_plant)), bool(naming_class(on_twin))
    verdict, flags_both = Verdict.of(bool(on_plant), bool(on_twin)), bool(on_plant and on_twin)
    # 2. A standing complaint, such as a missing docstring, does not cancel the class's name.
    if flags_both and plant_named != twin_named:
        verdict = Verdict.of(plant_named, twin_named)
    return Judgement(verdict, "", plant_named and verdict is Verdict.HIT, flags_both)


def _same_complaints(
    findings: Sequence[StoredFinding],
    renumber: Callable[[list[int]], list[int]],
    other_side: Sequence[StoredFinding],
    rule: Rule,
) -> list[StoredFinding]:
    """The other side's findings on the same unchanged lines, if it has one for each of these."""
    found = []
    for finding in findings:
        same_line = renumber([finding.line])
        same = [other for other in other_side if any(n in rule.flags(other) for n in same_line)]
        if not same:
            return []
        found += same
    return found


def unless_sprayed(judgement: Judgement, planted: Side, twin: Side, rule: Rule) -> Judgement:
    """3. Take back a HIT if the planted file is sprayed, and a BACKWARDS if the twin is."""
    if judgement.verdict is Verdict.HIT and (spray := _find_spray(planted, rule)):
        return replace(judgement, verdict=Verdict.CRIED_WOLF, why=spray, named_class=False)
    if judgement.verdict is Verdict.BACKWARDS and (spray := _find_spray(twin, rule)):
        verdict = Verdict.CRIED_WOLF if judgement.flags_both else Verdict.MISS
        return replace(judgement, verdict=verdict, why=f"on the twin {spray}")
    return judgement


def _find_spray(side: Side, rule: Rule) -> str:
    """In words, or nothing."""
    if share := _too_many(_union(map(rule.flags, side.findings)), side):
        return f"it sprayed {share}"
    if len(first_lines(side.findings)) <= SPRAY_LINES:  # So few are a review, whatever they reach.
        return ""
    reached = _union(map(rule.reach, side.findings)).intersection(range(1, side.length + 1))
    share = _too_many(reached, side)
    return share and f"it sprayed: its findings reach {share}"


def _too_many(lines: set[int], side: Side) -> str:
    shares = [(len(lines), side.length, "lines")]
    if side.added is not None:  # Or a small change in a long file could be sprayed for free.
        shares.append((len(lines.intersection(side.added)), len(side.added), "added lines"))
    for flagged, among, noun in shares:
        if flagged > SPRAY_LINES and flagged * SPRAY_SHARE > among:
            return f"{flagged} of the file's {among} {noun}"
    return ""


def first_lines(findings: Iterable[StoredFinding]) -> set[int]:
    """The line at which each finding starts. Findings on one line count once."""
    return _union(range(each.line, each.line + each.run) for each in findings)


def _union(ranges: Iterable[range]) -> set[int]:
    return set[int]().union(*ranges)
