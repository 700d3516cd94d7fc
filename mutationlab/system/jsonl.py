"""An append-only file of JSON lines that survives a kill, a torn line and a full disk."""

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from mutationlab.errors import MutationLabError
from mutationlab.system.files import canonical, cause

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int, on: bool) -> None:
        os.lseek(descriptor, 2**31 - 2, os.SEEK_SET)  # Past the data, so that readers still can.
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if on else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int, on: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if on else fcntl.LOCK_UN)


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def read(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object. A broken last line is a write that was cut short."""
    broken = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            if broken:
                raise MutationLabError(f"{path}:{broken}: damaged line; remove it to go on")
            if (value := _parsed(line)) is None:
                broken = number
            else:
                yield number, value


class Appender:
    """Holds the file's lock, which the system frees however the process ends."""

    def __init__(self, path: Path, *, private: bool = False, patience: float = 0) -> None:
        """`patience` is how many seconds to wait for the lock."""
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
        self._descriptor = os.open(path, flags, 0o600 if private else 0o666)
        self._may_be_torn = True
        deadline = time.monotonic() + patience
        while True:
            with contextlib.suppress(OSError):
                _lock(self._descriptor, True)
                return
            if time.monotonic() >= deadline:
                os.close(self._descriptor)
                raise MutationLabError(f"{path}: another process is writing it; let it end")
            time.sleep(0.01)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            _lock(self._descriptor, False)
        os.close(self._descriptor)

    def clear(self) -> None:
        os.ftruncate(self._descriptor, 0)

    def append(self, value: object, *, sync: bool = True) -> None:
        line = canonical(value) + b"\n"
        if self._may_be_torn:
            line = self._mend_end() + line
        self._may_be_torn = True  # Until the whole line is written.
        try:
            rest = memoryview(line)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
            if sync:
                os.fsync(self._descriptor)
        except OSError as error:
            raise MutationLabError(
                f"cannot write {self.path}: {cause(error)}; "
                "finished work is kept, so make room and run the same command again"
            ) from None
        self._may_be_torn = False

    def _mend_end(self) -> bytes:
        """Cut off a torn last line. The result is the line break that a whole one may lack."""
        start = end = 0
        last = b""
        with self.path.open("rb") as file:
            for line in file:
                if line.strip():
                    start, last = end, line
                end += len(line)
        kept = b"" if _parsed(last) is None else last
        os.ftruncate(self._descriptor, start + len(kept))
        return b"\n" if kept and not kept.endswith(b"\n") else b""
