"""A project as one value, and scratch copies of it in which its code may run."""

import contextlib
import multiprocessing.util
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from uuid import uuid4

from mutationlab.errors import MutationLabError
from mutationlab.languages import PACKAGE_FILE, PYTHON, is_code
from mutationlab.project import files as walk
from mutationlab.store.batches import Files, hashes
from mutationlab.store.manifest import holds_secret
from mutationlab.system import process
from mutationlab.system.files import canonical, has, realpath, remove_tree, scratch_folder, sha256


def editable_roots(root: Path, program: Path) -> Iterator[str]:
    """The project's folders that an editable install puts on the tests' import path."""
    for prefix in (program.parent.parent, Path(sys.prefix)):
        for pattern in ("lib/python*/site-packages/*.pth", "Lib/site-packages/*.pth"):
            for file in sorted(prefix.glob(pattern)):
                lines = file.read_text("utf-8", "replace").splitlines()
                for place in (realpath(line) for line in lines if os.path.isabs(line)):
                    if place.is_relative_to(root):
                        yield place.relative_to(root).as_posix()


def likely_roots(files: Files, sources: Collection[str]) -> list[str]:
    """Where the sources' packages start, so that the copy wins over an installed one."""
    roots = {"."}
    for path in sources:
        folders = path.split("/")[:-1]
        packages = (
            n for n in range(len(folders)) if f"{'/'.join(folders[: n + 1])}/__init__.py" in files
        )
        top = next(packages, None)
        if "src" in folders[:top]:
            top = folders.index("src") + 1
        roots.add("/".join(folders[: top or 0]) or ".")
    # A namespace package looks like a root, but its `logging` would shadow the standard one.
    names = (f"{name}{end}" for name in sys.stdlib_module_names for end in (".py", "/__init__.py"))
    standard = list(names)
    safe = (
        r for r in roots if not any(f"{r}/{name}".removeprefix("./") in files for name in standard)
    )
    return sorted(safe, reverse=True)


MAX_TOTAL_BYTES = 1_000_000_000
_MAX_LINKED_BYTES = 200_000_000
NODE_PACKAGES = "node_modules"
MEMORY_MB = 4096  # For each process, since a plant may loop and allocate.


@dataclass(frozen=True)
class Snapshot:
    root: str  # Only its text: a worker may not have the folder.
    import_roots: tuple[str, ...]
    files: Files = field(repr=False)
    folders: frozenset[str]
    executable: frozenset[str]
    links: Mapping[str, str]

    def python_path(self, copy: Path) -> str:
        """So that a copy's packages win over installed ones."""
        return os.pathsep.join(str(copy / name) for name in self.import_roots)

    def code_digest(self) -> str:
        """Results hold while the code and its tests are the same."""
        code = {path: data for path, data in self.files.items() if is_code(path)}
        return sha256(canonical(hashes(code)))


@dataclass(frozen=True)
class Suite(Snapshot):
    words: tuple[str, ...]
    variables: Mapping[str, str]
    token: str = field(default_factory=lambda: uuid4().hex)


def suite_of(project: Snapshot, command: str) -> Suite:
    words, variables = process.split(command), {}
    while len(words) > 1 and re.match(r"[A-Za-z_]\w*=", words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value
    program = Path(os.path.normpath(words[0])).as_posix()
    if not (os.path.dirname(words[0]) and program in project.files):
        words[0] = process.find_program(words[0])
    roots = [*editable_roots(Path(project.root), Path(words[0])), *project.import_roots]
    project = replace(project, import_roots=_among(project.folders, roots))
    return Suite(**vars(project), words=tuple(words), variables=variables)


def _among(folders: Collection[str], roots: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for name in roots if name in folders))


