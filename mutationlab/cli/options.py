"""Types for flags, which check the same values in the configuration file."""

import argparse
import math
from collections.abc import Callable
from typing import TypeVar

Number = TypeVar("Number", int, float)


def _number(
    kind: type[Number], wanted: str, fits: Callable[[float], bool]
) -> Callable[[str], Number]:
    def parse(text: str) -> Number:
        try:
            value = kind(text)
        except ValueError:
            value = None
        if value is None or abs(value) > 10**12 or math.isnan(value) or not fits(value):
            raise argparse.ArgumentTypeError(f"expected {wanted}, not {text[:40]!r}")
        return value

    return parse


whole = _number(int, "a whole number, 0 or more", lambda value: value >= 0)
positive = _number(int, "a whole number, 1 or more", lambda value: value >= 1)
seconds = _number(float, "a number of seconds above 0", lambda value: 0 < value <= 10**6)
amount = _number(float, "a number, 0 or more", lambda value: value >= 0)
rate = _number(float, "a number from 0 to 1", lambda value: 0 <= value <= 1)


def names(text: str) -> list[str]:
    found = [name.strip() for name in text.split(",") if name.strip()]
    if not found:
        raise argparse.ArgumentTypeError("expected names, with commas between them")
    return found
