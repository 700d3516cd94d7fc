"""The pipeline: plant, review, score. The command line and the API both come through here.

Reviewing may not see the key, so what the key has to say reaches the scheduler only from here.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from mutationlab.batch import Batch
from mutationlab.bugs.prove import PROOF_LOG, Prover
from mutationlab.errors import MutationLabError, suggest
from mutationlab.options import (
    PlantOptions,
    ReviewerOptions,
    ReviewOptions,
    RuleOptions,
    ScoreOptions,
)
from mutationlab.planting.pairs import Planter
from mutationlab.planting.resume import claim_run_folder, make_plan, secret_for
from mutationlab.planting.select import open_earlier
from mutationlab.planting.sources import bug_sources, find_bugs, open_project
from mutationlab.planting.write import Planted, write_run
from mutationlab.reports.drift import recorded_settings, write_reports
from mutationlab.reviewers import saved
from mutationlab.reviewers.spec import (
    NamedReviewer,
    check_forge_addresses,
    check_names_differ,
    open_reviewer,
)
from mutationlab.reviewing import scheduler
from mutationlab.reviewing.dry_run import Preview, previews
from mutationlab.reviewing.resume import schedule_for
from mutationlab.reviewing.scheduler import Tally
from mutationlab.scoring import load
from mutationlab.scoring.compare import EarlyStopRule, ScoredRun, result_of
from mutationlab.scoring.hit_rule import Rule
from mutationlab.scoring.load import open_sealed
from mutationlab.store.journal import journal_paths
from mutationlab.store.key import Key, beside_key, read_key
from mutationlab.store.manifest import MANIFEST, Manifest, read_manifest
from mutationlab.store.rounds import key_if_at_hand, wanted_rounds
from mutationlab.system.files import realpath
from mutationlab.system.progress import Progress


class ReviewerSpec(NamedTuple):
    name: str | None
    target: object  # Text such as "cmd:ruff ...", or a Python reviewer.
    options: ReviewerOptions


@dataclass(frozen=True)
class ReviewRequest:
    run: Path
    reviewers: Sequence[NamedReviewer]
    options: ReviewOptions
    key_file: Path | None
    progress: Progress
    executor: Executor | None = None
    secrets: Sequence[Path] = ()  # What a sandbox must hide besides the run.
    sources: Sequence[Path] = ()  # Places in the user's project, where the command knows any.

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(self.run)

    @cached_property
    def key(self) -> Key | None:
        if self.options.until_settled:
            return read_key(self.run, self.manifest, self.key_file)
        return key_if_at_hand(self.run, self.manifest, self.key_file)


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
    """Steps 1 and 2: find bugs, pair each with its clean twin, and seal the key.

    `config` may hold the seed, so no reviewer sees it. `may_spawn` is off in the API, since a
    spawned process would run the caller's script again.
    """
    project = open_project(places, options, config, progress)
    sources = bug_sources(project, options, progress, may_spawn)
    plan = make_plan(options, project.selection, [source.fingerprint for source in sources])
    secret = secret_for(out, options, project.root, plan)
    resumed = (out / MANIFEST).exists()
    if not resumed:
        earlier = open_earlier(options.reuse, progress)
        log = beside_key(out, options.key, PROOF_LOG)
        prover = Prover(project.selection, options, log, progress, executor)
        with claim_run_folder(out, options, plan, secret):
            bugs = find_bugs(sources, Planter(options, secret, earlier), prover, progress)
            write_run(out, project, sources, bugs, options, secret, earlier.key, progress)
    manifest = read_manifest(out)
    key = read_key(out, manifest, options.key)
    skipped = project.tree.skipped + [file for source in sources for file in source.skipped]
    return Planted(manifest.seal, key, project.root, resumed, sorted(skipped))


def open_reviewers(
    specs: Iterable[ReviewerSpec], mode: str, options: ReviewOptions, shared_url: str | None = None
) -> list[NamedReviewer]:
    """Every check that needs no run and no call, so that a slip costs no planting.

    `shared_url` is the address that the configuration file sets for every reviewer.
    """
    reviewers = [open_reviewer(each.target, each.name, each.options, mode) for each in specs]
    check_names_differ(reviewers)
    check_sides(reviewers, options)
    check_forge_addresses(reviewers, shared_url)
    return reviewers


def review(
    run: Path,
    reviewers: Sequence[NamedReviewer],
    options: ReviewOptions,
    progress: Progress,
    *,
    key: Path | None = None,
    rule: RuleOptions | None = None,
    executor: Executor | None = None,
    sources: Sequence[Path] = (),
) -> list[Tally]:
    """Step 3: make the reviews that the journals lack.

    `rule` is the hit rule for `--until-settled`, by default that of the last `score`.
    `sources` are places in the user's project, which a sandbox hides.
    """
    secrets = [*sources, *([key, beside_key(run, key, "plan.json")] if key else [])]
    request = ReviewRequest(run, reviewers, options, key, progress, executor, secrets, sources)
    sitting = _sitting(request)
    if options.until_settled:
        referee = partial(_referee, request, rule or recorded_settings(run), sides_of(request))
        sitting = replace(sitting, stop_rule=referee)
    return scheduler.review(sitting, reviewers)


def score(run: Path, options: ScoreOptions, key: Path | None = None) -> ScoredRun:
    """Step 4: judge the saved reviews by the key. It calls no reviewer and writes nothing."""
    return result_of(*load.load(run, key), options)


def report(run: Path, result: ScoredRun) -> None:
    """Step 5: write the reports into the run."""
    write_reports(run, result)


def preview(
    run: Path,
    reviewers: Sequence[NamedReviewer],
    options: ReviewOptions,
    progress: Progress,
    *,
    key: Path | None = None,
) -> list[Preview]:
    """What `review` would send and cost."""
    request = ReviewRequest(run, reviewers, options, key, progress)
    planted: dict[str, set[str]] = {}
    for plant in request.key.plants if request.key else ():
        is_in_a_commit = plant.introduced or (plant.commit and not plant.real)
        if not is_in_a_commit:  # A commit's other files are no controls.
            for batch in (plant.batch, plant.twin):
                planted.setdefault(batch, set()).add(plant.path)

    def without_controls(name: str, batch: Batch) -> Batch:
        """A made-up change keeps its size, in the one file."""
        paths = planted.get(name, batch.files)
        files = {path: text for path, text in batch.files.items() if path in paths}
        return replace(batch, files=files, sources=[p for p in batch.sources if p in paths])

    return previews(_sitting(request), request.reviewers, without_controls)


def check_sides(reviewers: Sequence[NamedReviewer], options: ReviewOptions) -> None:
    """It needs no run, so that a slip costs no planting."""
    if options.until_settled and len(reviewers) + (options.against is not None) > 2:
        raise MutationLabError(
            "--until-settled sets two reviewers against each other; "
            "give two, or one and --against NAME"
        )


def sides_of(request: ReviewRequest) -> tuple[str, str]:
    """The names of A and B, for `--until-settled`. Beside one reviewer, A is a saved one."""
    check_sides(request.reviewers, request.options)
    names, against = [each.name for each in request.reviewers], request.options.against
    if len(names) == 2:
        return names[0], names[1]
    others = {name: paths for name, paths in journal_paths(request.run).items() if name != names[0]}
    journals = [j for ps in others.values() for j in saved.open_all(ps, request.manifest.seal)[:1]]
    known = [journal.name for journal in journals]
    if against is not None and against not in known:
        advice = suggest(against, known) if known else "it has no other"
        raise MutationLabError(f"{request.run}: has no saved reviewer {against!r}; {advice}")
    rivals = [each.name for each in journals if load.kind_of(each) != "baseline"] or known
    if against is None and len(rivals) != 1:
        choice = f", or --against with one of {', '.join(rivals)}" if rivals else ""
        raise MutationLabError(f"--until-settled needs a second --reviewer{choice}")
    return against or rivals[0], names[0]


def _sitting(request: ReviewRequest) -> scheduler.Sitting:
    run, manifest, options = request.run, request.manifest, request.options
    secrets = list(request.secrets)
    if options.reuse is not None:
        if realpath(options.reuse) == realpath(run):
            raise MutationLabError(f"{run}: --reuse takes another run; this one resumes by itself")
        read_manifest(options.reuse)  # So that a wrong folder is refused before anything changes.
        secrets.append(options.reuse)  # Its key has the same plants.
    schedule = schedule_for(manifest, wanted_rounds(run, manifest, request.key), options.shard)
    return scheduler.Sitting(
        run,
        manifest,
        schedule,
        options,
        request.executor,
        secrets,
        request.progress,
        request.sources,
    )


def _referee(request: ReviewRequest, rule: RuleOptions, sides: tuple[str, str]) -> EarlyStopRule:
    sealed, paths = open_sealed(request.run, request.key_file), journal_paths(request.run)
    a, b = (load.read_reviews(sealed, paths[name]) for name in sides)
    assert a and b  # The runner has begun its own journals, and `sides_of` has read the other.
    return EarlyStopRule(sealed, Rule.of(rule), a, b, a_is_saved=len(request.reviewers) == 1)
