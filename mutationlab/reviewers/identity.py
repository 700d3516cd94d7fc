"""What a journal records of its reviewer, and whether another reviewer is the same one."""

import contextlib
import dis
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from mutationlab.llm.client import merged
from mutationlab.options import OnResume, ReviewerOptions
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.system.files import canonical, sha256
from mutationlab.system.process import value_of
from mutationlab.system.redact import redact

# A hash of a reviewer's code, so that an edited reviewer does not inherit the old one's score.
#
# Journals hold this hash, so it must never change for the same code. What else is to be watched
# belongs in inputs.py.

# Not every file that a command names: it may also write one, such as a log.
_SCRIPTS_AND_SETTINGS = (
    *(".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".ps1"),
    *(".toml", ".yml", ".yaml", ".cfg", ".ini", ".md", "rc"),
)
# Whole numbers, flags and containers are often counters, switches and caches.
_STEADY = (str, float, PurePath)


def code_of_command(words: Iterable[str]) -> str | None:
    files = (Path(value_of(word)) for word in words)
    return _hashed(file.read_bytes() for file in files if _is_watched(file))


def _is_watched(file: Path) -> bool:
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as opened:  # An installed tool's launcher differs between machines.
        is_script = opened.read(2) == b"#!" and file.parent.name not in ("bin", "shims", "Scripts")
    return is_script or file.name.endswith(_SCRIPTS_AND_SETTINGS)


def code_of_function(function: Any) -> str | None:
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


# Hashes of what a reviewer reads besides its code: the files that it names, and its data.
#
# Some of these are outputs, such as a log or a cache. Nothing here can tell which, so the runner
# stops watching one that changes while the reviewer works.

_LARGEST_FILE = 16_000_000  # Of a larger one, the start and the size stand for all of it.
_DEEPEST = 6
_PLAIN = (str, bytes, int, float, type(None))
_NOT_THE_USERS = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]))


def inputs_of_command(file_words: Mapping[str, str]) -> dict[str, str]:
    """`file_words` map each word that names a file to its absolute form."""
    found = {}
    for word, absolute in file_words.items():
        with contextlib.suppress(OSError), open(value_of(absolute), "rb") as file:
            start = file.read(_LARGEST_FILE).replace(b"\r\n", b"\n")
            rest = max(0, os.fstat(file.fileno()).st_size - _LARGEST_FILE)
            found[redact(value_of(word))] = sha256(b"%d %s" % (rest, start))[:16]
    return found


def inputs_of_function(function: Any) -> dict[str, str]:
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


def of(backend: ReviewerBackend, options: ReviewerOptions, instructions: str) -> dict[str, Any]:
    fixed = _fixed_options(backend.kind, options, instructions)
    return {"kind": backend.kind, **backend.identity(), **fixed}


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """What sets two reviewers apart."""
    if one["kind"] != other["kind"]:
        return ["kind"]
    return [name for name in sorted({*one, *other}) if one.get(name) != other.get(name)]


def body_of(options: ReviewerOptions) -> dict[str, Any]:
    body: dict[str, Any] = {}
    for fields in options.body:
        body = merged(body, fields, keep_nulls=True)
    return body


def _fixed_options(kind: str, options: ReviewerOptions, instructions: str) -> dict[str, Any]:
    # A prompt counts by its text and not its file, and a body may hold a key.
    recorded = vars(options) | {
        "prompt": instructions,
        "body": redact(canonical(body_of(options)).decode()),
    }
    return {
        option.name: recorded[option.name]
        for option in options.declared()
        if option.on_resume is OnResume.FIXED and kind in option.reviewers
    }
