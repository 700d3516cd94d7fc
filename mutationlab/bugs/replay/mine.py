"""Mine a range for fixes, and make a case of each in the commit that brought its bug in."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mutationlab.bugs.behaviour import changes_behaviour
from mutationlab.bugs.fix_commits import Repair, RepairFinder, SkipReason, repair_between
from mutationlab.bugs.replay import patch, trace
from mutationlab.bugs.replay.trace import TracedFix, Tracer
from mutationlab.bugs.sites import site_between
from mutationlab.edit import Site
from mutationlab.languages import PYTHON, is_copied
from mutationlab.project import diffs, history
from mutationlab.project.files import Selection, SkipFile
from mutationlab.project.history import ChangedFile, Commit, is_shown
from mutationlab.python.source import compiles
from mutationlab.store.key import REAL_BUG
from mutationlab.system.progress import Progress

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
    root: Path, trail: TracedFix, commit: Commit, file: ChangedFile, versions: Versions
) -> Case | SkipReason:
    """`commit` is the last that changed the trail's code."""
    path, fix, buggy, twin = trail.path, trail.repair.commit, versions.buggy, versions.twin
    shown = [each for each in commit.files if is_shown(each) and not is_copied(each.path)]
    added_lines = sum(each.counts[0] for each in shown if each.counts)
    if file not in shown or len(shown) > MOST_FILES or added_lines > MOST_ADDED_LINES:
        return SkipReason.LARGE_CHANGE
    try:
        site = site_between(REAL_BUG, path, twin, buggy)
    except SkipFile:
        return SkipReason.DOES_NOT_APPLY if twin == buggy else SkipReason.LARGE_FIX
    added = diffs.as_git_sees(versions.base, buggy)[1]
    if added.isdisjoint(site.edit.lines) or twin == versions.base:
        return SkipReason.NOT_ADDED
    if not added.issuperset(site.edit.lines):
        return SkipReason.SEVERAL_COMMITS
    is_broken = PYTHON.has(path) and not compiles(twin) and compiles(buggy)
    if is_broken or not changes_behaviour(path, buggy, twin, fix.subject):
        return SkipReason.DOES_NOT_APPLY
    if trace.broke_later(root, trail, commit, buggy, site.edit.lines):
        return SkipReason.BROKE_LATER
    return Case(site, twin, fix, commit)


_COMMITS_AT_ONCE = 250


@dataclass(frozen=True)
class Mined:
    commits: int
    cases: list[Case] = field(default_factory=list)  # The newest fix first.
    dropped: Counter[SkipReason] = field(default_factory=Counter)
    overlapping: list[Case] = field(default_factory=list)  # Known bugs that make no case.


def mine(
    selection: Selection, revisions: str, longest_file: int | None, progress: Progress
) -> Mined:
    in_range = {name: at for at, name in enumerate(history.commit_ids(selection.root, revisions))}
    history.refuse_partial_clone(selection.root, revisions)
    parents = history.lineage(selection.root, revisions)
    names = list(parents)
    sweep = _Sweep(selection, longest_file, set(in_range), newest=names[0])
    for first in range(0, len(names), _COMMITS_AT_ONCE):
        if sweep.is_done:
            break
        progress.step("mining the history", first, len(names))
        sweep.advance({name: parents[name] for name in names[first : first + _COMMITS_AT_ONCE]})
    progress.step("mining the history", len(names), len(names))
    mined = Mined(len(in_range), dropped=sweep.dropped)
    _sort_out_overlaps(sorted(sweep.cases, key=lambda case: in_range[case.fix.id]), mined)
    return mined


class _Sweep:
    """It goes through the history once, from the newest commit on, a part at a time."""

    def __init__(
        self, selection: Selection, longest_file: int | None, in_range: set[str], newest: str
    ) -> None:
        self._root, self._unread = selection.root, in_range
        self._finder = RepairFinder(selection, longest_file)
        self._tracer = Tracer(self._root, history.reformatting_commits(self._root, newest))
        self.cases: list[Case] = []
        self.dropped: Counter[SkipReason] = Counter()

    @property
    def is_done(self) -> bool:
        return not self._unread and self._tracer.is_done

    def advance(self, parents: Mapping[str, list[str]]) -> None:
        commits = {each.id: each for each in history.read_commits(self._root, list(parents))[0]}
        merges = history.read_merges(self._root, {n: ids for n, ids in parents.items() if ids[1:]})
        repairs = self._repairs([each for each in commits.values() if each.id in self._unread])
        self._unread.difference_update(parents)
        touched = [file for commit in commits.values() for file in commit.files]
        touched += [file for differences in merges.values() for file in differences[0]]
        self._tracer.read_ahead(touched, {repair.path for repair in repairs.values()})
        for name in parents:
            if name in merges:
                self.dropped.update(self._tracer.pass_merge(name, parents[name], merges[name]))
            elif name in commits:
                self._pass(commits[name], repairs.get(name))
            else:
                self.dropped.update(self._tracer.pass_shallow_end(name))

    def _repairs(self, commits: Sequence[Commit]) -> dict[str, Repair]:
        found = list(self._finder.repairs(commits))
        self.dropped.update(each for each in found if isinstance(each, SkipReason))
        return {each.commit.id: each for each in found if isinstance(each, Repair)}

    def _pass(self, commit: Commit, repair: Repair | None) -> None:
        """Make a case of each later fix whose code the commit wrote, and follow its own fix."""
        joined = frozenset([commit.id])
        for trail, file in self._tracer.pass_commit(commit):
            versions = self._versions(trail, file)
            if versions is None:
                self.dropped[SkipReason.DOES_NOT_APPLY] += 1
                continue
            if repair and _is_mended_only_by(repair, trail):
                # This fix was only half a cure. Its twin gets the later fixes too.
                repair = repair_between(commit, repair.path, repair.buggy, versions.twin)
                joined |= trail.joined
            self._record(case_of(self._root, trail, commit, file, versions))
        if repair:
            parts = SkipReason.MENDED_AGAIN if repair.mended_by else patch.parts_of(repair)
            if isinstance(parts, SkipReason):
                self._record(parts)
            else:
                self._tracer.start(repair, parts, joined)

    def _versions(self, trail: TracedFix, file: ChangedFile) -> Versions | None:
        buggy = self._tracer.content(file.new_blob)
        code = self._tracer.code(trail.path, file.new_blob)
        twin = patch.applied(trail.parts, trail.stretches, code, buggy)
        base = self._tracer.content(file.old_blob) if file.old_path else b""
        return None if twin is None else Versions(base, buggy, twin)

    def _record(self, result: Case | SkipReason) -> None:
        if isinstance(result, SkipReason):
            self.dropped[result] += 1
        else:
            self.cases.append(result)


def _is_mended_only_by(repair: Repair, trail: TracedFix) -> bool:
    return repair.path == trail.path and bool(repair.mended_by) and repair.mended_by <= trail.joined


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
            into.dropped[SkipReason.OVERLAPS] += 1
