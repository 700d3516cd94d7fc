"""`--fixes`: real bugs that one line of Python repaired, each in its file as it then stood."""

from collections.abc import Sequence
from dataclasses import dataclass

from mutationlab.bugs.fix_commits import Repair, RepairFinder
from mutationlab.bugs.job import Job
from mutationlab.bugs.sites import site_between
from mutationlab.edit import Site
from mutationlab.languages import PYTHON
from mutationlab.project import diffs, history
from mutationlab.project.files import SkipFile
from mutationlab.project.history import Commit
from mutationlab.python.source import compile_warnings
from mutationlab.store.key import REAL_BUG

_COMMITS_AT_ONCE = 2000


@dataclass(frozen=True)
class Fix:
    site: Site  # Planting it in the fixed file brings the bug back.
    commit: Commit
    fixed: bytes
    around: tuple[bytes, ...]  # The buggy line, between its neighbours.


def mine(job: Job, ids: Sequence[str]) -> list[Fix]:
    """Newest first."""
    finder, fixes = RepairFinder(job.selection, job.options.max_file_lines), list[Fix]()
    for first in range(0, len(ids), _COMMITS_AT_ONCE):
        commits, _ = history.read_commits(job.root, ids[first : first + _COMMITS_AT_ONCE])
        repairs = (each for each in finder.repairs(commits) if isinstance(each, Repair))
        fixes += filter(None, map(_one_line_fix, repairs))
        job.progress.step("mining fixes", min(first + _COMMITS_AT_ONCE, len(ids)), len(ids))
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
