"""Make the reviews that are waiting, and journal each one as it ends.

Each reviewer has a queue in each run, and a run's queues are in the same order. The next call goes
to the queue that is furthest behind, so wherever a budget or the stopping rule ends the work, all
reviewers have reached the same round. A free reviewer goes on, and a failing one drops out alone.
"""

import contextlib
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from mutationlab.errors import MutationLabError
from mutationlab.llm.budget import Budget, Meter
from mutationlab.llm.messages import Usage
from mutationlab.llm.prices import FREE, Price
from mutationlab.options import ReviewOptions
from mutationlab.reviewers.backend import ReviewerBackend, paid_call
from mutationlab.reviewers.spec import NamedReviewer
from mutationlab.reviewing.limits import FailureWatch, Follower, Stop, StopRule
from mutationlab.store.batches import BatchBytes, BatchReader
from mutationlab.store.journal import CODE, PROGRAM, JournalSettings, ReviewRecord, header
from mutationlab.system.jsonl import Appender
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.words import Progress, count, goes_on

_JOBS_A_ROUND = 8  # About as many calls at once as one round keeps busy.


class ReviewId(NamedTuple):
    batch: str
    repeat: int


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
    unit: str = "review"

    @property
    def done(self) -> int:
        return self.kept + self.reused + self.made

    @property
    def unfinished(self) -> int:
        return self.total - self.done - self.spared


@dataclass
class ReviewQueue:
    """What one reviewer has left to do in one run, and the journal that its reviews go to."""

    reviewer: NamedReviewer
    reader: BatchReader
    round_of: Mapping[str, int]  # By batch.
    settings: JournalSettings
    found_settings: JournalSettings | None  # As its journal had them. None if it has not begun.
    waiting: deque[ReviewId]
    failed: set[ReviewId]  # Those that have failed before this command.
    tally: Tally
    reused: list[ReviewRecord] = field(default_factory=list)  # Not yet in the journal.
    has_called: bool = False  # In this command.
    has_spent: bool = False  # Likewise, perhaps on a call that gave no review.
    part: str = ""  # Its run's name, in a folder of runs.
    journal: Appender = field(init=False)  # Set by `resume.claim`. A dry run has none.

    @property
    def price(self) -> Price:
        return self.settings.price or (FREE if self.reviewer.backend.costs_nothing() else {})

    def begin_journal(self) -> None:
        if self.found_settings is None:
            seal = self.reader.manifest.seal
            self.journal.append(header(seal, self.reviewer.identity, self.settings))
        elif self.found_settings != self.settings:
            self.journal.append({"settings": self.settings.stored()})
        for record in self.reused:
            self.journal.append(record.stored(), sync=False)
        self.reused.clear()

    def change_settings(self, **changes: Any) -> None:
        if (settings := replace(self.settings, **changes)) != self.settings:
            self.settings = settings
            self.journal.append({"settings": settings.stored()})

    def unwatch_outputs(self) -> None:
        """An input that changes while the reviewer works is really its log or its cache."""
        inputs = self.settings.inputs
        suspects = inputs.keys() - {CODE, PROGRAM}
        if suspects and self.has_called:
            changed = self.settings.changed_inputs(self.reviewer.backend.inputs())
            self.change_settings(inputs={**inputs, **dict.fromkeys(suspects & set(changed))})


@dataclass(frozen=True)
class Call:
    """All that one review needs, so that it can travel to a worker."""

    review: ReviewId
    backend: ReviewerBackend
    settings: JournalSettings
    shown: BatchBytes
    meter: Meter
    # Dask would take two equal tasks for one, and answer the second from its cache.
    unique: int = field(default_factory=lambda: uuid4().int)


def make(call: Call) -> ReviewRecord:
    record = paid_call(call.backend, call.meter, lambda each: each.call(call.shown, call.settings))
    # The bundled reviewers' journals are the same every time.
    time = "" if call.backend.is_free else f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return replace(record, **call.review._asdict(), input=call.shown.hashes().digest, time=time)


