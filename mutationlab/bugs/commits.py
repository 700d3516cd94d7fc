"""Read bugs from commits: sites on the lines that they added, and their one-line fixes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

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
_COMMITS_AT_ONCE = 1000
_SPARE = 5  # Sites gathered for each plant, so that they can still be spread over classes.
Scanner = Callable[[Path, Sequence[str]], Scan]


def added_sites(
    selection: Selection, ids: Sequence[str], scan: Scanner, wanted: int | None, progress: Progress
) -> list[tuple[Site, Commit]]:
    """It reads the commits in this order, until it has enough for `wanted` plants."""
    found: list[tuple[Site, Commit]] = []
    unusable = large = 0
    for first in range(0, len(ids), _COMMITS_AT_ONCE):
        commits, others = history.read_commits(
            selection.root, ids[first : first + _COMMITS_AT_ONCE]
        )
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
        (commit, file, file.new_path)
        for commit in commits
        for file in commit.files
        if file.new_path and selection.wants(file.new_path) and file.counts and file.counts[0]
        if is_shown(file) and PYTHON.has(file.new_path)
    ]
    with scratch_folder() as folder:
        names = []
        for index, data in enumerate(
            blobs(selection.root, [file.new_blob for _, file, _ in versions])
        ):
            if not is_generated(data):
                names.append(str(index))
                (folder / names[-1]).write_bytes(data)
        by_version: dict[int, list[Site]] = {}
        for site in scan(folder, names).sites:
            index = int(site.path)
            by_version.setdefault(index, []).append(replace(site, path=versions[index][2]))
    files = [versions[index][1] for index in by_version]
    olds = blobs(
        selection.root, [file.old_blob if file.old_path else file.new_blob for file in files]
    )
    news = blobs(selection.root, [file.new_blob for file in files])
    found = []
    for (index, sites), file, old, new in zip(by_version.items(), files, olds, news, strict=True):
        # A cheap first test. The real diff decides for the few sites that are picked.
        gained = _counted(new) - _counted(old if file.old_path else b"")
        found += [(site, versions[index][0]) for site in sites if _is_among(site, gained)]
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
    for first in range(0, len(ids), _COMMITS_AT_ONCE):
        commits, _ = history.read_commits(selection.root, ids[first : first + _COMMITS_AT_ONCE])
        repairs = (each for _, each in finder.repairs(commits) if isinstance(each, Repair))
        fixes += filter(None, map(_one_line_fix, repairs))
        progress.step("mining fixes", min(first + _COMMITS_AT_ONCE, len(ids)), len(ids))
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


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _around(lines: list[bytes], at: int) -> tuple[bytes, ...]:
    return tuple(lines[n].strip() if 0 <= n < len(lines) else b"" for n in (at - 1, at, at + 1))


def still_unfixed(path: str, data: bytes, fixes: Sequence[Fix]) -> list[int]:
    """The lines of this version of a file that a mined fix repairs."""
    known = [f.around for f in fixes if _name(f.site.path) == _name(path) and f.around[1] in data]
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
