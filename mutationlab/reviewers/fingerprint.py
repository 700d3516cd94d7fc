"""A hash of a reviewer's code, so that an edited reviewer does not inherit the old one's score."""

import contextlib
import inspect
import os
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any

from mutationlab.system.files import sha256

# Not every file that a command names: it may also write one, such as a log.
_SCRIPTS_AND_SETTINGS = (
    *(".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".ps1"),
    *(".toml", ".yml", ".yaml", ".cfg", ".ini", "rc"),
)


def of_command(words: Iterable[str]) -> str | None:
    files = (word.partition("=")[2] if word.startswith("--") else word for word in words)
    return _hashed(name for name in files if name.endswith(_SCRIPTS_AND_SETTINGS))


def of_function(function: Any) -> str | None:
    """Its file, its own text, and the plain values that it was set up with."""
    own = getattr(function, "func", function)  # Through a partial.
    code = getattr(own, "__code__", None) or getattr(type(own).__call__, "__code__", None)
    if code is None:
        return None
    try:
        text = inspect.getsource(code)  # It tells two lambdas or two notebook cells apart.
    except OSError:
        constants = [each for each in code.co_consts if isinstance(each, str | int | float)]
        text = repr((code.co_code, code.co_names, constants))
    values = [*getattr(function, "args", ()), *getattr(function, "keywords", {}).values()]
    values += getattr(getattr(own, "__self__", own), "__dict__", {}).values()
    for cell in getattr(own, "__closure__", None) or ():
        with contextlib.suppress(ValueError):
            values.append(cell.cell_contents)
    # Whole numbers and containers are left out, since they are often counters and caches.
    settings = [value for value in values if isinstance(value, str | bool | float | PurePath)]
    return _hashed([code.co_filename], f"{text}{settings}")


def _hashed(files: Iterable[str], text: str = "") -> str | None:
    found = [Path(name).read_bytes() for name in files if os.path.isfile(name)]
    found += [text.encode(errors="replace")] if text else []
    return sha256(b"\0".join(found).replace(b"\r\n", b"\n"))[:16] if found else None
