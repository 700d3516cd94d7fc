"""A project and its test command as one value, which a worker can run with no shared disk."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from uuid import uuid4

from mutationlab.errors import MutationLabError
from mutationlab.languages import PACKAGE_FILE
from mutationlab.project import walk
from mutationlab.python.import_roots import editable_roots, likely_roots
from mutationlab.store.batches import Files
from mutationlab.store.folder import holds_secret
from mutationlab.system import process
from mutationlab.system.files import has, real

MAX_TOTAL_BYTES = 1_000_000_000


@dataclass(frozen=True)
class Suite:
    root: str  # Only its text: a worker may not have the folder.
    words: tuple[str, ...]
    variables: Mapping[str, str]
    import_roots: tuple[str, ...]
    files: Files = field(repr=False)
    folders: frozenset[str]
    executable: frozenset[str]
    links: Mapping[str, str]
    token: str = field(default_factory=lambda: uuid4().hex)


def snapshot(root: Path, command: str, sources: Collection[str]) -> Suite:
    """Ignored files come along, since builds put version files and extensions among the code."""
    words, variables, entered = process.split(command), {}, set[str]()
    while len(words) > 1 and re.match(r"[A-Za-z_]\w*=", words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value

    def enter(folder: walk.Entry) -> bool:
        wanted = not folder.ignored or has((root / folder.path).parent, PACKAGE_FILE)
        if wanted:
            entered.add(folder.path)
        return wanted

    found = walk.walk(root, root, enter, keep_builds=True)
    entries = [entry for entry in found if not entry.path.endswith((".pyc", ".verify.jsonl"))]
    paths = {*(entry.path for entry in entries if not entry.problem), *sources}
    if sum((root / path).stat().st_size for path in paths) > MAX_TOTAL_BYTES:
        raise MutationLabError(
            f"{root}: over the limit of 1 GB for --verify; give a smaller --root"
        )
    files = {p: data for p in sorted(paths) if not holds_secret(data := (root / p).read_bytes())}
    links = {e.path: _target(root, root / e.path) for e in entries if (root / e.path).is_symlink()}
    folders = {str(above) for path in (*files, *links) for above in PurePosixPath(path).parents}
    folders |= {
        path for path in entered if os.access(root / path, os.R_OK) and not os.listdir(root / path)
    }
    folders |= {str(above) for path in folders for above in PurePosixPath(path).parents}
    if not (os.path.dirname(words[0]) and Path(os.path.normpath(words[0])).as_posix() in files):
        words[0] = process.find_program(words[0])
    roots = [*editable_roots(root, Path(words[0])), *likely_roots(files, sources)]
    return Suite(
        root=str(root),
        words=tuple(words),
        variables=variables,
        import_roots=tuple(dict.fromkeys(name for name in roots if name in folders)),
        files=files,
        folders=frozenset(folders),
        executable=frozenset(path for path in files if os.access(root / path, os.X_OK)),
        links=links,
    )


def _target(root: Path, link: Path) -> str:
    place = real(link)
    return os.path.relpath(place, link.parent) if place.is_relative_to(root) else str(place)
