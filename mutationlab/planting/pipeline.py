"""Planting, from a request to a sealed run folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.options import PlantOptions
from mutationlab.origins import commits, fixes
from mutationlab.origins.job import Job, Request
from mutationlab.origins.packs import DefectClass, load_packs
from mutationlab.planting import assemble, plan
from mutationlab.planting.pairs import Pair
from mutationlab.planting.write import write_run
from mutationlab.project import discover, history
from mutationlab.store.folder import MANIFEST, read_manifest
from mutationlab.store.key import REAL_BUG, Key, read_key
from mutationlab.system.files import canonical, sha256
from mutationlab.system.progress import QUIET, Progress
from mutationlab.system.words import count

_TELL = re.compile(
    rb"(?i)\b(planted|injected|seeded|intentional|deliberate)[ _-](bug|defect|fault|mistake)s?\b"
    rb"|\b(bug|defect)s? (is|was|are|were) (planted|injected|seeded)|\bbuggy on purpose\b"
)


@dataclass(frozen=True)
class Planted:
    seal: str
    key: Key
    root: Path
    resumed: bool = False  # The folder held this run already.
    skipped: Sequence[tuple[str, str]] = field(default_factory=list)


def plant(request: Request, progress: Progress = QUIET) -> Planted:
    options = request.options
    selection = discover.select(request.sources, options.root, options.include, options.exclude)
    classes = _classes(options)
    paths, skipped = discover.find(selection, progress)
    ranges = {"commits": options.commits, "fixes": options.fixes}
    ids = {
        name: history.commit_ids(selection.root, r) for name, r in ranges.items() if r is not None
    }
    # History is read from git alone, so edits in the working tree do not concern it.
    from_files = bool(classes) and options.commits is None
    sources = {path: plan.digest_of(selection.root / path) for path in paths if from_files}
    sources |= {f"the range of --{name}": sha256(canonical(ids[name])) for name in ids}
    wanted = plan.PlantingPlan(plan.settings_of(options, selection), sources)
    job = Job(
        request, selection, classes, plan.secret_for(request, selection.root, wanted), progress
    )
    resumed = (request.out / MANIFEST).exists()
    if not resumed:
        with plan.begun(request, wanted, job.secret):
            skipped += _build(job, paths if from_files else [], ids, skipped)
    manifest = read_manifest(request.out)
    key = read_key(request.out, manifest, options.key)
    return Planted(manifest.seal, key, selection.root, resumed, sorted(skipped))


def _classes(options: PlantOptions) -> list[DefectClass]:
    named = [name for name in options.classes or () if name != REAL_BUG]
    if REAL_BUG in (options.classes or ()) and options.fixes is None:
        raise MutationLabError(f"the class {REAL_BUG} needs --fixes RANGE")
    if options.most_plants == 0 or (options.classes and not named):
        return []
    return load_packs(options.pack, named or None)


def _build(
    job: Job, paths: list[str], ids: dict[str, list[str]], unread: Sequence[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Returns the files that were skipped on the way."""
    pairs, skipped = [], []
    if "commits" in ids and job.classes:
        found = commits.commit_sites(job, ids["commits"])
        pairs, sites = assemble.from_commits(job, found), [site for site, _ in found]
    else:
        scan = job.scan(job.root, paths)
        sites, skipped = scan.sites, scan.skipped
        if sites:
            pairs, broken = assemble.from_files(job, scan)
            skipped += broken.items()
    mined = fixes.mine(job, ids["fixes"]) if "fixes" in ids else []
    most = job.options.most_plants if not job.classes and job.options.most_plants else None
    real = assemble.from_fixes(job, mined[:most], {pair.site.path for pair in pairs})
    if not pairs and not real:
        if sites and job.options.commits:
            raise MutationLabError(
                f"the commits add {count(len(sites), 'site')}, but each would give its plant "
                "away, by a removed line or a copy of the file; try a longer range"
            )
        raise MutationLabError(_nothing(job, len(paths), sorted([*unread, *skipped])))
    if "fixes" in ids and not real:
        job.progress.note(f"no one-line bug fix was found in {count(len(ids['fixes']), 'commit')}")
    _report_shortage(job, len(pairs), {site.defect for site in sites})
    _report_tells(job, pairs + real)
    write_run(job, pairs + real, mined)
    return skipped


def _more(job: Job) -> str:
    if job.options.classes:
        return "try more --classes or more code"
    if "extended" not in job.options.pack:
        return f"try --pack {','.join(job.options.pack)},extended"
    return "try more code"


def _nothing(job: Job, files: int, skipped: Sequence[tuple[str, str]]) -> str:
    if not job.classes:
        return f"no one-line bug fix in {job.options.fixes}; try a longer range or more sources"
    if job.options.commits:
        return f"no site on a line that {job.options.commits} adds; widen it, or {_more(job)}"
    aside = f" ({len(skipped)} skipped, such as {': '.join(skipped[0])})" if skipped else ""
    if not files:
        return (
            f"no Python file to plant in{aside}; tests, generated files and what git ignores are "
            "left out, unless you name them as sources"
        )
    return f"no site to plant in {count(files, 'file')}{aside}; {_more(job)}"


def _report_shortage(job: Job, planted: int, with_sites: set[str]) -> None:
    if empty := [defect.name for defect in job.classes if defect.name not in with_sites]:
        job.progress.note(f"no site for: {', '.join(empty)}")
    if job.classes and planted < (job.options.most_plants or 0):
        kind = f"{job.options.keep} plant" if job.options.keep else "site"
        job.progress.note(
            f"only {count(planted, kind)} to plant, "
            f"fewer than the {job.options.most_plants} asked for; {_more(job)}"
        )


def _report_tells(job: Job, pairs: Sequence[Pair]) -> None:
    """A reviewer that reads such words knows that it is being tested, and looks harder."""
    shown = {file for pair in pairs for file in pair.clean.files.items()}
    places = {
        (path, data.count(b"\n", 0, match.start()) + 1, match[0].decode())
        for path, data in shown
        if (match := _TELL.search(data))
    }
    if places:
        path, line, words = min(places)
        others = len({each[0] for each in places}) - 1
        more = f", as {count(others, 'more file')} do" if others else ""
        job.progress.note(
            f'warning: {path}:{line} says "{words}"{more}, which may tell a reviewer that it is '
            "being tested; reword it, or use --exclude"
        )
