"""Make one reviewer's calls, and journal each review as it ends."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

from mutationlab.errors import MutationLabError
from mutationlab.runner import calls
from mutationlab.runner.budget import Budget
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
        self._caller = point.reviewer.caller
        self._budget = Budget() if self._caller.is_free else budget
        self._tally = Tally(point.reviewer.name, point.total, point.kept)
        self._fault: MutationLabError | None = None  # After it, no call can work.

    def feed(self, seal: str, executor: Executor | None) -> Tally:
        self._record_settings(seal)
        self._show_progress()
        jobs = jobs_for(self._point.reviewer.options.jobs, executor)
        try:
            with contextlib.closing(run_all(calls.make, self._calls(), jobs, executor)) as results:
                for _, result in results:
                    self._take(result)
        except MutationLabError as error:  # Such as a full disk, or a worker that died.
            self._fault = error
        if self._fault:
            self._give_up(self._fault)
        return self._tally

    def _record_settings(self, seal: str) -> None:
        point = self._point
        if point.own is None:
            self._out.append(journal.header(seal, point.reviewer.identity, point.settings))
        elif point.own.settings != point.settings:
            self._out.append({"settings": vars(point.settings)})

    def _calls(self) -> Iterator[calls.Call]:
        """The pool asks for each call only when it has room, so a stop takes effect at once."""
        for turn in self._point.waiting:
            if self._fault or self._budget.spent:
                return
            try:
                shown = self._reader.read(turn.batch)
            except MutationLabError as error:
                self._fault = error
                return
            self._budget.calls += 1
            yield calls.Call(self._caller, self._point.settings, turn, shown)

    def _take(self, result: Record | MutationLabError) -> None:
        if isinstance(result, MutationLabError):
            self._fault = self._fault or result
            return
        self._out.append(result.stored(), sync=not self._caller.is_quick)
        self._budget.spend(result, self._point.settings, self._caller.is_billed)
        if result.error is None:
            self._tally.made += 1
        else:
            self._tally.errors += 1
            self._tally.first_error = self._tally.first_error or result.error
        self._show_progress()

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
