"""Hashes of what a reviewer reads besides its code: the files that it names, and its data.

Some of these are outputs, such as a log or a cache. Nothing here can tell which, so the runner
stops watching one that changes while the reviewer works.
"""

import contextlib
import dis
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

from mutationlab.reviewers.fingerprint import bodies_in, constructor_arguments, text_of
from mutationlab.system.arguments import value_of
from mutationlab.system.files import sha256
from mutationlab.system.redaction import redact

_LARGEST_FILE = 16_000_000  # Of a larger one, the start and the size stand for all of it.
_DEEPEST = 6
_PLAIN = (str, bytes, int, float, type(None))
_NOT_THE_USERS = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]))


def of_command(file_words: Mapping[str, str]) -> dict[str, str]:
    """`file_words` map each word that names a file to its absolute form."""
    found = {}
    for word, absolute in file_words.items():
        with contextlib.suppress(OSError), open(value_of(absolute), "rb") as file:
            start = file.read(_LARGEST_FILE).replace(b"\r\n", b"\n")
            rest = max(0, os.fstat(file.fileno()).st_size - _LARGEST_FILE)
            found[redact(value_of(word))] = sha256(b"%d %s" % (rest, start))[:16]
    return found


def of_function(function: Any) -> dict[str, str]:
    """Everything that it reaches by name, through the user's own functions, classes and modules."""
    texts: dict[str, str] = {}
    reached, seen = [("", function)], set()
    for name, value in reached:
        if id(value) not in seen:  # `reached` keeps each value alive, so no id is used twice.
            seen.add(id(value))
            reached += _named_by(name, value)
        try:
            text = _described(value, _DEEPEST)
        except RuntimeError:  # Another thread is changing it, so it is no setting.
            text = os.urandom(8).hex()
        if name and text:
            texts[name] = texts.get(name, "") + text
    return {
        name: sha256(redact(text).encode(errors="replace"))[:16] for name, text in texts.items()
    }


def _named_by(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, partial):
        yield from (("", value.func), ("its arguments", value.args), *value.keywords.items())
    elif isinstance(value, MethodType):
        yield from (("", value.__func__), ("", value.__self__))
    elif isinstance(value, FunctionType) and _is_the_users(value):
        yield from _named_by_function(value)
    elif isinstance(value, type) and _is_the_users(value):
        yield from (("", base) for base in value.__bases__)
        members = (item for item in vars(value).items() if not item[0].startswith("__"))
        yield from ((key, getattr(member, "__func__", member)) for key, member in members)
        yield from (("", vars(value).get(key)) for key in ("__init__", "__call__"))
    elif isinstance(value, list | tuple | dict):
        items = list(value.values() if isinstance(value, dict) else value)
        yield from ((name, item) for item in items if isinstance(item, FunctionType))
    elif _is_the_users(type(value)):
        yield from (("", type(value)), *constructor_arguments(value).items())


def _named_by_function(function: FunctionType) -> Iterator[tuple[str, Any]]:
    code = function.__code__
    names = sorted({name for body in bodies_in(code) for name in body.co_names if name[:2] != "__"})
    for name in (name for name in names if name in function.__globals__):
        value = function.__globals__[name]
        yield name, value
        if isinstance(value, ModuleType) and _is_the_users(value):  # As in `helpers.PATTERNS`.
            yield from ((f"{name}.{key}", vars(value)[key]) for key in names if key in vars(value))
    yield from _imported_inside(function)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is empty.
            yield name, cell.cell_contents
    yield f"the defaults of {function.__name__}", (function.__defaults__, function.__kwdefaults__)


def _imported_inside(function: FunctionType) -> Iterator[tuple[str, bytes]]:
    """The text of the user's modules that it imports only when it is called."""
    steps = (step for body in bodies_in(function.__code__) for step in dis.get_instructions(body))
    names = {step.argval.partition(".")[0] for step in steps if step.opname == "IMPORT_NAME"}
    for name in sorted(names - sys.stdlib_module_names):
        with contextlib.suppress(ImportError, OSError, ValueError):
            spec = importlib.util.find_spec(name)
            if spec and spec.origin and _is_the_users_file(spec.origin):
                yield name, Path(spec.origin).read_bytes().replace(b"\r\n", b"\n")


def _is_the_users(code: FunctionType | type | ModuleType) -> bool:
    """False for the standard library, an installed package and mutationlab itself."""
    name = code.__name__ if isinstance(code, ModuleType) else str(code.__module__)
    if name.partition(".")[0] in sys.stdlib_module_names:
        return False
    return _is_the_users_file(getattr(sys.modules.get(name), "__file__", None) or "")


def _is_the_users_file(file: str) -> bool:
    return not any(file.startswith(folder + os.sep) for folder in _NOT_THE_USERS)


def _described(value: Any, depth: int) -> str:
    """The same text in every process, and none for a value that has no such text."""
    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, PurePath):
        return value.name  # Its folder differs between machines.
    if isinstance(value, re.Pattern):
        return repr((value.pattern, value.flags))
    if isinstance(value, FunctionType | type):
        return _source_of(value) if _is_the_users(value) else ""
    if not depth or not isinstance(value, list | tuple | set | frozenset | dict):
        return ""
    items = [
        _described(each, depth - 1)
        for each in (value.items() if isinstance(value, dict) else value)
    ]
    return repr(items if isinstance(value, list | tuple) else sorted(items))


@lru_cache(maxsize=1024)
def _source_of(code: FunctionType | type) -> str:
    return text_of(code).replace("\r\n", "\n")
