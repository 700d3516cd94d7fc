"""Mine the history for real bugs that one line repaired."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mutationlab.edit import Edit, Site, Splice
from mutationlab.origins import fix_filter
from mutationlab.origins.job import Job
from mutationlab.project import diffs, history
from mutationlab.project.discover import is_generated
from mutationlab.project.history import Commit, Touched
from mutationlab.project.languages import PYTHON, is_test
from mutationlab.project.limits import Unusable
from mutationlab.python.parsing import compile_warnings, parse
from mutationlab.store.key import REAL_BUG, Story
from mutationlab.system import sourcetext
from mutationlab.system.git import blobs

STORY = Story(
    "A real bug from the project's history",
    "This line stood in the project until a commit replaced it, and that commit reads as a bug "
    "fix. It was mined by heuristic: it may be no bug, or one that the files alone cannot show.",
)
_COMMITS_AT_ONCE = 2000
_ASIDE = re.compile(r"(^|/)(docs?|examples?|benchmarks?|testsuite)/|(^|/)(setup|noxfile)\.py$")


@dataclass(frozen=True)
class Fix:
    site: Site  # Planting it in the fixed file brings the bug back.
    commit: Commit
    fixed: bytes
    around: tuple[bytes, ...]  # The buggy line, between its neighbours.


def mine(job: Job, ids: Sequence[str]) -> list[Fix]:
    """Newest first."""
    fixes: list[Fix] = []
    later: set[tuple[str, str, str]] = set()
    for first in range(0, len(ids), _COMMITS_AT_ONCE):
        commits, _ = history.read_commits(job.root, ids[first : first + _COMMITS_AT_ONCE])
        for commit, fix in _replacements(job, commits):
            before, after = fix.site.edit.before.strip(), fix.site.edit.after.strip()
            name = _name(fix.site.path)
            # A backport repeats a fix, and a revert shows that it was none.
            seen = (name, before, after) in later or (name, after, before) in later
            later.add((name, before, after))
            if not seen and fix_filter.reads_as_fix(commit) and _changes_behaviour(job, fix):
                fixes.append(fix)
        job.progress.step("mining fixes", min(first + _COMMITS_AT_ONCE, len(ids)), len(ids))
    return fixes


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _only_file(job: Job, commit: Commit) -> Touched | None:
    named = ((file, file.new_path or file.old_path or "") for file in commit.files)
    code = [
        file
        for file, path in named
        if job.selection.wants(path)
        or (PYTHON.has(path) and not is_test(path) and not _ASIDE.search(path))
    ]
    if len(code) != 1 or code[0].counts != (1, 1) or code[0].old_path != code[0].new_path:
        return None
    path = code[0].new_path or ""
    asked = not _ASIDE.search(path) or any(_ASIDE.search(f"{s}/") for s in job.selection.sources)
    return code[0] if asked and job.selection.wants(path) else None


def _replacements(job: Job, commits: Sequence[Commit]) -> Iterator[tuple[Commit, Fix]]:
    found = [(commit, file) for commit in commits if (file := _only_file(job, commit))]
    contents = blobs(job.root, [blob for _, f in found for blob in (f.old_blob, f.new_blob)])
    for commit, file in found:
        old, new = diffs.split(next(contents)), diffs.split(next(contents))
        differing = [n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b]
        if len(old) != len(new) or len(differing) != 1:
            continue
        at, fixed = differing[0], b"".join(new)
        raw = old[at].rstrip(b"\r\n")
        if old[at][len(raw) :] == new[at][len(new[at].rstrip(b"\r\n")) :]:
            before, after = (
                sourcetext.lines(sourcetext.decode(b"".join(side)))[at] for side in (new, old)
            )
            start = sum(map(len, new[:at]))
            splice = Splice(start, start + len(new[at]), old[at])
            site = Site(REAL_BUG, file.new_path or "", Edit.of_line(at + 1, before, after), splice)
            yield commit, Fix(site, commit, fixed, _around(old, at))


def _around(lines: list[bytes], at: int) -> tuple[bytes, ...]:
    return tuple(lines[n].strip() if 0 <= n < len(lines) else b"" for n in (at - 1, at, at + 1))


def _changes_behaviour(job: Job, fix: Fix) -> bool:
    longest = job.options.max_file_lines
    if is_generated(fix.fixed) or (longest and sourcetext.count_lines(fix.fixed) > longest):
        return False
    buggy = fix.site.plant(fix.fixed)
    try:
        old, new = parse("", buggy).tree, parse("", fix.fixed).tree
        compile_warnings(buggy)
        compile_warnings(fix.fixed)
    except Unusable:
        return False
    return fix_filter.changes_behaviour(old, new)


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
