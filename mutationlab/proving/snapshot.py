"""A project as one value, alone or with its test command, so that a worker needs no shared disk."""

import os
import re
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from uuid import uuid4

from mutationlab.errors import MutationLabError
from mutationlab.languages import PACKAGE_FILE, PYTHON, is_code
from mutationlab.project import walk
from mutationlab.python.import_roots import editable_roots, likely_roots
from mutationlab.store.batches import Files, hashes
from mutationlab.store.folder import holds_secret
from mutationlab.system import process
from mutationlab.system.files import canonical, has, real, sha256

MAX_TOTAL_BYTES = 1_000_000_000
NODE_PACKAGES = "node_modules"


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
    if sum((root / path).stat().st_size for path in paths) > MAX_TOTAL_BYTES:
        raise MutationLabError(
            f"{root}: over the limit of 1 GB for a scratch copy; give a smaller --root"
        )
    files = {p: data for p in sorted(paths) if not holds_secret(data := (root / p).read_bytes())}
    links = {e.path: _target(root, root / e.path) for e in entries if (root / e.path).is_symlink()}
    if (root / NODE_PACKAGES).is_dir() and not all(map(PYTHON.has, sources)):
        links[NODE_PACKAGES] = str(root / NODE_PACKAGES)  # They are too many to copy.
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


def _target(root: Path, link: Path) -> str:
    place = real(link)
    return os.path.relpath(place, link.parent) if place.is_relative_to(root) else str(place)
