"""The pipeline: plant, review, score. The command line and the API both come through here.

Reviewing may not see the key, so what the key has to say reaches the scheduler only from here.
"""

import math
import shutil
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mutationlab.bugs.authoring.write import PlantWriter
from mutationlab.bugs.imported import ProjectFiles
from mutationlab.bugs.prove import PROOF_LOG, Prover
from mutationlab.bugs.replay.mine import Mined
from mutationlab.errors import MutationLabError, suggest
from mutationlab.judging.judge import Judge, JudgeChoice
from mutationlab.judging.match import Matcher, judge_of
from mutationlab.judging.vet import vet
from mutationlab.llm.budget import Budget
from mutationlab.options import (
    AuthorOptions,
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
from mutationlab.planting.sources import bug_sources, find_bugs
from mutationlab.planting.write import write_run
from mutationlab.project import visible
from mutationlab.project.files import select
from mutationlab.project.visible import may_show
from mutationlab.reports import dry_run
from mutationlab.reports.drift import recorded_settings
from mutationlab.reviewers import saved, spec
from mutationlab.reviewers.spec import NamedReviewer
from mutationlab.reviewing import resume, reuse
from mutationlab.reviewing.scheduler import ReviewQueue, Scheduler, Tally
from mutationlab.scoring import gates, joining, load, panels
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
from mutationlab.scoring.load import SealedRun
from mutationlab.scoring.metrics import Scorecard
from mutationlab.store.batches import BatchReader, code_in
from mutationlab.store.journal import journal_path, journal_paths
from mutationlab.store.judgments import JUDGMENTS, NO_JUDGE, read_judgments
from mutationlab.store.key import Key, Secret, batches_of, beside_key, read_key
from mutationlab.store.manifest import (
    MANIFEST,
    Rounds,
    mark,
    read_manifest,
    shut_out_older_releases,
)
from mutationlab.store.places import note_places, places_of_answers
from mutationlab.store.projects import key_of, mode_of, runs_in
from mutationlab.store.rounds import key_if_at_hand, wanted_rounds
from mutationlab.system.files import realpath, scratch_folder
from mutationlab.system.words import Progress

# A name, then text such as "cmd:ruff ..." or a Python reviewer, and its options.
ReviewerSpec = tuple[str | None, object, ReviewerOptions]
_OpenRuns = dict[str, tuple[BatchReader, Key | None, Rounds, ReviewOptions]]


@dataclass(frozen=True)
class Planted:
    seal: str
    key: Key
    root: Path
    resumed: bool  # The folder held this run already.
    skipped: Sequence[tuple[str, str]]  # Files, and the reasons.


def author(
    places: Sequence[str | Path],
    who: str,
    out: Path,
    options: AuthorOptions,
    progress: Progress,
    budget: Budget | None = None,
) -> PlantWriter:
    """Top a folder of plants up. It pays nothing where the folder is full.

    A `budget` that is shared with other work takes the place of the caps in `options`.
    """
    selection = select(places, options.root, options.include, options.exclude)
    writer = PlantWriter(selection, who, out, options, progress, budget)
    if not options.dry_run:
        writer.run()
    return writer


def plant(
    places: Sequence[str | Path],
    out: Path,
    options: PlantOptions,
    progress: Progress,
    *,
    executor: Executor | None = None,
    config: Path | None = None,
    may_spawn: bool = False,
    judge: Judge | None = None,
    vetting_dollars: float = math.inf,
    secret: Secret | None = None,
    mined: dict[str, Mined] | None = None,
) -> Planted:
    """Steps 1 and 2: find bugs, pair each with its clean twin, and seal the key.

    `config` may hold the seed, so no reviewer sees it. `may_spawn` is off in the API, since a
    spawned process would run the caller's script again. A `judge` vets the cases of `--replay`,
    until its budget has spent `vetting_dollars`, and the run then has those that it kept.
    With the `secret` of the run that it reuses, equal batches keep their ids. `mined` keeps a
    project's history, by range, for a caller that plants it again with the same options.
    """
    selection = visible.selected(places, options, config)
    project = ProjectFiles(selection, visible.sources(selection), options.max_file_lines)
    judge = judge if options.replay is not None else None
    vetter = partial(vet, judge, project.selection, vetting_dollars) if judge else None
    sources = bug_sources(
        project, options if may_spawn else replace(options, jobs=1), progress, vetter, mined
    )
    plan = make_plan(options, project.selection, [source.fingerprint for source in sources])
    own_secret = secret_for(out, options, project.root, plan)
    secret = secret or own_secret
    resumed = (out / MANIFEST).exists()
    if not resumed:
        earlier = open_earlier(options.reuse, progress)
        log = beside_key(out, options.key, PROOF_LOG)
        prover = Prover(project.selection, options, log, progress, executor)
        with claim_run_folder(out, options, plan, secret):
            if judge:
                judge.open(read_judgments(beside_key(out, options.key, JUDGMENTS)), options.reuse)
                private = [project.root, out, *places_of_answers(out, options.key, options.reuse)]
                # The paths show where the project is. Its code is no secret from the judge.
                judge.isolate(lambda: dict.fromkeys(project.paths, b""), private)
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
    reviewers = [spec.open_reviewer(target, name, own, mode) for name, target, own in specs]
    spec.check_names_differ(reviewers)
    if options.until_settled and len(reviewers) + (options.against is not None) > 2:
        raise MutationLabError(
            "--until-settled sets two reviewers against each other; "
            "give two, or one and --against NAME"
        )
    spec.check_forge_addresses(reviewers, shared_url)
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
    judge: JudgeChoice = None,
) -> list[Tally]:
    """Step 3: make the reviews that the journals lack.

    `rule` is the hit rule for `--until-settled`, by default that of the last `score`.
    `sources` are places in the user's project, which a sandbox hides.
    A `budget` that is shared with other work takes the place of the caps in `options`.
    """
    runs = _open_runs(run, options, key)
    sides = _sides(run, reviewers, options) if options.until_settled else None
    budget = budget or Budget(options.max_calls, options.max_cost)
    hire = partial(Judge, budget=budget, progress=progress, executor=executor)
    real = _with_real_bugs(run, runs, key)
    judges = {part: judge_of(sealed, judge, reviewers, hire) for part, sealed in real.items()}
    if isinstance(judge, NamedReviewer) and not all(known for _, known, _, _ in runs.values()):
        progress.note("note: the judge needs the key; give --key, or review again where it is")
    if "" not in runs:
        mark(run)
    # Every reviewer is checked, and its journals locked, before the first one is called.
    with ExitStack() as locks:
        queues = []
        for part, (reader, _, rounds, own) in runs.items():
            private = [*sources, *places_of_answers(run / part, key, options.reuse)]
            if hired := judges.get(part):
                hired.isolate(partial(code_in, run / part), [run, *private])
            ready = []
            for reviewer in (resume.with_stored_sandbox(each, reader, own) for each in reviewers):
                if executor is None:
                    reviewer.backend.check_credentials()
                journal = journal_path(run, reviewer.name, own.shard).name
                backend = reviewer.backend.prepared(run / part, journal, private, progress)
                ready.append(replace(reviewer, backend=backend))
            claims = (resume.claim(each, rounds, reader, own, progress) for each in ready)
            claimed = [locks.enter_context(claim) for claim in claims]
            reuse.fill_queues(claimed, reader, own, progress)
            for queue in claimed:
                queue.part = part
                if problem := resume.too_large(queue, reader):
                    raise MutationLabError(problem)
            queues += claimed
        _note_missing_context(queues, progress)
        for queue in queues:
            queue.begin_journal()
        matchers = {}
        for part, sealed in real.items():
            if hired := judges[part]:
                shut_out_older_releases(run / part)
                matchers[part] = Matcher(hired, run / part, sealed, runs[part][-1].reuse)
            elif judge == NO_JUDGE and (sealed.key.by_nearest or sealed.judgments.judge):
                sealed.judgments.name_judge(NO_JUDGE)
        stop_rule = _stop_rule(run, key, rule, sides, len(reviewers) == 1, real) if sides else None
        scheduler = Scheduler(queues, options, stop_rule, executor, progress, budget, matchers)
        return [*scheduler.run(), *(each.tally(part) for part, each in matchers.items())]


