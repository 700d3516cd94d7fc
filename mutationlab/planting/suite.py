"""Run the project's tests in a scratch copy. A suite carries the project, so it needs no disk."""

import contextlib
import multiprocessing.util
import os
import re
import tempfile
import threading
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from mutationlab.errors import MutationLabError
from mutationlab.planting import walk
from mutationlab.store.batches import Files
from mutationlab.store.folder import holds_secret
from mutationlab.system import process
from mutationlab.system.files import remove_tree

MAX_TOTAL_BYTES = 1_000_000_000


@dataclass(frozen=True)
class Suite:
    root: str  # Only its text: a worker may not have the folder.
    words: tuple[str, ...]
    variables: Mapping[str, str]
    import_roots: tuple[str, ...]
    files: Files = field(repr=False)
    executable: frozenset[str]
    links: Mapping[str, str]
    token: str = field(default_factory=lambda: uuid4().hex)


def snapshot(root: Path, command: str, sources: Collection[str]) -> Suite:
    """Ignored files come along, since builds put version files and extensions among the code."""
    words, variables = process.split(command), {}
    while len(words) > 1 and re.match(r"[A-Za-z_]\w*=", words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value

    def enter(folder: walk.Entry) -> bool:
        return not folder.ignored or walk.has((root / folder.path).parent, "__init__.py")

    entries = [
        e for e in walk.walk(root, root, enter) if not e.path.endswith((".pyc", ".verify.jsonl"))
    ]
    paths = {*(entry.path for entry in entries if not entry.problem), *sources}
    if sum((root / path).stat().st_size for path in paths) > MAX_TOTAL_BYTES:
        raise MutationLabError(
            f"{root}: over the limit of 1 GB for --verify; give a smaller --root"
        )
    files = {p: data for p in sorted(paths) if not holds_secret(data := (root / p).read_bytes())}
    links = {
        entry.path: os.path.relpath((root / entry.path).resolve(), (root / entry.path).parent)
        for entry in entries
        if entry.problem == walk.LINK_INSIDE
    }
    program = words[0]
    if not (os.path.dirname(program) and Path(os.path.normpath(program)).as_posix() in files):
        words[0] = process.find_program(program)
    executable = frozenset(path for path in files if os.access(root / path, os.X_OK))
    return Suite(
        str(root), tuple(words), variables, _import_roots(files, sources), files, executable, links
    )


def _import_roots(files: Files, sources: Collection[str]) -> tuple[str, ...]:
    """Where imports must look first, so that the copy wins over an installed or editable one."""
    roots = set()
    for path in sources:
        folders = path.split("/")[:-1]
        depths = range(len(folders))
        top = next(
            (n for n in depths if "/".join([*folders[: n + 1], "__init__.py"]) in files), None
        )
        if "src" in folders[:top]:
            top = folders.index("src") + 1
        roots.add("/".join(folders[: top or 0]))
    return tuple(sorted(roots, reverse=True))


class _Copy:
    """One worker's scratch copy, put back as it was before each run."""

    def __init__(self, suite: Suite) -> None:
        top = Path(tempfile.mkdtemp()).resolve()
        # Unlike atexit, this also runs when a pool's worker process ends.
        self.remove = multiprocessing.util.Finalize(self, remove_tree, (top,), exitpriority=0)
        self.folder = top / (Path(suite.root).name or "project")
        self._suite, self._clock = suite, int(time.time()) - 10**6
        self._written: dict[str, tuple[int, int]] = {}
        self._folders = {
            p.as_posix() for path in (*suite.files, *suite.links) for p in Path(path).parents
        }

    def prepare(self, changed: Files) -> None:
        # Bytecode is trusted on size and whole seconds, so every version gets a time of its own.
        self._clock += 2
        intact = self._sweep("") if self.folder.exists() else set()
        for path in (self._suite.files.keys() - intact) | changed.keys():
            target = self.folder / path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(changed.get(path, self._suite.files[path]))
            if path in self._suite.executable:
                target.chmod(0o755)
            os.utime(target, (self._clock, self._clock))
            self._written[path] = (-1, -1) if path in changed else _stamp(target.stat())
        for path, to in self._suite.links.items():
            with contextlib.suppress(OSError):
                (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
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
            elif path in self._folders:
                intact |= self._sweep(f"{path}/")
            elif entry.name != "__pycache__":
                remove_tree(Path(entry.path))
        return intact


def _stamp(stat: os.stat_result) -> tuple[int, int]:
    return stat.st_size, stat.st_mtime_ns


_idle: dict[str, list[_Copy]] = {}
_lock = threading.Lock()


def run(suite: Suite, changed: Files, timeout: float | None) -> process.Done:
    with _lock:
        for token in _idle.keys() - {suite.token}:  # A long-lived worker's earlier jobs.
            release(token)
        spare = _idle.setdefault(suite.token, [])
        copy = spare.pop() if spare else _Copy(suite)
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
    if os.path.isabs(word) and Path(word).is_relative_to(suite.root):
        inside = copy.folder / Path(word).relative_to(suite.root)
        return str(inside) if inside.exists() else word
    return word


def release(token: str) -> None:
    for copy in _idle.pop(token, []):
        copy.remove()
