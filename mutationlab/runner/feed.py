"""One reviewer's part in a sitting: hand out its calls, and journal each review as it ends."""

from collections import Counter, deque
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace

from mutationlab.runner.budget import Budget, at_stake
from mutationlab.runner.calls import Call
from mutationlab.runner.futility import FailureWatch
from mutationlab.runner.resume import ResumePoint
from mutationlab.runner.schedule import Schedule, Turn
from mutationlab.store import journal
from mutationlab.store.batches import BatchReader
from mutationlab.store.journal import JournalSettings, Record
from mutationlab.system.jsonlines import Appender
from mutationlab.system.progress import Progress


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
        self.in_flight: dict[Turn, int] = {}  # With the size of each one's batch.
        self.started: set[Turn] = set()
        self._point, self._schedule, self._out, self._progress = point, schedule, out, progress
        self._caller, self._settings = point.reviewer.caller, point.settings
        self._budget = Budget() if self._caller.is_free else budget
        self._waiting = deque(point.waiting)
        self._open_in_round = Counter(schedule.round_of[turn.batch] for turn in point.waiting)
        self._failed_before = set(point.failed)
        self._watch = FailureWatch()
        self._dearest: float | None = None  # The highest cost of a call. None before the first.
        self._dearest_byte = 0.0

    def begin(self, seal: str, reused: Iterable[Record]) -> None:
        point = self._point
        if point.own is None:
            self._out.append(journal.header(seal, point.reviewer.identity, point.settings))
        elif point.own.settings != point.settings:
            self._out.append({"settings": point.settings.stored()})
        taken = set()
        for record in reused:
            self._out.append(record.stored(), sync=False)
            turn = Turn(record.batch, record.repeat)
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
        return bool(self._waiting) and (bool(self._budget.spent) or self._watch.is_futile)

    @property
    def can_go_on(self) -> bool:
        return bool(self._waiting) and not self.has_given_up

    @property
    def next_turn(self) -> Turn:
        return self._waiting[0]

    def is_deferred(self, turn: Turn) -> bool:
        return turn in self._point.deferred

    def has_finished(self, round_number: int) -> bool:
        return not self._open_in_round[round_number]

    @property
    def at_stake(self) -> float:
        """What its calls in flight may cost. A larger batch than any so far costs more."""
        if self._caller.is_free:
            return 0
        by_size = self._dearest_byte * sum(self.in_flight.values())
        return max(by_size, at_stake(len(self.in_flight), self._dearest))

    def start(self, reader: BatchReader) -> Call | None:
        """The call of its next turn. None if that review is not to be had yet."""
        turn = self._waiting.popleft()
        caller = self._caller.for_turn(turn.batch, turn.repeat)
        if caller is None:
            self._close(turn.batch)
            return None
        call = Call(self.tally.name, caller, self._settings, turn, reader.read(turn.batch))
        self._budget.calls += 1
        self.in_flight[turn] = sum(map(len, call.shown.files.values())) or 1
        self.started.add(turn)
        return call

    def take(self, record: Record, size: int) -> None:
        self._out.append(record.stored(), sync=not self._caller.is_quick)
        self._close(record.batch)
        self._count(record)
        self._pay(record, size)
        if (self.tally.made + self.tally.errors).bit_count() == 1:  # Early, and then seldom.
            self.forget_moving_inputs()

    def _close(self, batch: str) -> None:
        self._open_in_round[self._schedule.round_of[batch]] -= 1

    def _count(self, record: Record) -> None:
        turn = Turn(record.batch, record.repeat)
        if record.error is None:
            self.tally.made += 1
        else:
            self.tally.errors += 1
            self.tally.first_error = self.tally.first_error or record.error
        # Batches that fail again, where others have worked, say nothing of the reviewer.
        is_known_bad = (self.tally.kept or self.tally.reused) and turn in self._failed_before
        if is_known_bad or self._caller.is_free or self._watch.is_futile:
            return
        self._watch.see(record)
        if self._waiting and self._watch.is_futile:
            self._progress.note(
                f"{self.tally.name}: stopped, since {self._watch.failures} calls in a row all "
                f"failed alike: {self._watch.error[:600]}"
            )

    def _pay(self, record: Record, size: int) -> None:
        budget = self._budget
        cost = budget.spend(record, self._settings, self._caller.is_billed)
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
        now = replace(self._settings, inputs=self._caller.inputs())
        if moving := self._settings.changed_inputs(now):
            inputs = {**self._settings.inputs, **dict.fromkeys(moving)}
            self._change(replace(self._settings, inputs=inputs))

    def settle(self, rounds: int, started: Container[Turn]) -> None:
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
