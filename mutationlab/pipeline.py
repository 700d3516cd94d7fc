"""The pipeline: plant, review, score. The command line and the API both come through here.

Reviewing may not see the key, so what the key has to say reaches the scheduler only from here.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mutationlab.bugs.prove import PROOF_LOG, Prover
from mutationlab.errors import MutationLabError, suggest
from mutationlab.llm.budget import Budget
from mutationlab.options import (
    CompareOptions,
    PlantOptions,
    ReviewerOptions,
    ReviewOptions,
    RuleOptions,
    ScoreOptions,
)
from mutationlab.planting.mirror import mirrored
from mutationlab.planting.pairs import Planter
from mutationlab.planting.resume import claim_run_folder, make_plan, secret_for
from mutationlab.planting.select import open_earlier
from mutationlab.planting.sources import bug_sources, find_bugs, open_project
from mutationlab.planting.write import Planted, write_run
from mutationlab.reports import dry_run
from mutationlab.reports.drift import recorded_settings, write_reports
from mutationlab.reviewers import saved
from mutationlab.reviewers.spec import (
    NamedReviewer,
    check_forge_addresses,
    check_names_differ,
    open_reviewer,
)
from mutationlab.reviewing import resume, reuse
from mutationlab.reviewing.scheduler import ReviewQueue, Scheduler, Tally
from mutationlab.scoring import gates, load, panels
from mutationlab.scoring.compare import (
    Comparison,
    EarlyStopRule,
    ScoredRun,
    alpha_among,
    compare_kinds,
    result_of,
    with_panels,
)
from mutationlab.scoring.hit_rule import Rule
from mutationlab.scoring.load import open_sealed
from mutationlab.scoring.metrics import card_for
from mutationlab.store.batches import BatchReader, read_index
from mutationlab.store.journal import journal_path, journal_paths
from mutationlab.store.key import Key, beside_key, read_key
from mutationlab.store.manifest import MANIFEST, Rounds, read_manifest
from mutationlab.store.places import note_places, places_of_answers
from mutationlab.store.rounds import key_if_at_hand, wanted_rounds
from mutationlab.system.files import realpath
from mutationlab.system.words import Progress


class ReviewerSpec(NamedTuple):
    name: str | None
    target: object  # Text such as "cmd:ruff ...", or a Python reviewer.
    options: ReviewerOptions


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
    project = open_project(places, options, config)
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
            if options.places:
                holds = prover.of_two_sides(project.paths)
                bugs = mirrored(bugs, options.places, earlier, holds)
            write_run(out, project, sources, bugs, options, secret, earlier.key, progress)
    manifest = read_manifest(out)
    key = read_key(out, manifest, options.key)
    answers = places_of_answers(out, options.key, options.reuse)
    note_places(out, [project.root, *options.from_, *filter(None, [config]), *answers])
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
    if options.until_settled and len(reviewers) + (options.against is not None) > 2:
        raise MutationLabError(
            "--until-settled sets two reviewers against each other; "
            "give two, or one and --against NAME"
        )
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
    budget: Budget | None = None,
) -> list[Tally]:
    """Step 3: make the reviews that the journals lack.

    `rule` is the hit rule for `--until-settled`, by default that of the last `score`.
    `sources` are places in the user's project, which a sandbox hides.
    A `budget` that is shared with other work takes the place of the caps in `options`.
    """
    reader, _, rounds = _open_run(run, options, key)
    sides = _sides(reader, reviewers, options) if options.until_settled else None
    reviewers = [resume.with_stored_sandbox(each, reader, options) for each in reviewers]
    private = [*sources, *places_of_answers(run, key, options.reuse)]
    ready = []
    for reviewer in reviewers:
        if executor is None:
            reviewer.backend.check_credentials()
        journal = journal_path(run, reviewer.name, options.shard).name
        backend = reviewer.backend.prepared(run, journal, private, progress)
        ready.append(replace(reviewer, backend=backend))
    # Every reviewer is checked, and its journal locked, before the first one is called.
    with ExitStack() as locks:
        claims = (resume.claim(each, rounds, reader, options, progress) for each in ready)
        queues = [locks.enter_context(claim) for claim in claims]
        _note_missing_context(run, queues, progress)
        reuse.fill_queues(queues, reader, options, progress)
        for queue in queues:
            if problem := resume.too_large(queue, reader):
                raise MutationLabError(problem)
        for queue in queues:
            queue.begin_journal(reader.manifest.seal)
        stop_rule = _stop_rule(run, key, rule, sides, len(queues) == 1) if sides else None
        budget = budget or Budget(options.max_calls, options.max_cost)
        scheduler = Scheduler(
            queues, rounds, reader, options, stop_rule, executor, progress, budget
        )
        return scheduler.run()


def score(run: Path, options: ScoreOptions, key: Path | None = None) -> ScoredRun:
    """Step 4: judge the saved reviews by the key. It calls no reviewer and writes nothing."""
    return result_of(*load.load(run, key), options)


def report(run: Path, result: ScoredRun) -> None:
    """Step 5: write the reports into the run."""
    write_reports(run, result)


def compare(
    run: Path, names: Sequence[str], settings: ScoreOptions, gate: CompareOptions, key: Path | None
) -> tuple[Comparison, Comparison | None, tuple[int, str] | None]:
    """A against B, the same on any real bugs beside the planted ones, and the gate's answer."""
    sealed, known = load.load(run, key)
    rule = Rule.of(settings, sealed.max_range)
    # A gate's pair is named beforehand, so the other reviewers have no bearing on it.
    alpha = gates.ALPHA if gate.fail_if_worse else alpha_among(known.values())
    if all(name in known or ":" in name for name in names):
        settings = replace(settings, panels=())  # The recorded ones are not needed.
    known = with_panels(sealed, known, settings)
    sides = (
        panels.panel(n, sealed, known, rule) if ":" in n else panels.named(known, n) for n in names
    )
    a, b = (card_for(sealed, each, rule) for each in sides)
    found, real = compare_kinds(sealed, a, b, settings.max_errors, alpha)
    if not gate.fail_if_worse:
        return found, real, None
    return found, real, gates.decide_run(sealed, found, real, gate.max_drop or gates.MAX_DROP)


