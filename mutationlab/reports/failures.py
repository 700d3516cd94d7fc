"""A reviewer's failed reviews, grouped by their reason."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Failure, Scorecard

RETRY = (
    "To retry, mend the cause and run the same `mutationlab review` command again. It keeps the "
    "finished reviews, and asks only for those that failed. Then run `mutationlab score`."
)
_MOST_GROUPS = 10
_LISTED_FILES = 10
# What differs from call to call: a quotation, a time, a long number or an id. `HTTP 429` stays.
_PARTICULARS = re.compile(
    r"""(?<!\w)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
    r"|\d++\.\d++|(?<=line )\d++|(?<=:)\d++|\d++(?= ?m?s\b)|\b(?=\w*?\d)\w{5,}+"
)


@dataclass(frozen=True)
class FailureGroup:
    reason: str  # In the words of its first failure.
    failures: Sequence[Failure]
    is_mixed: bool = False  # It holds all the rare reasons.

    @property
    def title(self) -> str:
        return f"Other reasons, such as: {self.reason}" if self.is_mixed else self.reason


def reviewers_with_failures(result: ScoredRun) -> list[Scorecard]:
    """A panel's failures are those of its members."""
    return [card for card in result.cards if card.failures and card.metrics.kind != "panel"]


def groups(card: Scorecard, result: ScoredRun) -> list[FailureGroup]:
    """The largest first."""
    alike: dict[str, list[Failure]] = {}
    for failure in card.failures:
        gist = failure.error
        for path in sorted(result.run.key.batches[failure.batch].files, key=len, reverse=True):
            gist = gist.replace(path, "")
        alike.setdefault(_PARTICULARS.sub("", gist), []).append(failure)
    ranked = sorted(alike.values(), key=len, reverse=True)
    found = [FailureGroup(failures[0].error, failures) for failures in ranked[:_MOST_GROUPS]]
    if rare := [failure for failures in ranked[_MOST_GROUPS:] for failure in failures]:
        found.append(FailureGroup(rare[0].error, rare, is_mixed=True))
    return found


def listed(paths: Sequence[str], most: int = _LISTED_FILES) -> str:
    rest = f", and {len(paths) - most:,} more" if len(paths) > most else ""
    return ", ".join(paths[:most]) + rest
