"""What a sandboxed reviewer may see: its tools, but not the run, the key or the sources."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from mutationlab.languages import is_code
from mutationlab.reviewers.caller import Surroundings
from mutationlab.store.batches import files_folder
from mutationlab.store.folder import holds_secret
from mutationlab.system.arguments import value_of
from mutationlab.system.files import list_tree, scratch_folder
from mutationlab.system.sandbox import SYSTEM, Sandbox, toolchains

_LIBRARIES = (
    "lib*/python*/*-packages",
    "local/lib*/python*/*-packages",
    "versions/*/lib/python*/site-packages",
    "envs/*/lib/python*/site-packages",
)


def sandbox_for(
    program: Path, file_words: Iterable[str], allowed: Sequence[Path], surroundings: Surroundings
) -> Sandbox:
    """`file_words` are the command's words that name files.

    Reviewing does not know where the sources are. So everything outside the system and the tools
    is unseen from the start, and a folder that has a path of some batch counts as the project.
    """
    run = surroundings.run
    paths = {path for batch in surroundings.batches for path in list_tree(files_folder(run, batch))}
    sources = [path for path in paths if is_code(path)]

    def is_project(folder: Path) -> bool:
        return any(os.path.exists(os.path.join(folder, path)) for path in sources)

    def private(folder: Path) -> bool:
        return Path.cwd().is_relative_to(folder) or is_project(folder)

    tools = toolchains([str(program), sys.executable], private)
    named = (Path(value_of(word)) for word in file_words)
    files = [p for p in (program, program.resolve(), *named) if not _withheld(p, run, sources)]
    visible = (*tools, *files, *(path.absolute() for path in allowed))
    here = Path.cwd()
    projects = [p for p in (here, *here.parents, *run.absolute().parents) if is_project(p)]
    hidden = [run.absolute(), Path("/usr/src"), *(path.absolute() for path in surroundings.secrets)]
    hidden += [folder for folder in projects if len(folder.parts) > 1]
    hidden += _installed_copies([*map(Path, SYSTEM), *visible], sources)
    sandbox = Sandbox(visible, tuple(dict.fromkeys(hidden)), network=True)
    with scratch_folder() as folder:
        sandbox.probe(folder)
    return sandbox


def _withheld(file: Path, run: Path, sources: Collection[str]) -> bool:
    """A file that the command names is shown to it, unless it would give the answer away."""
    real = file.resolve()
    if real.is_relative_to(run.resolve()) or real.as_posix().endswith(
        tuple(f"/{p}" for p in sources)
    ):
        return True
    with file.open("rb") as opened:
        return opened.read(1) == b"{" and holds_secret(b"{" + opened.read())


def _installed_copies(prefixes: Sequence[Path], sources: Collection[str]) -> Iterator[Path]:
    """The packages and modules in any visible Python that hold one of the sources."""
    by_top: dict[str, set[str]] = {}
    for parts in (path.split("/") for path in sources):
        for start, top in enumerate(parts):
            by_top.setdefault(top, set()).add("/".join(parts[start:]))
    libraries = {
        lib for prefix in prefixes for pattern in _LIBRARIES for lib in prefix.glob(pattern)
    }
    for library in sorted(filter(Path.is_dir, libraries)):
        for name in sorted(by_top.keys() & set(os.listdir(library))):
            if any((library / tail).is_file() for tail in by_top[name]):
                yield library / name
                yield from library.glob(f"__pycache__/{Path(name).stem}.*")
