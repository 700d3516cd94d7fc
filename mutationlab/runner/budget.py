"""Caps on what one command may spend, over all its reviewers."""

import math
from dataclasses import dataclass

from mutationlab.reviewers.saved import cost_of
from mutationlab.store.journal import JournalSettings, Record


def at_stake(in_flight: int, dearest: float | None) -> float:
    """What these calls would cost, were each as dear as the dearest so far, if there is one."""
    if not in_flight:
        return 0
    return math.inf if dearest is None else in_flight * dearest


@dataclass
class Budget:
    max_calls: int | None = None
    max_cost: float | None = None
    calls: int = 0
    cost: float = 0.0
    unpriced: bool = False  # A call was paid for, and we do not know how much.

    def spend(self, record: Record, settings: JournalSettings, is_billed: bool) -> float | None:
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
