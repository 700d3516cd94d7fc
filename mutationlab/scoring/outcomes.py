"""The flat table of outcomes: one row for each reviewer, plant and repeat."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mutationlab.scoring.hit_rule import (
    FileSize,
    Judgement,
    Reason,
    Rule,
    Target,
    Verdict,
    judge,
    unless_sprayed,
)
from mutationlab.scoring.load import Review, Reviews, SealedRun
from mutationlab.scoring.panels import Panel
from mutationlab.store.journal import StoredFinding
from mutationlab.store.key import Plant

NEAR = 2  # Lines.
NOT_ASKED_WORD = "NOT-ASKED"
_QUOTED = 3


@dataclass(frozen=True, slots=True)
class NearestFindings:
    """One side's findings in the planted file: the nearest few, and how many there were."""

    nearest: Sequence[StoredFinding]
    count: int
    error: str | None
    made: bool  # False for a review that was never asked for.
    reasoning: str  # On the whole batch.


@dataclass(frozen=True, slots=True)
class Shortfall:
    """How a miss with findings in the planted file fell short."""

    distance: int  # Of the nearest finding. It is 0 for one that matches, but names no class.
    is_near: bool = False
    tolerance: int | None = None  # A --tolerance that would credit it.
    max_range: int | None = None  # A --max-range that would.


@dataclass(frozen=True, slots=True)
class Outcome:
    reviewer: str
    plant: int  # Its index in `SealedRun.plants`.
    repeat: int
    judgement: Judgement
    planted: NearestFindings
    twin: NearestFindings
    asked: bool = True  # False for an ERROR that only a review which was never made has caused.
    shortfall: Shortfall | None = None

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def word(self) -> str:
        """What reports call it."""
        return self.verdict if self.asked else NOT_ASKED_WORD


def outcomes(
    run: SealedRun, reviews: Reviews, rule: Rule, indexes: Iterable[int] | None = None
) -> list[Outcome]:
    """One reviewer's rows, by plant and then by repeat. `indexes` picks some of the plants."""
    rows = []
    for index in range(len(run.plants)) if indexes is None else indexes:
        plant = run.plants[index]
        scorer = _PlantScorer(plant, _target(run, plant), rule)
        rows += [scorer.outcome(reviews, index, repeat) for repeat in range(reviews.repeats)]
    return rows


def _target(run: SealedRun, plant: Plant) -> Target:
    names = {name.casefold() for name in (plant.defect, *run.key.classes[plant.defect].aliases)}
    planted, twin = (
        FileSize(run.length(batch, plant.path), run.added(batch, plant.path))
        for batch in (plant.batch, plant.twin)
    )
    return Target(plant.edit, names, planted, twin)


@dataclass(frozen=True)
class _PlantScorer:
    plant: Plant
    target: Target
    rule: Rule

    def outcome(self, reviews: Reviews, index: int, repeat: int) -> Outcome:
        planted, twin = reviews.of(self.plant.batch, repeat), reviews.of(self.plant.twin, repeat)
        failed = [review for review in (planted, twin) if review.error is not None]
        if failed:
            reason = Reason.FAILED if planted.error is not None else Reason.TWIN_FAILED
            judgement = Judgement(Verdict.ERROR, reason)
        else:
            judgement = self._judged(reviews, repeat)
        is_plain_miss = judgement.reason is Reason.NEITHER_SIDE
        return Outcome(
            reviews.name,
            index,
            repeat,
            judgement,
            self._nearest(planted, self.plant.edit.lines),
            self._nearest(twin, self.plant.edit.twin_lines),
            asked=not failed or any(review.made for review in failed),
            shortfall=self._shortfall(reviews, repeat) if is_plain_miss else None,
        )

    def _sides(
        self, reviews: Reviews, repeat: int
    ) -> tuple[Sequence[StoredFinding], Sequence[StoredFinding]]:
        """The findings in the planted file, and in its twin."""
        planted, twin = reviews.of(self.plant.batch, repeat), reviews.of(self.plant.twin, repeat)
        return planted.files.get(self.plant.path, ()), twin.files.get(self.plant.path, ())

    def _judged(self, reviews: Reviews, repeat: int) -> Judgement:
        planted, twin = self._sides(reviews, repeat)
        if not isinstance(reviews, Panel):
            return judge(planted, twin, self.target, self.rule)
        voted = reviews.vote([self._judged(*voter) for voter in reviews.voters[repeat]])
        return unless_sprayed(voted, planted, twin, self.target, self.rule)

    def _nearest(self, review: Review, lines: Sequence[int]) -> NearestFindings:
        marks = review.files.get(self.plant.path, ())
        nearest = heapq.nsmallest(_QUOTED, marks, key=lambda mark: self.rule.distance(mark, lines))
        return NearestFindings(nearest, len(marks), review.error, review.made, review.reasoning)

    def _shortfall(self, reviews: Reviews, repeat: int) -> Shortfall | None:
        marks, lines = self._sides(reviews, repeat)[0], self.plant.edit.lines
        if not marks:
            return None
        distance = min(self.rule.distance(mark, lines) for mark in marks)
        if distance <= self.rule.tolerance:
            return Shortfall(0)
        spans = [
            mark.end_line - mark.line + 1
            for mark in marks
            if mark.end_line and any(mark.line < line <= mark.end_line for line in lines)
        ]

        def is_hit(rule: Rule) -> bool:
            return replace(self, rule=rule)._judged(reviews, repeat).verdict is Verdict.HIT

        tolerance = max_range = None
        if distance <= NEAR and is_hit(replace(self.rule, tolerance=distance)):
            tolerance = distance
        if spans and is_hit(replace(self.rule, max_range=min(spans))):
            max_range = min(spans)
        return Shortfall(distance, distance <= NEAR or bool(spans), tolerance, max_range)
