"""Read what people write, and write without ever leaving half a file."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
import tomllib
import types
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from mutationlab.errors import MutationLabError, suggest

if sys.platform != "win32":
    import fcntl

MAX_TYPED_BYTES = 1_000_000
_KINDS = {str: "text in quotes", int: "a whole number", list: "a list", bool: "true or false"}


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def canonical(value: object) -> bytes:
    """JSON that is the same bytes on every platform, for hashes and journal lines."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def pretty(value: object) -> str:
    return json.dumps(value, sort_keys=True, indent=2) + "\n"


def cause(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def realpath(path: Path | str) -> Path:
    """`Path.resolve` raises on a loop of links before Python 3.13."""
    return Path(os.path.realpath(path))


def native(text: str) -> str:
    """Text from JSON as the system takes it, also under a locale that knows only ASCII."""
    return os.fsdecode(text.encode())


def has(folder: str | Path, name: str) -> bool:
    return os.path.exists(os.path.join(folder, name))


def read_typed(path: Path) -> str:
    """A small file that a person wrote, with LF line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TYPED_BYTES + 1)
    except OSError as error:
        raise MutationLabError(f"{path}: {cause(error)}") from None
    if len(data) > MAX_TYPED_BYTES:
        raise MutationLabError(f"{path}: larger than the limit of 1 MB")
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    raise MutationLabError(f"{path}: not UTF-8 text; save it as UTF-8")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_typed(path))
    except (ValueError, RecursionError) as error:
        raise MutationLabError(f"{path}: not valid TOML: {error}") from None


def read_json(path: Path) -> Any:
    """JSON that a person wrote, where a repeated name is a slip that must not pass in silence."""

    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in pairs:
            if name in found:
                owner = f"{found['id']!r}: " if "id" in found else ""
                raise MutationLabError(f"{path}: {owner}{name!r} is given twice")
            found[name] = value
        return found

    try:
        return json.loads(read_typed(path), object_pairs_hook=table)
    except json.JSONDecodeError as error:
        raise MutationLabError(
            f"{path}:{error.lineno}: not valid JSON: {_json_hint(error)}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise MutationLabError(f"{path}: not valid JSON: {error}") from None


def _json_hint(error: json.JSONDecodeError) -> str:
    here = error.doc[error.pos : error.pos + 1]
    if "escape" in error.msg:
        return "write each backslash twice"
    if here in ("/", "#"):
        return "JSON has no comments"
    if here in ("}", "]") and error.doc[: error.pos].rstrip().endswith(","):
        return "remove the comma before the closing bracket"
    return error.msg


def check_kinds(place: object, table: Mapping[str, Any], kinds: Mapping[str, type]) -> None:
    """Refuse an unknown key in a table that a person typed, or a value of the wrong type."""
    for key, value in table.items():
        if key not in kinds:
            raise MutationLabError(f"{place}: unknown key {key!r}; {suggest(key, kinds)}")
        if type(value) is not kinds[key]:
            raise MutationLabError(f"{place}: {key} must be {_KINDS[kinds[key]]}")


def write_atomic(path: Path, data: str | bytes, *, private: bool = False) -> None:
    raw = data.encode("utf-8", "replace") if isinstance(data, str) else data
    draft = path.with_name(f".{path.name}.{uuid4().int}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            file.write(raw)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise MutationLabError(f"cannot write {path}: {cause(error)}") from None


@contextlib.contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A draft to fill, which then takes the place of an absent or empty folder, all at once."""
    place = realpath(folder)
    draft = place.with_name(f".{place.name}.{uuid4().int}.tmp")
    try:
        draft.mkdir(parents=True)
        yield draft
        with contextlib.suppress(FileNotFoundError):
            place.rmdir()
        draft.rename(place)
    except OSError as error:
        raise MutationLabError(f"cannot write {folder}: {cause(error)}") from None
    finally:
        remove_tree(draft)


def is_draft(name: str) -> bool:
    """Whether `write_atomic` left this file when it was killed."""
    return bool(re.fullmatch(r"\..+\.\d+\.tmp", name))


def write_tree(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write in name order, so that inode and time order tell nothing about any file."""
    for name in sorted(files):
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(files[name])


def list_tree(folder: Path | str, prefix: str = "") -> list[str]:
    """Every file below a folder, less the litter that tools drop. No folder holds nothing."""
    try:
        with os.scandir(folder) as found:
            entries = [e for e in found if e.name not in ("__pycache__", ".DS_Store")]
    except FileNotFoundError:
        return []
    names = []
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            names += list_tree(entry.path, f"{prefix}{entry.name}/")
        elif entry.is_file():
            names.append(prefix + entry.name)
    return sorted(names)


def read_tree(folder: Path) -> dict[str, bytes]:
    files = {}
    for name in list_tree(folder):
        with open(os.path.join(folder, name), "rb", buffering=0) as file:
            files[name] = file.readall()
    return files


def remove_tree(folder: Path) -> None:
    """Remove a folder of ours, also where a program left read-only files in it, as git does.

    `TemporaryDirectory` would do, but before Python 3.11.8 it changes modes through links.
    """
    try:
        shutil.rmtree(folder, ignore_errors=True)
        for parent, folders, files in os.walk(folder):
            for name in folders + files:
                if not os.path.islink(path := os.path.join(parent, name)):
                    with contextlib.suppress(OSError):
                        os.chmod(path, stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)
    except RecursionError:  # A program nested its folders deeper than Python can follow.
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True, check=False)


def scratch_home() -> Path:
    """All scratch folders lie in this one, so that a sandbox can hide them from each other."""
    user = 0 if sys.platform == "win32" else os.getuid()
    return realpath(tempfile.gettempdir()) / f"scratch-of-user-{user}"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private temporary folder whose name says nothing about us.

    It is locked while in use. So one with no lock was left by a killed process, and is removed.
    """
    home, folder = scratch_home(), None
    with contextlib.ExitStack() as held:
        while folder is None:  # Its last user may remove the home just as we come.
            with contextlib.suppress(FileExistsError):
                home.mkdir(0o700)
            # Without the home's lock, a new folder could be removed before it has its own.
            with contextlib.suppress(FileNotFoundError), _locked(home, wait=True):
                for other in home.glob("tmp*") if sys.platform != "win32" else ():
                    with contextlib.suppress(OSError, MutationLabError), _locked(other):
                        remove_tree(other)
                folder = held.enter_context(_locked(Path(tempfile.mkdtemp(dir=home))))
        try:
            yield folder
        finally:
            remove_tree(folder)
            if sys.platform != "win32":
                with contextlib.suppress(OSError), _locked(home, wait=True):
                    home.rmdir()


@contextlib.contextmanager
def _locked(folder: Path, wait: bool = False) -> Iterator[Path]:
    """Anyone can make a name in the temporary folder, so what counts is the folder that opens."""
    with contextlib.ExitStack() as held:
        if sys.platform != "win32":
            try:
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                held.callback(os.close, descriptor)
                facts = os.fstat(descriptor)
                if facts.st_uid != os.getuid() or facts.st_mode & stat.S_IWOTH:
                    raise PermissionError
            except FileNotFoundError:
                raise
            except OSError:
                raise MutationLabError(
                    f"{folder}: is not a private folder of yours; set TMPDIR to another folder"
                ) from None
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.path.samestat(facts, folder.lstat()):
                raise FileNotFoundError(folder)
        yield folder


def load_file(path: Path) -> types.ModuleType:
    """Run a file as a module. It is compiled here, so no bytecode lands in the user's folder."""
    name = f"_loaded_{sha256(bytes(path.resolve()))[:12]}"
    module = types.ModuleType(name)
    module.__file__ = str(path.resolve())
    sys.modules[name] = module  # Dataclasses look their module up by name.
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise MutationLabError(f"cannot load {path}: {describe(error)}") from None
    return module


def describe(error: BaseException) -> str:
    """An exception from the user's code, on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")
