"""Each plant's verdict for one reviewer, with what a person needs to check it."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mutationlab.scoring.evidence import Reviews, SealedRun
from mutationlab.scoring.places import Review
from mutationlab.scoring.rule import POINTS, Rule, Target, Verdict, judge
from mutationlab.store.journal import Mark
from mutationlab.store.key import Plant
from mutationlab.system.words import count

NEAR = 2
_QUOTED = 3


@dataclass(frozen=True, slots=True)
class NearestFindings:
    """One side's findings in the planted file: the nearest few, and how many there were."""

    nearest: Sequence[Mark]
    count: int
    error: str | None


@dataclass(frozen=True, slots=True)
class Outcome:
    verdict: Verdict
    why: str
    planted: NearestFindings
    twin: NearestFindings
    named_class: bool = False
    near: bool = False

    @property
    def points(self) -> int:
        return POINTS[self.verdict]


def outcomes(run: SealedRun, reviews: Reviews, rule: Rule) -> list[list[Outcome]]:
    """By plant, then by repeat."""
    found = []
    for plant in run.plants:
        names = {name.casefold() for name in (plant.defect, *run.key.classes[plant.defect].aliases)}
        length = run.lengths[run.key.batches[plant.batch].files[plant.path]]
        target = Target(plant.line, names, length, run.added(plant.batch, plant.path))
        sides = (
            (reviews.of(plant.batch, i), reviews.of(plant.twin, i)) for i in range(reviews.repeats)
        )
        found.append([_outcome(plant, planted, twin, target, rule) for planted, twin in sides])
    return found


def _outcome(plant: Plant, planted: Review, twin: Review, target: Target, rule: Rule) -> Outcome:
    ours, theirs = (side.files.get(plant.path, ()) for side in (planted, twin))
    said = (_said(ours, planted, plant.line, rule), _said(theirs, twin, plant.line, rule))
    if planted.error is not None:
        return Outcome("ERROR", planted.error, *said)
    if twin.error is not None:
        return Outcome("ERROR", f"on the twin: {twin.error}", *said)
    judged = judge(ours, theirs, target, rule)
    if judged.verdict != "MISS" or not ours:
        return Outcome(judged.verdict, judged.why, *said, judged.named_class)
    distance = rule.distance(said[0].nearest[0], plant.line)
    if distance <= rule.tolerance:
        lacks = "the class's name" if rule.require_class else "a majority"
        return Outcome("MISS", f"its finding on the line lacks {lacks}", *said)
    spans = [
        m.end_line - m.line + 1 for m in ours if m.end_line and m.line < plant.line <= m.end_line
    ]
    wider = (
        {f"--tolerance {distance}": replace(rule, tolerance=distance)} if distance <= NEAR else {}
    )
    if spans:
        wider[f"--max-range {min(spans)}"] = replace(rule, max_range=min(spans))
    why = f"the nearest finding is {count(distance, 'line')} away"
    if flags := [
        flag for flag, r in wider.items() if judge(ours, theirs, target, r).verdict == "HIT"
    ]:
        why += f"; {' or '.join(flags)} would credit it"
    return Outcome("MISS", why, *said, near=bool(wider))


def _said(marks: Sequence[Mark], review: Review, line: int, rule: Rule) -> NearestFindings:
    nearest = heapq.nsmallest(_QUOTED, marks, key=lambda mark: rule.distance(mark, line))
    return NearestFindings(nearest, len(marks), review.error)
