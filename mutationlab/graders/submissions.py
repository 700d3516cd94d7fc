"""List and copy a submission, so that nothing done to the copy can reach the original."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.system.files import cause, realpath, scratch_folder

MAX_ENTRIES = 100_000
MAX_BYTES = 1_000_000_000
MAX_DEPTH = 100
COPY_NAME = "submission"


@dataclass(frozen=True)
class SubmissionFiles:
    """Names are relative, with forward slashes."""

    root: Path
    folders: list[str] = field(default_factory=list)
    files: dict[str, int] = field(default_factory=dict)  # With their sizes.
    links: dict[str, str] = field(default_factory=dict)  # With the names that they lead to.
    left_out: list[str] = field(default_factory=list)  # Links that leave, pipes and devices.


def require_folder(path: Path) -> Path:
    """A folder of the user's, which our scratch copies must not land in."""
    if not os.path.isdir(path):
        problem = "not a folder" if os.path.exists(path) else "no such folder"
        raise MutationLabError(f"{path}: {problem}")
    if realpath(tempfile.gettempdir()).is_relative_to(realpath(path)):
        raise MutationLabError(f"{path}: it holds the temporary folder; set TMPDIR elsewhere")
    return realpath(path)


def scan(root: Path, *, follow: bool = False, skip: Collection[Path] = ()) -> SubmissionFiles:
    """`follow` takes what a link to the outside leads to, and is for the user's own folders."""
    found = SubmissionFiles(realpath(root))
    waiting: list[tuple[str, tuple[Path, ...]]] = [("", (found.root,))]
    entries = 0
    try:
        for prefix, above in waiting:
            for name in sorted(os.listdir(above[-1])):
                path, entries = above[-1] / name, entries + 1
                if entries > MAX_ENTRIES or len(above) > MAX_DEPTH:
                    limit = f"{MAX_ENTRIES:,} files, or {MAX_DEPTH} levels of folders"
                    raise MutationLabError(f"{root}: past the limit of {limit}")
                if name == "__pycache__" or path in skip:  # Stale bytecode would run as the code.
                    continue
                linked = path.is_symlink() or (sys.platform == "win32" and realpath(path) != path)
                path = realpath(path) if linked else path
                if linked and path.is_relative_to(found.root):
                    found.links[prefix + name] = path.relative_to(found.root).as_posix()
                elif linked and (not follow or any(up.is_relative_to(path) for up in above)):
                    found.left_out.append(prefix + name)
                elif path.is_dir():
                    found.folders.append(prefix + name)
                    waiting.append((f"{prefix}{name}/", (*above, path)))
                elif path.is_file():
                    found.files[prefix + name] = path.stat().st_size
                else:
                    found.left_out.append(prefix + name)
    except OSError as error:
        raise MutationLabError(f"{error.filename or root}: {cause(error)}") from None
    return found


@contextlib.contextmanager
def fresh_copy(listing: SubmissionFiles) -> Iterator[Path]:
    """A writable copy, alone in a scratch folder, under a name that tells nothing."""
    if sum(listing.files.values()) > MAX_BYTES:
        raise MutationLabError(f"{listing.root}: larger than the limit of 1 GB")
    with scratch_folder() as scratch:
        yield _copied(listing, scratch / COPY_NAME)


def _copied(listing: SubmissionFiles, copy: Path) -> Path:
    try:
        for name in ("", *listing.folders):
            (copy / name).mkdir()
        for name in listing.files:
            facts = (listing.root / name).stat()
            shutil.copyfile(listing.root / name, copy / name)
            os.chmod(copy / name, facts.st_mode & 0o777 | 0o600)
            os.utime(copy / name, ns=(facts.st_atime_ns, facts.st_mtime_ns))  # For make.
        for name, target in listing.links.items():
            link = copy / name
            link.symlink_to(os.path.relpath(copy / target, link.parent), (copy / target).is_dir())
    except OSError as error:
        raise MutationLabError(f"cannot copy {error.filename or copy}: {cause(error)}") from None
    return copy
