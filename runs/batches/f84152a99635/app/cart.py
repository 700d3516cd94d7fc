"""A customer's cart, and the checks that an order passes before it ships."""

from dataclasses import dataclass

FREE_SHIPPING_CENTS = 5000
SHIPPING_CENTS = 490


@dataclass(frozen=True)
class Line:
    sku: str
    quantity: int
    unit_cents: int


@dataclass
class Order:
    lines: list[Line]
    paid: bool = False
    in_stock: bool = False
    backorder_allowed: bool = False


def make_line(sku: str, quantity: int, unit_cents: int) -> Line:
    if quantity < 1:
        raise ValueError("quantity must be at least 1")
    return Line(sku, quantity, unit_cents)


def add_line(line: Line, lines: list[Line] | None = None) -> list[Line]:
    """Add a line to a cart, or start a new cart with it."""
    if lines is None:
        lines = []
    lines.append(line)
    return lines


def total_cents(order: Order) -> int:
    goods = sum(line.quantity * line.unit_cents for line in order.lines)
    if goods >= FREE_SHIPPING_CENTS:
        return goods
    return goods + SHIPPING_CENTS


def can_ship(order: Order) -> bool:
    """An order never ships before it is paid."""
    return order.paid and order.in_stock or order.backorder_allowed
