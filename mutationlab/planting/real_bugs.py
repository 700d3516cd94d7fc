"""Put real bugs into batches: those of `--fixes` among controls, and replayed ones in commits."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from mutationlab.bugs import fixes
from mutationlab.bugs.fixes import Fix
from mutationlab.bugs.job import Job
from mutationlab.bugs.replay.mine import Case, Mined
from mutationlab.languages import PYTHON, is_copied
from mutationlab.planting import pairs
from mutationlab.planting.assemble import commit_labels, in_order, with_controls
from mutationlab.planting.controls import Controls
from mutationlab.planting.pairs import Pair
from mutationlab.project import diffs, history
from mutationlab.project.files import MAX_BYTES, SkipFile, is_generated
from mutationlab.project.history import changes_of
from mutationlab.python.source import parse
from mutationlab.system import sourcetext
from mutationlab.system.files import sha256
from mutationlab.system.git import blobs

KnownBugs = dict[str, set[int]]  # By a file's hash, the lines that some mined fix repairs.


def from_replay(job: Job, cases: Sequence[Case]) -> list[Pair]:
    wanted = job.options.most_plants or None  # 0 only turns the packs off.
    sites = [case.site for case in cases]
    chosen = in_order(job, sites, lambda at: _replayed(job, cases[at]))
    made = []
    for pair in itertools.islice(chosen, wanted):
        made.append(pair)
        job.progress.step("replaying commits", len(made), min(len(cases), wanted or len(cases)))
    return made


def _replayed(job: Job, case: Case) -> Pair | None:
    """A vendored or generated copy is left out, since the twin's would still have the bug."""
    changes = [
        change
        for change in changes_of(job.root, case.introduced)
        if not job.withholds(change.path) and not is_copied(change.path)
    ]
    committed = next((change for change in changes if change.new_path == case.site.path), None)
    if committed is None:
        return None
    fixed = diffs.change_between(committed.old_path, committed.new_path, committed.old, case.twin)
    return replace(
        pairs.of_change(
            case.site, [fixed if change is committed else change for change in changes]
        ),
        origin=case.introduced.id,
        labels=commit_labels(case.fix) | {"introduced": case.introduced.id},
        committed=committed,
    )


def known_from_replay(mined: Mined) -> KnownBugs:
    """A commit's other bugs are still there in the twin of each."""
    in_file: dict[str, list[Case]] = {}
    for case in (*mined.cases, *mined.overlapping):
        in_file.setdefault(sha256(case.site.plant(case.twin)), []).append(case)
    known: KnownBugs = {}
    for committed, cases in in_file.items():
        known[committed] = {line for case in cases for line in case.site.edit.lines}
        for case, other in itertools.permutations(cases, 2):
            lines = case.site.edit.in_twin(other.site.edit.lines)
            known.setdefault(sha256(case.twin), set()).update(lines)
    return known


def known_from_fixes(made: Iterable[Pair], mined: Sequence[Fix]) -> KnownBugs:
    known: KnownBugs = {}
    for pair in made if mined else ():
        for path, data in {*pair.clean.files.items(), *pair.planted().shown.files.items()}:
            if lines := fixes.still_unfixed(path, data, mined):
                known[sha256(data)] = set(lines)
    return known


def from_fixes(job: Job, mined: Sequence[Fix], planted: Collection[str]) -> list[Pair]:
    """Controls come from the parent, since the fix's own test and changelog describe the bug."""
    elsewhere = dict.fromkeys([*planted, *(fix.site.path for fix in mined)], 0)
    made, ranks = [], Counter[int]()
    for done, fix in enumerate(mined, 1):
        parent = fix.commit.parents[0]
        tree = history.listing(job.root, parent)
        sizes = {
            p: size
            for p, (_, size) in tree.items()
            if PYTHON.has(p) and job.selection.wants(p) and size <= MAX_BYTES
        }
        sizes[fix.site.path] = len(fix.fixed)
        batch_size = min(job.options.controls + 1, len(sizes))
        read = cache(partial(_at_parent, job, fix, tree))
        plants = elsewhere | {fix.site.path: 1}
        controls = Controls(sizes, plants, job.options.controls, job.secret, ranks)
        if pair := with_controls(
            job, fix.site, read, controls, batch_size, partial(_is_source, job)
        ):
            made.append(replace(pair, origin=parent, labels=commit_labels(fix.commit)))
        job.progress.step("placing real bugs", done, len(mined))
    return made


def _at_parent(job: Job, fix: Fix, tree: Mapping[str, tuple[str, int]], path: str) -> bytes:
    return fix.fixed if path == fix.site.path else next(blobs(job.root, [tree[path][0]]))


def _is_source(job: Job, data: bytes) -> bool:
    try:
        parse("", data)
    except SkipFile:
        return False
    return not is_generated(data) and sourcetext.count_lines(data) <= (
        job.options.max_file_lines or MAX_BYTES
    )
