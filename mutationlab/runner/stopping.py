"""What the runner asks of a rule that ends a review early. The rule alone may know the key."""

from enum import Enum, auto
from typing import Protocol

from mutationlab.store.journal import Record


class Stop(Enum):
    SETTLED = auto()  # The two reviewers differ clearly.
    NO_OPPONENT = auto()  # The later rounds have no reviews to compare with.


class StopRule(Protocol):
    def see(self, name: str, record: Record) -> None:
        """Take in a review that has just ended."""

    def after(self, rounds: int) -> Stop | None:
        """Asked once for each number of rounds, in order, as soon as those are finished."""