def score(run: Path, options: ScoreOptions, key: Path | None = None) -> ScoredRun:
    """Step 4: judge the saved reviews by the key. It calls no reviewer and writes nothing."""
    return result_of(*joining.load(run, key), options)


def compare(
    run: Path, names: Sequence[str], settings: ScoreOptions, gate: CompareOptions, key: Path | None
) -> tuple[Comparison, Comparison | None, tuple[int, str] | None]:
    """A against B, the same on any real bugs beside the planted ones, and the gate's answer."""
    sealed, known = joining.load(run, key)
    rule = Rule.of(settings, sealed.max_range)
    # A gate's pair is named beforehand, so the other reviewers have no bearing on it.
    alpha = gates.ALPHA if gate.fail_if_worse else alpha_among(known.values())
    if all(name in known or ":" in name for name in names):
        settings = replace(settings, panels=())  # The recorded ones are not needed.
    known = with_panels(sealed, known, settings)
    sides = (
        panels.panel(n, sealed, known, rule) if ":" in n else panels.named(known, n) for n in names
    )
    a, b = (Scorecard(sealed, each, rule) for each in sides)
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
    judge: JudgeChoice = None,
) -> list[dry_run.Preview]:
    """What `review` would send and cost."""
    previews, runs = list[dry_run.Preview](), _open_runs(run, options, key)
    real = _with_real_bugs(run, runs, key)
    hire = partial(Judge, budget=Budget(), progress=progress, is_dry=True)
    for part, (reader, sealed_key, rounds, own) in runs.items():
        stored = (resume.with_stored_sandbox(each, reader, own) for each in reviewers)
        queues = [resume.read_queue(each, rounds, reader, own, progress) for each in stored]
        reuse.fill_queues(queues, reader, own, progress)
        found = [dry_run.preview(queue, reader, sealed_key) for queue in queues]
        if part in real and (hired := judge_of(real[part], judge, reviewers, hire)):
            foreseen = Matcher(hired, run / part, real[part], own.reuse).foresee(queues)
            found.append(dry_run.of_judge(hired, "to match findings", foreseen))
        previews += (replace(f, name=f"{f.name} in {part}") if part else f for f in found)
    return previews


