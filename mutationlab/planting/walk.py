"""Walk a project's folders, past what is never the project's own."""

import os
import shutil
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.store.folder import holds_run
from mutationlab.system.files import real, scratch_folder

LINK_INSIDE = "a link to another place in the root"
_FOREIGN = frozenset(
    {".git", ".hg", ".svn", ".tox", ".nox", ".venv", ".eggs", ".hypothesis"}
    | {"site-packages", "node_modules", "__pycache__", "__pypackages__"}
)


@dataclass(frozen=True, slots=True)
class Entry:
    path: str  # Relative to the root.
    ignored: bool  # By git.
    problem: str | None = None  # Why it is no regular file.


def is_foreign_name(name: str) -> bool:
    return name in _FOREIGN or (name.startswith(".") and name.endswith("_cache"))


def is_build_output(name: str, is_package: bool) -> bool:
    return name.endswith(".egg-info") or (
        name in ("build", "_build", "dist", "venv") and not is_package
    )


def has(folder: str | Path, name: str) -> bool:
    return os.path.exists(os.path.join(folder, name))


def walk(
    root: Path,
    start: Path,
    enter: Callable[[Entry], bool],
    suffix: str = "",
    keep_builds: bool = False,
) -> Iterator[Entry]:
    """All below `start` but folders, and regular files without `suffix`. Links are not followed.

    `enter` may refuse more folders. `keep_builds` keeps what is only named like build output.
    """
    prefix = "".join(f"{part}/" for part in start.relative_to(root).parts)
    in_repository = any(has(folder, ".git") for folder in start.parents)
    loose = not in_repository and not has(root, ".git") and has(root, ".gitignore")
    ignored = _ignored(root, loose=True) if loose else set()
    stack = [(str(start), prefix, False)]
    while stack:
        folder, above, all_ignored = stack.pop()
        try:
            with os.scandir(folder) as found:
                children = {child.name: child for child in found}
        except OSError as error:
            yield Entry(above.rstrip("/"), all_ignored, f"cannot be read: {error.strerror}")
            continue
        parent, name = os.path.split(folder)
        is_built = not keep_builds and is_build_output(name, "__init__.py" in children)
        is_built = is_built and not has(parent, "__init__.py")
        if above != prefix and (is_built or _is_foreign(children)):
            continue
        if children.pop(".git", None) or (above == prefix and in_repository):
            ignored |= {above + path for path in _ignored(Path(folder))}
        for name, child in children.items():
            if not name.endswith(suffix) and child.is_file(follow_symlinks=False):
                continue
            path = above + name
            is_ignored = all_ignored or path in ignored
            if not child.is_dir(follow_symlinks=False) or _is_junction(child):
                yield Entry(path, is_ignored, _problem(child, root))
            elif not is_foreign_name(name) and enter(Entry(path, is_ignored)):
                stack.append((child.path, f"{path}/", is_ignored))


def _is_junction(child: os.DirEntry[str]) -> bool:
    return os.name == "nt" and os.path.realpath(child.path) != os.path.abspath(child.path)


def _is_foreign(holds: Container[str]) -> bool:
    return "pyvenv.cfg" in holds or "conda-meta" in holds or holds_run(holds)


def _problem(child: os.DirEntry[str], root: Path) -> str | None:
    if not is_portable(child.path[len(str(root)) :]):
        return "its name is not UTF-8"
    if child.is_symlink() or child.is_dir():
        if not os.path.exists(child.path):
            return "a broken link, or a link loop"
        inside = real(child.path).is_relative_to(root)
        return LINK_INSIDE if inside else "a link that leaves the root"
    return None if child.is_file() else "not a regular file"


def is_portable(name: str) -> bool:
    return name.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in name)


def can_read_ignores(root: Path) -> bool:
    """False where there are rules for ignoring files, and no git to apply them."""
    has_rules = has(root, ".gitignore") or any(has(f, ".git") for f in (root, *root.parents))
    return bool(shutil.which("git")) or not has_rules


def _ignored(folder: Path, loose: bool = False) -> set[str]:
    """`loose` is for a download or a copy, which has its .gitignore and no repository."""
    if not shutil.which("git"):
        return set()
    from mutationlab.system.git import git  # Only now, since loading subprocess takes time.

    words = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    try:
        if loose:
            with scratch_folder() as empty:
                git(empty, "init", "-q", "--template=", own=True)
                listed = git(
                    folder, f"--git-dir={empty / '.git'}", "--work-tree=.", *words, own=True
                )
        else:
            listed = git(folder, *words)
    except MutationLabError as error:
        # A stray .git ignores nothing. Nor does a folder that the user named inside an ignored one.
        if "not a git repository" in str(error) or "directory entry not superset" in str(error):
            return set()
        raise
    return {os.fsdecode(name).rstrip("/") for name in listed.split(b"\0")}
