"""One of the project's commits, as the change that a reviewer is shown."""

from functools import lru_cache
from pathlib import Path

from mutationlab.project import context, diffs
from mutationlab.project.diffs import FileChange
from mutationlab.project.history import Commit, Touched
from mutationlab.project.limits import MAX_BYTES
from mutationlab.store.folder import holds_secret
from mutationlab.system.git import blobs


def is_shown(file: Touched) -> bool:
    paths = [path for path in (file.old_path, file.new_path) if path]
    return bool(paths) and file.counts is not None and all(map(context.may_show, paths))


@lru_cache(maxsize=64)
def changes_of(root: Path, commit: Commit) -> list[FileChange]:
    """The commit as it was made, less binary, huge and private files, links and submodules."""
    outside_runs = set(context.outside_runs(file.path for file in commit.files))
    files = [file for file in commit.files if is_shown(file) and file.path in outside_runs]
    olds = blobs(root, [file.old_blob for file in files if file.old_path])
    news = blobs(root, [file.new_blob for file in files if file.new_path])
    changes = []
    for file in files:
        old, new = next(olds) if file.old_path else b"", next(news) if file.new_path else b""
        if not (holds_secret(old) or holds_secret(new) or max(len(old), len(new)) > MAX_BYTES):
            old, new = (context.without_settings(file.path, data) for data in (old, new))
            changes.append(diffs.change_between(file.old_path, file.new_path, old, new))
    return changes
