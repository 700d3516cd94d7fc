"""Feed a schedule of batches to reviewers."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path

from mutationlab.options import ReviewOptions
from mutationlab.reviewers.caller import Surroundings
from mutationlab.reviewers.spec import NamedReviewer, check_names_differ
from mutationlab.runner import resume
from mutationlab.runner.budget import Budget
from mutationlab.runner.feed import Feeder, Tally
from mutationlab.runner.resume import ResumePoint
from mutationlab.runner.schedule import Schedule
from mutationlab.store.batches import BatchReader, read_index
from mutationlab.store.folder import Manifest
from mutationlab.store.journal import journal_path
from mutationlab.system.jsonlines import Appender
from mutationlab.system.progress import QUIET, Progress
from mutationlab.system.words import goes_on


@dataclass(frozen=True)
class Sitting:
    """One command's reviewing of one run."""

    run: Path
    manifest: Manifest
    schedule: Schedule
    options: ReviewOptions
    executor: Executor | None = None
    secrets: Sequence[Path] = ()  # What a sandbox must hide besides the run.
    progress: Progress = QUIET

    def resume_point(self, reviewer: NamedReviewer) -> ResumePoint:
        return resume.resume_point(
            self.run, self.manifest, reviewer, self.schedule, self.options.fresh, self.progress
        )


def review(sitting: Sitting, reviewers: Sequence[NamedReviewer]) -> list[Tally]:
    """Every reviewer is checked, and its journal locked, before the first one is called."""
    check_names_differ(reviewers)
    reviewers = [_prepared(sitting, reviewer) for reviewer in reviewers]
    options, progress = sitting.options, sitting.progress
    budget = Budget(options.max_calls, options.max_cost)
    reader = BatchReader(sitting.run.absolute(), sitting.manifest)
    with contextlib.ExitStack() as stack:
        journals = [stack.enter_context(_claimed(sitting, each.name)) for each in reviewers]
        points = [sitting.resume_point(reviewer) for reviewer in reviewers]
        _note_missing_context(sitting, points)
        stack.callback(os.chdir, Path.cwd())  # A Python reviewer may wander off.
        tallies = [
            Feeder(point, reader, out, budget, progress).feed(
                sitting.manifest.seal, sitting.executor
            )
            for point, out in zip(points, journals, strict=True)
        ]
    if budget.spent and any(tally.unfinished > tally.errors for tally in tallies):
        progress.note(f"stopped: {budget.spent}; {goes_on(options.fresh)}")
    return tallies


def _prepared(sitting: Sitting, reviewer: NamedReviewer) -> NamedReviewer:
    if sitting.executor is None:
        reviewer.caller.check_credentials()
    surroundings = Surroundings(sitting.run, sitting.manifest.batches, sitting.secrets)
    return replace(reviewer, caller=reviewer.caller.prepared(surroundings))


@contextlib.contextmanager
def _claimed(sitting: Sitting, name: str) -> Iterator[Appender]:
    """A reviewer's journal, locked. If nothing is written, it leaves no file."""
    run, shard = sitting.run, sitting.schedule.shard
    resume.check_name(run, name)
    if sitting.options.fresh:
        resume.set_aside(run, name, shard, sitting.progress)
    path = journal_path(run, name, shard)
    out = Appender(path)
    try:
        with out:
            yield out
    finally:
        with contextlib.suppress(OSError):
            if not path.stat().st_size:
                path.unlink()


def _note_missing_context(sitting: Sitting, points: Sequence[ResumePoint]) -> None:
    needed = any(point.waiting and point.reviewer.caller.reads_project_settings for point in points)
    if needed and not read_index(sitting.run):
        sitting.progress.note(
            "note: commands see each batch without the project's linter configuration; "
            "plant with --context to include it"
        )
