"""Which of the user's files we cannot work with."""

import os
from pathlib import Path

from mutationlab.system.files import cause

MAX_BYTES = 2_000_000
TOO_LARGE = "larger than 2 MB"


class Unusable(Exception):
    """A file that cannot be planted in or shown. The text is the reason."""


def read_limited(path: Path | str) -> bytes:
    if os.path.exists(path) and not os.path.isfile(path):  # A pipe would never end.
        raise Unusable("not a regular file")
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise Unusable(TOO_LARGE)
            return file.readall()
    except OSError as error:
        raise Unusable(f"cannot be read: {cause(error)}") from None


def check_lines(data: bytes) -> None:
    """Raise Unusable unless it is text whose lines every tool numbers alike."""
    if len(data) > MAX_BYTES:
        raise Unusable(TOO_LARGE)
    if b"\0" in data:
        raise Unusable("holds NUL bytes: it is binary, or UTF-16")
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        raise Unusable("a lone CR ends a line, so tools disagree on its line numbers")
