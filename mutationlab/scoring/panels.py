"""Panels: saved reviews joined into one reviewer, with no new call."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from mutationlab.errors import MutationLabError, suggest
from mutationlab.scoring.hit_rule import Judgement, Rule, Verdict
from mutationlab.scoring.load import Review, Reviews, SealedRun, Spend, total
from mutationlab.store.journal import NAME, StoredFinding

Voter = tuple[Reviews, int]  # A member, and which of its repeats votes.


@dataclass(frozen=True, kw_only=True)
class Panel(Reviews):
    """Its findings are those that enough voters share, and its verdicts are voted on."""

    voters: Sequence[Sequence[Voter]]  # For each of the panel's own repeats.
    needed: int  # Votes. For a union it is 1.

    def vote(self, judgements: Sequence[Judgement]) -> Judgement:
        """From each voter's own. Pooled findings could add up to a hit that no voter has."""
        if unjudged := [each for each in judgements if each.verdict is Verdict.ERROR]:
            return unjudged[0]
        votes = Counter(each.verdict for each in judgements)
        hits, backwards = votes[Verdict.HIT], votes[Verdict.BACKWARDS]
        if hits >= self.needed and hits > backwards:
            named = any(each.named_class for each in judgements)
            found = [finding for each in judgements for finding in each.found]
            return Judgement(Verdict.HIT, named_class=named, found=found)
        if backwards >= self.needed and backwards > hits:
            return Judgement(Verdict.BACKWARDS)
        is_flagged = hits + votes[Verdict.CRIED_WOLF] >= self.needed
        why = "its members' hits lack a majority" if hits else ""
        return Judgement(Verdict.CRIED_WOLF if is_flagged else Verdict.MISS, why)


def named(reviewers: Mapping[str, Reviews], name: str) -> Reviews:
    for known, reviews in reviewers.items():
        if known.lower() == name.lower():
            return reviews
    raise MutationLabError(f"this run has no reviewer {name!r}; {suggest(name, reviewers)}")


def panel(text: str, run: SealedRun, reviewers: Mapping[str, Reviews], rule: Rule) -> Panel:
    """`[NAME=]majority:A,B,C` or `union:A,B`. With one member, its repeats are the voters."""
    match = re.fullmatch(
        rf"(?:({NAME})=)?(majority|union):({NAME}(?:,{NAME})*)", text.replace(" ", "")
    )
    if not match:
        raise MutationLabError(f"{text}: a panel is [NAME=]majority:A,B,C or [NAME=]union:A,B")
    given_name, vote, names = match.groups()
    members = [named(reviewers, name) for name in names.split(",")]
    name = given_name or "-".join([vote, *(member.name for member in members)])
    if name.lower() in map(str.lower, reviewers):
        raise MutationLabError(f"{text}: the name {name} is taken; give another, as in NAME=...")
    if len({member.name for member in members}) < len(members):
        raise MutationLabError(f"{text}: names a reviewer twice, and each has one vote")
    voters = _voters(text, members)
    needed = len(voters[0]) // 2 + 1 if vote == "majority" else 1
    elect = partial(_elected, needed=needed, keeps_ranges=run.weighs_once)
    made = {
        (batch, repeat): _joined([member.of(batch, n) for member, n in seated], elect, rule)
        for batch in run.key.batches
        for repeat, seated in enumerate(voters)
    }
    return Panel(
        name,
        "panel",
        len(voters),
        made,
        Spend(cost=_cost(members, len(voters))),
        isolated=False if any(member.isolated is False for member in members) else None,
        watched=any(member.watched for member in members),
        spared={batch for member in members for batch in member.spared},
        voters=voters,
        needed=needed,
    )


def _voters(text: str, members: Sequence[Reviews]) -> list[list[Voter]]:
    if len(members) > 1:
        repeats = min(member.repeats for member in members)
        return [[(member, repeat) for member in members] for repeat in range(repeats)]
    if members[0].repeats == 1:
        raise MutationLabError(f"{text}: name two reviewers or more, or one that had --repeats")
    return [[(members[0], repeat) for repeat in range(members[0].repeats)]]


def _cost(members: Sequence[Reviews], repeats: int) -> float | None:
    costs = [(member, member.spend.whole_cost) for member in members]
    if any(member.kind == "model" and cost is None for member, cost in costs):
        return None
    if len(members) == 1:
        return members[0].spend.whole_cost
    return total(cost and cost * repeats / member.repeats for member, cost in costs)


def _joined(
    reviews: Sequence[Review], elect: Callable[..., list[StoredFinding]], rule: Rule
) -> Review:
    """A member's failure fails the panel, since its vote is unknown."""
    if failed := [review for review in reviews if review.error is not None]:
        return next((review for review in failed if review.made), failed[0])
    paths = sorted({path for review in reviews for path in review.files})
    files = {path: elect([r.files.get(path, ()) for r in reviews], rule) for path in paths}
    unplaced = elect([review.unplaced for review in reviews], Rule())
    return Review(None, files, unplaced, elect([review.on_context for review in reviews], Rule()))


def _elected(
    ballots: Sequence[Sequence[StoredFinding]], rule: Rule, needed: int, keeps_ranges: bool
) -> list[StoredFinding]:
    """The findings that reach a line which enough voters reach."""
    marks = list(dict.fromkeys(mark for ballot in ballots for mark in ballot))
    if needed == 1:
        return marks
    votes: Counter[tuple[str, int]] = Counter()
    for ballot in ballots:
        votes.update({(mark.path, line) for mark in ballot for line in rule.reach(mark)})
    elected, around = list[StoredFinding](), range(-rule.tolerance, rule.tolerance + 1)
    for mark in marks:
        flags = rule.flags(mark)
        shared = [n for n in flags if any(votes[mark.path, n + by] >= needed for by in around)]
        if mark.run > 1 or not keeps_ranges:
            elected += (mark._replace(line=line, end_line=None, run=1) for line in shared)
        elif len(shared) == len(flags):
            elected.append(mark)
        elif shared:  # A range is one comment, however many of its lines are shared.
            elected.append(mark._replace(line=shared[0], end_line=shared[-1]))
    return elected
