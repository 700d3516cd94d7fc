"""Feed a schedule of batches to reviewers."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mutationlab.options import ReviewOptions
from mutationlab.reviewers import saved
from mutationlab.reviewers.caller import Surroundings
from mutationlab.reviewers.spec import NamedReviewer, check_names_differ
from mutationlab.runner import journals, resume
from mutationlab.runner.budget import Budget
from mutationlab.runner.feed import Feeder, Tally
from mutationlab.runner.lockstep import Lockstep
from mutationlab.runner.resume import ResumePoint
from mutationlab.runner.reuse import Donor, donors_for
from mutationlab.runner.schedule import Schedule
from mutationlab.runner.stopping import Stop, StopRule
from mutationlab.store.batches import BatchReader, read_index
from mutationlab.store.folder import Manifest
from mutationlab.store.journal import journal_path, journal_paths, open_journal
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
    sources: Sequence[Path] = ()  # Places in the user's project, where the command knows any.
    # Called once the journals hold all that needs no call.
    stop_rule: Callable[[], StopRule] | None = None

    @cached_property
    def reader(self) -> BatchReader:
        return BatchReader(self.run.absolute(), self.manifest)

    def resume_point(self, reviewer: NamedReviewer) -> ResumePoint:
        paths = [] if self.options.fresh else journal_paths(self.run).get(reviewer.name, [])
        earlier = saved.open_all(paths, self.manifest.seal)
        return resume.resume_point(
            reviewer, earlier, self.schedule, self.reader, self.options.until_settled, self.progress
        )

    def donors(self, points: Sequence[ResumePoint]) -> dict[str, Donor]:
        if self.options.reuse is None:
            return {}
        if self.options.fresh:
            self.progress.note("note: with --fresh every review is made anew, and none is reused")
            return {}
        ours = {point.reviewer.name for point in points}
        paths = (paths for name, paths in journal_paths(self.run).items() if name not in ours)
        others = (j.settings for each in paths for j in saved.open_all(each, self.manifest.seal))
        settings = [*others, *(point.settings for point in points)]
        in_use = {label for each in settings for label in each.reuses}
        return donors_for(points, self.options.reuse, in_use, self.progress)


def review(sitting: Sitting, reviewers: Sequence[NamedReviewer]) -> list[Tally]:
    """Every reviewer is checked, and its journal locked, before the first one is called."""
    check_names_differ(reviewers)
    reviewers = [_prepared(sitting, reviewer) for reviewer in reviewers]
    options, progress, schedule = sitting.options, sitting.progress, sitting.schedule
    budget = Budget(options.max_calls, options.max_cost)
    with contextlib.ExitStack() as stack:
        claims = [stack.enter_context(_claimed(sitting, reviewer)) for reviewer in reviewers]
        _note_missing_context(sitting, [point for point, _ in claims])
        feeders = list(_begun(sitting, claims, budget))
        rule = sitting.stop_rule() if sitting.stop_rule else None
        stack.callback(os.chdir, Path.cwd())  # A Python reviewer may wander off.
        steps = Lockstep(
            feeders, schedule, sitting.reader, budget, sitting.executor, rule, progress
        )
        steps.run()
    tallies = [feeder.tally for feeder in feeders]
    is_cut_short = any(tally.unfinished > tally.errors for tally in tallies)
    if is_cut_short and steps.stop is Stop.NO_OPPONENT:
        progress.note(
            "stopped: the saved reviewer has no more reviews to compare with; "
            "give it as a --reviewer too, and both go on"
        )
    elif is_cut_short and budget.spent:
        is_blind = budget.unpriced and options.max_cost is not None
        progress.note(
            f"stopped: {budget.spent}" + ("" if is_blind else f"; {goes_on(options.fresh)}")
        )
    return tallies


def _begun(
    sitting: Sitting, claims: Sequence[tuple[ResumePoint, Appender]], budget: Budget
) -> Iterator[Feeder]:
    donors = sitting.donors([point for point, _ in claims])
    for point, out in claims:
        donor = donors.get(point.reviewer.name)
        adopted = donor.adopted_by(point) if donor else point
        feeder = Feeder(adopted, sitting.schedule, out, budget, sitting.progress)
        feeder.begin(
            sitting.manifest.seal, donor.reviews_for(adopted, sitting.reader) if donor else ()
        )
        yield feeder


def _prepared(sitting: Sitting, reviewer: NamedReviewer) -> NamedReviewer:
    if sitting.executor is None:
        reviewer.caller.check_credentials()
    surroundings = Surroundings(
        sitting.run,
        sitting.manifest.batches,
        sitting.secrets,
        sitting.sources,
        journal_path(sitting.run, reviewer.name, sitting.schedule.shard).name,
        sitting.progress,
    )
    return replace(reviewer, caller=reviewer.caller.prepared(surroundings))


@contextlib.contextmanager
def _claimed(sitting: Sitting, reviewer: NamedReviewer) -> Iterator[tuple[ResumePoint, Appender]]:
    run, name, shard = sitting.run, reviewer.name, sitting.schedule.shard
    journals.check_name(run, name)
    if sitting.options.fresh:
        outdated = journals.outdated_by_a_fresh_start(run, name, shard)
    else:
        paths = journal_paths(run).get(name, [])
        found = [each for path in paths if (each := open_journal(path, sitting.manifest.seal))]
        outdated = [each.path for each in found if saved.is_replaced(each, found)]
    digests = tuple(journals.set_aside(path, name, sitting.progress) for path in outdated)
    if reviewer.caller.can_revise:
        _drop_revised(sitting, reviewer)
    with journals.locked(run, name, shard) as out:
        point = sitting.resume_point(reviewer)
        if shard and digests:  # Its journal may be gathered into a copy that still has those.
            point = replace(point, settings=replace(point.settings, replaces=digests))
        yield point, out


def _drop_revised(sitting: Sitting, reviewer: NamedReviewer) -> None:
    sitting.resume_point(reviewer)  # It refuses another reviewer, whose reviews must stay whole.
    paths = journals.outdated_by_a_fresh_start(sitting.run, reviewer.name, sitting.schedule.shard)
    for journal in saved.open_all(paths, sitting.manifest.seal):
        journals.drop_revised(reviewer.caller, journal, sitting.progress)


def _note_missing_context(sitting: Sitting, points: Sequence[ResumePoint]) -> None:
    needed = any(point.waiting and point.reviewer.caller.reads_project_settings for point in points)
    if needed and not read_index(sitting.run):
        sitting.progress.note(
            "note: commands see each batch without the project's linter configuration; "
            "plant with --context to include it"
        )
