"""JSON from outside: NaN, absurd numbers and bottomless nesting are refused, quickly."""

import json
from typing import Any, NoReturn

_MAX_DIGITS = 30


class InvalidJson(ValueError):
    """Shaped like JSON, but nothing that a working program would send."""


def _constant(word: str) -> NoReturn:
    raise InvalidJson(f"{word} is not JSON")


def _integer(digits: str) -> int:
    if len(digits) > _MAX_DIGITS:
        raise InvalidJson(f"a number of {len(digits):,} digits")
    return int(digits)


# Not strict: models put raw line breaks inside strings.
_DECODER = json.JSONDecoder(parse_constant=_constant, parse_int=_integer, strict=False)


def value_at(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and where it ends. Raises ValueError."""
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError:
        raise InvalidJson("nested too deeply") from None


def loads(text: str) -> Any:
    whole = text.strip()
    value, end = value_at(whole, 0)
    if end < len(whole):
        raise json.JSONDecodeError("Extra data", whole, end)
    return value


def dig(value: Any, *steps: str | int) -> Any:
    """Follow keys and indexes. None where the value has another shape."""
    for step in steps:
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, dict) else None
        else:
            value = value[step] if isinstance(value, list) and step < len(value) else None
    return value
