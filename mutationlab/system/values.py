"""Check one value, whether it comes from a flag, the configuration file or Python."""

import json
import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

Number = TypeVar("Number", int, float)
_LARGEST = 10**12
_LONGEST_WAIT = 1e6  # Seconds. The system's timers overflow somewhere above this.


def _unexpected(wanted: str, value: object) -> ArgumentTypeError:
    return ArgumentTypeError(f"expected {wanted}, not {str(value)[:40]!r}")


def _number(
    kind: type[Number], wanted: str, fits: Callable[[float], bool]
) -> Callable[[object], Number]:
    def check(value: object) -> Number:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        try:
            number = kind(str(value))
        except ValueError:
            raise _unexpected(wanted, value) from None
        if not fits(number):
            raise _unexpected(wanted, value)
        return number

    return check


whole = _number(int, "a whole number, 0 or more", lambda n: 0 <= n <= _LARGEST)
positive = _number(int, "a whole number, 1 or more", lambda n: 1 <= n <= _LARGEST)
distance = _number(int, "a whole number from 0 to 1000", lambda n: 0 <= n <= 1000)
amount = _number(float, "a number, 0 or more", lambda n: n >= 0)
rate = _number(float, "a number from 0 to 1", lambda n: 0 <= n <= 1)
_wait = _number(float, "a number of seconds above 0", lambda n: n > 0)


def seconds(value: object) -> float:
    return min(_wait(value), _LONGEST_WAIT)


def count_or_all(value: object) -> int | str:
    return str(value) if value in ("all", "auto") else whole(value)


def text(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def path(value: object) -> Path:
    return Path(text(value))


def one_of(*words: str) -> Callable[[object], str]:
    def check(value: object) -> str:
        if value not in words:
            raise _unexpected(" or ".join(words), value)
        return str(value)

    return check


def names(value: object) -> list[str]:
    """Text is split at commas. A path is one name."""
    if isinstance(value, os.PathLike):
        return [text(value)]
    found = [name.strip() for name in str(value).split(",") if name.strip()]
    if not found:
        raise ArgumentTypeError("expected names, with commas between them")
    return found


def shard(value: object) -> tuple[int, int]:
    """I/N, or the pair (I, N)."""
    typed = "/".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", typed)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise _unexpected("I/N with I from 1 to N, such as 1/3", typed)
    return int(match[1]), int(match[2])


def body_fields(value: object) -> dict[str, Any]:
    """A table, a JSON object, or KEY=VALUE where the value is JSON or else plain text."""
    if isinstance(value, Mapping):
        if not _is_json(dict(value)):
            raise ArgumentTypeError("expected a table of values that JSON can hold")
        return dict(value)
    typed = str(value)
    name, equals, rest = typed.partition("=")
    fields: Any = None
    if typed.lstrip().startswith("{"):
        fields = _json_or_text(typed)
    elif name and equals:
        fields = _json_or_text(rest)
        for step in reversed(name.split(".")):
            fields = {step: fields}
    if not isinstance(fields, dict):
        raise ArgumentTypeError("expected KEY=VALUE or a JSON object")
    return fields


def _json_or_text(typed: str) -> Any:
    try:
        value = json.loads(typed)
    except (ValueError, RecursionError):
        return typed
    return value if _is_json(value) else typed


def _is_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        return False
    return True
