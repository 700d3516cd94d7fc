"""What may be spent, and what has been. One budget can serve many threads, payers and runs.

A *call* is one review, or one turn of an author. It may send many *requests*: turns and retries.
`Budget.start` gives each call a `Meter`, which is asked before every request and charged after it.
"""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from mutationlab.llm.messages import Usage, combined
from mutationlab.llm.prices import INPUT, OUTPUT, Price, cost_of

_MOST_BLIND = 3  # Lost requests to allow a payer before anything tells what they may have cost.
_lock = threading.RLock()  # Kept outside the budget, so that a meter can be sent to a worker.


class OverBudget(Exception):
    """The budget ended this call, which is no failure of whoever was asked."""


@dataclass(frozen=True)
class Bill:
    """What one payer's requests have cost. A lost one counts as much as the dearest other."""

    counted: float | None = None
    dearest_request: float = 0.0
    lost_requests: int = 0
    lost_cost: float | None = None  # Their guess, for as long as no request is counted.
    has_unpriced_tokens: bool = False

    def plus(self, usage: Usage, price: Price) -> "Bill":
        cost, guess = cost_of(usage, price), usage.lost_cost
        return Bill(
            self.counted if cost is None else (self.counted or 0) + cost,
            max(self.dearest_request, (cost or 0) / (usage.requests or 1)),
            self.lost_requests + (usage.lost_requests or 0),
            self.lost_cost if guess is None else (self.lost_cost or 0) + guess,
            self.has_unpriced_tokens or (cost is None and usage.input_tokens is not None),
        )

    @property
    def total(self) -> float | None:
        if self.counted is None:
            return self.lost_cost
        return self.counted + self.lost_requests * self.dearest_request


def total_cost(usages: Iterable[Usage], price: Price) -> float | None:
    """What these calls of one payer cost, just as a budget counts them."""
    bill = Bill()
    for usage in usages:
        bill = bill.plus(usage, price)
    return None if bill.total is None else round(bill.total, 9)


def _opening_bill(price: Price) -> Bill:
    """What is free has a known cost, whatever its replies say or leave out."""
    return Bill(0.0 if price.get(INPUT) == price.get(OUTPUT) == 0 else None)


@dataclass
class _Account:
    """The calls of one payer that have ended."""

    bill: Bill = field(default_factory=Bill)
    dearest_call: float | None = None
    dearest_byte: float = 0.0

    def forecast(self, size: int) -> float:
        """The first call may cost anything, and a larger one than any so far costs more."""
        if self.dearest_call is None:
            return math.inf
        return max(self.dearest_call, self.dearest_byte * size)


@dataclass
class Budget:
    max_calls: int | None = None
    max_cost: float | None = None
    calls: int = 0
    earlier: float = 0.0  # What earlier commands have spent of it.
    keep: Callable[[float], None] | None = None  # Hears the cost after each request.
    _accounts: dict[str, _Account] = field(default_factory=dict)
    _running: tuple["Meter", ...] = ()
    _unpriced: frozenset[str] = frozenset()  # Payers that answered, at a cost that is not known.

    def start(self, payer: str, price: Price, size: int = 1) -> "Meter":
        """Count a call, and hold money back for it until `end`. `size` is that of its input."""
        with _lock:
            meter = Meter(price, self, payer, size)
            self.calls += 1
            self._accounts = {payer: _Account(_opening_bill(price)), **self._accounts}
            self._running += (meter,)
            return meter

    def end(self, meter: "Meter", usage: Usage, answered: bool) -> None:
        """`usage` is the whole call's, since a command or a worker charges no meter of ours."""
        with _lock:
            self._running = tuple(each for each in self._running if each is not meter)
            account = self._accounts[meter.payer]
            account.bill = account.bill.plus(usage, meter.price)
            alone = _opening_bill(meter.price).plus(usage, meter.price).total
            if alone is not None:
                account.dearest_call = max(account.dearest_call or 0, alone)
                account.dearest_byte = max(account.dearest_byte, alone / meter.size)
            elif answered and (account.bill.total is None or not usage.lost_requests):
                self._unpriced |= {meter.payer}
            self.note_cost()

    def note_cost(self) -> None:
        if self.keep:
            with _lock:
                self.keep(self.cost)

    @property
    def cost(self) -> float:
        with _lock:
            bills = (self._bill(payer).total or 0 for payer in self._accounts)
            return round(self.earlier + sum(bills), 9)

    @property
    def has_room(self) -> bool:
        """Whether a call may start beside those that run, or must wait for one of them to end."""
        with _lock:
            if self.max_cost is None or not self._running:
                return True
            held = sum(self._accounts[each.payer].forecast(each.size) for each in self._running)
            return self.cost + held < self.max_cost

    def affords(self, payers: Sequence[str]) -> bool:
        """Whether a call of each fits beside those that run, as far as the costs so far tell."""
        with _lock:
            accounts = (self._accounts.get(p) for p in (*payers, *(m.payer for m in self._running)))
            cost = self.cost + sum(each.dearest_call or 0 for each in accounts if each)
        has_calls = self.max_calls is None or self.calls + len(payers) <= self.max_calls
        return has_calls and (self.max_cost is None or round(cost, 9) <= self.max_cost)

    def refusal(self, payer: str) -> str | None:
        """Why no further call of this payer may start."""
        if self.max_calls is not None and self.calls >= self.max_calls:
            return f"--max-calls {self.max_calls} is reached"
        return self.out_of_money(payer)

    def out_of_money(self, payer: str) -> str | None:
        """Why no further request of this payer may be sent."""
        if self.max_cost is None:
            return None
        with _lock:
            cost, bill = self.cost, self._bill(payer)
        if cost >= self.max_cost:
            return f"--max-cost {self.max_cost:g} is reached, with ${cost:.4f} spent"
        is_blind = bill.total is None and bill.lost_requests >= _MOST_BLIND
        if is_blind or bill.has_unpriced_tokens or payer in self._unpriced:
            return (
                f"--max-cost needs to know what {payer} costs; give --prices, "
                "or --price-in and --price-out (both 0 if it is free); beside others that "
                "--prices does not list, set those two in its own table in mutationlab.toml"
            )
        return None

    def _bill(self, payer: str) -> Bill:
        bill = self._accounts.get(payer, _Account()).bill
        for meter in self._running:
            if meter.payer == payer:
                bill = bill.plus(meter.usage, meter.price)
        return bill


@dataclass(eq=False)
class Meter:
    """What one call has taken so far. Made by itself, it has no cap."""

    price: Price = field(default_factory=dict)
    budget: Budget = field(default_factory=Budget)
    payer: str = ""
    size: int = 1
    usage: Usage = field(default_factory=Usage)

    def check(self) -> None:
        """Before each request."""
        if reason := self.budget.out_of_money(self.payer):
            raise OverBudget(reason)

    def charge(self, usage: Usage, guess: Usage) -> None:
        """After each request that may be billed. `guess` serves where `usage` is empty."""
        if usage.cost is None and usage.input_tokens is None:
            usage = Usage(lost_requests=1, lost_cost=cost_of(guess, self.price))
        else:
            usage = replace(usage, requests=1)
        self.usage = combined(self.usage, usage)
        self.budget.note_cost()
