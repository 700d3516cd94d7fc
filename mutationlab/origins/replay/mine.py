"""Mine a range for fixes, and make a case of each in the commit that brought its bug in."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mutationlab.edit import Site
from mutationlab.languages import PYTHON, is_copied
from mutationlab.origins import fix_filter
from mutationlab.origins.between import site_between
from mutationlab.origins.repairs import Drop, RepairFinder
from mutationlab.origins.replay import later, patch
from mutationlab.origins.replay.trace import Tracer, Trail
from mutationlab.project import diffs, history
from mutationlab.project.changes import is_shown
from mutationlab.project.discover import Selection
from mutationlab.project.history import Commit, Touched
from mutationlab.project.limits import Unusable
from mutationlab.python.parsing import compiles
from mutationlab.store.key import REAL_BUG
from mutationlab.system.progress import Progress

MOST_FILES, MOST_ADDED_LINES = 40, 1500  # Of a change that can be reviewed.
_COMMITS_AT_ONCE = 400


@dataclass(frozen=True)
class Case:
    site: Site  # Planting it in the twin gives the file as it was committed.
    twin: bytes
    fix: Commit
    introduced: Commit


@dataclass(frozen=True)
class Mined:
    commits: int
    cases: list[Case] = field(default_factory=list)  # The newest fix first.
    dropped: Counter[Drop] = field(default_factory=Counter)
    # Bugs that are known to lie in some commit, but make no case.
    overlapping: list[Case] = field(default_factory=list)


def mine(
    selection: Selection, revisions: str, longest_file: int | None, progress: Progress
) -> Mined:
    root = selection.root
    in_range = {name: at for at, name in enumerate(history.commit_ids(root, revisions))}
    history.refuse_partial_clone(root, revisions)
    parents = history.lineage(root, revisions)
    finder = RepairFinder(selection, longest_file)
    tracer = Tracer(root, history.reformatting_commits(root, next(iter(parents))))
    cases, unread = list[Case](), set(in_range)
    for done, names in _in_parts(list(parents)):
        for result in _sweep(
            selection, {name: parents[name] for name in names}, unread, finder, tracer
        ):
            if isinstance(result, Drop):
                finder.dropped[result] += 1
            else:
                cases.append(result)
        unread.difference_update(names)
        is_over = not unread and tracer.is_done
        progress.step("mining the history", len(parents) if is_over else done, len(parents))
        if is_over:
            break
    mined = Mined(len(in_range), dropped=finder.dropped)
    _sort_out_overlaps(sorted(cases, key=lambda case: in_range[case.fix.id]), mined)
    return mined


def _in_parts(names: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    for first in range(0, len(names), _COMMITS_AT_ONCE):
        yield min(first + _COMMITS_AT_ONCE, len(names)), names[first : first + _COMMITS_AT_ONCE]


def _sweep(
    selection: Selection,
    parents: dict[str, list[str]],
    in_range: set[str],
    finder: RepairFinder,
    tracer: Tracer,
) -> Iterator[Case | Drop]:
    """One part of the history."""
    root = selection.root
    commits = {commit.id: commit for commit in history.read_commits(root, list(parents))[0]}
    merges = history.read_merges(root, {n: above for n, above in parents.items() if above[1:]})
    found = finder.repairs([commit for name, commit in commits.items() if name in in_range])
    repairs = {repair.commit.id: repair for repair in found}
    touched = [file for commit in commits.values() for file in commit.files]
    touched += [file for sides in merges.values() for file in sides[0]]
    tracer.read_ahead(touched, {repair.path for repair in repairs.values()})
    for name in parents:
        if name in merges:
            yield from tracer.pass_merge(name, parents[name], merges[name])
        elif name not in commits:
            yield from tracer.pass_shallow_end(name)
        else:
            for trail, file in tracer.pass_commit(commits[name]):
                yield _case(selection, trail, commits[name], file, tracer)
        if repair := repairs.get(name):
            if isinstance(parts := patch.parts_of(repair), Drop):
                yield parts
            else:
                tracer.start(repair, parts)


def _case(
    selection: Selection, trail: Trail, commit: Commit, file: Touched, tracer: Tracer
) -> Case | Drop:
    """`commit` is the last that changed the trail's code."""
    path, fix = trail.path, trail.repair.commit
    shown = [each for each in commit.files if is_shown(each) and not is_copied(each.path)]
    added_lines = sum(each.counts[0] for each in shown if each.counts)
    if file not in shown or len(shown) > MOST_FILES or added_lines > MOST_ADDED_LINES:
        return Drop.LARGE_CHANGE
    buggy, code = tracer.content(file.new_blob), tracer.code(path, file.new_blob)
    twin = patch.applied(trail.parts, trail.stretches, code, buggy)
    if twin is None or not fix_filter.changes_behaviour(fix, path, buggy, twin):
        return Drop.DOES_NOT_APPLY
    if PYTHON.has(path) and compiles(buggy) and not compiles(twin):
        return Drop.DOES_NOT_APPLY
    try:
        site = site_between(REAL_BUG, path, twin, buggy)
    except Unusable:
        return Drop.LARGE_FIX
    base = tracer.content(file.old_blob) if file.old_path else b""
    added = diffs.as_git_sees(base, buggy)[1]
    if added.isdisjoint(site.edit.lines) or twin == base:
        return Drop.NOT_ADDED
    if not added.issuperset(site.edit.lines):
        return Drop.SEVERAL_COMMITS
    if later.broke_later(selection.root, trail, commit, code, buggy):
        return Drop.BROKE_LATER
    return Case(site, twin, fix, commit)


def _sort_out_overlaps(cases: Sequence[Case], into: Mined) -> None:
    """Each one's twin would still hold the other's bug, on a line that the twin accepts."""
    claims = Counter(
        (case.introduced.id, case.site.path, line)
        for case in cases
        for line in case.site.edit.lines
    )
    for case in cases:
        if all(claims[case.introduced.id, case.site.path, n] == 1 for n in case.site.edit.lines):
            into.cases.append(case)
        else:
            into.overlapping.append(case)
            into.dropped[Drop.OVERLAPS] += 1
