from checkout.ledger import Ledger
from checkout.orders import SHOP, settle

ledger = Ledger()
settle(ledger, "ada", 1000)
assert ledger.balances[SHOP] == 1000
