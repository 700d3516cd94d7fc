"""A fresh folder for one call of a command: the batch, its context, and in PR mode a repository."""

import os
from pathlib import Path

from mutationlab.store.batches import BatchBytes, Files
from mutationlab.system.files import write_tree
from mutationlab.system.git import NO_FILE, git, quoted
from mutationlab.system.sequences import shared_start

BASE_BRANCH = "main"
CHANGE_BRANCH = "change"
CHANGE_TITLE = "Update code"
_AUTHOR = b"Developer <developer@example.com>"
_DATE = 1700000000
_FROM_BASE = f"from refs/heads/{BASE_BRANCH}\n".encode()
_CONFIG = f"""\
[core]
\tlogAllRefUpdates = false
\tautocrlf = false
\tattributesFile = {NO_FILE}
\texcludesFile = {NO_FILE}
"""


def create_workspace(folder: Path, shown: BatchBytes, uncommitted: bool) -> None:
    """It is built from the shown alone, so git holds no object that the reviewer may not see."""
    write_tree(folder, shown.project())
    if shown.diff is None:
        return
    git(folder, "init", "-q", "--template=", own=True)
    with (folder / ".git" / "config").open("a", encoding="utf-8") as config:
        config.write(_CONFIG)
    (folder / ".git" / "HEAD").write_bytes(f"ref: refs/heads/{CHANGE_BRANCH}\n".encode())
    unchanged = f"reset refs/heads/{CHANGE_BRANCH}\n".encode() + _FROM_BASE
    change = unchanged if uncommitted else change_commit(shown)
    stream = base_commit(shown, shown.surroundings()) + change
    git(folder, "fast-import", "--quiet", stdin=stream, own=True)
    git(folder, "reset", "-q", own=True)
    if uncommitted and (new := [path for path in shown.files if path not in shown.base]):
        git(folder, "--literal-pathspecs", "add", "-N", "--", *new, own=True)  # So a diff has them.


def edits_in(folder: Path, shown: BatchBytes) -> dict[str, range]:
    """The batch's files that a command rewrote, each with the lines whose numbers have moved."""
    edited = {}
    for path, data in shown.files.items():
        file = folder / path
        if os.path.isfile(file) and os.access(file, os.R_OK) and (now := file.read_bytes()) != data:
            old, new = data.splitlines(), now.splitlines()
            moved = range(shared_start(old, new) + 1, len(new) + 1)
            edited[path] = moved if len(old) != len(new) else range(0)
    return edited


def base_commit(
    shown: BatchBytes, around: Files, date: int = _DATE, parent: str | None = None
) -> bytes:
    """For `git fast-import`: the project before the change, laid over `parent` if there is one."""
    files = _files({**around, **shown.base})
    if parent is None:
        return _commit(BASE_BRANCH, "Initial commit", date) + files
    return _commit(BASE_BRANCH, "Add code", date) + f"from {parent}\n".encode() + files


def change_commit(shown: BatchBytes, date: int = _DATE) -> bytes:
    """For `git fast-import`, after `base_commit`."""
    gone = b"".join(b"D %s\n" % quoted(p) for p in sorted(shown.base.keys() - shown.files.keys()))
    return _commit(CHANGE_BRANCH, CHANGE_TITLE, date) + _FROM_BASE + gone + _files(shown.files)


def _commit(branch: str, message: str, date: int) -> bytes:
    head = b"commit refs/heads/%s\ncommitter %s %d +0000\n" % (branch.encode(), _AUTHOR, date)
    return head + _data(f"{message}\n".encode())


def _files(files: Files) -> bytes:
    return b"".join(b"M 100644 inline %s\n%s" % (quoted(p), _data(files[p])) for p in sorted(files))


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
