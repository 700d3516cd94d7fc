"""What a journal records of its reviewer, so that a changed one inherits no score.

Its identity is what the user typed. Its inputs are hashes of what stands behind that: the program,
the files that it names and the code beside a script.
"""

import ast
import contextlib
import inspect
import itertools
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType
from typing import Any

from mutationlab.languages import is_code
from mutationlab.llm.client import merged
from mutationlab.options import OnResume, ReviewerOptions
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.store.journal import CODE, PROGRAM
from mutationlab.system.files import canonical, sha256
from mutationlab.system.process import value_of
from mutationlab.system.sourcetext import parse_quietly
from mutationlab.system.words import redact

_SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".ps1")
_MOST_IN_A_FOLDER = 1000
_LARGEST_FILE = 16_000_000  # Of a larger one, the start and the size stand for all of it.


def of(backend: ReviewerBackend, options: ReviewerOptions, instructions: str) -> dict[str, Any]:
    # A prompt counts by its text and not its file, and a body may hold a key.
    body = redact(canonical(body_of(options)).decode())
    recorded = vars(options) | {"prompt": instructions, "body": body}
    recorded["sandbox"] = options.sandbox or "auto"
    fixed = {
        option.name: recorded[option.name]
        for option in options.declared()
        if option.on_resume is OnResume.FIXED and backend.kind in option.reviewers
    }
    return {"kind": backend.kind, **backend.identity(), **fixed}


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """What sets two identities apart."""
    if one["kind"] != other["kind"]:
        return ["kind"]
    return [name for name in sorted({*one, *other}) if one.get(name) != other.get(name)]


def body_of(options: ReviewerOptions) -> dict[str, Any]:
    body: dict[str, Any] = {}
    for fields in options.body:
        body = merged(body, fields, keep_nulls=True)
    return body


def inputs_of_command(
    words: Sequence[str], program: Path, named: Mapping[str, Path]
) -> dict[str, str]:
    """`named` has the files that the command's words name."""
    typed = words[0]
    files = {name: path for name, path in named.items() if os.access(path, os.R_OK)}
    if os.path.dirname(typed) and _is_script(program):  # The user's own, and no installed tool.
        files[typed] = program
    scripts = {name: path for name, path in files.items() if _is_script(path)}
    for name, path in list(scripts.items()):
        for near, file in files_beside(path).items():
            group = scripts if _is_script(file) else files
            group[(PurePath(name).parent / near).as_posix()] = file
    for word in words[1:]:  # Such as a folder of rules. Any other path is one in the batch.
        if os.path.isabs(folder := value_of(word)) and os.path.isdir(folder):
            files |= {f"{folder}/{name}": Path(folder, name) for name in _if_few(Path(folder))}
    installed = [_file_text(program)]
    if _is_script(program):
        # A launcher's first line names its interpreter's folder, which differs between machines.
        installed = [re.sub(rb"\A#!.*", b"", _content(program))]
        installed += map(_content, _code_beside(program).values())
    installed += _packages_behind(words, program)
    return {
        **{redact(name): _hash([_file_text(path)]) for name, path in (files | scripts).items()},
        CODE: _hash(map(_content, scripts.values())),
        PROGRAM: _hash(installed),
    }


def _if_few(folder: Path) -> list[str]:
    """A larger folder is no setting, and would swell the journal."""
    found = list(itertools.islice(folder.rglob("*"), _MOST_IN_A_FOLDER + 1))
    names = (each.relative_to(folder).as_posix() for each in found if os.path.isfile(each))
    return [n for n in names if not n.endswith(".pyc")] if len(found) <= _MOST_IN_A_FOLDER else []


