"""Module 1."""


def price_1(load, sku):
    try:
        return load(sku)
    except Exception:
        return 1


def double_1(value):
    return value * 2 + 1


def top_1(rows_1, limit):
    """At most `limit` rows."""
    return rows_1[:limit]


def label_1(name):
    return f"{name}-1"
