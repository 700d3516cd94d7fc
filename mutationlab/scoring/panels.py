"""Panels: saved reviews joined into one reviewer, with no new call."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mutationlab.errors import MutationLabError, suggest
from mutationlab.scoring.evidence import Reviews, SealedRun, Spend, total
from mutationlab.scoring.places import Review
from mutationlab.scoring.rule import Rule
from mutationlab.store.journal import NAME, Mark


def named(reviewers: Mapping[str, Reviews], name: str) -> Reviews:
    for known, reviews in reviewers.items():
        if known.lower() == name.lower():
            return reviews
    raise MutationLabError(f"this run has no reviewer {name!r}; {suggest(name, reviewers)}")


def panel(text: str, run: SealedRun, reviewers: Mapping[str, Reviews], rule: Rule) -> Reviews:
    """`[NAME=]majority:A,B,C` or `union:A,B`. With one member, its repeats are the voters."""
    match = re.fullmatch(
        rf"(?:({NAME})=)?(majority|union):({NAME}(?:,{NAME})*)", text.replace(" ", "")
    )
    if not match:
        raise MutationLabError(f"{text}: a panel is [NAME=]majority:A,B,C or [NAME=]union:A,B")
    members = [named(reviewers, name) for name in match[3].split(",")]
    name = match[1] or "-".join([match[2], *(member.name for member in members)])
    if name.lower() in map(str.lower, reviewers):
        raise MutationLabError(f"{text}: the name {name} is taken; give another, as in NAME=...")
    if len(members) > 1:
        repeats = min(member.repeats for member in members)
        seats = [[(member, repeat) for member in members] for repeat in range(repeats)]
    elif members[0].repeats > 1:
        seats = [[(members[0], repeat) for repeat in range(members[0].repeats)]]
    else:
        raise MutationLabError(f"{text}: name two reviewers or more, or one that had --repeats")
    needed = len(seats[0]) // 2 + 1 if match[2] == "majority" else 1

    def ballot(member: Reviews, batch: str, repeat: int) -> Review:
        review = member.of(batch, repeat)
        return _signed(review, member.name) if needed == 1 else review

    made = {
        (batch, repeat): _joined([ballot(member, batch, i) for member, i in voters], needed, rule)
        for batch in run.key.batches
        for repeat, voters in enumerate(seats)
    }
    costs = [m.spend.cost and m.spend.cost * len(seats) / m.repeats for m in members]
    cost = total(costs) if len(members) > 1 else members[0].spend.cost
    unknown = any(member.kind == "model" and member.spend.cost is None for member in members)
    return Reviews(name, "panel", len(seats), made, Spend(cost=None if unknown else cost))


def _joined(reviews: Sequence[Review], needed: int, rule: Rule) -> Review:
    """A member's failure fails the panel, since its vote is unknown."""
    for review in reviews:
        if review.error is not None:
            return review
    paths = sorted({path for review in reviews for path in review.files})
    files = {
        path: _elected([r.files.get(path, ()) for r in reviews], needed, rule) for path in paths
    }
    unplaced = _elected([review.unplaced for review in reviews], needed, Rule())
    return Review(None, files, unplaced, _elected([r.on_context for r in reviews], needed, Rule()))


def _elected(ballots: Sequence[Sequence[Mark]], needed: int, rule: Rule) -> list[Mark]:
    """The findings on lines that enough members flag, under the same rule as for a hit."""
    marks = list(dict.fromkeys(mark for ballot in ballots for mark in ballot))
    if needed == 1:
        return marks

    def reach(lines: range) -> range:
        return range(lines.start - rule.tolerance, lines.stop + rule.tolerance)

    votes: Counter[tuple[str, int]] = Counter()
    for ballot in ballots:
        votes.update({(mark.path, line) for mark in ballot for line in reach(rule.flags(mark))})
    # So the panel matches a line exactly when enough of its members do.
    return [
        mark._replace(line=line, end_line=None, run=1, agreed=agreed)
        for mark in marks
        for line in rule.flags(mark)
        if (
            agreed := frozenset(
                n for n in reach(range(line, line + 1)) if votes[mark.path, n] >= needed
            )
        )
    ]


def _signed(review: Review, name: str) -> Review:
    """Findings with no rule id take their reviewer's name, so that another's cannot cancel them."""
    files = {
        p: [m._replace(rule=m.rule or name) for m in marks] for p, marks in review.files.items()
    }
    return replace(review, files=files)