class Scheduler:
    def __init__(
        self,
        queues: Sequence[ReviewQueue],
        options: ReviewOptions,
        stop_rule: StopRule | None,
        executor: Executor | None,
        progress: Progress,
        budget: Budget,
        followers: Mapping[str, Follower],
    ) -> None:
        self._queues, self._fresh = queues, options.fresh
        self._followers = followers  # By run.
        self._stop_rule, self._executor, self._progress = stop_rule, executor, progress
        self._budget = budget
        self._running: dict[Meter, tuple[ReviewQueue, Call]] = {}
        self._failures = {queue.reviewer.name: FailureWatch() for queue in queues}
        self._begun: set[object] = set()  # The rounds of each run that the budget has allowed.
        self._is_spent = False  # What is left of it would not pay for the next.
        self._jobs = max(map(self._jobs_of, queues))
        self._fault: tuple[ReviewQueue, MutationLabError] | None = None  # No call can work now.
        self._parts = list(dict.fromkeys(queue.part for queue in queues))
        for queue in queues:
            queue.waiting = deque(sorted(queue.waiting, key=lambda each: self._place(queue, each)))
        # The rest serves the stopping rule, which is asked after each whole round.
        self._rounds = 1 + max(n for queue in queues for n in (0, *queue.round_of.values()))
        self._finished_rounds = 0
        self._left_in_round = Counter(
            queue.round_of[review.batch] for queue in queues for review in queue.waiting
        )
        self._started: set[tuple[str, ReviewId]] = set()
        self._stop: Stop | None = None

    def run(self) -> list[Tally]:
        """Until the queues are empty, or a limit, the stopping rule or a fault ends it."""
        self._show_progress()
        self._catch_up()
        self._ask_stop_rule()
        try:
            results = run_all(make, self._calls(), self._jobs, self._executor)
            # A Python reviewer may change the working folder.
            with contextlib.chdir(Path.cwd()), contextlib.closing(results):
                for call, result in results:
                    self._finish(call, result)
        except MutationLabError as error:  # Such as a full disk, or a worker that died.
            self._fault = self._fault or (self._queues[0], error)
        finally:
            for meter, (_, call) in list(self._running.items()):  # Their turns are paid for.
                dropped = ReviewRecord(*call.review, error="interrupted", cut_short=True)
                is_known = call.backend.is_metered or call.backend.is_free or self._fault
                usage = meter.usage if is_known else Usage(lost_requests=1)
                with contextlib.suppress(MutationLabError):
                    self._finish(call, replace(dropped, usage=usage))
            for queue in self._queues:
                with contextlib.suppress(MutationLabError):
                    queue.unwatch_outputs()
        if self._fault:
            for queue in self._queues:
                tally = queue.tally
                is_used = tally.reused or tally.made or tally.errors or queue.has_spent
                if queue.found_settings is None and not is_used:
                    queue.journal.clear()  # This frees the name for a corrected reviewer.
            queue, fault = self._fault
            kept = count(self._tallies()[queue.reviewer.name].done, "review")
            raise MutationLabError(f"{fault}; stopped with {kept} kept")
        self._catch_up()
        self._explain_early_end()
        return list(self._tallies().values())

    def _tallies(self) -> dict[str, Tally]:
        """By reviewer, over all runs."""
        sums: dict[str, Tally] = {}
        for tally in (queue.tally for queue in self._queues):
            whole = sums.setdefault(tally.name, Tally(tally.name, 0, 0))
            whole.first_error = whole.first_error or tally.first_error
            for name in ("total", "kept", "reused", "made", "errors", "spared"):
                setattr(whole, name, getattr(whole, name) + getattr(tally, name))
        return sums

    def _calls(self) -> Iterator[Call | None]:
        """The pool asks for each call only when it has room, so a stop takes effect at once."""
        while queue := self._furthest_behind():
            if self._must_wait(queue):
                yield None
            elif not self._may_begin_round(queue):
                if self._running:
                    yield None
                else:
                    self._is_spent = True
            elif call := self._start(queue):
                is_alone = self._jobs_of(queue) == 1 and not self._executor
                if is_alone and call.backend.runs_in_process:
                    self._finish(call, make(call))
                else:
                    yield call

    def _furthest_behind(self) -> ReviewQueue | None:
        """Whose call is next. None when no more may start."""
        if self._fault or self._stop not in (None, Stop.SETTLED):
            return None
        busy = [queue for queue in self._queues if queue.waiting]
        able = [queue for queue in busy if self._may_call(queue)]
        if self._is_undecided and len(able) < len(busy):
            return None  # One reviewer alone can settle nothing.
        return min(able, key=lambda queue: self._place(queue, queue.waiting[0]), default=None)

    def _place(self, queue: ReviewQueue, review: ReviewId) -> tuple[bool, int, int, int, str]:
        """What has failed may fail again, so it comes last. But a stopping rule needs rounds."""
        is_last = review in queue.failed and self._stop_rule is None
        part = self._parts.index(queue.part)
        return is_last, queue.round_of[review.batch], part, review.repeat, review.batch

    def _may_call(self, queue: ReviewQueue) -> bool:
        name = queue.reviewer.name
        is_refused = self._is_spent or self._budget.refusal(name)
        is_failing = self._failures[name].keeps_failing
        return queue.reviewer.backend.is_free or not (is_refused or is_failing)

    def _may_begin_round(self, queue: ReviewQueue) -> bool:
        """In a folder of runs, only if the budget pays for every reviewer to finish it."""
        round_ = self._place(queue, queue.waiting[0])[:-1]
        if not queue.part or queue.reviewer.backend.is_free or round_ in self._begun:
            return True
        payers = [
            each.reviewer.name
            for each in self._queues
            if not each.reviewer.backend.is_free and self._may_call(each)
            for review in each.waiting
            if self._place(each, review)[:-1] == round_
        ]
        if self._budget.affords(payers):
            self._begun.add(round_)
        return round_ in self._begun

    def _must_wait(self, queue: ReviewQueue) -> bool:
        """Whether its next call must wait until one of the calls in flight has ended."""
        if not self._running:
            return False
        callers = [each.reviewer.name for each, _ in self._running.values()]
        if callers.count(queue.reviewer.name) >= self._jobs_of(queue):
            return True
        # One slow call must not let the others spend on rounds that its own may make needless.
        ahead = queue.round_of[queue.waiting[0].batch] - self._finished_rounds
        if self._is_undecided and ahead > 1 + self._jobs // _JOBS_A_ROUND:
            return True
        return not queue.reviewer.backend.is_free and not self._budget.has_room

    def _jobs_of(self, queue: ReviewQueue) -> int:
        reviewer = queue.reviewer
        return 1 if reviewer.backend.is_serial else jobs_for(reviewer.options.jobs, self._executor)

    def _start(self, queue: ReviewQueue) -> Call | None:
        """None if its next review is not to be had, such as an answer that is still blank."""
        review = queue.waiting.popleft()
        backend = queue.reviewer.backend.for_review(*review)
        if backend is None:
            self._count_off(queue.round_of[review.batch])
            return None
        try:
            shown = queue.reader.read(review.batch)
        except MutationLabError as error:
            self._fault = queue, error
            return None
        meter = Meter()
        if not backend.is_free:
            size = sum(map(len, shown.files.values())) or 1
            meter = self._budget.start(queue.reviewer.name, queue.price, size)
        queue.has_called = True
        self._started.add((queue.part, review))
        call = Call(review, backend, queue.settings, shown, meter)
        self._running[meter] = queue, call
        return call

    def _finish(self, call: Call, result: ReviewRecord) -> None:
        queue, _ = self._running.pop(call.meter)
        tally = queue.tally
        if not call.backend.is_free:
            self._budget.end(call.meter, result.usage, answered=result.error is None)
        if result.cut_short:
            queue.has_spent |= result.usage not in (Usage(), Usage(requests=0))
            if result.usage != Usage() or result.fatal_reason:
                queue.journal.append(replace(result, fatal_reason=None).stored())
            if result.fatal_reason:
                self._fault = self._fault or (queue, MutationLabError(result.fatal_reason))
            return
        queue.journal.append(result.stored(), sync=not call.backend.is_quick)
        if result.error is None:
            tally.made += 1
        else:
            tally.errors += 1
            tally.first_error = tally.first_error or result.error
        if not call.backend.is_free:
            self._watch_failures(queue, call.review, result)
        if (tally.made + tally.errors).bit_count() == 1:  # Early, and then seldom.
            queue.unwatch_outputs()
        if queue.part in self._followers:
            self._followers[queue.part].see(result)
        if self._stop_rule:
            self._stop_rule.see(queue.reviewer.name, queue.part, result)
        self._count_off(queue.round_of[result.batch])
        self._show_progress()

    def _count_off(self, number: int) -> None:
        """One review of this round."""
        self._left_in_round[number] -= 1
        if not self._left_in_round[number]:
            self._catch_up()
        self._ask_stop_rule()

    def _catch_up(self) -> None:
        for follower in self._followers.values():
            follower.catch_up()

    def _watch_failures(self, queue: ReviewQueue, review: ReviewId, record: ReviewRecord) -> None:
        # Batches that fail again, where others have worked, say nothing of the reviewer.
        is_known_bad = (queue.tally.kept or queue.tally.reused) and review in queue.failed
        failures = self._failures[queue.reviewer.name]
        if is_known_bad or failures.keeps_failing:
            return
        failures.see(record)
        if queue.waiting and failures.keeps_failing:
            self._progress.note(
                f"{queue.reviewer.name}: stopped, since {failures.in_a_row} calls in a row "
                f"failed, the last with: {record.error:.600}"
            )

    @property
    def _is_undecided(self) -> bool:
        return self._stop_rule is not None and self._stop is None

    def _ask_stop_rule(self) -> None:
        while self._stop_rule and not self._stop and self._finished_rounds < self._rounds:
            if self._left_in_round[self._finished_rounds]:
                return
            self._finished_rounds += 1
            self._stop = self._stop_rule.after(self._finished_rounds)
            if self._stop is Stop.SETTLED:
                for queue in self._queues:
                    self._spare_the_rest(queue)

    def _spare_the_rest(self, queue: ReviewQueue) -> None:
        """What has failed is still due, as is what any reviewer has started."""
        started = {review for part, review in self._started if part == queue.part}
        due = deque(each for each in queue.waiting if each in queue.failed or each in started)
        queue.tally.spared = len(queue.waiting) - len(due)
        queue.waiting = due
        if queue.tally.spared:
            rounds = max(self._finished_rounds, queue.settings.settled_after or 0)
            queue.change_settings(settled_after=rounds)

    def _explain_early_end(self) -> None:
        names = [q.reviewer.name for q in self._queues if q.tally.unfinished > q.tally.errors]
        if names and self._stop and self._stop is not Stop.SETTLED:
            self._progress.note(f"stopped: {self._stop.value}")
            return
        left = "the budget would not pay for the next pairs" if self._is_spent else None
        for reason in filter(None, dict.fromkeys(self._budget.refusal(n) or left for n in names)):
            self._progress.detail(f"stopped: {reason}; {goes_on(self._fresh)}")

    def _show_progress(self) -> None:
        tallies = [queue.tally for queue in self._queues]
        errors = sum(tally.errors for tally in tallies)
        ended = errors + sum(tally.done for tally in tallies)
        total = sum(tally.total for tally in tallies)
        self._progress.step(", ".join(self._failures), ended, total, errors)
