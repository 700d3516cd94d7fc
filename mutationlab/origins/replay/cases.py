"""Make a case of a fix, in the commit that wrote the code that it repairs."""

from dataclasses import dataclass
from pathlib import Path

from mutationlab.edit import Site
from mutationlab.languages import PYTHON, is_copied
from mutationlab.origins.between import site_between
from mutationlab.origins.cosmetic import changes_behaviour
from mutationlab.origins.repairs import Drop
from mutationlab.origins.replay import later
from mutationlab.origins.replay.trace import Trail
from mutationlab.project import diffs
from mutationlab.project.changes import is_shown
from mutationlab.project.history import Commit, Touched
from mutationlab.project.limits import Unusable
from mutationlab.python.parsing import compiles
from mutationlab.store.key import REAL_BUG

MOST_FILES, MOST_ADDED_LINES = 40, 1500  # Of a change that can be reviewed.


@dataclass(frozen=True)
class Case:
    site: Site  # Planting it in the twin gives the file as it was committed.
    twin: bytes
    fix: Commit
    introduced: Commit


@dataclass(frozen=True)
class Versions:
    """One file before the commit that brought the bug in, after it, and with the fix as well."""

    base: bytes
    buggy: bytes
    twin: bytes


def case_of(
    root: Path, trail: Trail, commit: Commit, file: Touched, versions: Versions
) -> Case | Drop:
    """`commit` is the last that changed the trail's code."""
    path, fix, buggy, twin = trail.path, trail.repair.commit, versions.buggy, versions.twin
    shown = [each for each in commit.files if is_shown(each) and not is_copied(each.path)]
    added_lines = sum(each.counts[0] for each in shown if each.counts)
    if file not in shown or len(shown) > MOST_FILES or added_lines > MOST_ADDED_LINES:
        return Drop.LARGE_CHANGE
    try:
        site = site_between(REAL_BUG, path, twin, buggy)
    except Unusable:
        return Drop.DOES_NOT_APPLY if twin == buggy else Drop.LARGE_FIX
    added = diffs.as_git_sees(versions.base, buggy)[1]
    if added.isdisjoint(site.edit.lines) or twin == versions.base:
        return Drop.NOT_ADDED
    if not added.issuperset(site.edit.lines):
        return Drop.SEVERAL_COMMITS
    is_broken = PYTHON.has(path) and not compiles(twin) and compiles(buggy)
    if is_broken or not changes_behaviour(path, buggy, twin, fix.subject):
        return Drop.DOES_NOT_APPLY
    if later.broke_later(root, trail, commit, buggy, site.edit.lines):
        return Drop.BROKE_LATER
    return Case(site, twin, fix, commit)
