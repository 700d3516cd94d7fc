"""Mine a range for fixes, and make a case of each in the commit that brought its bug in."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mutationlab.bugs.behaviour import changes_behaviour, less_shared_functions
from mutationlab.bugs.fix_commits import Repair, RepairFinder, SkipReason, repair_between
from mutationlab.bugs.outline import function_around, running_lines, without_imports
from mutationlab.bugs.replay.blame import Hindsight, is_older
from mutationlab.bugs.replay.patch import apply_parts, parts_of
from mutationlab.bugs.replay.trace import TracedFix, Tracer
from mutationlab.bugs.sites import site_between
from mutationlab.edit import Site
from mutationlab.errors import MutationLabError
from mutationlab.languages import PYTHON, is_copied, language_of
from mutationlab.project import diffs, history
from mutationlab.project.files import Selection, SkipFile
from mutationlab.project.history import ChangedFile, Commit, is_shown
from mutationlab.python.source import compiles
from mutationlab.store.key import REAL_BUG
from mutationlab.system import sourcetext
from mutationlab.system.words import Progress

_MOST_FILES, _MOST_ADDED_LINES = 40, 1500  # Of a change that can be reviewed.
_COMMITS_AT_ONCE = 250
# In seconds. A later fix is as often a change of mind, or of the world, as a bug of the commit.
_LONGEST_WAIT = 180 * 24 * 60 * 60


@dataclass(frozen=True)
class Case:
    site: Site  # Planting it in the twin gives the file as it was committed.
    twin: bytes
    fix: Commit
    introduced: Commit
    is_unsure: bool  # The fix came late, or its message does not read as one, so a judge decides.
    mirrors: frozenset[str]  # Files that repeat the source, and would keep the bug in the twin.

    def evidence(self, selection: Selection) -> dict[str, str]:
        """What a judge needs in order to vet it. The diffs hold only what anyone may be shown."""

        def diff(commit: Commit) -> str:
            changes = (c for c in history.changes_of(selection, commit) if not is_copied(c.path))
            return diffs.render(changes).decode(errors="replace")

        buggy = self.site.plant(self.twin)
        code = running_lines(self.site.path, buggy)
        lines = sourcetext.lines(sourcetext.decode(buggy))
        numbers = sorted({n for line in self.site.edit.lines for n in function_around(code, line)})
        return {
            "fix_message": self.fix.message,
            "fix_diff": diff(self.fix),
            "introduced_diff": diff(self.introduced),
            "function": "\n".join(lines[n - 1] for n in numbers).rstrip(),
        }


@dataclass(frozen=True)
class Mined:
    subjects: Mapping[str, str]  # Of all the range's commits, by id, newest first.
    cases: list[Case]  # The newest fix first.
    reasons: dict[str, SkipReason]  # For every other commit.
    overlapping: list[Case]  # Known bugs that make no case.

    @property
    def dropped(self) -> Counter[SkipReason]:
        return Counter(reason for reason in self.reasons.values() if reason.is_of_a_fix)


def mine(
    selection: Selection,
    revisions: str,
    longest_file: int | None,
    progress: Progress,
    unsure: bool = False,
) -> Mined:
    """`unsure` adds late fixes, and small changes of behaviour that are not called fixes."""
    ids = history.commit_ids(selection.root, revisions)
    finder = RepairFinder(selection, ids, longest_file, unsure)
    results = dict(_sweep(selection.root, revisions, set(ids), finder, progress))
    subjects = dict.fromkeys(ids, "") | {name: c.subject for name, c in finder.commits.items()}
    reasons = {name: each for name, each in results.items() if isinstance(each, SkipReason)}
    mined = Mined(subjects, [], reasons, [])
    cases = [case for name in ids if isinstance(case := results[name], Case)]
    # Of two bugs on one line, each one's twin would still hold the other.
    claims = Counter(place for case in cases if not case.is_unsure for place in _places(case))
    for case in cases:
        others = max(claims[place] for place in _places(case)) - (not case.is_unsure)
        if not others:
            mined.cases.append(case)
            claims.update(_places(case) if case.is_unsure else ())
        else:
            reasons[case.fix.id] = SkipReason.OVERLAPS
            mined.overlapping.extend([] if case.is_unsure else [case])
    return mined


def _places(case: Case) -> list[tuple[str, str, int]]:
    return [(case.introduced.id, case.site.path, line) for line in case.site.edit.lines]


Result = tuple[str, Case | SkipReason]  # With the id of the fix. Its last result counts.


def _sweep(
    root: Path, revisions: str, unread: set[str], finder: RepairFinder, progress: Progress
) -> Iterator[Result]:
    """Go back through the history once, until each fix among the `unread` commits is traced."""
    parents, shallow = history.lineage(root, revisions), history.shallow_ends(root)
    names = list(parents)
    tracer, hindsight = Tracer(root, history.reformatting_commits(root, names[0])), Hindsight(root)
    untraced = SkipReason.SHALLOW if shallow else SkipReason.MISSING
    for first in range(0, len(names), _COMMITS_AT_ONCE):
        if not unread and tracer.is_done:
            break
        progress.step("mining the history", first, len(names))
        chunk = names[first : first + _COMMITS_AT_ONCE]
        commits = {commit.id: commit for commit in history.read_commits(root, chunk)[0]}
        merges = history.read_merges(root, {n: parents[n] for n in chunk if len(parents[n]) > 1})
        found = dict(finder.repairs([each for each in commits.values() if each.id in unread]))
        repairs = {name: each for name, each in found.items() if isinstance(each, Repair)}
        for name in unread.intersection(chunk):
            why_unread = SkipReason.OLDEST if name in shallow else SkipReason.MISSING
            result = found.get(name, SkipReason.MERGE if name in merges else why_unread)
            yield name, result if isinstance(result, SkipReason) else untraced
        unread.difference_update(chunk)
        changed = [file for commit in commits.values() for file in commit.files]
        changed += [file for differences in merges.values() for file in differences[0]]
        tracer.read_ahead(changed, {repair.path for repair in repairs.values()})
        for name in chunk:
            if name in merges:
                tracer.pass_merge(name, parents[name], merges[name])
            else:  # A fix goes past a commit that cannot be read, in case it left the file alone.
                commit = commits.get(name) or Commit(name, tuple(parents[name]), "", (), 0)
                yield from _pass_commit(tracer, hindsight, commit, repairs.get(name), finder.unsure)
    yield from tracer.lost.items()
    progress.step("mining the history", len(names), len(names))


def _pass_commit(
    tracer: Tracer, hindsight: Hindsight, commit: Commit, repair: Repair | None, unsure: bool
) -> Iterator[Result]:
    """Make a case of each later fix whose code the commit wrote, and follow its own fix."""
    joined = frozenset([commit.id])
    for traced, file in tracer.pass_commit(commit):
        twin = apply_parts(traced.parts, traced.spans, tracer.code(traced.path, file.new_blob))
        if twin is None:
            yield traced.repair.commit.id, SkipReason.DOES_NOT_APPLY
            continue
        if repair and _is_completed_by(repair, traced):
            # This fix was incomplete. Its twin gets the later fixes too.
            whole = repair_between(repair.commit, repair.path, repair.buggy, twin)
            repair = replace(whole, is_unsure=repair.is_unsure, mirrors=repair.mirrors)
            joined |= traced.joined
        fix = traced.repair.commit
        if _is_late(fix, commit) and not unsure:
            yield fix.id, SkipReason.LATE_FIX
        else:
            yield fix.id, _make_case(tracer, hindsight, traced, commit, file, twin)
    if repair:
        parts = SkipReason.MENDED_AGAIN if repair.mended_by else parts_of(repair)
        if isinstance(parts, SkipReason):
            yield commit.id, parts
        else:
            tracer.start(repair, parts, joined)


def _is_late(fix: Commit, introduced: Commit) -> bool:
    return fix.time - introduced.time > _LONGEST_WAIT


def _is_completed_by(repair: Repair, later: TracedFix) -> bool:
    return repair.path == later.path and bool(repair.mended_by) and repair.mended_by <= later.joined


def _make_case(
    tracer: Tracer,
    hindsight: Hindsight,
    traced: TracedFix,
    commit: Commit,
    file: ChangedFile,
    twin: bytes,
) -> Case | SkipReason:
    """`twin` is the file as the commit left it, with the fix in it."""
    path, repair = traced.path, traced.repair
    shown = [each for each in commit.files if is_shown(each) and not is_copied(each.path)]
    added_lines = sum(each.counts[0] for each in shown if each.counts)
    if file not in shown or len(shown) > _MOST_FILES or added_lines > _MOST_ADDED_LINES:
        return SkipReason.LARGE_CHANGE

    def code_lines(lines: Sequence[str]) -> list[int]:
        code = without_imports(running_lines(path, "\n".join(lines).encode()))
        return [number for number, line in enumerate(code, 1) if line.strip()]

    [(base, buggy)] = tracer.versions([file])
    try:
        site = site_between(REAL_BUG, path, twin, buggy, code_lines)
    except SkipFile:
        return SkipReason.DOES_NOT_APPLY if twin == buggy else SkipReason.LARGE_FIX
    added = diffs.as_git_sees(base, buggy)[1]
    if added.isdisjoint(site.edit.lines) or twin == base:
        return SkipReason.NOT_ADDED
    if not added.issuperset(site.edit.lines):
        return SkipReason.SEVERAL_COMMITS
    in_language = (each for each in shown if language_of(each.path) is language_of(path))
    others = [each for each in in_language if each != file and each.old_path]
    if is_older(path, twin, site.edit, tracer.versions([file, *others])):
        return SkipReason.OLDER
    try:
        if objection := hindsight.objection(traced, commit, buggy, site.edit.lines):
            return objection
    except MutationLabError:
        return SkipReason.MISSING
    may_be_broken = PYTHON.has(path) and not compiles(less_shared_functions(twin, buggy)[0])
    is_broken = may_be_broken and not compiles(twin) and compiles(buggy)
    if is_broken or not changes_behaviour(path, buggy, twin):
        return SkipReason.DOES_NOT_APPLY
    is_unsure = repair.is_unsure or _is_late(repair.commit, commit)
    return Case(site, twin, repair.commit, commit, is_unsure, repair.mirrors - {path})
