"""Which of the user's files we cannot work with."""

MAX_BYTES = 2_000_000
TOO_LARGE = "larger than 2 MB"


class Unusable(Exception):
    """A file that cannot be planted in or shown. The text is the reason."""


def check_lines(data: bytes) -> None:
    """Raise Unusable unless it is text whose lines every tool numbers alike."""
    if len(data) > MAX_BYTES:
        raise Unusable(TOO_LARGE)
    if b"\0" in data:
        raise Unusable("holds NUL bytes: it is binary, or UTF-16")
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        raise Unusable("a lone CR ends a line, so tools disagree on its line numbers")
