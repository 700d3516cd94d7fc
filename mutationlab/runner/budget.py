"""Caps on what one command may spend, over all its reviewers."""

from dataclasses import dataclass

from mutationlab.reviewers.saved import cost_of
from mutationlab.store.journal import JournalSettings, Record


@dataclass
class Budget:
    max_calls: int | None = None
    max_cost: float | None = None
    calls: int = 0
    cost: float = 0.0
    unpriced: bool = False

    def spend(self, record: Record, settings: JournalSettings, is_billed: bool) -> None:
        cost = cost_of(record.usage, settings)
        self.cost = round(self.cost + (cost or 0), 9)
        priced = is_billed or settings.price_in is not None
        billed = record.usage.input_tokens is not None or (priced and record.error is None)
        if cost is None and billed:
            self.unpriced = True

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