def preview(
    run: Path,
    reviewers: Sequence[NamedReviewer],
    options: ReviewOptions,
    progress: Progress,
    *,
    key: Path | None = None,
) -> list[dry_run.Preview]:
    """What `review` would send and cost."""
    reader, sealed_key, rounds = _open_run(run, options, key)
    reviewers = [resume.with_stored_sandbox(each, reader, options) for each in reviewers]
    queues = [resume.read_queue(each, rounds, reader, options, progress) for each in reviewers]
    reuse.fill_queues(queues, reader, options, progress)
    return [dry_run.preview(queue, reader, sealed_key) for queue in queues]


def _open_run(
    run: Path, options: ReviewOptions, key_file: Path | None
) -> tuple[BatchReader, Key | None, Rounds]:
    """Its batches, its key if that is at hand, and the order in which to review."""
    manifest = read_manifest(run)
    if options.reuse is not None:
        if realpath(options.reuse) == realpath(run):
            raise MutationLabError(f"{run}: --reuse takes another run; this one resumes by itself")
        read_manifest(options.reuse)  # So that a wrong folder is refused before anything changes.
    key = (read_key if options.until_settled else key_if_at_hand)(run, manifest, key_file)
    rounds = wanted_rounds(run, manifest, key, options.shard)
    return BatchReader(run, manifest), key, rounds


def _note_missing_context(run: Path, queues: Sequence[ReviewQueue], progress: Progress) -> None:
    needed = any(each.waiting and each.reviewer.backend.reads_project_settings for each in queues)
    if needed and not read_index(run):
        progress.note(
            "note: commands see each batch without the project's linter configuration; "
            "plant with --context to include it"
        )


def _sides(
    reader: BatchReader, reviewers: Sequence[NamedReviewer], options: ReviewOptions
) -> tuple[str, str]:
    """The names of A and B, for `--until-settled`. Beside one reviewer, A is a saved one."""
    names, against = [each.name for each in reviewers], options.against
    if len(names) == 2:
        return names[0], names[1]
    others = (paths for name, paths in journal_paths(reader.run).items() if name != names[0])
    journals = [j for paths in others for j in saved.open_all(paths, reader.manifest.seal)[:1]]
    known = [journal.name for journal in journals]
    if against is not None and against not in known:
        advice = suggest(against, known) if known else "it has no other"
        raise MutationLabError(f"{reader.run}: has no saved reviewer {against!r}; {advice}")
    rivals = [each.name for each in journals if load.kind_of(each) != "baseline"] or known
    if against is None and len(rivals) != 1:
        choice = f", or --against with one of {', '.join(rivals)}" if rivals else ""
        raise MutationLabError(f"--until-settled needs a second --reviewer{choice}")
    return against or rivals[0], names[0]


def _stop_rule(
    run: Path, key: Path | None, rule: RuleOptions | None, sides: tuple[str, str], a_is_saved: bool
) -> EarlyStopRule:
    sealed, paths = open_sealed(run, key), journal_paths(run)
    a, b = (load.read_reviews(sealed, paths[name]) for name in sides)
    assert a and b  # `review` has begun its own journals, and `_sides` has read the other.
    hit_rule = Rule.of(rule or recorded_settings(run), sealed.max_range)
    return EarlyStopRule(sealed, hit_rule, a, b, a_is_saved)
