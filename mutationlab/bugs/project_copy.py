"""A project as one value, and scratch copies of it in which its code may run."""

import contextlib
import multiprocessing.util
import os
import posixpath
import re
import shutil
import sys
import threading
import time
import weakref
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
from mutationlab.system.sandbox import Sandbox

MAX_TOTAL_BYTES = 1_000_000_000
_MAX_LINKED_BYTES = 200_000_000
NODE_PACKAGES = "node_modules"
BUILD_CACHE = "cache"  # Beside a copy. It lasts from run to run.
_NODE_CACHES = (".cache", ".tmp", ".vite")  # Tools make them anew in the copy.
_BYTECODE = "__pycache__"
_SCRIPTS = "Scripts" if sys.platform == "win32" else "bin"
_PROSE = (".md", ".rst", ".log")
_LARGE = 2000  # Files and folders. Looking at each of them then slows a quick witness.
MEMORY_MB = 4096  # For each process, since a plant may loop and allocate.


@dataclass(frozen=True)
class Snapshot:
    root: str  # Only its text: a worker may not have the folder.
    import_roots: tuple[str, ...]
    files: Files = field(repr=False)
    folders: frozenset[str]
    executable: frozenset[str]
    links: Mapping[str, str]  # To a path from the root, or to an installed package's absolute one.
    packages: tuple[str, ...]  # The folders that hold those.
    python: str | None  # That of the project's virtual environment, if it has one.
    digest: str  # Of all that a witness may depend on.
    code_digest: str  # The results in a run's log hold while the code and its tests are the same.
    token: str = field(default_factory=lambda: uuid4().hex, kw_only=True)

    def python_path(self, copy: Path, *others: str) -> str:
        """So that a copy's packages win over installed ones."""
        return os.pathsep.join([*(str(copy / name) for name in self.import_roots), *others])


@dataclass(frozen=True)
class Suite(Snapshot):
    words: tuple[str, ...]
    variables: Mapping[str, str]


