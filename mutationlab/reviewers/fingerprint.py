"""A hash of a reviewer's code, so that an edited reviewer does not inherit the old one's score.

Journals hold this hash, so it must never change for the same code. What else is to be watched
belongs in inputs.py.
"""

import contextlib
import inspect
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from types import CodeType, FunctionType
from typing import Any

from mutationlab.system.arguments import value_of
from mutationlab.system.files import sha256

# Not every file that a command names: it may also write one, such as a log.
_SCRIPTS_AND_SETTINGS = (
    *(".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".ps1"),
    *(".toml", ".yml", ".yaml", ".cfg", ".ini", ".md", "rc"),
)
# Whole numbers, flags and containers are often counters, switches and caches.
_STEADY = (str, float, PurePath)


def of_command(words: Iterable[str]) -> str | None:
    files = (Path(value_of(word)) for word in words)
    return _hashed(file.read_bytes() for file in files if _is_watched(file))


def _is_watched(file: Path) -> bool:
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as opened:  # An installed tool's launcher differs between machines.
        is_script = opened.read(2) == b"#!" and file.parent.name not in ("bin", "shims", "Scripts")
    return is_script or file.name.endswith(_SCRIPTS_AND_SETTINGS)


def of_function(function: Any) -> str | None:
    """What it was set up with, its text, and what that names in its own module."""
    given = [*getattr(function, "args", ()), *getattr(function, "keywords", {}).values()]
    parts = [repr(value) for value in given if isinstance(value, (*_STEADY, int))]
    own = getattr(function, "func", function)  # Through a partial.
    own = getattr(own, "__self__", own)
    if not isinstance(own, FunctionType | type):
        parts += _constructor_settings(own)
        own = type(own)
    found = [own]
    for each in found:
        parts.append(text_of(each))
        for value in _used_by(each):
            is_code = isinstance(value, FunctionType | type)
            if is_code and value.__module__ == own.__module__ and value not in found:
                found.append(value)
            elif isinstance(value, _STEADY):
                parts.append(repr(value))
    return _hashed(part.encode(errors="replace") for part in parts)


def _constructor_settings(reviewer: object) -> list[str]:
    values = constructor_arguments(reviewer).values()
    return [repr(value) for value in values if isinstance(value, (*_STEADY, bool))]


def constructor_arguments(reviewer: object) -> dict[str, Any]:
    """Those that an object keeps under their own names."""
    code = getattr(type(reviewer).__init__, "__code__", None)
    names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount] if code else ()
    return {name: getattr(reviewer, "__dict__", {}).get(name) for name in names}


def text_of(code: FunctionType | type) -> str:
    try:
        return inspect.getsource(code)
    except (OSError, TypeError):  # Typed at a prompt, or built in.
        bodies = bodies_in(code.__code__) if isinstance(code, FunctionType) else ()
        constants = (c for body in bodies for c in body.co_consts if not isinstance(c, CodeType))
        return repr([(body.co_code, body.co_names) for body in bodies]) + repr(
            sorted(map(str, constants))
        )


def bodies_in(code: CodeType) -> list[CodeType]:
    found = [code]
    for each in found:
        found += (constant for constant in each.co_consts if isinstance(constant, CodeType))
    return found


def _used_by(code: FunctionType | type) -> Iterator[Any]:
    if isinstance(code, type):
        yield from code.__bases__
        members = (getattr(member, "__func__", member) for member in vars(code).values())
        yield from (member for member in members if isinstance(member, FunctionType))
        return
    names = sorted({name for body in bodies_in(code.__code__) for name in body.co_names})
    for name in (name for name in names if not name.startswith("__")):
        value = code.__globals__.get(name)
        yield repr(value) if name.isupper() and type(value) is int else value
    for cell in code.__closure__ or ():
        with contextlib.suppress(ValueError):
            yield cell.cell_contents


def _hashed(parts: Iterable[bytes]) -> str | None:
    whole = b"\0".join(parts).replace(b"\r\n", b"\n")
    return sha256(whole)[:16] if whole else None
