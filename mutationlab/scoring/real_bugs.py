"""The hit rule for a real bug, which seldom has one right line.

With a judge, a side is flagged if one of its findings describes the bug. With none, the side with
the nearer finding is. The table and the rule on sprays are those of hit_rule.py.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

from mutationlab.scoring.hit_rule import Judgement, Rule, Side, Verdict, first_lines
from mutationlab.scoring.load import Review, Reviews, SealedRun
from mutationlab.store.journal import StoredFinding
from mutationlab.store.key import Plant
from mutationlab.system.files import canonical, sha256

NEAREST = 3  # Lines of code.
_MOST_REMARKS, _LONGEST_REMARK = 100, 2000


def remark_of(finding: StoredFinding) -> str:
    """On one line, so that it cannot pass for two."""
    text = ": ".join(filter(None, (finding.rule, finding.message)))
    return " ".join("".join(c if c.isprintable() else " " for c in text[:_LONGEST_REMARK]).split())


def remarks_for(plant: Plant, review: Review) -> list[str]:
    """What a judge reads of a review. Two sides that say the same ask the same question."""
    nearest = sorted(
        review.findings, key=lambda f: (f.path != plant.path, abs(f.line - plant.line))
    )
    remarks = dict.fromkeys(filter(None, map(remark_of, nearest)))
    return sorted(list(remarks)[:_MOST_REMARKS])


def question_id(plant: Plant, remarks: Sequence[str]) -> str:
    """It leaves out the prompt's wording, so that a new release finds the stored answers."""
    bug = [plant.commit, plant.story, plant.edit.before, plant.edit.after]
    return sha256(canonical([bug, remarks]))[:32]


def by_meaning(run: SealedRun, plant: Plant, reviews: Reviews, repeat: int) -> Judgement:
    judgments, rulings, sides = run.home_of(plant).judgments, run.rulings.matches.get(plant, {}), []
    for batch in (plant.batch, plant.twin):
        remarks = remarks_for(plant, reviews.made[batch, repeat])  # Of every severity.
        asked = judgments.judge_id, question_id(plant, remarks)
        if remarks and asked not in judgments.answers:
            error = judgments.errors.get(asked, ["it has not been asked yet"])[-1]
            return Judgement(Verdict.ERROR, f"the judge: {error}")
        numbers = judgments.answers[asked].get("matches", ()) if remarks else ()
        chosen = {remark for n, remark in enumerate(remarks, 1) if n in numbers}
        for words, describes in rulings.items():
            ruled = {remark for remark in remarks if words in remark}
            chosen = chosen | ruled if describes else chosen - ruled
        sides.append([f for f in reviews.of(batch, repeat).findings if remark_of(f) in chosen])
    found, twin_found = sides
    why = "the judge matched a finding on the twin" if twin_found else ""
    return Judgement(
        Verdict.of(bool(found), bool(twin_found)), why, found=found, twin_found=twin_found
    )


def by_nearness(run: SealedRun, plant: Plant, planted: Side, twin: Side, rule: Rule) -> Judgement:
    edit = plant.edit

    def nearest(
        side: Side,
        batch: str,
        accepted: Sequence[int],
        other: Side,
        renumber: Callable[[set[int]], list[int]],
    ) -> dict[int, list[StoredFinding]]:
        """Its findings within reach, by distance."""
        shared, found = set(renumber(first_lines(other.findings))), dict[int, list[StoredFinding]]()
        for finding in side.findings:
            own = first_lines([finding]) - shared
            if own and (lines := own if finding.run > 1 else rule.flags(finding)):
                code = run.code_lines(batch, plant.path)
                distance = min(_distance(code, line, at) for line in lines for at in accepted)
                if distance <= max(NEAREST, rule.tolerance):
                    found.setdefault(distance, []).append(finding)
        return found

    def flags_all_it_adds(side: Side, batch: str) -> bool:
        flagged, added = first_lines(side.findings), set(side.added or ())
        return bool(flagged & added) and flagged >= added & {*run.code_lines(batch, plant.path)}

    if flags_all_it_adds(planted, plant.batch) and flags_all_it_adds(twin, plant.twin):
        return Judgement(Verdict.CRIED_WOLF)  # Too few lines to be a spray.
    on_plant = nearest(planted, plant.batch, edit.lines, twin, edit.in_planted)
    on_twin = nearest(twin, plant.twin, edit.twin_lines, planted, edit.in_twin)
    least = min([*on_plant, *on_twin], default=0)
    return Judgement(Verdict.of(least in on_plant, least in on_twin), found=on_plant.get(least, ()))


def _distance(code: Sequence[int], one: int, other: int) -> int:
    low, high = sorted((one, other))
    return 0 if low == high else 1 + bisect_left(code, high) - bisect_right(code, low)
