"""Feed batches to reviewers in one order, and journal each review as it ends."""

import contextlib
import os
from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from mutationlab.errors import MutationLabError
from mutationlab.options import ReviewOptions
from mutationlab.reviewers import saved
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.reviewers.spec import NamedReviewer, check_names_differ
from mutationlab.reviewing import resume
from mutationlab.reviewing.limits import Budget, FailureWatch, Stop, StopRule, at_stake
from mutationlab.reviewing.resume import (
    ResumePoint,
    ReviewId,
    Schedule,
    check_name,
    drop_revised,
    locked,
    outdated_by_a_fresh_start,
    set_aside,
)
from mutationlab.reviewing.reuse import ReusableReviews, donors_for
from mutationlab.store.batches import BatchBytes, BatchReader, read_index
from mutationlab.store.journal import (
    JournalSettings,
    ReviewRecord,
    header,
    journal_path,
    journal_paths,
    open_journal,
)
from mutationlab.store.manifest import Manifest
from mutationlab.system.jsonl import Appender
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.progress import QUIET, Progress
from mutationlab.system.words import count, goes_on


@dataclass(frozen=True)
class Call:
    reviewer: str
    backend: ReviewerBackend
    settings: JournalSettings
    turn: ReviewId
    shown: BatchBytes
    # Dask would take two equal tasks for one, and answer the second from its cache.
    unique: int = field(default_factory=lambda: uuid4().int)


