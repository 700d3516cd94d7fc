"""What ends reviewing early: the caps on spending, repeated failures, and a settled result."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from mutationlab.reviewers.saved import cost_of
from mutationlab.store.journal import JournalSettings, ReviewRecord


def at_stake(in_flight: int, dearest: float | None) -> float:
    """What these calls would cost, were each as dear as the dearest so far, if there is one."""
    if not in_flight:
        return 0
    return math.inf if dearest is None else in_flight * dearest


@dataclass
class CostForecast:
    """What one reviewer's calls in flight may cost, going by those that have ended."""

    dearest: float | None = None
    _dearest_byte: float = 0.0

    def see(self, cost: float, size: int) -> None:
        self.dearest = max(self.dearest or 0, cost)
        self._dearest_byte = max(self._dearest_byte, cost / size)

    def cost_of(self, sizes: Collection[int]) -> float:
        """A larger batch than any so far costs more."""
        return max(self._dearest_byte * sum(sizes), at_stake(len(sizes), self.dearest))


@dataclass
class Budget:
    max_calls: int | None = None
    max_cost: float | None = None
    calls: int = 0
    cost: float = 0.0
    unpriced: bool = False  # A call was paid for, and we do not know how much.

    def spend(
        self, record: ReviewRecord, settings: JournalSettings, is_billed: bool
    ) -> float | None:
        """The call's cost, where that is known."""
        cost = cost_of(record.usage, settings)
        self.cost = round(self.cost + (cost or 0), 9)
        has_a_price = is_billed or settings.price_in is not None
        answered = record.error is None or (is_billed and not record.aborted)
        if cost is None and (record.usage.input_tokens is not None or (has_a_price and answered)):
            self.unpriced = True
        return cost

    def has_room_beside(self, pending: float) -> bool:
        """Whether the cap would not be reached yet, if the calls in flight cost this much."""
        return self.max_cost is None or not pending or self.cost + pending < self.max_cost

    @property
    def spent(self) -> str | None:
        """Why no further call may start."""
        if self.max_calls is not None and self.calls >= self.max_calls:
            return f"--max-calls {self.max_calls} is reached"
        if self.max_cost is not None and self.cost >= self.max_cost:
            return f"--max-cost {self.max_cost:g} is reached, with ${self.cost:.4f} spent"
        if self.max_cost is not None and self.unpriced:
            return "--max-cost needs replies that state a cost, or tokens and --price-in"
        return None


_TO_STOP_AT_FIRST = 6
_TO_STOP_LATER = 20  # Once a call has worked, a few failures in a row may be the batches' own.
_COMPARED = 40  # Characters. Further on, an error quotes its own batch or reply.


@dataclass
class FailureWatch:
    in_a_row: int = 0  # Failures, all of one kind.
    error: str = ""  # The last of them.
    _kind: object = None
    _calls: int = 0

    def see(self, record: ReviewRecord) -> None:
        self._calls += 1
        if record.error is None:
            self.in_a_row = 0
            return
        kind = (record.exit, record.truncated, re.sub(r"\d+", "0", record.error)[:_COMPARED])
        self.in_a_row = self.in_a_row + 1 if kind == self._kind else 1
        self.error, self._kind = record.error, kind

    @property
    def keeps_failing(self) -> bool:
        is_every_call = self.in_a_row == self._calls
        return self.in_a_row >= (_TO_STOP_AT_FIRST if is_every_call else _TO_STOP_LATER)


class Stop(Enum):
    SETTLED = auto()  # The two reviewers differ clearly.
    NO_OPPONENT = auto()  # The later rounds have no reviews to compare with.


class StopRule(Protocol):
    def see(self, name: str, record: ReviewRecord) -> None:
        """Take in a review that has just ended."""

    def after(self, rounds: int) -> Stop | None:
        """Asked once for each number of rounds, in order, as soon as those are finished."""
