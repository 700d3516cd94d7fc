"""Which of a project's files git ignores."""

import os
import shutil
from pathlib import Path

from mutationlab.system.files import has, scratch_folder

_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
# git says these of a stray .git, and of a folder that the user named inside an ignored one.
_NOTHING_IGNORED = ("not a git repository", "directory entry not superset")


def can_read_ignores(root: Path) -> bool:
    """False where there are rules for ignoring files, and no git to apply them."""
    has_rules = has(root, ".gitignore") or is_in_repository(root)
    return bool(shutil.which("git")) or not has_rules


def is_in_repository(folder: Path) -> bool:
    return any(has(each, ".git") for each in (folder, *folder.parents))


def ignored_below(folder: Path) -> set[str]:
    """Relative paths. A download or a copy may have its .gitignore and no repository."""
    if not shutil.which("git"):
        return set()
    from mutationlab.system.git import GitFailed, git  # Late, since subprocess loads slowly.

    try:
        if is_in_repository(folder):
            listed = git(folder, *_LIST_IGNORED)
        else:
            with scratch_folder() as empty:
                git(empty, "init", "-q", "--template=", own=True)
                borrowed = (f"--git-dir={empty / '.git'}", "--work-tree=.")
                listed = git(folder, *borrowed, *_LIST_IGNORED, own=True)
    except GitFailed as failure:
        if any(words in failure.said for words in _NOTHING_IGNORED):
            return set()
        raise
    return {os.fsdecode(name).rstrip("/") for name in listed.split(b"\0")}
