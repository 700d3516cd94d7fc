"""Read bugs from commits: sites on the lines that they added, and their one-line fixes."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from posixpath import basename

from mutationlab.bugs.fix_commits import Repair, RepairFinder
from mutationlab.bugs.sites import Scan, site_between
from mutationlab.edit import Site
from mutationlab.languages import PYTHON
from mutationlab.project import diffs, history
from mutationlab.project.files import Selection, SkipFile, is_generated
from mutationlab.project.history import Commit, is_shown
from mutationlab.python.source import compile_warnings
from mutationlab.store.key import REAL_BUG
from mutationlab.system import sourcetext
from mutationlab.system.files import scratch_folder
from mutationlab.system.git import blobs
from mutationlab.system.words import Progress, count

MAX_FILES = 100
_AT_ONCE = 1000  # Commits.
_SPARE = 5  # Sites gathered for each plant, so that they can still be spread over classes.
Scanner = Callable[[Path, Sequence[str]], Scan]


def added_sites(
    selection: Selection, ids: Sequence[str], scan: Scanner, wanted: int | None, progress: Progress
) -> list[tuple[Site, Commit]]:
    """It reads the commits in this order, until it has enough for `wanted` plants."""
    found: list[tuple[Site, Commit]] = []
    unusable = large = 0
    for first in range(0, len(ids), _AT_ONCE):
        commits, others = history.read_commits(selection.root, ids[first : first + _AT_ONCE])
        small = [commit for commit in commits if len(commit.files) <= MAX_FILES]
        unusable, large = unusable + others, large + len(commits) - len(small)
        found += _sites(selection, small, scan)
        if wanted is not None and len(found) >= _SPARE * wanted:
            break
    if unusable:
        progress.note(
            f"passed over {count(unusable, 'commit')}: merges, or a shallow clone's oldest"
        )
    if large:
        progress.note(f"passed over {count(large, 'commit')} of more than {MAX_FILES} files")
    return found


def _sites(
    selection: Selection, commits: Sequence[Commit], scan: Scanner
) -> list[tuple[Site, Commit]]:
    versions = [
        (commit, file)
        for commit in commits
        for file in commit.files
        if file.new_path and selection.wants(file.new_path) and file.counts and file.counts[0]
        if is_shown(file) and PYTHON.has(file.new_path)
    ]
    root = selection.root
    with scratch_folder() as folder:
        for index, data in enumerate(blobs(root, [file.new_blob for _, file in versions])):
            if not is_generated(data):
                (folder / str(index)).write_bytes(data)
        sites = scan(folder, os.listdir(folder)).sites
    by_version = [(*versions[int(n)], [*some]) for n, some in groupby(sites, lambda s: s.path)]
    olds = blobs(root, [file.old_blob for _, file, _ in by_version if file.old_path])
    news = blobs(root, [file.new_blob for _, file, _ in by_version])
    found = []
    for commit, file, some in by_version:
        # A cheap first test. The real diff decides for the few sites that are picked.
        gained = _counted(next(news)) - _counted(next(olds) if file.old_path else b"")
        found += [(replace(s, path=file.path), commit) for s in some if _is_among(s, gained)]
    return found


def _is_among(site: Site, gained: Counter[str]) -> bool:
    taken = site.edit.before.split("\n") if site.edit.removed else []
    return all(line in gained for line in taken if line.strip())


def _counted(data: bytes) -> Counter[str]:
    return Counter(sourcetext.lines(sourcetext.decode(data)))


@dataclass(frozen=True)
class Fix:
    """A real bug that one line of Python repaired, in its file as it then stood."""

    site: Site  # Planting it in the fixed file brings the bug back.
    commit: Commit
    fixed: bytes
    around: tuple[bytes, ...]  # The buggy line, between its neighbours.


def one_line_fixes(
    selection: Selection, ids: Sequence[str], max_lines: int | None, progress: Progress
) -> list[Fix]:
    """Newest first."""
    finder, fixes = RepairFinder(selection, ids, max_lines), list[Fix]()
    for first in range(0, len(ids), _AT_ONCE):
        commits, _ = history.read_commits(selection.root, ids[first : first + _AT_ONCE])
        repairs = (each for _, each in finder.repairs(commits) if isinstance(each, Repair))
        fixes += filter(None, map(_one_line_fix, repairs))
        progress.step("mining fixes", min(first + _AT_ONCE, len(ids)), len(ids))
    return fixes


def _one_line_fix(repair: Repair) -> Fix | None:
    if not PYTHON.has(repair.path) or len(repair.hunks) != 1 or repair.mended_by:
        return None
    try:
        site = site_between(REAL_BUG, repair.path, repair.fixed, repair.buggy)
        if not site.edit.is_one_line:
            return None
        compile_warnings(repair.buggy)
        compile_warnings(repair.fixed)
    except SkipFile:
        return None
    return Fix(site, repair.commit, repair.fixed, _around(diffs.split(repair.buggy), site.line - 1))


def _around(lines: list[bytes], at: int) -> tuple[bytes, ...]:
    return tuple(lines[n].strip() if 0 <= n < len(lines) else b"" for n in (at - 1, at, at + 1))


def still_unfixed(path: str, data: bytes, fixes: Sequence[Fix]) -> list[int]:
    """The lines of this version of a file that a mined fix repairs."""
    name = basename(path)
    known = [f.around for f in fixes if basename(f.site.path) == name and f.around[1] in data]
    lines = diffs.split(data) if known else []
    found = set()
    for above, line, below in known:
        same = [at for at, text in enumerate(lines) if text.strip() == line]
        for at in same:
            here = _around(lines, at)
            agreeing = (here[0] == above, here[2] == below)
            if all(agreeing) or (len(same) == 1 and any(agreeing)):
                found.add(at + 1)
    return sorted(found)
