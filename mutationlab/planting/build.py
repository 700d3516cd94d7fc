"""Planting, from a request to a sealed run folder."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

from mutationlab.bugs import commits, fixes
from mutationlab.bugs.earlier import open_earlier
from mutationlab.bugs.imported import Imports, ProjectFiles, gather
from mutationlab.bugs.job import Job, Request
from mutationlab.bugs.packs import DefectClass, load_packs
from mutationlab.bugs.replay import mine
from mutationlab.errors import MutationLabError
from mutationlab.options import PlantOptions
from mutationlab.planting import advice, assemble, imported, real_bugs, resume
from mutationlab.planting.pairs import Pair
from mutationlab.planting.write import write_run
from mutationlab.project import files, history
from mutationlab.project.files import SourceTree
from mutationlab.store.key import REAL_BUG, Key, read_key
from mutationlab.store.manifest import MANIFEST, read_manifest
from mutationlab.system.files import canonical, sha256
from mutationlab.system.progress import Progress
from mutationlab.system.words import count


@dataclass(frozen=True)
class Planted:
    seal: str
    key: Key
    root: Path
    resumed: bool = False  # The folder held this run already.
    skipped: Sequence[tuple[str, str]] = field(default_factory=list)


@dataclass
class _Harvest:
    """What the origins of plants have given so far."""

    skipped: list[tuple[str, str]]  # Files, and the reasons.
    pairs: list[Pair] = field(default_factory=list)
    known_bugs: real_bugs.KnownBugs = field(default_factory=dict)
    empty: list[str] = field(default_factory=list)  # For each origin that gave nothing, why.


def plant(
    places: Sequence[str | Path],
    out: Path,
    options: PlantOptions,
    progress: Progress,
    *,
    executor: Executor | None = None,
    config: Path | None = None,
    may_spawn: bool = False,
) -> Planted:
    request = Request(places, out, options, executor, may_spawn, config)
    selection = files.select(
        request.sources,
        options.root,
        options.include,
        options.exclude,
        options.from_,
        options.split,
    )
    classes = _classes(options)
    tree = files.find(selection, progress)
    ranges = {"commits": options.commits, "fixes": options.fixes, "replay": options.replay}
    ids = {
        name: history.commit_ids(selection.root, r) for name, r in ranges.items() if r is not None
    }
    sources = {f"the range of --{name}": sha256(canonical(ids[name])) for name in ids}
    # History is read from git alone, so edits in the working tree do not concern it.
    if classes and options.commits is None:
        sources |= {path: resume.digest_of(selection.root / path) for path in tree.python}
    imports = None
    if options.from_:
        imports = gather(options.from_, ProjectFiles(selection, tree, options.max_file_lines))
        evidence = {path for plant in imports.plants for path in plant.facts.evidence}
        sources |= {p: resume.digest_of(selection.root / p) for p in imports.files.paths | evidence}
        sources["the set of plants of --from"] = imports.digest()
    wanted = resume.PlantingPlan(resume.settings_of(options, selection), sources)
    secret = resume.secret_for(request, selection.root, wanted)
    harvest, resumed = _Harvest(list(tree.skipped)), (request.out / MANIFEST).exists()
    if not resumed:
        earlier = open_earlier(options.reuse, progress)
        job = Job(request, selection, classes, secret, progress, earlier)
        with resume.claim_run_folder(request, wanted, secret):
            _build(job, tree, ids, imports, harvest)
    manifest = read_manifest(request.out)
    key = read_key(request.out, manifest, options.key)
    return Planted(manifest.seal, key, selection.root, resumed, sorted(harvest.skipped))


def _classes(options: PlantOptions) -> list[DefectClass]:
    named = [name for name in options.classes if name != REAL_BUG]
    if REAL_BUG in options.classes and options.fixes is None and options.replay is None:
        raise MutationLabError(f"the class {REAL_BUG} needs --replay RANGE or --fixes RANGE")
    if options.plants == 0 or (options.classes and not named):
        return []
    return load_packs(options.pack, named or None)


def _build(
    job: Job,
    tree: SourceTree,
    ids: Mapping[str, list[str]],
    imports: Imports | None,
    harvest: _Harvest,
) -> None:
    if job.classes:
        _from_classes(job, tree, ids.get("commits"), harvest)
    if imports:
        _from_imports(job, imports, harvest)
    if "fixes" in ids:
        _from_fixes(job, ids["fixes"], harvest)
    if job.options.replay is not None:
        _from_replay(job, job.options.replay, harvest)
    if not harvest.pairs:
        raise MutationLabError(harvest.empty[0])
    for note in harvest.empty:
        job.progress.note(note)
    advice.report_tells(job, harvest.pairs)
    lines = files.lines_by_language(job.root, [*tree.python, *tree.other])
    write_run(job, harvest.pairs, harvest.known_bugs, lines)


def _from_classes(job: Job, tree: SourceTree, in_commits: list[str] | None, into: _Harvest) -> None:
    if in_commits:
        found = commits.commit_sites(job, in_commits)
        pairs, sites = assemble.from_commits(job, found), [site for site, _ in found]
    else:
        scan = job.scan(job.root, tree.python)
        pairs, broken = assemble.from_files(job, scan) if scan.sites else ([], {})
        sites = scan.sites
        into.skipped += [*scan.skipped, *broken.items()]
    if pairs:
        into.pairs += pairs
        advice.report_shortage(job, tree, len(pairs), {site.defect for site in sites})
    else:
        into.empty.append(advice.no_sites(job, tree, into.skipped, len(sites)))


def _from_imports(job: Job, imports: Imports, into: _Harvest) -> None:
    earlier = [pair.site for pair in into.pairs if pair.origin is None]
    pairs = imported.from_imports(job, imports, earlier)
    into.pairs += pairs
    if not pairs:
        into.empty.append(advice.no_imports(job))


def _from_fixes(job: Job, ids: Sequence[str], into: _Harvest) -> None:
    mined = fixes.mine(job, ids)
    most = None if job.classes else job.options.most_plants or None
    pairs = real_bugs.from_fixes(job, mined[:most], {pair.site.path for pair in into.pairs})
    into.pairs += pairs
    into.known_bugs |= real_bugs.known_from_fixes(into.pairs, mined)
    if not pairs:
        into.empty.append(
            f"no one-line bug fix in {job.options.fixes}; try a longer range, or --replay"
        )


def _from_replay(job: Job, revisions: str, into: _Harvest) -> None:
    mined = mine.mine(job.selection, revisions, job.options.max_file_lines, job.progress)
    pairs = real_bugs.from_replay(job, mined.cases)
    into.pairs += pairs
    for digest, lines in real_bugs.known_from_replay(mined).items():
        into.known_bugs.setdefault(digest, set()).update(lines)
    if not pairs:
        into.empty.append(advice.no_cases(job, mined))
    elif mined.dropped:
        job.progress.note(
            f"{count(len(mined.cases), 'bug')} can be replayed, and "
            f"{count(mined.dropped.total(), 'fix', 'fixes')} cannot; "
            f"`sites . --replay {revisions}` says why"
        )
