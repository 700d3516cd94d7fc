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
X0 = 0
X1 = 1
X2 = 2
X3 = 3
X4 = 4
X5 = 5
X6 = 6
X7 = 7
X8 = 8
X9 = 9
X10 = 10
X11 = 11
X12 = 12
X13 = 13
X14 = 14
X15 = 15
X16 = 16
X17 = 17
X18 = 18
X19 = 19
X20 = 20
X21 = 21
X22 = 22
X23 = 23
X24 = 24
X25 = 25
X26 = 26
X27 = 27
X28 = 28
X29 = 29
X30 = 30
X31 = 31
X32 = 32
X33 = 33
X34 = 34
X35 = 35
X36 = 36
X37 = 37
X38 = 38
