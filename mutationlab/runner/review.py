"""Feed a run's batches to reviewers, and journal each review as it ends."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.llm import client
from mutationlab.reviewers import isolation
from mutationlab.reviewers.command import Command
from mutationlab.reviewers.model import ModelReviewer
from mutationlab.reviewers.python import InProcess
from mutationlab.reviewers.spec import NamedReviewer
from mutationlab.runner import calls, resume
from mutationlab.runner.budget import Budget
from mutationlab.store import batches, journal
from mutationlab.store.folder import Manifest, read_manifest
from mutationlab.system.files import list_tree
from mutationlab.system.jsonlines import Appender
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.progress import QUIET, Progress
from mutationlab.system.words import count, goes_on


@dataclass(frozen=True)
class Options:
    shard: journal.Shard | None = None
    fresh: bool = False
    budget: Budget = field(default_factory=Budget)
    executor: Executor | None = None
    secrets: Sequence[Path] = ()  # What a sandbox must hide besides the run.
    progress: Progress = QUIET

    def __post_init__(self) -> None:
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            raise MutationLabError("--shard I/N counts from 1, so I lies between 1 and N")


@dataclass(frozen=True)
class Tally:
    name: str
    total: int
    kept: int  # Finished before this command.
    made: int
    errors: int
    first_error: str | None

    @property
    def unfinished(self) -> int:
        return self.total - self.kept - self.made


def check_reviewers(reviewers: Sequence[NamedReviewer], calling: bool = True) -> None:
    seen: set[str] = set()
    for reviewer in reviewers:
        if reviewer.name.lower() in seen:
            raise MutationLabError(f"two reviewers are named {reviewer.name}; use NAME=SPEC")
        seen.add(reviewer.name.lower())
        if calling and isinstance(reviewer.caller, ModelReviewer):
            client.credentials(reviewer.caller.model)
        if reviewer.spec.sandbox != "none" and reviewer.identity["kind"] == "python":
            raise MutationLabError(f"{reviewer.name}: only a cmd: reviewer can run in a sandbox")


def review(run: Path, reviewers: Sequence[NamedReviewer], options: Options) -> list[Tally]:
    """Every reviewer is checked, and its journal locked, before the first one is called."""
    manifest, progress = read_manifest(run), options.progress
    check_reviewers(reviewers, calling=options.executor is None)
    reviewers = [_sandboxed(run, manifest, reviewer, options) for reviewer in reviewers]
    with contextlib.ExitStack() as stack:
        work = []
        for reviewer in reviewers:
            resume.check_name(run, reviewer.name)
            if options.fresh:
                resume.set_aside(run, reviewer.name, options.shard, progress)
            path = journal.journal_path(run, reviewer.name, options.shard)
            out = stack.enter_context(_locked(path))
            standing = resume.standing(
                run, manifest, reviewer, options.shard, options.fresh, progress
            )
            work.append((reviewer, standing, out))
        if not batches.read_index(run) and any(
            isinstance(reviewer.caller, Command) and standing.left for reviewer, standing, _ in work
        ):
            progress.note(
                "note: commands see each batch without the project's linter configuration; "
                "plant with --context to include it"
            )
        stack.callback(os.chdir, Path.cwd())  # A Python reviewer may wander off.
        whole = run.absolute()
        tallies = [_feed(whole, manifest, *each, options) for each in work]
    if options.budget.spent and any(tally.unfinished > tally.errors for tally in tallies):
        progress.note(f"stopped: {options.budget.spent}; {goes_on(options.fresh)}")
    return tallies


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[Appender]:
    out = Appender(path)
    try:
        with out:
            yield out
    finally:
        with contextlib.suppress(OSError):
            if not path.stat().st_size:
                path.unlink()


def _sandboxed(
    run: Path, manifest: Manifest, reviewer: NamedReviewer, options: Options
) -> NamedReviewer:
    command, spec = reviewer.caller, reviewer.spec
    if spec.sandbox == "none" or not isinstance(command, Command):
        return reviewer
    paths = {path for b in manifest.batches for path in list_tree(batches.files_folder(run, b))}
    sandbox = isolation.sandbox_for(command, run, paths, spec.sandbox_allow, options.secrets)
    return replace(reviewer, caller=replace(command, sandbox=sandbox))


def _feed(
    run: Path,
    manifest: Manifest,
    reviewer: NamedReviewer,
    standing: resume.ResumePoint,
    out: Appender,
    options: Options,
) -> Tally:
    settings, reader, caller = (
        standing.settings,
        batches.BatchReader(run, manifest),
        reviewer.caller,
    )
    budget = Budget() if reviewer.identity["kind"] == "bundled" else options.budget
    stops: list[MutationLabError] = []

    def tasks() -> Iterator[calls.Call]:
        for batch, repeat in standing.waiting():
            if stops or budget.spent:
                return
            budget.calls += 1
            try:
                yield calls.Call(caller, settings, batch, repeat, reader.read(batch))
            except MutationLabError as error:
                stops.append(error)

    if standing.own is None:
        out.append(journal.header(manifest.seal, reviewer.identity, settings))
    elif standing.own.settings != settings:
        out.append({"settings": vars(settings)})
    kept = standing.total - standing.left
    made, errors, first_error = 0, 0, None
    jobs = jobs_for(reviewer.spec.jobs, options.executor)
    options.progress.step(reviewer.name, kept, standing.total, 0)
    try:
        with contextlib.closing(run_all(calls.make, tasks(), jobs, options.executor)) as results:
            for _, record in results:
                if isinstance(record, MutationLabError):
                    stops.append(record)
                    continue
                out.append(record.stored(), sync=not isinstance(caller, InProcess))
                budget.spend(record, settings, isinstance(caller, ModelReviewer))
                made, errors = made + (record.error is None), errors + (record.error is not None)
                first_error = first_error or record.error
                options.progress.step(reviewer.name, kept + made + errors, standing.total, errors)
    except MutationLabError as error:
        if made + errors:
            raise
        stops.append(error)
    if stops:
        if standing.own is None and not made + errors:
            out.clear()  # The name stays free for the corrected reviewer.
        raise MutationLabError(f"{stops[0]}; stopped with {count(kept + made, 'review')} kept")
    return Tally(reviewer.name, standing.total, kept, made, errors, first_error)