def _packages_behind(words: Sequence[str], program: Path) -> Iterator[bytes]:
    """What a launcher or `python -m` starts can change while they stay the same."""
    real = program.resolve()
    if "node_modules" in real.parts:
        yield from (_content(folder / "package.json") for folder in real.parents[:2])
    modules = [name for flag, name in itertools.pairwise(words[:3]) if flag == "-m"]
    if _is_script(program):
        modules += re.findall(r"(?m)^\s*from (\w+)", _content(program).decode(errors="replace"))
    prefixes = dict.fromkeys(each.parent.parent for each in (program, real))
    folders = [lib for prefix in prefixes for lib in sorted(prefix.glob("lib/python*/*-packages"))]
    folders += map(Path, filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    for top in (re.sub(r"\W.*", "", name) for name in modules):
        for folder in folders if top not in ("", "mutationlab") else ():
            yield from (each.name.encode() for each in sorted(folder.glob(f"{top}-*.dist-info")))
            files = [*folder.glob(f"{top}.py"), *sorted(folder.glob(f"{top}/**/*.py"))]
            yield from map(_content, files)


def inputs_of_function(function: Any) -> dict[str, str]:
    """Its text, the user's functions and plain values that it names, and the code beside it.

    Its own file is not hashed whole, since that often holds other reviewers, or the program that
    runs them.
    """
    home = str(getattr(getattr(function, "func", function), "__module__", ""))
    code: list[FunctionType | type] = []
    values: dict[str, list[str]] = {}

    def as_json(value: Any) -> Any:
        """Notes the user's functions and classes on the way."""
        if isinstance(value, FunctionType | type) and _is_the_users(value, home):
            if value not in code:
                code.append(value)
            return _hash([_source_of(value)])
        return _plain_form(value, home)

    def note(name: str, value: Any) -> None:
        # One that holds itself, cannot be sorted or is being changed is no setting.
        with contextlib.suppress(TypeError, ValueError, RuntimeError):
            text = json.dumps(value, default=as_json, skipkeys=True, sort_keys=True)
            values.setdefault(name, []).append(redact(text))

    parts = _plain_form(function, home)
    for name, value in parts.items() if isinstance(parts, dict) else [("its function", function)]:
        note(name, value)
    for each in code:  # It grows meanwhile.
        for name, value in _named_by(each):
            note(name, value)
    file = getattr(sys.modules.get(home), "__file__", None)
    beside = _code_beside(Path(file)) if file else {}
    return {
        **{name: _hash(map(str.encode, texts)) for name, texts in values.items()},
        **{name: _hash([_content(path)]) for name, path in beside.items()},
        CODE: _hash([*map(_source_of, code[:1]), *map(_content, beside.values())]),
    }


def _plain_form(value: Any, home: str) -> Any:
    """What is the same in every process. Of an object, that is what it was made with."""
    if isinstance(value, MethodType):
        owner = _plain_form(value.__self__, home)
        return {"its function": value.__func__, **(owner if isinstance(owner, dict) else {})}
    if isinstance(value, partial):
        return {"its function": value.func, "its arguments": value.args, **value.keywords}
    if hasattr(type(value), "cache_info"):  # From `functools.cache`.
        return {"its function": value.__wrapped__}
    if isinstance(value, PurePath):
        return value.name  # Its folder differs between machines.
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, re.Pattern | bytes):
        return repr((getattr(value, "pattern", value), getattr(value, "flags", 0)))
    if isinstance(value, FunctionType | type) or not _is_the_users(type(value), home):
        return None
    init = getattr(type(value).__init__, "__code__", None)
    names = init.co_varnames[1 : init.co_argcount + init.co_kwonlyargcount] if init else ()
    kept = getattr(value, "__dict__", {})
    return {"its class": type(value), **{name: kept.get(name) for name in names}}


def _named_by(code: FunctionType | type) -> Iterator[tuple[str, Any]]:
    if isinstance(code, type):
        yield f"the bases of {code.__name__}", code.__bases__
        for name, member in vars(code).items():
            if isinstance(member, FunctionType) or not name.startswith("__"):
                yield name, getattr(member, "__func__", member)
        return
    names = {name for body in _bodies(code.__code__) for name in body.co_names if name[:2] != "__"}
    yield from ((name, code.__globals__[name]) for name in sorted(names & code.__globals__.keys()))
    for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is empty.
            yield name, cell.cell_contents
    yield f"the defaults of {code.__name__}", (code.__defaults__, code.__kwdefaults__)


