"""Price an order, and settle it."""

from checkout.coupons import percent_off
from checkout.ledger import Ledger

SHOP = "shop"


def price(cents: int, coupon: str) -> int:
    discount = percent_off(coupon.strip().upper())
    return cents * (100 - discount) // 100


def settle(ledger: Ledger, customer: str, cents: int, coupon: str = "") -> int:
    due = price(cents, coupon)
    ledger.transfer(customer, SHOP, due)
    return due
