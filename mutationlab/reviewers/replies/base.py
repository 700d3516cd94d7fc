"""What every reply format shares."""

import re
from typing import Any

from mutationlab.store.journal import Mark
from mutationlab.system.strictjson import dig
from mutationlab.system.words import tail

MAX_FINDINGS = 10_000
NO_LINE = 0  # Only for a finding that is about a whole file, never for a line that we missed.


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
    first, last = line_number(line), line_number(end) or 0
    if first is None:
        raise Unreadable("unknown shape of finding, which needs a line that is a whole number")
    path, message, rule = ("" if value is None else str(value) for value in (path, message, rule))
    return Mark(path, first, last if last > first else None, message, rule)


def pick(item: Any, ways: str) -> Any:
    """The first value that is there, where `ways` is as in `start.line|row`."""
    values = (dig(item, *way.split(".")) for way in ways.split("|"))
    return next((value for value in values if value is not None), None)


def listed(value: Any, *steps: str) -> list[Any]:
    found = dig(value, *steps)
    return found if isinstance(found, list) else []


def shape(value: Any) -> str:
    """A JSON value in a few words, for an error."""
    if isinstance(value, dict):
        keys = ", ".join(sorted(map(str, value)))
        return f"an object with the keys {tail(keys, 100) or '(none)'}"
    if isinstance(value, list) and value:
        return "a list of lists" if isinstance(value[0], list) else f"a list of {shape(value[0])}"
    return "a bare value"


def sample(text: str) -> str:
    """The start of a text, for an error."""
    return repr(" ".join(text.lstrip()[:200].split())) if text.strip() else "nothing"
