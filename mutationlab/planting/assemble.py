"""Pick the sites of defect classes, and put each into a batch with its controls or its change."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

from mutationlab.bugs import prove
from mutationlab.bugs.job import Job
from mutationlab.bugs.scan import Scan
from mutationlab.edit import Site
from mutationlab.errors import MutationLabError
from mutationlab.planting import pairs, pull_request
from mutationlab.planting.controls import Controls
from mutationlab.planting.pairs import Pair
from mutationlab.planting.resume import beside_key
from mutationlab.planting.select import spread
from mutationlab.project import visible
from mutationlab.project.files import SkipFile
from mutationlab.project.history import Commit, changes_of
from mutationlab.python.source import compile_warnings
from mutationlab.system.files import sha256

Read = Callable[[str], bytes]
Item = TypeVar("Item")


class _Compiler:
    """Compiles only what is picked, since that costs as much again as parsing."""

    def __init__(self, job: Job) -> None:
        self._may_warn = {defect.name for defect in job.classes if defect.may_warn}
        self._warnings = cache(compile_warnings)
        self.skipped: dict[str, str] = {}

    def accepts(self, site: Site, data: bytes) -> bool:
        try:
            allowed = self._warnings(data)
        except SkipFile as reason:
            self.skipped[site.path] = str(reason)
            return False
        try:
            return compile_warnings(site.plant(data)) <= allowed or site.defect in self._may_warn
        except SkipFile:
            return False


def from_files(job: Job, scan: Scan) -> tuple[list[Pair], dict[str, str]]:
    """The pairs, and the files that turned out not to compile."""
    hashes, compiler = {file.path: file.sha256 for file in scan.files}, _Compiler(job)
    batch_size = min(job.options.controls + 1, sum(file.lines > 0 for file in scan.files))

    @cache
    def read(path: str) -> bytes:
        data = (job.root / path).read_bytes()
        if sha256(data) != hashes[path]:
            raise MutationLabError(f"{path}: changed while it was being planted; try again")
        return data

    def picked(index: int) -> Site | None:
        site = scan.sites[index]
        sound = site.path not in compiler.skipped and compiler.accepts(site, read(site.path))
        alone = {site.path: read(site.path)}
        return site if sound and pair_of(job, site, alone, batch_size) else None

    sites = _counted(job, in_order(job, scan.sites, picked), len(scan.sites))
    labels = tested(job, list(hashes), read, sites) if job.options.verify else {}
    chosen = list(labels or itertools.islice(sites, job.options.most_plants))
    sizes = {file.path: file.lines for file in scan.files if file.path not in compiler.skipped}
    controls = Controls(
        sizes, Counter(site.path for site in chosen), job.options.controls, job.secret, Counter()
    )
    # The largest files first: no control can outdo them, so the others must make up for that.
    chosen.sort(key=lambda site: -sizes[site.path])
    made = [with_controls(job, site, read, controls, batch_size, lambda _: True) for site in chosen]
    report_copies(job, controls)
    return [
        replace(pair, labels={"tests": labels[pair.site]} if labels else {})
        for pair in made
        if pair
    ], compiler.skipped


def in_order(job: Job, sites: Sequence[Site], make: Callable[[int], Item | None]) -> Iterator[Item]:
    return spread(sites, job.secret, make, job.options.plants_per_file, job.earlier.kept(sites))


def tested(
    job: Job, sources: Sequence[str], read: Read, sites: Iterator[Site]
) -> Mapping[Site, str]:
    """The first sites that `--keep` allows, each with what the project's tests make of it."""
    task = prove.Verification(
        job.selection,
        sources,
        read,
        beside_key(job.request, "verify.jsonl"),
        job.options,
        job.request.executor,
        job.secret,
        job.progress,
    )
    return prove.labelled(task, sites)


def report_copies(job: Job, controls: Controls) -> None:
    if controls.had_to_copy:
        job.progress.note(
            "for want of other files, some controls are near copies of the planted file, "
            "so a reviewer can find plants by comparing them; try --controls 0"
        )


def from_commits(job: Job, found: Sequence[tuple[Site, Commit]]) -> list[Pair]:
    compiler, seen = _Compiler(job), set()

    def picked(index: int) -> Pair | None:
        site, commit = found[index]
        changes = [c for c in changes_of(job.root, commit) if not job.withholds(c.path)]
        data = next((change.new for change in changes if change.new_path == site.path), None)
        edit = (site.path, site.edit, data)  # A cherry-pick repeats a commit.
        if data is None or edit in seen or not compiler.accepts(site, data):
            return None
        others = (side for c in changes if c.new_path != site.path for side in (c.old, c.new))
        whole = visible.substance(data)
        if any(visible.is_copy(whole, visible.substance(side), share=1) for side in others):
            return None
        if not pairs.hides(site, changes):
            return None
        seen.add(edit)
        return replace(
            pairs.of_change(site, changes), origin=commit.id, labels=commit_labels(commit)
        )

    made = in_order(job, [site for site, _ in found], picked)
    return list(itertools.islice(_counted(job, made, len(found)), job.options.most_plants))


def commit_labels(commit: Commit) -> dict[str, str]:
    return {"commit": commit.id, "subject": commit.subject[:200]}


def with_controls(
    job: Job,
    site: Site,
    read: Read,
    controls: Controls,
    batch_size: int,
    usable: Callable[[bytes], bool],
) -> Pair | None:
    others = controls.of(
        site.path, lambda path: usable(read(path)), read, job.earlier.controls(site)
    )
    return pair_of(job, site, {path: read(path) for path in (site.path, *others)}, batch_size)


def pair_of(job: Job, site: Site, files: Mapping[str, bytes], batch_size: int) -> Pair | None:
    if job.options.mode == "files":
        return pairs.of_files(site, files)
    share = job.options.change_size // batch_size
    changes = pull_request.invent(site, files, share, job.secret, job.earlier)
    return pairs.of_change(site, changes) if changes and pairs.hides(site, changes) else None


def _counted(job: Job, items: Iterator[Item], available: int) -> Iterator[Item]:
    total = min(available, job.options.most_plants or available)
    for done, item in enumerate(items, 1):
        if not job.options.verify:
            job.progress.step("planting", done, total)
        yield item
