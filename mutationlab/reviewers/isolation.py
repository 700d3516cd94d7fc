"""What the sandbox hides from a command that reviews or authors, and what it shows again."""

import os
import re
import site
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import starmap
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.languages import is_code
from mutationlab.reviewers.identity import files_beside
from mutationlab.store.batches import Files
from mutationlab.store.manifest import holds_secret, is_run
from mutationlab.system import process
from mutationlab.system.files import has, realpath
from mutationlab.system.git import git
from mutationlab.system.sandbox import SYSTEM, Sandbox, SandboxUnavailable, toolchains
from mutationlab.system.words import Progress

_LIBRARIES = (
    "lib*/python*/*-packages",
    "local/lib*/python*/*-packages",
    "versions/*/lib/python*/site-packages",
    "envs/*/lib/python*/site-packages",
)
_INTERPRETER = re.compile(r"(python[\d.]*|node|deno|bun|tsx|(ba|z)?sh|ruby|perl|php)(\.exe)?")
_DEPENDENCY_DEPTH = 4  # As in apps/web/client/node_modules.


def sandbox_for(
    kind: str | None,
    argv: Sequence[str],
    sources: Files,
    private: Sequence[Path],
    allowed: Sequence[Path],
    progress: Progress,
    is_planted: Callable[[str], bool] = lambda path: False,
) -> Sandbox:
    """`argv` has absolute paths. `sources` is the code under review, by its paths in the project.

    `private` are the places that hold answers. One with a source's path in it is the project.
    """
    if kind == "none":
        return Sandbox()
    given = set(map(realpath, private))
    # A run from another machine does not say where the project is here.
    near = {above for place in (*given, Path.cwd()) for above in (place, *place.parents)}
    roots = {folder for folder in near if any(has(folder, path) for path in sources)}
    projects, histories = _checkouts(roots, sources)
    secrets = (given - roots - projects) | histories

    def gives_away(place: Path) -> bool:
        real = realpath(place)
        if real in projects or any(map(real.is_relative_to, secrets)):
            return True
        if os.path.isdir(real):
            return any(has(real, tail) for tail in _tails_below(real, roots, sources))
        is_source = real.as_posix().endswith(tuple(f"/{path}" for path in sources))
        return is_source or _is_a_key(real)

    def is_private(folder: Path) -> bool:
        return Path.cwd().is_relative_to(folder) or gives_away(folder)

    def in_project(place: Path) -> bool:
        return any(map(place.is_relative_to, projects))

    tools = toolchains([argv[0], sys.executable], is_private)
    needed = [*(found for top in projects for found in _dependencies(top)), *_named_by(argv)]
    shown = [p for p in needed if (os.path.isfile(p) or in_project(p)) and not gives_away(p)]
    leak = None
    if (script := Path(script_in(argv))).is_absolute():  # It must start, even if it is a source.
        script = realpath(script)
        for file in filter(in_project, [script, *files_beside(script).values()]):
            if file.parent != script.parent or not (file == script or is_code(file.name)):
                continue
            if any(is_planted(path) for path in sources if file.as_posix().endswith(f"/{path}")):
                if file.suffix != script.suffix:  # Named, but no module of its own.
                    continue
                leak = f"it runs {file.name}, which holds a plant; plant with --exclude for it"
            shown.append(file)
    files = ((data, root / path) for root in roots for path, data in sources.items())
    if kind != "bwrap" and not roots & given and not any(starmap(_is_version_of, files)):
        leak = "the run does not say where the project is; review from inside the project"
    visible = (*tools, *shown, *(path.absolute() for path in allowed))
    prefixes = [*map(Path, SYSTEM), Path(site.getuserbase()), *visible]
    hidden = (*projects, *secrets, *_installed_copies(prefixes, sources))
    if kind == "bwrap":
        if leak:
            raise MutationLabError(f"{Path(argv[0]).name} cannot be isolated, since {leak}")
        return Sandbox(kind, visible, (*hidden, Path("/usr/src")), network=True).probed()
    try:
        sandbox = Sandbox("auto", visible, hidden, isolates=not leak).probed()
    except SandboxUnavailable as error:
        sandbox, leak = Sandbox(), str(error)
    if leak:
        progress.note(f"note: {Path(argv[0]).name} is not isolated, since {leak}")
    return sandbox


