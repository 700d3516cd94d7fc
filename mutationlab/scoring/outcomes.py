"""The flat table of outcomes: one row for each plant and repeat of a reviewer."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mutationlab.scoring.hit_rule import (
    Judgement,
    Reason,
    Rule,
    Side,
    Verdict,
    judge,
    unless_sprayed,
)
from mutationlab.scoring.load import Review, Reviews, SealedRun
from mutationlab.scoring.panels import Panel
from mutationlab.scoring.real_bugs import by_meaning, by_nearness
from mutationlab.store.journal import StoredFinding
from mutationlab.store.key import Plant

NEAR = 2  # Lines.
_QUOTED = 3


@dataclass(frozen=True, slots=True)
class NearestFindings:
    """One side's findings in the planted file: the nearest few, and how many there were."""

    nearest: Sequence[StoredFinding]
    count: int
    error: str | None


@dataclass(frozen=True, slots=True)
class Shortfall:
    """How a miss with findings in the planted file fell short."""

    distance: int  # Of the nearest finding. It is 0 for one that matches, but names no class.
    is_near: bool = False
    tolerance: int | None = None  # A --tolerance that would credit it.
    max_range: int | None = None  # A --max-range that would.


@dataclass(frozen=True, slots=True)
class Outcome:
    plant: int  # Its index in `SealedRun.plants`.
    repeat: int
    judgement: Judgement
    planted: NearestFindings
    twin: NearestFindings
    asked: bool = True  # False for an ERROR that only a review which was never made has caused.
    shortfall: Shortfall | None = None
    by_location: Judgement | None = None  # Where a judge decides: what the lines alone would give.

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def word(self) -> str:
        """What reports call it."""
        return self.verdict if self.asked else "NOT-ASKED"


def outcomes(
    run: SealedRun, reviews: Reviews, rule: Rule, indexes: Iterable[int] | None = None
) -> list[Outcome]:
    """One reviewer's rows, by plant and then by repeat. `indexes` picks some of the plants."""
    return [
        _outcome(run, reviews, rule, index, repeat)
        for index in (range(len(run.plants)) if indexes is None else indexes)
        for repeat in range(reviews.repeats)
    ]


def _outcome(run: SealedRun, reviews: Reviews, rule: Rule, index: int, repeat: int) -> Outcome:
    plant = run.plants[index]
    planted, twin = reviews.of(plant.batch, repeat), reviews.of(plant.twin, repeat)
    judge_by = partial(_judge_plant, run, plant, reviews, repeat)
    has_judge = plant.real and bool(run.home_of(plant).judgments.judge_id)
    if failed := [review for review in (planted, twin) if review.error is not None]:
        reason = Reason.FAILED if planted.error is not None else Reason.TWIN_FAILED
        judgement = by_location = Judgement(Verdict.ERROR, reason)
    else:
        by_location = judge_by(rule)
        judgement = judge_by(rule, has_judge=True) if has_judge else by_location
    shortfall, findings = None, planted.files.get(plant.path)
    is_exact = not (has_judge or is_by_nearest(run, plant, rule.require_class))
    if judgement.reason is Reason.NEITHER_SIDE and is_exact and findings:
        shortfall = _shortfall(findings, plant.edit.lines, rule, judge_by)
    return Outcome(
        index,
        repeat,
        judgement,
        _nearest(planted, plant.path, plant.edit.lines, rule),
        _nearest(twin, plant.path, plant.edit.twin_lines, rule),
        asked=not failed or any(review.made for review in failed),
        shortfall=shortfall,
        by_location=by_location if has_judge else None,
    )


def _judge_plant(
    run: SealedRun, plant: Plant, reviews: Reviews, repeat: int, rule: Rule, has_judge: bool = False
) -> Judgement:
    def side(batch: str) -> Side:
        findings = reviews.of(batch, repeat).files.get(plant.path, ())
        return Side(findings, run.length(batch, plant.path), run.added(batch, plant.path))

    planted, twin = side(plant.batch), side(plant.twin)
    if isinstance(reviews, Panel):
        votes = [
            _judge_plant(run, plant, *voter, rule, has_judge) for voter in reviews.voters[repeat]
        ]
        return unless_sprayed(reviews.vote(votes), planted, twin, rule)
    if has_judge:
        return unless_sprayed(by_meaning(run, plant, reviews, repeat), planted, twin, rule)
    if is_by_nearest(run, plant, rule.require_class):
        return unless_sprayed(by_nearness(run, plant, planted, twin, rule), planted, twin, rule)
    names = {name.casefold() for name in (plant.defect, *run.key.classes[plant.defect].aliases)}
    return judge(planted, twin, plant.edit, names, rule)


def is_by_nearest(run: SealedRun, plant: Plant, require_class: bool) -> bool:
    return plant.real and run.home_of(plant).key.by_nearest and not require_class


def _nearest(review: Review, path: str, lines: Sequence[int], rule: Rule) -> NearestFindings:
    findings = review.files.get(path, ())
    nearest = heapq.nsmallest(_QUOTED, findings, key=lambda each: rule.distance(each, lines))
    return NearestFindings(nearest, len(findings), review.error)


def _shortfall(
    findings: Sequence[StoredFinding],
    lines: Sequence[int],
    rule: Rule,
    judge_by: Callable[[Rule], Judgement],
) -> Shortfall:
    distance = min(rule.distance(each, lines) for each in findings)
    if distance <= rule.tolerance:
        return Shortfall(0)
    spans = [
        each.end_line - each.line + 1
        for each in findings
        if each.end_line and any(each.line < line <= each.end_line for line in lines)
    ]
    tolerance = max_range = None
    if distance <= NEAR and judge_by(replace(rule, tolerance=distance)).verdict is Verdict.HIT:
        tolerance = distance
    if spans and judge_by(replace(rule, max_range=min(spans))).verdict is Verdict.HIT:
        max_range = min(spans)
    return Shortfall(distance, distance <= NEAR or bool(spans), tolerance, max_range)
