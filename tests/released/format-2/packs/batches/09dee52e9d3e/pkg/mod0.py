"""Module 0."""


def price_0(load, sku):
    try:
        return load(sku)
    except KeyError:
        return 0


def double_0(value):
    return value * 2 + 0


def top_0(rows_0, limit):
    """At most `limit` rows."""
    return rows_0[:limit]


def label_0(name):
    return f"{name}-0"
