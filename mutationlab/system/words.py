"""Small helpers for text and sizes."""

from collections.abc import Sequence


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    """How many leading items the two have in common."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def half_doublings(one: int, other: int) -> int:
    """How far apart two sizes are: 1 up to 1.41 times, 2 up to twice, 3 up to 2.83 times.

    It uses whole numbers, so that no platform's logarithm can change a choice.
    """
    small, large = sorted((one, other))
    return (large**2 // small**2).bit_length()


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def tail(text: str, limit: int = 300) -> str:
    """The end of a program's output, on one line."""
    line = " ".join(text[-20 * limit :].split())
    return line if len(line) <= limit else "..." + line[-limit:]


def goes_on(fresh: bool) -> str:
    command = "the same command without --fresh" if fresh else "the same command"
    return f"{command} goes on from here"
