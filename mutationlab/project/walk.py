"""Walk a project's folders, past what is never the project's own."""

import os
from collections.abc import Callable, Collection, Container, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mutationlab.languages import PACKAGE_FILE
from mutationlab.project.ignores import ignored_below, is_in_repository
from mutationlab.project.plant_folders import holds_plants
from mutationlab.store.folder import holds_run
from mutationlab.system.files import has, real

_FOREIGN = frozenset(
    {".git", ".hg", ".svn", ".tox", ".nox", ".venv", ".eggs", ".hypothesis"}
    | {"site-packages", "node_modules", "__pycache__", "__pypackages__"}
)


@dataclass(frozen=True, slots=True)
class Entry:
    path: str  # Relative to the root.
    ignored: bool  # By git.
    problem: str | None = None  # Why it is no regular file.
    links_inside: bool = False  # It is a link to another place in the root.


def is_foreign_name(name: str) -> bool:
    return name in _FOREIGN or (name.startswith(".") and name.endswith("_cache"))


def is_build_output(name: str, is_package: bool) -> bool:
    return name.endswith(".egg-info") or (
        name in ("build", "_build", "dist", "venv") and not is_package
    )


def walk(
    root: Path,
    start: Path,
    enter: Callable[[Entry], bool],
    suffixes: tuple[str, ...] = ("",),
    keep_builds: bool = False,
) -> Iterator[Entry]:
    """The files below `start` that have one of the suffixes, and all that is no file or folder.

    Links are not followed. `enter` may refuse more folders. `keep_builds` keeps a folder that is
    only named like build output.
    """
    top = Entry("/".join(start.relative_to(root).parts), ignored=False)
    ignored = _ignored_from(root, start)
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        place = os.path.join(root, folder.path) if folder.path else str(root)
        try:
            with os.scandir(place) as found:
                children = {child.name: child for child in found}
        except OSError as error:
            yield Entry(folder.path, folder.ignored, f"cannot be read: {error.strerror}")
            continue
        prefix = f"{folder.path}/" if folder.path else ""
        if folder is not top:
            if _is_foreign(children) or (not keep_builds and _is_built(place, children)):
                continue
            if ".git" in children:  # A repository of its own, with its own rules.
                ignored |= {prefix + path for path in ignored_below(Path(place))}
        children.pop(".git", None)
        for name, child in children.items():
            if not name.endswith(suffixes) and child.is_file(follow_symlinks=False):
                continue
            entry = Entry(prefix + name, folder.ignored or prefix + name in ignored)
            if not child.is_dir(follow_symlinks=False) or _is_junction(child):
                yield _with_problem(entry, child, root)
            elif not is_foreign_name(name) and enter(entry):
                waiting.append(entry)


def _ignored_from(root: Path, start: Path) -> set[str]:
    if is_in_repository(start):
        prefix = "".join(f"{part}/" for part in start.relative_to(root).parts)
        return {prefix + path for path in ignored_below(start)}
    return ignored_below(root) if has(root, ".gitignore") else set()


def _is_foreign(children: Collection[str]) -> bool:
    """Whether a folder that holds these is an environment, a run, or holds plants."""
    is_environment = "pyvenv.cfg" in children or "conda-meta" in children
    return is_environment or holds_run(children) or holds_plants(children)


def _is_built(folder: str, children: Container[str]) -> bool:
    parent, name = os.path.split(folder)
    return is_build_output(name, PACKAGE_FILE in children) and not has(parent, PACKAGE_FILE)


def _with_problem(entry: Entry, child: os.DirEntry[str], root: Path) -> Entry:
    if not is_portable(entry.path):
        return replace(entry, problem="its name is not UTF-8")
    if not child.is_symlink() and not child.is_dir():
        return entry if child.is_file() else replace(entry, problem="not a regular file")
    if not os.path.exists(child.path):
        return replace(entry, problem="a broken link, or a link loop")
    if real(child.path).is_relative_to(root):
        return replace(entry, problem="a link to another place in the root", links_inside=True)
    return replace(entry, problem="a link that leaves the root")


def _is_junction(child: os.DirEntry[str]) -> bool:
    return os.name == "nt" and os.path.realpath(child.path) != os.path.abspath(child.path)


def is_portable(name: str) -> bool:
    return name.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in name)
