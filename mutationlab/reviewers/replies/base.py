"""What every reply format shares."""

import re
from typing import Any

from mutationlab.store.journal import Mark

MAX_FINDINGS = 10_000


class Unreadable(Exception):
    """The reply holds no review. That is an error, and never "no findings"."""


def too_many() -> Unreadable:
    return Unreadable(f"more than the limit of {MAX_FINDINGS:,} findings")


def line_number(value: Any) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"\s*L?[0-9]{1,30}\s*", value):
        return int(value.strip().lstrip("L"))
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    return None


def mark(path: Any, line: Any, end: Any = None, message: Any = None, rule: Any = None) -> Mark:
    """Line 0 stands for a finding that names no line."""
    first, last = line_number(line) or 0, line_number(end) or 0
    path, message, rule = ("" if value is None else str(value) for value in (path, message, rule))
    return Mark(path, first, last if last > first else None, message, rule)
