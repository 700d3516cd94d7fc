"""The flat table of outcomes: one row for each plant and repeat of a reviewer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mutationlab.scoring.hit_rule import Judgement, Rule, Side, Verdict, judge, unless_sprayed
from mutationlab.scoring.load import Reviews, SealedRun
from mutationlab.scoring.panels import Panel
from mutationlab.scoring.real_bugs import by_meaning, by_nearness
from mutationlab.store.journal import StoredFinding
from mutationlab.store.key import Plant
from mutationlab.system.words import count

NEAR = 2  # Lines.
_PLAIN_REASONS = {
    Verdict.BACKWARDS: "it prefers the planted line to the clean one",
    Verdict.CRIED_WOLF: "it flags the clean line too",
}


@dataclass(frozen=True, slots=True)
class Outcome:
    plant: int  # Its index in `SealedRun.plants`.
    repeat: int
    judgement: Judgement
    asked: bool = True  # False for an ERROR that only a review which was never made has caused.
    is_unjudged: bool = False  # An ERROR since the judge failed, or was not yet asked.
    is_near_miss: bool = False
    by_location: Judgement | None = None  # Where a judge decides: what the lines alone would give.

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def word(self) -> str:
        """What reports call it."""
        return self.verdict if self.asked else "NOT-ASKED"

    @property
    def why(self) -> str:
        """The reason for the verdict, or nothing where the verdict says it all."""
        return self.judgement.why or _PLAIN_REASONS.get(self.verdict, "")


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
        asked = any(review.made for review in failed)
        why = f"on the twin: {twin.error}" if planted.error is None else planted.error
        error = Judgement(Verdict.ERROR, why if asked else "")
        return Outcome(index, repeat, error, asked, by_location=error if has_judge else None)
    judgement = judge_by(rule)
    if has_judge:
        judged = judge_by(rule, has_judge=True)
        is_unjudged = judged.verdict is Verdict.ERROR
        return Outcome(index, repeat, judged, is_unjudged=is_unjudged, by_location=judgement)
    is_near, findings = False, planted.files.get(plant.path)
    is_plain_miss = judgement.verdict is Verdict.MISS and not judgement.why
    if is_plain_miss and findings and not is_by_nearest(run, plant, rule.require_class):
        why, is_near = _shortfall(findings, plant.edit.lines, rule, judge_by)
        judgement = replace(judgement, why=why)
    return Outcome(index, repeat, judgement, is_near_miss=is_near)


def _judge_plant(
    run: SealedRun, plant: Plant, reviews: Reviews, repeat: int, rule: Rule, has_judge: bool = False
) -> Judgement:
    def side(batch: str) -> Side:
        findings = reviews.of(batch, repeat).files.get(plant.path, ())
        return Side(findings, run.length(batch, plant.path), run.added(batch, plant.path))

    planted, twin = side(plant.batch), side(plant.twin)
    if isinstance(reviews, Panel):
        voters = reviews.voters[repeat]
        judgement = reviews.vote([_judge_plant(run, plant, *v, rule, has_judge) for v in voters])
    elif has_judge:
        judgement = by_meaning(run, plant, reviews, repeat)
    elif is_by_nearest(run, plant, rule.require_class):
        judgement = by_nearness(run, plant, planted, twin, rule)
    else:
        names = {name.casefold() for name in (plant.defect, *run.key.classes[plant.defect].aliases)}
        judgement = judge(planted, twin, plant.edit, names, rule)
    return unless_sprayed(judgement, planted, twin, rule)


def is_by_nearest(run: SealedRun, plant: Plant, require_class: bool) -> bool:
    return plant.real and run.home_of(plant).key.by_nearest and not require_class


def _shortfall(
    findings: Sequence[StoredFinding],
    lines: Sequence[int],
    rule: Rule,
    judge_by: Callable[[Rule], Judgement],
) -> tuple[str, bool]:
    """How a miss with findings in the planted file fell short, and whether it is a near miss."""
    distance = min(rule.distance(each, lines) for each in findings)
    if distance <= rule.tolerance:
        return "its finding on the line lacks the class's name", False
    spans = [
        each.end_line - each.line + 1
        for each in findings
        if each.end_line and any(each.line < line <= each.end_line for line in lines)
    ]
    flags = []
    if distance <= NEAR and judge_by(replace(rule, tolerance=distance)).verdict is Verdict.HIT:
        flags.append(f"--tolerance {distance}")
    if spans and judge_by(replace(rule, max_range=min(spans))).verdict is Verdict.HIT:
        flags.append(f"--max-range {min(spans)}")
    remedy = f"; {' or '.join(flags)} would credit it" if flags else ""
    is_near = distance <= NEAR or bool(spans)
    return f"the nearest finding is {count(distance, 'line')} away{remedy}", is_near