def suite_of(project: Snapshot, command: str) -> Suite:
    words, variables = process.split(command), {}
    while len(words) > 1 and re.match(r"[A-Za-z_]\w*=", words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value
    program = Path(os.path.normpath(words[0])).as_posix()
    if not (os.path.dirname(words[0]) and program in project.files):
        words[0] = process.find_program(words[0])
    roots = [*_editable_roots(Path(project.root), Path(words[0])), *project.import_roots]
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
    for path in (e.path for e in entries if e.problem and (root / e.path).is_symlink()):
        if (place := realpath(root / path)).is_relative_to(root):
            links[path] = str(place.relative_to(root))
        else:
            entered.update([path] if os.path.isdir(place) else [])  # It may be empty.
            paths.update(each for each in _behind_link(root, path) if not withholds(each))
    places = {path: root / path for path in sorted(paths)}
    if sum(map(os.path.getsize, places.values())) > MAX_TOTAL_BYTES:
        raise MutationLabError(
            f"{root}: over the limit of 1 GB for a scratch copy; give a smaller --root"
        )
    files = {p: data for p, file in places.items() if not holds_secret(data := file.read_bytes())}
    homes = [] if all(map(PYTHON.has, sources)) else [root, *(root / path for path in entered)]
    homes += (above for above in root.parents if homes and has(above, "package.json"))
    packages, linked = _node_packages(root, homes)
    links = {path: to for path, to in links.items() if Path(path).name != NODE_PACKAGES} | linked
    ends = {posixpath.dirname(path) for path in (*files, *links)}
    ends |= {p for p in entered - ends if os.access(root / p, os.R_OK) and not os.listdir(root / p)}
    folders = {str(each) for p in map(PurePosixPath, ends) for each in (p, *p.parents)}
    python = _own_python(root)
    roots = [*_editable_roots(root, Path(python or sys.executable)), *_likely_roots(files, sources)]
    needed = {path: digest for path, digest in hashes(files).items() if not path.endswith(_PROSE)}
    project = Snapshot(
        root=str(root),
        import_roots=_among(folders, roots),
        files=files,
        folders=frozenset(folders),
        executable=frozenset(path for path in files if os.access(places[path], os.X_OK)),
        links={path: links[path] for path in links.keys() - files.keys() - folders},
        packages=tuple(map(str, packages)),
        python=python,
        digest=sha256(canonical([needed, links])),
        code_digest=sha256(canonical({path: needed[path] for path in filter(is_code, needed)})),
    )
    weakref.finalize(project, release, project.token)
    return project


def _editable_roots(root: Path, program: Path) -> Iterator[str]:
    """The project's folders that an editable install puts on the tests' import path."""
    for prefix in (program.parent.parent, Path(sys.prefix)):
        for pattern in ("lib/python*/site-packages/*.pth", "Lib/site-packages/*.pth"):
            for file in sorted(prefix.glob(pattern)):
                lines = file.read_text("utf-8", "replace").splitlines()
                for place in (realpath(line) for line in lines if os.path.isabs(line)):
                    if place.is_relative_to(root):
                        yield place.relative_to(root).as_posix()


def _likely_roots(files: Files, sources: Collection[str]) -> list[str]:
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
    standard = [name + end for name in sys.stdlib_module_names for end in (".py", "/__init__.py")]
    unsafe = {r for r in roots for name in standard if f"{r}/{name}".removeprefix("./") in files}
    return sorted(roots - unsafe, reverse=True)


def _own_python(root: Path) -> str | None:
    """That of a virtual environment in the root or above it. An activated one comes first."""
    above = (folder / ".venv" for folder in root.parents if has(folder, "pyproject.toml"))
    places = [*sorted(root.iterdir()), *above]
    bins = [str(place / _SCRIPTS) for place in places if has(place, "pyvenv.cfg")]
    bins.sort(key=lambda folder: folder not in os.get_exec_path())
    return shutil.which("python", path=os.pathsep.join(bins))


def _node_packages(root: Path, homes: list[Path]) -> tuple[set[Path], dict[str, str]]:
    """The folders of packages, and a copy's links to them. Those above the root lie beside it."""
    in_copy = {
        realpath(home / NODE_PACKAGES): Path(
            home.relative_to(root) if home.is_relative_to(root) else "..", NODE_PACKAGES
        )
        for home in homes
        if os.path.isdir(home / NODE_PACKAGES)
    }
    packages, links = set(in_copy), dict[str, str]()
    waiting, known = list(in_copy.items()), in_copy | {root: Path()}
    for folder, name in waiting:
        for entry in folder.iterdir():
            path, real = name / entry.name, realpath(entry)
            top = next((each for each in (real, *real.parents) if each in known), None)
            if entry.name.startswith(_NODE_CACHES) or not real.exists() or real in root.parents:
                continue
            if real == entry and real.is_dir() and entry.name.startswith(("@", ".bin")):
                waiting.append((entry, path))
            elif real != entry and top:  # As a workspace's, which must lead to the planted code.
                links.setdefault(path.as_posix(), str(known[top] / real.relative_to(top)))
            else:
                links.setdefault(path.as_posix(), str(real))
                packages.update(() if top else [real])
    return packages, links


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


class Copy:
    """One worker's scratch copy, put back as it was before each run."""

    def __init__(self, project: Snapshot, name: str) -> None:
        held = contextlib.ExitStack()
        top = held.enter_context(scratch_folder())
        # Unlike atexit, this also runs when a pool's worker process ends.
        self.remove = multiprocessing.util.Finalize(self, held.close, exitpriority=0)
        self.folder = top / name
        # Not the snapshot itself, whose end removes its copies.
        self.project, self._clock = replace(project), 0.0
        self.sandbox: Sandbox | None = None  # Opening one takes as long as a quick witness.
        paths = ("..", *project.folders, *project.files, *project.links)
        # By their places on the disk, with each folder before what it holds.
        self._paths = dict(sorted((self._place(path), path) for path in paths))
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._watched = set(self._paths)  # The places where changes are expected.
        if len(paths) > _LARGE:
            self._watched = {str(top), str(self.folder)}
            for folder in set(map(posixpath.dirname, filter(PYTHON.has, project.files))):
                (self.folder / folder / _BYTECODE).mkdir(parents=True)  # Or an import would.

    def _place(self, path: str) -> str:
        return os.path.normpath(f"{self.folder}/{path}")

    def prepare(self, changed: Files, quickly: bool = False) -> Path:
        """`quickly` puts back only the watched places. Ask `has_strayed` if that was enough."""
        # Python trusts bytecode on size and whole seconds, and cargo what is newer than a source.
        self._clock = max(self._clock + 1, time.time())
        for file in map(PurePosixPath, changed):
            self._watched.update(self._place(str(each)) for each in (file, *file.parents))
        restored = []
        for place in sorted(self._watched) if quickly and self._stamps else self._paths:
            path = self._paths[place]
            if path in changed or _stamp(place) != self._stamps.get(place):
                self._restore(Path(place), path, changed)
                restored.append(place)
        for place in self._paths.keys() & {*restored, *map(os.path.dirname, restored)}:
            self._stamps[place] = (-1,) if self._paths[place] in changed else _stamp(place)
        return self.folder

    def has_strayed(self) -> bool:
        """Whether a run changed a place that is not watched. If so, all are watched from now on."""
        unwatched = (place for place in self._paths if place not in self._watched)
        if strayed := any(_stamp(place) != self._stamps.get(place) for place in unwatched):
            self._watched = set(self._paths)
        return strayed

    def _restore(self, place: Path, path: str, changed: Files) -> None:
        project = self.project
        if path in project.links:
            _remove(place)
            to = project.links[path]
            with contextlib.suppress(OSError):
                if not os.path.isabs(to):
                    place.symlink_to(os.path.relpath(self.folder / to, place.parent))
                elif not isinstance(project, Suite):  # No sandbox keeps that from writing there.
                    place.symlink_to(to)
                elif os.path.isdir(to):
                    shutil.copytree(to, place, symlinks=True)
                else:
                    shutil.copy(to, place)
        elif path in project.files:
            _remove(place)
            place.write_bytes(changed.get(path, project.files[path]))
            if path in project.executable:
                place.chmod(0o755)
            os.utime(place, (self._clock, self._clock))
        elif place.is_symlink() or not place.is_dir():
            _remove(place)
            place.mkdir()
        else:
            place.chmod(0o700)
            for entry in place.iterdir():
                if str(entry) not in self._paths and not self._is_build_cache(entry):
                    _remove(entry)

    def _is_build_cache(self, entry: Path) -> bool:
        is_named = entry.name == _BYTECODE or entry == self.folder.with_name(BUILD_CACHE)
        return is_named or has(entry, ".rustc_info.json")


def _remove(place: Path) -> None:
    if place.is_dir() and not place.is_symlink():
        remove_tree(place)
    else:
        place.unlink(missing_ok=True)


def _stamp(place: str) -> tuple[int, ...]:
    """No program can set the last one back. A folder's changes with its list of names."""
    try:
        stat = os.lstat(place)
    except OSError:
        return ()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


@contextlib.contextmanager
def fresh(project: Snapshot, changed: Files) -> Iterator[Path]:
    """A copy for one use, alone in its parent."""
    copy = Copy(project, "project")
    try:
        yield copy.prepare(changed)
    finally:
        copy.remove()


_idle: dict[str, list[Copy]] = {}
_lock = threading.Lock()


@contextlib.contextmanager
def borrowed(project: Snapshot, name: str = "project") -> Iterator[Copy]:
    """A copy that no other thread is using. Putting one right costs far less than making one."""
    with _lock:
        for token in _idle.keys() - {project.token}:  # A long-lived worker's earlier jobs.
            release(token)
        spare = _idle.setdefault(project.token, [])
        copy = spare.pop() if spare else Copy(project, name)
    try:
        yield copy
    finally:
        with _lock:
            _idle.setdefault(project.token, []).append(copy)


def run(suite: Suite, changed: Files, timeout: float | None) -> process.ProcessResult:
    with borrowed(suite, Path(suite.root).name or "project") as held:
        copy = held.prepare(changed)
        env = process.environment(copy) | dict(suite.variables)
        inherited = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
        env["PYTHONPATH"] = suite.python_path(copy, *(_moved(suite, copy, p) for p in inherited))
        argv = [_moved(suite, copy, word) for word in suite.words]
        argv[0] = str(copy / argv[0])
        if sys.platform != "win32":  # The limit is soft, so a suite that needs more can raise it.
            limit = f'ulimit -S -d {MEMORY_MB * 1024} 2>/dev/null; exec "$@"'
            argv = ["/bin/sh", "-c", limit, "sh", *argv]
        return process.run(argv, cwd=copy, env=env, timeout=timeout, merge=True, limit=1 << 28)


def _moved(suite: Suite, copy: Path, word: str) -> str:
    """An absolute path into the project means the same place in the copy."""
    option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
    if not os.path.isabs(value):
        return word
    # The last part is not resolved, since a virtual environment's python is a link.
    path = realpath(os.path.dirname(value)) / os.path.basename(value)
    if path.is_relative_to(suite.root):
        inside = copy / path.relative_to(suite.root)
        if inside.exists() or (option and inside.parent.exists()):
            return f"{option}{equals}{inside}"
    return word


def release(token: str) -> None:
    for copy in _idle.pop(token, []):
        copy.remove()
