"""Mine a range for fixes, and make a case of each in the commit that brought its bug in."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mutationlab.bugs.behaviour import changes_behaviour
from mutationlab.bugs.fix_commits import Repair, RepairFinder, SkipReason, repair_between
from mutationlab.bugs.replay.patch import apply_parts, parts_of
from mutationlab.bugs.replay.trace import TracedFix, Tracer
from mutationlab.bugs.sites import site_between
from mutationlab.edit import Site
from mutationlab.languages import PYTHON, Language, is_copied, is_test, language_of, names_in
from mutationlab.project import diffs, history
from mutationlab.project.files import Selection, SkipFile
from mutationlab.project.history import ChangedFile, Commit, is_shown
from mutationlab.python.source import compiles
from mutationlab.store.key import REAL_BUG
from mutationlab.system import sourcetext
from mutationlab.system.git import on_objects
from mutationlab.system.words import Progress

_MOST_FILES, _MOST_ADDED_LINES = 40, 1500  # Of a change that can be reviewed.
_COMMITS_AT_ONCE = 250


@dataclass(frozen=True)
class Case:
    site: Site  # Planting it in the twin gives the file as it was committed.
    twin: bytes
    fix: Commit
    introduced: Commit


@dataclass(frozen=True)
class Mined:
    commits: int
    cases: list[Case]  # The newest fix first.
    dropped: Counter[SkipReason]
    overlapping: list[Case]  # Known bugs that make no case.


def mine(
    selection: Selection, revisions: str, longest_file: int | None, progress: Progress
) -> Mined:
    in_range = {name: at for at, name in enumerate(history.commit_ids(selection.root, revisions))}
    finder = RepairFinder(selection, longest_file)
    results = list(_sweep(selection.root, revisions, set(in_range), finder, progress))
    dropped = Counter(each for each in results if isinstance(each, SkipReason))
    cases = [each for each in results if isinstance(each, Case)]
    mined = Mined(len(in_range), [], dropped, [])
    # Of two bugs on one line, each one's twin would still hold the other.
    claims = Counter(place for case in cases for place in _places(case))
    for case in sorted(cases, key=lambda case: in_range[case.fix.id]):
        if all(claims[place] == 1 for place in _places(case)):
            mined.cases.append(case)
        else:
            mined.overlapping.append(case)
            dropped[SkipReason.OVERLAPS] += 1
    return mined


def _places(case: Case) -> list[tuple[str, str, int]]:
    return [(case.introduced.id, case.site.path, line) for line in case.site.edit.lines]


def _sweep(
    root: Path, revisions: str, unread: set[str], finder: RepairFinder, progress: Progress
) -> Iterator[Case | SkipReason]:
    """Go back through the history once, until each fix among the `unread` commits is traced."""
    parents = history.lineage(root, revisions)
    names = list(parents)
    tracer = Tracer(root, history.reformatting_commits(root, names[0]))
    for first in range(0, len(names), _COMMITS_AT_ONCE):
        if not unread and tracer.is_done:
            break
        progress.step("mining the history", first, len(names))
        chunk = names[first : first + _COMMITS_AT_ONCE]
        commits = {commit.id: commit for commit in history.read_commits(root, chunk)[0]}
        merges = history.read_merges(root, {n: parents[n] for n in chunk if len(parents[n]) > 1})
        found = list(finder.repairs([each for each in commits.values() if each.id in unread]))
        unread.difference_update(chunk)
        yield from (each for each in found if isinstance(each, SkipReason))
        repairs = {each.commit.id: each for each in found if isinstance(each, Repair)}
        changed = [file for commit in commits.values() for file in commit.files]
        changed += [file for differences in merges.values() for file in differences[0]]
        tracer.read_ahead(changed, {repair.path for repair in repairs.values()})
        for name in chunk:
            if name in merges:
                yield from tracer.pass_merge(name, parents[name], merges[name])
            elif name in commits:
                yield from _pass_commit(root, tracer, commits[name], repairs.get(name))
            else:
                yield from tracer.pass_shallow_end(name)
    progress.step("mining the history", len(names), len(names))


def _pass_commit(
    root: Path, tracer: Tracer, commit: Commit, repair: Repair | None
) -> Iterator[Case | SkipReason]:
    """Make a case of each later fix whose code the commit wrote, and follow its own fix."""
    joined = frozenset([commit.id])
    for traced, file in tracer.pass_commit(commit):
        code = tracer.code(traced.path, file.new_blob)
        twin = apply_parts(traced.parts, traced.spans, code)
        if twin is None:
            yield SkipReason.DOES_NOT_APPLY
            continue
        if repair and _is_completed_by(repair, traced):
            # This fix was incomplete. Its twin gets the later fixes too.
            repair = repair_between(commit, repair.path, repair.buggy, twin)
            joined |= traced.joined
        if _is_too_large(commit, file):
            yield SkipReason.LARGE_CHANGE
        else:
            base = tracer.content(file.old_blob) if file.old_path else b""
            yield _make_case(root, traced, commit, base, code.data, twin)
    if repair:
        parts = SkipReason.MENDED_AGAIN if repair.mended_by else parts_of(repair)
        if isinstance(parts, SkipReason):
            yield parts
        else:
            tracer.start(repair, parts, joined)


def _is_completed_by(repair: Repair, later: TracedFix) -> bool:
    return repair.path == later.path and bool(repair.mended_by) and repair.mended_by <= later.joined


def _is_too_large(commit: Commit, file: ChangedFile) -> bool:
    shown = [each for each in commit.files if is_shown(each) and not is_copied(each.path)]
    added_lines = sum(each.counts[0] for each in shown if each.counts)
    return file not in shown or len(shown) > _MOST_FILES or added_lines > _MOST_ADDED_LINES


def _make_case(
    root: Path, traced: TracedFix, commit: Commit, base: bytes, buggy: bytes, twin: bytes
) -> Case | SkipReason:
    """`commit` turned the file from `base` into `buggy`, and `twin` has the fix as well."""
    path, fix = traced.path, traced.repair.commit
    try:
        site = site_between(REAL_BUG, path, twin, buggy)
    except SkipFile:
        return SkipReason.DOES_NOT_APPLY if twin == buggy else SkipReason.LARGE_FIX
    added = diffs.as_git_sees(base, buggy)[1]
    if added.isdisjoint(site.edit.lines) or twin == base:
        return SkipReason.NOT_ADDED
    if not added.issuperset(site.edit.lines):
        return SkipReason.SEVERAL_COMMITS
    is_broken = PYTHON.has(path) and not compiles(twin) and compiles(buggy)
    if is_broken or not changes_behaviour(path, buggy, twin, fix.subject):
        return SkipReason.DOES_NOT_APPLY
    if _broke_later(root, traced, commit, buggy, site.edit.lines):
        return SkipReason.BROKE_LATER
    return Case(site, twin, fix, commit)


_WORLD_MOVED = re.compile(
    r"(?i)\b(compatib\w+|newer|latest|no longer|anymore|upstream|breaking change"
    r"|(python|go|node|deno|bun|java|ruby|php|typescript|rust)(\.js|lang)? ?v?\d+(\.\d+)*"
    r"|(after|since|following) (the )?(\w+ ){0,2}"
    r"(update|upgrade|change|rename|refactor|move|commit|merge)\w*)"
)
_BLAMED = re.compile(
    r"(?i)\b(?:introduced|broken?|regress\w+|caused|since|fixes:)\D{0,20}\b([0-9a-f]{7,40})\b"
)
_KEYWORDS = "def|func|fn|fun|function|class|type|const|let|var|val|static|define"
# Tests and copies do not count. The commonest are not even read, as they are often most of a tree.
_NOT_SEARCHED = (":!*[._]test.*", ":!tests/*", ":!dist/*", ":!*_dist/*", ":!vendor/*")
_NEIGHBOURS = 10  # Lines on each side of the bug.
_LEAST_KEPT = 2 / 3  # The share of them that must last until the fix.


def _broke_later(
    root: Path, traced: TracedFix, commit: Commit, then: bytes, lines: Sequence[int]
) -> bool:
    """`commit` wrote the code. `then` is its version of the file, with the bug on `lines`."""
    fix, language = traced.repair.commit, language_of(traced.path)
    assert language is not None
    blamed = (name for name in _BLAMED.findall(fix.message) if not name.isdigit())
    if _WORLD_MOVED.search(fix.subject) or not all(map(commit.id.startswith, blamed)):
        return True
    first, last = language.code(then), language.code(traced.repair.buggy)
    if _neighbours_were_rewritten(first, last, lines):
        return True
    old_names, new_names = (
        names_in(language.code(b"\n".join(itertools.chain(*side))).values())
        for side in zip(*((part.old, part.new) for part in traced.parts), strict=True)
    )
    had, has = (set(re.findall(r"\w+", "\n".join(code.values()))) for code in (first, last))
    defined = re.findall(r"(?<![\w.])\w+", sourcetext.decode(traced.repair.buggy))  # Roughly.
    if (new_names - old_names).intersection(has - had, defined):
        return True  # The fix needs something that the file got later.
    return _definitions_changed(root, language, old_names | new_names, commit.id, fix.parents[0])


def _neighbours_were_rewritten(
    first: Mapping[int, str], last: Mapping[int, str], lines: Sequence[int]
) -> bool:
    near = range(min(lines) - _NEIGHBOURS, max(lines) + _NEIGHBOURS + 1)
    neighbours = [words for n in near if (words := re.sub(r"\W+", "", first.get(n, "")))]
    text = re.sub(r"\W+", "", "".join(last.values()))  # A formatter may have moved line breaks.
    return sum(each in text for each in neighbours) < _LEAST_KEPT * len(neighbours)


def _definitions_changed(
    root: Path, language: Language, names: Collection[str], first: str, last: str
) -> bool:
    """Whether a function or a constant that the lines use has another first line by now."""
    either = "|".join(sorted(name for name in names if name.isascii() and len(name) > 2))
    if not either or first == last:
        return False
    pattern = (
        r"^[[:space:]]*(export |pub |async )*(def|func|fn|fun|function) "
        rf"(\([^)]*\) )?({either})[(<[]"
        rf"|^(export |pub |#)?(({_KEYWORDS}) )?({either})( *[:=][^:=]| [0-9])"
    )
    files = [f"*{suffix}" for suffix in language.suffixes]
    grep = ("grep", "-I", "-z", "-E", "-e")
    found = on_objects(root, *grep, pattern, first, last, "--", *files, *_NOT_SEARCHED, ok=(0, 1))
    heads: dict[str, dict[str, set[str]]] = {first: {}, last: {}}
    for row in found.decode(errors="replace").splitlines():
        place, _, line = row.partition("\0")
        version, _, path = place.partition(":")
        name = re.search(rf"\b({either})\b *[(<[:=0-9]", line)
        if name and version in heads and not is_test(path) and not is_copied(path):
            heads[version].setdefault(name[1], set()).add(_shape(line))
    return any(heads[first].get(name, set()).isdisjoint(now) for name, now in heads[last].items())


def _shape(line: str) -> str:
    """Less its layout and its type annotations."""
    return re.sub(r"\s|['\";]|\bexport\b|(?<=[\w?])\??:[^,=)]+|->.*|<.*>", "", line)