def script_in(argv: Sequence[str]) -> str:
    """The word that names the command's own code: an interpreter's first file, or the program."""
    files = filter(os.path.isfile, argv[1:])
    is_interpreter = _INTERPRETER.fullmatch(Path(argv[0]).name) and not {"-m", "-c"} & {*argv[1:2]}
    return next(files, argv[0]) if is_interpreter else argv[0]


def _checkouts(roots: Iterable[Path], sources: Files) -> tuple[set[Path], set[Path]]:
    """The folders that hold the sources, with their whole repositories, and their histories."""
    shared = {realpath(Path.home()), realpath(tempfile.gettempdir())}
    shared |= {above for place in shared for above in place.parents}  # Tools need these.
    projects, histories = set[Path](), set[Path]()
    for root in roots:
        for file in (root / path for path in sources if has(root, path)):
            below = (p for p in (*reversed(file.parents), file) if p.is_relative_to(root))
            projects.add(next(place for place in below if place not in shared))
    for project in list(projects):
        for top in (project, *project.parents):
            stores = [top / name for name in (".git", ".hg", ".jj", ".svn") if has(top, name)]
            histories.update(stores)
            projects.update(_worktrees(top) if stores else ())
    return projects - shared, histories | {top / ".git" for top in projects}


def _worktrees(top: Path) -> list[Path]:
    """The first that git lists is the main one, or the bare repository."""
    try:
        lines = git(top, "worktree", "list", "--porcelain").splitlines()
    except MutationLabError:
        return [top]
    listed = (line.removeprefix(b"worktree ") for line in lines if line.startswith(b"worktree "))
    return [top, *(realpath(os.fsdecode(path)) for path in listed)]


def _tails_below(folder: Path, roots: Iterable[Path], sources: Files) -> Iterator[str]:
    """The paths that the sources have in this folder, if it is a part of the project or a copy."""
    yield from sources
    for root in roots:
        if folder.is_relative_to(root):
            start = f"{folder.relative_to(root).as_posix()}/"
            yield from (path.removeprefix(start) for path in sources if path.startswith(start))


def _is_a_key(file: Path) -> bool:
    if not os.access(file, os.R_OK):
        return False
    with file.open("rb") as opened:
        return opened.read(1) == b"{" and holds_secret(b"{" + opened.read())


def _named_by(argv: Sequence[str]) -> Iterator[Path]:
    """What a command needs in order to start: what it names, and what lies beside that."""
    words = [*map(process.value_of, argv), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    for path in (Path(word) for word in words if os.path.isabs(word) and os.path.exists(word)):
        yield from (path, realpath(path))
        if path.is_file():
            yield from (realpath(path).parent, *files_beside(path).values())
            yield from filter(Path.is_file, (above / "package.json" for above in path.parents))


def _dependencies(folder: Path, depth: int = _DEPENDENCY_DEPTH) -> Iterator[Path]:
    _, names, _ = next(os.walk(folder), ("", (), ()))
    for child in (folder / name for name in names if name != ".git" and not is_run(folder / name)):
        if child.name == "node_modules" or has(child, "pyvenv.cfg") or has(child, "conda-meta"):
            yield child
        elif depth > 1 and not os.path.islink(child):
            yield from _dependencies(child, depth - 1)


def _installed_copies(prefixes: Sequence[Path], sources: Files) -> Iterator[Path]:
    """The packages and modules in any Python that hold one of the sources, in some version."""
    by_top: dict[str, list[tuple[str, bytes]]] = {}
    for path, data in sources.items():
        parts = path.split("/")
        for start, top in enumerate(parts):
            by_top.setdefault(top, []).append(("/".join(parts[start:]), data))
    tops = filter(os.path.isdir, prefixes)
    libraries = {lib for top in tops for pattern in _LIBRARIES for lib in top.glob(pattern)}
    for library in sorted(each for each in libraries if os.access(each, os.R_OK | os.X_OK)):
        for name in sorted(by_top.keys() & set(os.listdir(library))):
            if any(_is_version_of(data, library / tail) for tail, data in by_top[name]):
                yield library / name
                yield from library.glob(f"__pycache__/{Path(name).stem}.*")


def _is_version_of(data: bytes, file: Path) -> bool:
    if not os.path.isfile(file):
        return False
    ours, theirs = (set(text.splitlines()) - {b""} for text in (data, file.read_bytes()))
    return 3 * len(ours & theirs) > max(len(ours), len(theirs))