def make(call: Call) -> ReviewRecord | MutationLabError:
    """A reason to stop is returned and not raised, so that the calls in flight are still kept."""
    try:
        record = call.backend.call(call.shown, call.settings)
    except MutationLabError as error:
        return error
    if record.fatal_reason:
        return MutationLabError(f"{record.fatal_reason} ({record.error})")
    if not call.backend.is_free:  # The bundled reviewers' journals are the same every time.
        record = replace(record, time=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
    batch, repeat = call.turn
    return replace(record, batch=batch, repeat=repeat, input=call.shown.hashes().digest)


@dataclass
class Tally:
    name: str
    total: int
    kept: int  # Finished before this command.
    reused: int = 0
    made: int = 0
    errors: int = 0
    first_error: str | None = None
    spared: int = 0  # Not needed, since the question was settled without them.

    @property
    def done(self) -> int:
        return self.kept + self.reused + self.made

    @property
    def unfinished(self) -> int:
        return self.total - self.done - self.spared


class Feeder:
    def __init__(
        self,
        point: ResumePoint,
        schedule: Schedule,
        out: Appender,
        budget: Budget,
        progress: Progress,
    ) -> None:
        self.reviewer = point.reviewer
        self.tally = Tally(point.reviewer.name, point.total, point.kept)
        self.in_flight: dict[ReviewId, int] = {}  # With the size of each one's batch.
        self.started: set[ReviewId] = set()
        self._point, self._schedule, self._out, self._progress = point, schedule, out, progress
        self._backend, self._settings = point.reviewer.backend, point.settings
        self._budget = Budget() if self._backend.is_free else budget
        self._waiting = deque(point.waiting)
        self._open_in_round = Counter(schedule.round_of[turn.batch] for turn in point.waiting)
        self._failed_before = set(point.failed)
        self._watch = FailureWatch()
        self._dearest: float | None = None  # The highest cost of a call. None before the first.
        self._dearest_byte = 0.0

    def begin(self, seal: str, reused: Iterable[ReviewRecord]) -> None:
        point = self._point
        if point.own is None:
            self._out.append(header(seal, point.reviewer.identity, point.settings))
        elif point.own.settings != point.settings:
            self._out.append({"settings": point.settings.stored()})
        taken = set()
        for record in reused:
            self._out.append(record.stored(), sync=False)
            turn = ReviewId(record.batch, record.repeat)
            if record.error is None:
                taken.add(turn)
                self._close(record.batch)
            else:
                self._failed_before.add(turn)
        self.tally.reused = len(taken)
        self._waiting = deque(turn for turn in self._waiting if turn not in taken)

    @property
    def has_given_up(self) -> bool:
        """Whether it has turns left that it may not take."""
        return bool(self._waiting) and (bool(self._budget.spent) or self._watch.keeps_failing)

    @property
    def can_go_on(self) -> bool:
        return bool(self._waiting) and not self.has_given_up

    @property
    def next_turn(self) -> ReviewId:
        return self._waiting[0]

    def is_deferred(self, turn: ReviewId) -> bool:
        return turn in self._point.deferred

    def has_finished(self, round_number: int) -> bool:
        return not self._open_in_round[round_number]

    @property
    def at_stake(self) -> float:
        """What its calls in flight may cost. A larger batch than any so far costs more."""
        if self._backend.is_free:
            return 0
        by_size = self._dearest_byte * sum(self.in_flight.values())
        return max(by_size, at_stake(len(self.in_flight), self._dearest))

    def start(self, reader: BatchReader) -> Call | None:
        """The call of its next turn. None if that review is not to be had yet."""
        turn = self._waiting.popleft()
        backend = self._backend.for_review(turn.batch, turn.repeat)
        if backend is None:
            self._close(turn.batch)
            return None
        call = Call(self.tally.name, backend, self._settings, turn, reader.read(turn.batch))
        self._budget.calls += 1
        self.in_flight[turn] = sum(map(len, call.shown.files.values())) or 1
        self.started.add(turn)
        return call

    def take(self, record: ReviewRecord, size: int) -> None:
        self._out.append(record.stored(), sync=not self._backend.is_quick)
        self._close(record.batch)
        self._count(record)
        self._pay(record, size)
        if (self.tally.made + self.tally.errors).bit_count() == 1:  # Early, and then seldom.
            self.forget_moving_inputs()

    def _close(self, batch: str) -> None:
        self._open_in_round[self._schedule.round_of[batch]] -= 1

    def _count(self, record: ReviewRecord) -> None:
        turn = ReviewId(record.batch, record.repeat)
        if record.error is None:
            self.tally.made += 1
        else:
            self.tally.errors += 1
            self.tally.first_error = self.tally.first_error or record.error
        # Batches that fail again, where others have worked, say nothing of the reviewer.
        is_known_bad = (self.tally.kept or self.tally.reused) and turn in self._failed_before
        if is_known_bad or self._backend.is_free or self._watch.keeps_failing:
            return
        self._watch.see(record)
        if self._waiting and self._watch.keeps_failing:
            self._progress.note(
                f"{self.tally.name}: stopped, since {self._watch.failures} calls in a row all "
                f"failed alike: {self._watch.error[:600]}"
            )

    def _pay(self, record: ReviewRecord, size: int) -> None:
        budget = self._budget
        cost = budget.spend(record, self._settings, self._backend.is_billed)
        if cost is None and record.error is not None:
            return
        if cost is None and self._dearest is None and budget.max_cost and not budget.unpriced:
            self._progress.note(
                f"warning: {self.tally.name} states no cost and no tokens, so --max-cost cannot "
                "hold for it; use --max-calls"
            )
        self._dearest = max(self._dearest or 0, cost or 0)
        self._dearest_byte = max(self._dearest_byte, (cost or 0) / size)

    def forget_moving_inputs(self) -> None:
        """What changes while the reviewer works is its log or its cache, and no setting."""
        if not self._settings.inputs or not self.started:
            return
        now = replace(self._settings, inputs=self._backend.inputs())
        if moving := self._settings.changed_inputs(now):
            inputs = {**self._settings.inputs, **dict.fromkeys(moving)}
            self._change(replace(self._settings, inputs=inputs))

    def settle(self, rounds: int, started: Container[ReviewId]) -> None:
        """Ask nothing new. What has failed is still due, as is what any reviewer has started."""
        due = deque(
            turn for turn in self._waiting if turn in self._failed_before or turn in started
        )
        self.tally.spared = len(self._waiting) - len(due)
        self._waiting = due
        if self.tally.spared:
            rounds = max(rounds, self._settings.settled_after or 0)
            self._change(replace(self._settings, settled_after=rounds))

    def _change(self, settings: JournalSettings) -> None:
        if settings != self._settings:
            self._settings = settings
            self._out.append({"settings": settings.stored()})

    def abandon(self) -> None:
        """If it has made nothing, its name stays free for the corrected reviewer."""
        if self._point.own is None and self.tally.done + self.tally.errors == self.tally.kept:
            self._out.clear()


_JOBS_A_ROUND = 8  # About as many calls at once as one round keeps busy.


class Lockstep:
    def __init__(
        self,
        feeders: Sequence[Feeder],
        schedule: Schedule,
        reader: BatchReader,
        budget: Budget,
        executor: Executor | None,
        rule: StopRule | None,
        progress: Progress,
    ) -> None:
        self._feeders = {feeder.tally.name: feeder for feeder in feeders}
        self._schedule, self._reader, self._budget = schedule, reader, budget
        self._executor, self._rule, self._progress = executor, rule, progress
        self._jobs = max(map(self._jobs_of, feeders))
        self._fault: tuple[Feeder, MutationLabError] | None = None  # After it, no call can work.
        self._finished_rounds = 0  # Counted only under a rule.
        self.stop: Stop | None = None

    def run(self) -> None:
        """Until the calls run out, or something stops them."""
        self._show_progress()
        self._ask_the_rule()
        try:
            with closing(run_all(make, self._calls(), self._jobs, self._executor)) as results:
                for call, result in results:
                    self._take(call, result)
        except MutationLabError as error:  # Such as a full disk, or a worker that died.
            self._fault = self._fault or (next(iter(self._feeders.values())), error)
        finally:
            for feeder in self._feeders.values():
                with suppress(MutationLabError):
                    feeder.forget_moving_inputs()
        if self._fault:
            for feeder in self._feeders.values():
                feeder.abandon()
            feeder, fault = self._fault
            raise MutationLabError(
                f"{fault}; stopped with {count(feeder.tally.done, 'review')} kept"
            )

    @property
    def _is_undecided(self) -> bool:
        """Whether a stopping rule is in force, and has not spoken yet."""
        return self._rule is not None and self.stop is None

    def _jobs_of(self, feeder: Feeder) -> int:
        reviewer = feeder.reviewer
        return 1 if reviewer.backend.is_serial else jobs_for(reviewer.options.jobs, self._executor)

    def _calls(self) -> Iterator[Call | None]:
        """The pool asks for each call only when it has room, so a stop takes effect at once."""
        while feeder := self._furthest_behind():
            if self._must_wait(feeder):
                yield None
                continue
            try:
                call = feeder.start(self._reader)
            except MutationLabError as error:
                self._fault = feeder, error
                return
            if call is None:
                self._ask_the_rule()
            elif call.backend.runs_in_process and self._jobs_of(feeder) == 1 and not self._executor:
                self._take(call, make(call))
            else:
                yield call

    def _furthest_behind(self) -> Feeder | None:
        """Whose call is next. None when no more may start."""
        if self._fault or self.stop is Stop.NO_OPPONENT:
            return None
        active = [feeder for feeder in self._feeders.values() if feeder.can_go_on]
        if self._is_undecided and any(feeder.has_given_up for feeder in self._feeders.values()):
            return None  # One reviewer alone can settle nothing.

        def place(feeder: Feeder) -> tuple[bool, int, int, str]:
            turn = feeder.next_turn
            return feeder.is_deferred(turn), self._round_of(feeder), turn.repeat, turn.batch

        return min(active, key=place, default=None)

    def _round_of(self, feeder: Feeder) -> int:
        return self._schedule.round_of[feeder.next_turn.batch]

    def _must_wait(self, feeder: Feeder) -> bool:
        """Whether its next call must wait until one of the calls in flight has ended."""
        everyone = self._feeders.values()
        if not any(each.in_flight for each in everyone):
            return False
        if len(feeder.in_flight) >= self._jobs_of(feeder):
            return True
        # One slow call must not let the others spend on rounds that its own may make needless.
        ahead = self._round_of(feeder) - self._finished_rounds
        if self._is_undecided and ahead > 1 + self._jobs // _JOBS_A_ROUND:
            return True
        at_stake = sum(each.at_stake for each in everyone)
        return not feeder.reviewer.backend.is_free and not self._budget.has_room_beside(at_stake)

    def _take(self, call: Call, result: ReviewRecord | MutationLabError) -> None:
        feeder = self._feeders[call.reviewer]
        size = feeder.in_flight.pop(call.turn)
        if isinstance(result, MutationLabError):
            self._fault = self._fault or (feeder, result)
            return
        feeder.take(result, size)
        if self._rule:
            self._rule.see(feeder.tally.name, result)
        self._ask_the_rule()
        self._show_progress()

    def _ask_the_rule(self) -> None:
        while (
            self._rule
            and not self.stop
            and self._finished_rounds < len(self._schedule.rounds)
            and all(each.has_finished(self._finished_rounds) for each in self._feeders.values())
        ):
            self._finished_rounds += 1
            self.stop = self._rule.after(self._finished_rounds)
            if self.stop is Stop.SETTLED:
                started = {turn for each in self._feeders.values() for turn in each.started}
                for feeder in self._feeders.values():
                    feeder.settle(self._finished_rounds, started)

    def _show_progress(self) -> None:
        tallies = [feeder.tally for feeder in self._feeders.values()]
        errors = sum(tally.errors for tally in tallies)
        ended = errors + sum(tally.done for tally in tallies)
        total = sum(tally.total for tally in tallies)
        self._progress.step(", ".join(self._feeders), ended, total, errors)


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

    def donors(self, points: Sequence[ResumePoint]) -> dict[str, ReusableReviews]:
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
        reviewer.backend.check_credentials()
    journal = journal_path(sitting.run, reviewer.name, sitting.schedule.shard).name
    return replace(
        reviewer,
        backend=reviewer.backend.prepared(sitting.run, journal, sitting.secrets, sitting.progress),
    )


@contextlib.contextmanager
def _claimed(sitting: Sitting, reviewer: NamedReviewer) -> Iterator[tuple[ResumePoint, Appender]]:
    run, name, shard = sitting.run, reviewer.name, sitting.schedule.shard
    check_name(run, name)
    if sitting.options.fresh:
        outdated = outdated_by_a_fresh_start(run, name, shard)
    else:
        paths = journal_paths(run).get(name, [])
        found = [each for path in paths if (each := open_journal(path, sitting.manifest.seal))]
        outdated = [each.path for each in found if saved.is_replaced(each, found)]
    digests = tuple(set_aside(path, name, sitting.progress) for path in outdated)
    if reviewer.backend.can_revise:
        _drop_revised(sitting, reviewer)
    with locked(run, name, shard) as out:
        point = sitting.resume_point(reviewer)
        if shard and digests:  # Its journal may be gathered into a copy that still has those.
            point = replace(point, settings=replace(point.settings, replaces=digests))
        yield point, out


def _drop_revised(sitting: Sitting, reviewer: NamedReviewer) -> None:
    sitting.resume_point(reviewer)  # It refuses another reviewer, whose reviews must stay whole.
    paths = outdated_by_a_fresh_start(sitting.run, reviewer.name, sitting.schedule.shard)
    for journal in saved.open_all(paths, sitting.manifest.seal):
        drop_revised(reviewer.backend, journal, sitting.progress)


def _note_missing_context(sitting: Sitting, points: Sequence[ResumePoint]) -> None:
    needed = any(
        point.waiting and point.reviewer.backend.reads_project_settings for point in points
    )
    if needed and not read_index(sitting.run):
        sitting.progress.note(
            "note: commands see each batch without the project's linter configuration; "
            "plant with --context to include it"
        )
