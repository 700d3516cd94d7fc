"""Scratch copies of the project: one that its tests use again, and a fresh one for a witness."""

import contextlib
import multiprocessing.util
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from mutationlab.proving.snapshot import Snapshot, Suite
from mutationlab.store.batches import Files
from mutationlab.system import process
from mutationlab.system.files import real, remove_tree


class _Copy:
    """One worker's scratch copy, put back as it was before each run."""

    def __init__(self, project: Snapshot, name: str) -> None:
        top = Path(tempfile.mkdtemp()).resolve()
        # Unlike atexit, this also runs when a pool's worker process ends.
        self.remove = multiprocessing.util.Finalize(self, remove_tree, (top,), exitpriority=0)
        self.folder = top / name
        self._project, self._clock = project, int(time.time()) - 10**6
        self._written: dict[str, tuple[int, int]] = {}

    def prepare(self, changed: Files) -> None:
        # Bytecode is trusted on size and whole seconds, so every version gets a time of its own.
        self._clock += 2
        intact = self._sweep("") if self.folder.exists() else set()
        for path in self._project.folders:
            (self.folder / path).mkdir(parents=True, exist_ok=True)
        for path in (self._project.files.keys() - intact) | changed.keys():
            target = self.folder / path
            target.write_bytes(changed.get(path, self._project.files[path]))
            if path in self._project.executable:
                target.chmod(0o755)
            os.utime(target, (self._clock, self._clock))
            self._written[path] = (-1, -1) if path in changed else _stamp(target.stat())
        for path, to in self._project.links.items():
            with contextlib.suppress(OSError):
                (self.folder / path).symlink_to(to)

    def _sweep(self, above: str) -> set[str]:
        """Remove what the tests made or changed, and return the files that are still right."""
        intact = set()
        for entry in list(os.scandir(self.folder / above)):
            path = above + entry.name
            if not entry.is_dir(follow_symlinks=False):
                if self._written.get(path) == _stamp(entry.stat(follow_symlinks=False)):
                    intact.add(path)
                else:
                    os.unlink(entry.path)
            elif path in self._project.folders:
                intact |= self._sweep(f"{path}/")
            elif entry.name != "__pycache__":
                remove_tree(Path(entry.path))
        return intact


def _stamp(stat: os.stat_result) -> tuple[int, int]:
    return stat.st_size, stat.st_mtime_ns


@contextlib.contextmanager
def fresh(project: Snapshot, changed: Files) -> Iterator[Path]:
    """A copy for one use, alone in its parent. What strange code has touched is never reused."""
    copy = _Copy(project, "project")
    try:
        copy.prepare(changed)
        yield copy.folder
    finally:
        copy.remove()


_idle: dict[str, list[_Copy]] = {}
_lock = threading.Lock()


def run(suite: Suite, changed: Files, timeout: float | None) -> process.Done:
    with _lock:
        for token in _idle.keys() - {suite.token}:  # A long-lived worker's earlier jobs.
            release(token)
        spare = _idle.setdefault(suite.token, [])
        copy = spare.pop() if spare else _Copy(suite, Path(suite.root).name or "project")
    try:
        copy.prepare(changed)
        env = process.environment(copy.folder) | dict(suite.variables)
        inherited = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
        first = (str(copy.folder / name) for name in suite.import_roots)
        env["PYTHONPATH"] = os.pathsep.join([*first, *(_moved(suite, copy, p) for p in inherited)])
        argv = [_moved(suite, copy, word) for word in suite.words]
        argv[0] = str(copy.folder / argv[0])
        return process.run(
            argv, cwd=copy.folder, env=env, timeout=timeout, merge=True, limit=1 << 28
        )
    finally:
        with _lock:
            _idle.setdefault(suite.token, []).append(copy)


def _moved(suite: Suite, copy: _Copy, word: str) -> str:
    """An absolute path into the project means the same place in the copy."""
    option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
    if not os.path.isabs(value):
        return word
    # The last part is not resolved, since a virtual environment's python is a link.
    path = real(os.path.dirname(value)) / os.path.basename(value)
    if path.is_relative_to(suite.root):
        inside = copy.folder / path.relative_to(suite.root)
        if inside.exists() or (option and inside.parent.exists()):
            return f"{option}{equals}{inside}"
    return word


def release(token: str) -> None:
    for copy in _idle.pop(token, []):
        copy.remove()
