"""The one subprocess runner: bounded in time and output, and it leaves no child behind."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mutationlab.errors import MutationLabError
from mutationlab.system.files import cause
from mutationlab.system.pool import POLL_SECONDS, check_stop

MAX_OUTPUT = 16 * 1024 * 1024
_TAIL_BYTES = 64 * 1024
_DRAIN_SECONDS = 1.0
# Its input ends when we do, even by kill -9. It then ends the program's group.
_GUARD = 'read -r nothing; kill -s KILL -- "-$0" 2>/dev/null'
_SHELL_WORDS = frozenset({"|", "||", "&&", ">", ">>", "<", "2>&1"})


@dataclass(frozen=True)
class ProcessResult:
    code: int
    out: bytes
    err: bytes  # Only its end.
    seconds: float
    timed_out: bool = False
    overflowed: bool = False
    isolated: bool = False  # It ran in a sandbox.


def split(command: str) -> list[str]:
    """A command's words. No shell runs it, so shell operators are refused, not passed on."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape = ""
    try:
        words = list(lexer)
    except ValueError as error:
        raise MutationLabError(f"cannot read the command {command!r}: {error}") from None
    if not words:
        raise MutationLabError("the command is empty")
    for word in sorted(_SHELL_WORDS.intersection(words)):
        if f" {word} " in f"{command} ":
            raise MutationLabError(f"no shell runs a command, so {word} needs sh -c '...'")
    return words


def find_program(name: str, needed_for: str = "") -> str:
    """The program's absolute path. Links stay, since a virtual environment's python is one."""
    found = shutil.which(name)
    if found is None:
        purpose = f", and {needed_for} needs it" if needed_for else ""
        raise MutationLabError(f"{name}: no such program on PATH, or not executable{purpose}")
    return os.path.abspath(found)


def environment(folder: Path) -> dict[str, str]:
    """Our environment for a program that runs in `folder`, less what tells where we stand."""
    hidden = ("OLDPWD", "_", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in hidden and not name.startswith("MUTATIONLAB_")
    }
    return kept | {"PWD": str(folder)}


def run(
    argv: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
    limit: int = MAX_OUTPUT,
    merge: bool = False,
) -> ProcessResult:
    """Run a program to its end, its timeout, or `limit` bytes on either output.

    `merge` sends standard error into `out`. A program that cannot start is a MutationLabError.
    """
    started = time.monotonic()
    try:
        child = subprocess.Popen(
            argv,
            bufsize=0,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge else subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise MutationLabError(f"cannot start {argv[0]}: {cause(error)}") from None
    out, err = bytearray(), bytearray()
    wake = threading.Event()

    def collect(pipe: IO[bytes], into: bytearray) -> None:
        with pipe:
            while chunk := pipe.read(65536):
                into += chunk
                if len(into) > limit:
                    wake.set()
                    return

    def feed(pipe: IO[bytes]) -> None:
        rest = memoryview(stdin)
        with contextlib.suppress(OSError), pipe:
            while rest:
                rest = rest[pipe.write(rest[:65536]) :]

    def watch() -> None:
        child.wait()
        wake.set()

    timed_out = False
    readers: list[threading.Thread] = []
    guard = None
    try:
        if timeout is not None and sys.platform != "win32":
            words = ["/bin/sh", "-c", _GUARD, str(child.pid)]
            guard = subprocess.Popen(words, stdin=subprocess.PIPE, start_new_session=True)
        pipes = ((child.stdout, out), (child.stderr, err))
        readers = [_start(collect, pipe, into) for pipe, into in pipes if pipe]
        _start(feed, child.stdin)
        _start(watch)
        while not timed_out and not wake.wait(POLL_SECONDS):
            check_stop()
            timed_out = timeout is not None and time.monotonic() - started > timeout
        seconds = time.monotonic() - started
        if child.returncode is not None:
            _drain(readers)
    finally:
        _kill_tree(child)
        if guard:
            guard.kill()
            guard.communicate()
    _drain(readers)
    tail, overflowed = bytes(err[-_TAIL_BYTES:]), max(len(out), len(err)) > limit
    return ProcessResult(child.wait(), bytes(out[:limit]), tail, seconds, timed_out, overflowed)


def _start(target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread


def _drain(readers: list[threading.Thread]) -> None:
    """Wait only briefly, since a child in the background can hold a pipe open for ever."""
    deadline = time.monotonic() + _DRAIN_SECONDS
    for reader in readers:
        reader.join(max(0.0, deadline - time.monotonic()))


def _kill_tree(child: subprocess.Popen[bytes]) -> None:
    alive = child.returncode is None
    if sys.platform == "win32":
        if alive:
            command = ["taskkill", "/F", "/T", "/PID", str(child.pid)]
            subprocess.run(command, capture_output=True, check=False)
            child.kill()
    else:
        # Agents start their tools in groups of their own, which the group's signal would miss.
        for pid in _family(child.pid)[::-1] if alive else [child.pid]:
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)


def _family(root: int) -> list[int]:
    """A process and all below it."""
    found, parents = [root], _parents()
    for above in found:
        found += [pid for pid, parent in parents if parent == above and pid not in found]
    return found


def _parents() -> list[tuple[int, int]]:
    pairs = []
    for stat in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            fields = (stat / "stat").read_bytes().rpartition(b")")[2].split()
            pairs.append((int(stat.name), int(fields[1])))
    if not pairs and shutil.which("ps"):
        table = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, check=False)
        pairs = [(int(a), int(b)) for a, b in map(bytes.split, table.stdout.splitlines())]
    return pairs


def anchor(words: Sequence[str], keep: Collection[str] = ()) -> list[str]:
    """Make the program, and each word that names a file here and is not in `keep`, absolute."""
    files = named_files(words)
    rest = (word if os.path.normpath(word) in keep else files.get(word, word) for word in words[1:])
    return [find_program(words[0]), *rest]


def value_of(word: str) -> str:
    """`FILE` for `--config=FILE`. A word that is no long option stands for itself."""
    return word.partition("=")[2] if word.startswith("--") else word


def named_files(words: Sequence[str]) -> dict[str, str]:
    """The words that name a regular file, alone or as in `--config=FILE`, made absolute."""
    found = {}
    for word in words[1:]:
        if os.path.isfile(value := value_of(word)):
            found[word] = word.removesuffix(value) + os.path.abspath(value)
    return found
