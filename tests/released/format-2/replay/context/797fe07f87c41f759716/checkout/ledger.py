"""What the shop has been paid."""

from dataclasses import dataclass, field


@dataclass
class Ledger:
    balances: dict[str, int] = field(default_factory=dict)

    def transfer(self, payer: str, payee: str, cents: int) -> None:
        """Move money out of the first account and into the second."""
        self.balances[payer] = self.balances.get(payer, 0) - cents
        self.balances[payee] = self.balances.get(payee, 0) + cents
