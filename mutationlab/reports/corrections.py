"""Why a figure that an earlier release saved is not the one that today's rules give."""

from collections.abc import Iterator, Mapping
from typing import Any

from mutationlab.scoring.hit_rule import Reason
from mutationlab.scoring.outcomes import Outcome
from mutationlab.scoring.scorecard import Scorecard

CORRECTED_RELEASE = "0.1.0"

_TIE = (
    "where both sides flag the place, only a finding that names the plant's class breaks the "
    "tie; counting rule ids let a guesser score"
)
_REACH = "spraying counts every line that the findings reach under --tolerance and --max-range"
_PANEL = "a panel's verdict is a vote on its members' own verdicts"
_REPLY = "a reply counts by its last answer, and is an error if that cannot be read whole"


def explanations(card: Scorecard, saved: Mapping[str, Any]) -> list[str]:
    """`saved` are one reviewer's figures as that release gave them, of which some have moved."""
    if card.metrics.kind == "panel":
        causes = [_PANEL]
    else:
        causes = [cause for row in _moved(card, saved) if (cause := _cause(row))]
    if not causes and card.metrics.kind in ("command", "model"):
        causes = [_REPLY]
    return [
        f"{card.name} may have moved with a correction since {CORRECTED_RELEASE}: {cause}"
        for cause in dict.fromkeys(causes)
    ]


def _moved(card: Scorecard, saved: Mapping[str, Any]) -> Iterator[Outcome]:
    verdicts = saved.get("verdicts")
    if isinstance(verdicts, list) and len(verdicts) == len(card.by_plant):
        for words, rows in zip(verdicts, card.by_plant.values(), strict=True):
            pairs = zip(str(words).split(), rows, strict=False)
            yield from (row for word, row in pairs if word != row.verdict)


def _cause(row: Outcome) -> str | None:
    if row.judgement.reason in (Reason.BOTH_SIDES, Reason.CLASS_NAMED):
        return _TIE
    return _REACH if row.judgement.spray and row.judgement.spray.by_reach else None
