"""Make one reviewer's calls, and journal each review as it ends."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from mutationlab.errors import MutationLabError
from mutationlab.runner import calls
from mutationlab.runner.budget import Budget
from mutationlab.runner.futility import FailureWatch
from mutationlab.runner.resume import ResumePoint
from mutationlab.store import journal
from mutationlab.store.batches import BatchReader
from mutationlab.store.journal import Record
from mutationlab.system.jsonlines import Appender
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.progress import Progress
from mutationlab.system.words import count


@dataclass
class Tally:
    name: str
    total: int
    kept: int  # Finished before this command.
    made: int = 0
    errors: int = 0
    first_error: str | None = None

    @property
    def unfinished(self) -> int:
        return self.total - self.kept - self.made


class Feeder:
    """Feeds the batches that one reviewer still lacks, until they run out or it must stop."""

    def __init__(
        self,
        point: ResumePoint,
        reader: BatchReader,
        out: Appender,
        budget: Budget,
        progress: Progress,
    ) -> None:
        self._point, self._reader, self._out, self._progress = point, reader, out, progress
        self._caller, self._settings = point.reviewer.caller, point.settings
        self._budget = Budget() if self._caller.is_free else budget
        self._waiting = deque(point.waiting)
        self._tally = Tally(point.reviewer.name, point.total, point.kept)
        self._watch = FailureWatch()
        self._in_flight = 0
        self._dearest: float | None = None  # The highest cost of a call. None before the first.
        self._fault: MutationLabError | None = None  # After it, no call can work.

    def feed(self, seal: str, executor: Executor | None) -> Tally:
        self._record_settings(seal)
        self._show_progress()
        jobs = jobs_for(self._point.reviewer.options.jobs, executor)
        if self._caller.takes_turns:
            jobs = 1
        try:
            # Under a cap on cost, the calls pause whenever those in flight might reach it.
            while self._waiting and not self._must_stop():
                with closing(run_all(calls.make, self._calls(), jobs, executor)) as results:
                    for _, result in results:
                        self._take(result)
        except MutationLabError as error:  # Such as a full disk, or a worker that died.
            self._fault = error
        finally:
            with suppress(MutationLabError):
                self._forget_moving_inputs()
        if self._fault:
            self._give_up(self._fault)
        if self._waiting and self._watch.is_futile:
            self._progress.note(
                f"{self._tally.name}: stopped, since {self._watch.failures} calls in a row all "
                f"failed alike: {self._watch.error[:600]}"
            )
        return self._tally

    def _must_stop(self) -> bool:
        return bool(self._fault or self._budget.spent or self._watch.is_futile)

    def _calls(self) -> Iterator[calls.Call]:
        """The pool asks for each call only when it has room, so a stop takes effect at once."""
        while self._waiting and not self._must_stop():
            if not self._budget.has_room_beside(self._in_flight, self._dearest):
                return
            turn = self._waiting.popleft()
            caller = self._caller.for_turn(turn.batch, turn.repeat)
            if caller is None:
                continue
            try:
                shown = self._reader.read(turn.batch)
            except MutationLabError as error:
                self._fault = error
                return
            self._budget.calls += 1
            self._in_flight += 1
            yield calls.Call(caller, self._settings, turn, shown)

    def _take(self, result: Record | MutationLabError) -> None:
        self._in_flight -= 1
        if isinstance(result, MutationLabError):
            self._fault = self._fault or result
            return
        self._out.append(result.stored(), sync=not self._caller.is_quick)
        self._count(result)
        self._pay(result)
        if (self._tally.made + self._tally.errors).bit_count() == 1:  # Early, and then seldom.
            self._forget_moving_inputs()
        self._show_progress()

    def _count(self, record: Record) -> None:
        if record.error is None:
            self._tally.made += 1
        else:
            self._tally.errors += 1
            self._tally.first_error = self._tally.first_error or record.error
        # Batches that fail again, where others have worked, say nothing of the reviewer.
        is_known_bad = self._point.kept and (record.batch, record.repeat) in self._point.failed
        if not is_known_bad and not self._caller.is_free:
            self._watch.see(record)

    def _pay(self, record: Record) -> None:
        budget = self._budget
        cost = budget.spend(record, self._settings, self._caller.is_billed)
        if cost is None and record.error is not None:
            return
        if cost is None and self._dearest is None and budget.max_cost and not budget.unpriced:
            self._progress.note(
                f"warning: {self._tally.name} states no cost and no tokens, so --max-cost cannot "
                "hold for it; use --max-calls"
            )
        self._dearest = max(self._dearest or 0, cost or 0)

    def _record_settings(self, seal: str) -> None:
        point = self._point
        if point.own is None:
            self._out.append(journal.header(seal, point.reviewer.identity, point.settings))
        elif point.own.settings != point.settings:
            self._out.append({"settings": vars(point.settings)})

    def _forget_moving_inputs(self) -> None:
        """What changes while the reviewer works is its log or its cache, and no setting."""
        if not self._settings.inputs or not self._budget.calls:
            return
        now = replace(self._settings, inputs=self._caller.inputs())
        if moving := self._settings.changed_inputs(now):
            inputs = {**self._settings.inputs, **dict.fromkeys(moving)}
            self._settings = replace(self._settings, inputs=inputs)
            self._out.append({"settings": vars(self._settings)})

    def _show_progress(self) -> None:
        tally = self._tally
        done = tally.kept + tally.made + tally.errors
        self._progress.step(tally.name, done, tally.total, tally.errors)

    def _give_up(self, fault: MutationLabError) -> None:
        tally = self._tally
        if self._point.own is None and tally.made + tally.errors == 0:
            self._out.clear()  # The name stays free for the corrected reviewer.
        kept = count(tally.kept + tally.made, "review")
        raise MutationLabError(f"{fault}; stopped with {kept} kept")