def _bodies(code: CodeType) -> list[CodeType]:
    found = [code]
    for each in found:
        found += (constant for constant in each.co_consts if isinstance(constant, CodeType))
    return found


@lru_cache(maxsize=1024)
def _source_of(code: FunctionType | type) -> bytes:
    try:
        text = inspect.getsource(code)
    except (OSError, TypeError):  # Typed at a prompt.
        bodies = _bodies(code.__code__) if isinstance(code, FunctionType) else ()
        constants = (c for body in bodies for c in body.co_consts if not isinstance(c, CodeType))
        text = repr([[(b.co_code, b.co_names) for b in bodies], sorted(map(str, constants))])
    return text.encode(errors="replace")


def _is_the_users(code: FunctionType | type, home: str) -> bool:
    """`home` is the reviewer's own module, whose package counts even if it is installed."""
    package = str(code.__module__).partition(".")[0]
    if package == "mutationlab" or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(code.__module__), "__file__", None) or ""
    return package == home.partition(".")[0] or not _is_installed(Path(file))


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _code_beside(script: Path) -> dict[str, Path]:
    """The scripts that it imports or names, and so on, by their paths from its folder.

    Not all code in that folder: a script often stands among the sources that it reviews.
    """
    found = [script.resolve()]
    for file in found:
        for path in (*_imported_by(file, found[0].parent), *_mentioned_by(file)):
            if os.path.isfile(path) and path.resolve() not in found and _is_script(path):
                found.append(path.resolve())
    return {Path(os.path.relpath(path, found[0].parent)).as_posix(): path for path in found[1:]}


def files_beside(script: Path) -> dict[str, Path]:
    """The code beside a script, and the other files in its folder that this code names."""
    if not _is_script(script):
        return {}
    code, home = _code_beside(script), script.resolve().parent
    texts = (_content(file).decode(errors="replace") for file in (script, *code.values()))
    words = {word.lstrip("/") for text in texts for word in re.findall(r"[\w./-]+", text)}
    data = (word for word in sorted(words) if ".." not in word and os.path.isfile(home / word))
    return {word: home / word for word in data if not is_code(word)} | code


def _imported_by(file: Path, home: Path) -> Iterator[Path]:
    """Where its Python imports would be, if they are the user's."""
    try:
        tree = parse_quietly(_content(file))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    above = next((each for each in file.parents if not (each / "__init__.py").exists()), home)
    roots = [root for root in (home, above) if not _is_installed(root)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for folder in file.parents[level - 1 : level] if level else roots:
                for alias in node.names:
                    yield from _module_files(folder, f"{module}.{alias.name}".strip("."))


def _module_files(folder: Path, dotted: str) -> Iterator[Path]:
    for part in dotted.split(".") if dotted.partition(".")[0] != "mutationlab" else ():
        yield from (folder / f"{part}.py", folder / part / "__init__.py")
        folder /= part


def _mentioned_by(file: Path) -> Iterator[Path]:
    """As in `. "$here/lib.sh"` or `require("./lib")`. In Python, such a word is mostly data."""
    text = "" if file.suffix == ".py" else _content(file).decode(errors="replace")
    for word in sorted(set(re.findall(r"[\w./-]+", text))):
        for name in (word.lstrip("/"), word.partition("/")[2]):
            if name.endswith(_SCRIPT_SUFFIXES) or "/" in word:
                yield from (file.parent / name, file.parent / f"{name}{file.suffix}")


def _is_script(path: Path) -> bool:
    return path.suffix in _SCRIPT_SUFFIXES or _content(path, 2) == b"#!"


def _content(path: Path, limit: int = _LARGEST_FILE) -> bytes:
    """Empty for a file that cannot be read, as a program may be."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(limit).replace(b"\r\n", b"\n")
    return b""


def _file_text(path: Path) -> bytes:
    size = path.stat().st_size if path.exists() else 0
    return b"%d %s" % (max(0, size - _LARGEST_FILE), _content(path))


def _hash(parts: Iterable[bytes]) -> str:
    return sha256(b"\0".join(parts))[:16]
