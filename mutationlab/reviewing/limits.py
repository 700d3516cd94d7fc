"""What ends reviewing early, besides the budget: repeated failures, and a settled result."""

from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from mutationlab.store.journal import ReviewRecord

_TO_STOP_AT_FIRST = 6
_TO_STOP_LATER = 20  # Once a call has worked, a few failures in a row may be the batches' own.


@dataclass
class FailureWatch:
    in_a_row: int = 0  # Failures.
    _calls: int = 0

    def see(self, record: ReviewRecord) -> None:
        self._calls += 1
        self.in_a_row = 0 if record.error is None else self.in_a_row + 1

    @property
    def keeps_failing(self) -> bool:
        is_every_call = self.in_a_row == self._calls
        return self.in_a_row >= (_TO_STOP_AT_FIRST if is_every_call else _TO_STOP_LATER)


class Stop(Enum):
    SETTLED = "the two reviewers differ clearly"
    NO_OPPONENT = (
        "the saved reviewer has no more reviews to compare with; "
        "give it as a --reviewer too, and both go on"
    )
    UNJUDGED = "nothing can be settled while a judgment is missing; review again, or strike its bug"


class Follower(Protocol):
    """Work that keeps up with the reviews, such as a judge's."""

    def see(self, record: ReviewRecord) -> None:
        """Take in a review that has just ended."""

    def catch_up(self) -> None:
        """Called first, last, and after each round, before the stopping rule."""


class StopRule(Protocol):
    def see(self, name: str, part: str, record: ReviewRecord) -> None:
        """Take in a review that has just ended. `part` names its run, in a folder of runs."""

    def after(self, rounds: int) -> Stop | None:
        """Asked once for each number of rounds, in order, as soon as those are finished."""