def preview_unvetted(
    out: Path,
    reviewers: Sequence[NamedReviewer],
    options: ReviewOptions,
    progress: Progress,
    places: Sequence[str | Path],
    planting: PlantOptions,
    config: Path | None,
    judge: NamedReviewer,
) -> list[dry_run.Preview]:
    """Before the judge has chosen the cases. So it plants a draft, with those that may stay."""
    dry = Judge(judge, Budget(), progress, is_dry=True)
    with scratch_folder() as folder:
        draft, key = folder / "run", folder / "key.json"
        if (log := beside_key(out, planting.key, JUDGMENTS)).exists():
            shutil.copy(log, beside_key(draft, key, JUDGMENTS))
        plant(places, draft, replace(planting, key=key), progress, config=config, judge=dry)
        previews = preview(draft, reviewers, options, progress, key=key, judge=judge)
    return [*previews, dry_run.of_judge(dry, "to vet cases")]


def _with_real_bugs(folder: Path, runs: _OpenRuns, key_file: Path | None) -> dict[str, SealedRun]:
    """The runs that a judge can serve. A shard leaves that to a later, whole `review`."""
    return {
        name: load.open_sealed(folder / name, key_of(name, key_file))
        for name, (_, key, _, own) in runs.items()
        if key and not own.shard and any(plant.real for plant in key.plants)
    }