def snapshot(root: Path, sources: Collection[str], withholds: Callable[[str], bool]) -> Snapshot:
    """Ignored files come along, since builds put version files and extensions among the code."""
    entered: set[str] = set()

    def enter(folder: walk.Entry) -> bool:
        wanted = not folder.ignored or has((root / folder.path).parent, PACKAGE_FILE)
        if wanted:
            entered.add(folder.path)
        return wanted

    found = walk.walk(root, root, enter, keep_builds=True)
    litter = (".pyc", ".verify.jsonl", ".proofs.jsonl")
    entries = [e for e in found if not e.path.endswith(litter) and not withholds(e.path)]
    paths = {*(entry.path for entry in entries if not entry.problem), *sources}
    links = {}
    for path in (entry.path for entry in entries if (root / entry.path).is_symlink()):
        if (place := realpath(root / path)).is_relative_to(root):
            links[path] = os.path.relpath(place, (root / path).parent)
        else:
            entered.update([path] if os.path.isdir(place) else [])  # It may be empty.
            paths.update(each for each in _behind_link(root, path) if not withholds(each))
    if sum((root / path).stat().st_size for path in paths) > MAX_TOTAL_BYTES:
        raise MutationLabError(
            f"{root}: over the limit of 1 GB for a scratch copy; give a smaller --root"
        )
    files = {p: data for p in sorted(paths) if not holds_secret(data := (root / p).read_bytes())}
    if (root / NODE_PACKAGES).is_dir() and not all(map(PYTHON.has, sources)):
        # They are too many to copy. Hidden folders are caches, which tools make anew in the copy.
        names = (n for n in os.listdir(root / NODE_PACKAGES) if n[0] != "." or n == ".bin")
        links.pop(NODE_PACKAGES, None)
        links |= {f"{NODE_PACKAGES}/{name}": str(root / NODE_PACKAGES / name) for name in names}
    folders = {str(above) for path in (*files, *links) for above in PurePosixPath(path).parents}
    folders |= {
        path for path in entered if os.access(root / path, os.R_OK) and not os.listdir(root / path)
    }
    folders |= {str(above) for path in folders for above in PurePosixPath(path).parents}
    roots = [*editable_roots(root, Path(sys.executable)), *likely_roots(files, sources)]
    return Snapshot(
        root=str(root),
        import_roots=_among(folders, roots),
        files=files,
        folders=frozenset(folders),
        executable=frozenset(path for path in files if os.access(root / path, os.X_OK)),
        links=links,
    )


def _behind_link(root: Path, link: str) -> list[str]:
    """The files to copy for a link that leaves the root, through which a write would be real."""
    place = root / link
    if place.is_file():
        return [link]
    is_installed = walk.is_foreign_name(place.name) or has(place, "pyvenv.cfg")
    if is_installed or root.is_relative_to(realpath(place)):
        return []
    found, size = [], 0
    for folder, _, names in os.walk(place):
        for file in filter(os.path.isfile, (Path(folder, name) for name in names)):
            if (size := size + file.stat().st_size) > _MAX_LINKED_BYTES:
                return []
            found.append(file.relative_to(root).as_posix())
    return found


class _Copy:
    """One worker's scratch copy, put back as it was before each run."""

    def __init__(self, project: Snapshot, name: str) -> None:
        held = contextlib.ExitStack()
        top = held.enter_context(scratch_folder())
        # Unlike atexit, this also runs when a pool's worker process ends.
        self.remove = multiprocessing.util.Finalize(self, held.close, exitpriority=0)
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


def run(suite: Suite, changed: Files, timeout: float | None) -> process.ProcessResult:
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
        if sys.platform != "win32":  # The limit is soft, so a suite that needs more can raise it.
            limit = f'ulimit -S -d {MEMORY_MB * 1024} 2>/dev/null; exec "$@"'
            argv = ["/bin/sh", "-c", limit, "sh", *argv]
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
    path = realpath(os.path.dirname(value)) / os.path.basename(value)
    if path.is_relative_to(suite.root):
        inside = copy.folder / path.relative_to(suite.root)
        if inside.exists() or (option and inside.parent.exists()):
            return f"{option}{equals}{inside}"
    return word


def release(token: str) -> None:
    for copy in _idle.pop(token, []):
        copy.remove()
