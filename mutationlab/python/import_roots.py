"""The folders from which a project's tests import its Python."""

import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from mutationlab.store.batches import Files
from mutationlab.system.files import real


def editable_roots(root: Path, program: Path) -> Iterator[str]:
    """The project's folders that an editable install puts on the tests' import path."""
    for prefix in (program.parent.parent, Path(sys.prefix)):
        for pattern in ("lib/python*/site-packages/*.pth", "Lib/site-packages/*.pth"):
            for file in sorted(prefix.glob(pattern)):
                lines = file.read_text("utf-8", "replace").splitlines()
                for place in (real(line) for line in lines if os.path.isabs(line)):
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