def _open_runs(folder: Path, options: ReviewOptions, key_file: Path | None) -> _OpenRuns:
    """By name: each run's batches, its key if at hand, the order of review, and its options."""
    runs, earlier = runs_in(folder), runs_in(options.reuse) if options.reuse else {}
    if options.reuse is not None:
        if realpath(options.reuse) == realpath(folder):
            raise MutationLabError(
                f"{folder}: --reuse takes another run; this one resumes by itself"
            )
        mode_of(options.reuse)  # So that a wrong folder is refused before anything changes.
        if earlier.keys().isdisjoint(runs):
            raise MutationLabError(
                f"{options.reuse}: --reuse needs runs of the same names as {folder}"
            )
    opened = {}
    for name, run in runs.items():
        manifest = read_manifest(run)
        read = read_key if options.until_settled else key_if_at_hand
        key = read(run, manifest, key_of(name, key_file))
        rounds = wanted_rounds(run, manifest, key, options.shard)
        own = replace(options, reuse=earlier.get(name))
        opened[name] = BatchReader(run, manifest, may_show), key, rounds, own
    if "" not in runs and all(key for _, key, _, _ in opened.values()):
        # The folder's own rulings strike plants too.
        wanted = batches_of(joining.open_joined(folder, key_file).plants)
        for name, (reader, key, rounds, own) in opened.items():
            left = tuple(tuple(b for b in each if f"{name}/{b}" in wanted) for each in rounds)
            opened[name] = reader, key, left, own
    return opened


def _note_missing_context(queues: Sequence[ReviewQueue], progress: Progress) -> None:
    needed = any(each.waiting and each.reviewer.backend.reads_project_settings for each in queues)
    if needed and not queues[0].reader.has_context:
        progress.note(
            "note: commands see each batch without the project's linter configuration; "
            "plant with --context to include it"
        )


def _sides(
    folder: Path, reviewers: Sequence[NamedReviewer], options: ReviewOptions
) -> tuple[str, str]:
    """The names of A and B, for `--until-settled`. Beside one reviewer, A is a saved one."""
    names, against = [each.name for each in reviewers], options.against
    if len(names) == 2:
        return names[0], names[1]
    journals = {
        journal.name: journal
        for run in runs_in(folder).values()
        for name, paths in journal_paths(run).items()
        if name != names[0]
        for journal in saved.open_all(paths, read_manifest(run).seal)
    }
    known = list(journals)
    if against is not None and against not in known:
        advice = suggest(against, known) if known else "it has no other"
        raise MutationLabError(f"{folder}: has no saved reviewer {against!r}; {advice}")
    rivals = [name for name in known if load.kind_of(journals[name]) != "baseline"] or known
    if against is None and len(rivals) != 1:
        choice = f", or --against with one of {', '.join(rivals)}" if rivals else ""
        raise MutationLabError(f"--until-settled needs a second --reviewer{choice}")
    return against or rivals[0], names[0]


def _stop_rule(
    run: Path,
    key: Path | None,
    rule: RuleOptions | None,
    sides: tuple[str, str],
    a_is_saved: bool,
    judged: Mapping[str, SealedRun],
) -> EarlyStopRule:
    """It shares the `judged` runs, whose judgments grow as reviewing goes on."""
    sealed = judged.get("") or joining.open_joined(run, key)
    if sealed.parts:
        sealed = replace(sealed, parts={**sealed.parts, **judged})
    a, b = (load.read_reviews(sealed, run, name) for name in sides)
    assert a and b  # `review` has begun its own journals, and `_sides` has read the other.
    hit_rule = Rule.of(rule or recorded_settings(run), sealed.max_range)
    return EarlyStopRule(sealed, hit_rule, a, b, a_is_saved)
