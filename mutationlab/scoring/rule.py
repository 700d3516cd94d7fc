"""The hit rule. It treats a planted batch and its twin alike, and it alone gives verdicts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from mutationlab.options import RuleOptions
from mutationlab.store.journal import Mark

Verdict = Literal["HIT", "MISS", "CRIED-WOLF", "BACKWARDS", "ERROR"]
POINTS: dict[Verdict, int] = {"HIT": 1, "MISS": 0, "CRIED-WOLF": 0, "BACKWARDS": -1, "ERROR": 0}
SPRAY_LINES, SPRAY_SHARE = 10, 5  # More than 10 lines, and more than one in 5.


@dataclass(frozen=True)
class Rule(RuleOptions):
    @classmethod
    def of(cls, options: RuleOptions) -> Self:
        return cls.from_keywords(vars(options))

    def flags(self, mark: Mark) -> range:
        span = mark.end_line - mark.line + 1 if mark.end_line else 1
        return range(mark.line, mark.line + (span if 1 < span <= self.max_range else mark.run))

    def distance(self, mark: Mark, line: int) -> int:
        flags = self.flags(mark)
        return max(0, flags[0] - line, line - flags[-1])

    def matches(self, mark: Mark, line: int) -> bool:
        if mark.agreed is not None:
            return line in mark.agreed
        return self.distance(mark, line) <= self.tolerance


@dataclass(frozen=True)
class Target:
    line: int
    names: Collection[str]  # The class and its aliases, in lower case.
    length: int  # Of the file.
    added: Collection[int] | None = None  # The file's added lines, in pull-request mode.


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    why: str = ""
    named_class: bool = False


def judge(planted: Sequence[Mark], twin: Sequence[Mark], target: Target, rule: Rule) -> Judgement:
    """From each side's findings in the planted file."""
    ours, theirs = (
        {
            mark.rule.casefold()
            for mark in side
            if rule.matches(mark, target.line)
            and (not rule.require_class or mark.rule.casefold() in target.names)
        }
        for side in (planted, twin)
    )
    if not ours and not theirs:
        return Judgement("MISS")
    # A standing complaint, such as a missing docstring, does not cancel a new one.
    lead = len(ours) - len(theirs)
    if lead == 0:
        return Judgement("CRIED-WOLF", "it flags the clean line too")
    sprayed = _sprayed(planted if lead > 0 else twin, target, rule)
    if lead > 0:
        named = not ours.isdisjoint(target.names)
        return Judgement("CRIED-WOLF", sprayed) if sprayed else Judgement("HIT", "", named)
    if sprayed:
        return Judgement("CRIED-WOLF" if ours else "MISS", f"on the twin {sprayed}")
    return Judgement("BACKWARDS", "it prefers the planted line to the clean one")


def _sprayed(marks: Sequence[Mark], target: Target, rule: Rule) -> str:
    flagged = set[int]().union(*map(rule.flags, marks))
    counts = [(len(flagged), target.length, "lines")]
    if target.added is not None:  # Or a small change in a long file could be sprayed for free.
        counts.append((len(flagged.intersection(target.added)), len(target.added), "added lines"))
    for hit, among, what in counts:
        if hit > SPRAY_LINES and hit * SPRAY_SHARE > among:
            return f"it sprayed {hit} of the file's {among} {what}"
    return ""
