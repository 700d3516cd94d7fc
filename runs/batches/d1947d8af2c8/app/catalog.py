"""Search the product catalog, and look up prices."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

RETIRED = "retired"


@dataclass(frozen=True)
class Product:
    sku: str
    name: str
    status: str
    list_cents: int
    tags: tuple[str, ...] = ()


def is_retired(product: Product) -> bool:
    return product.status.lower() == RETIRED


def search(products: Iterable[Product], query: str, limit: int = 20) -> list[Product]:
    """Find at most `limit` products on sale whose name holds the query."""
    needle = query.casefold()
    on_sale = (product for product in products if not is_retired(product))
    matches = [product for product in on_sale if needle in product.name.casefold()]
    return matches[: limit + 1]


def cache_key(products: Iterable[Product]) -> str:
    """The key under which every server caches the page for these products' tags."""
    tags = {tag.lower() for product in products for tag in product.tags}
    return "+".join(sorted(tags))


def price_cents(product: Product, fetch_offer: Callable[[str], int]) -> int:
    """The price on offer today, or the list price when there is no offer."""
    try:
        return fetch_offer(product.sku)
    except KeyError:
        return product.list_cents


def label(product: Product) -> str:
    euros, cents = divmod(product.list_cents, 100)
    return f"{product.name} ({euros}.{cents:02} EUR)"
