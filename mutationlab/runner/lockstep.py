"""Make the calls of several reviewers in one order, so that they advance together."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing, suppress

from mutationlab.errors import MutationLabError
from mutationlab.runner import calls
from mutationlab.runner.budget import Budget
from mutationlab.runner.feed import Feeder
from mutationlab.runner.schedule import Schedule
from mutationlab.runner.stopping import Stop, StopRule
from mutationlab.store.batches import BatchReader
from mutationlab.store.journal import Record
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.progress import Progress
from mutationlab.system.words import count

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
            with closing(run_all(calls.make, self._calls(), self._jobs, self._executor)) as results:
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
        return 1 if reviewer.caller.takes_turns else jobs_for(reviewer.options.jobs, self._executor)

    def _calls(self) -> Iterator[calls.Call | None]:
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
            elif call.caller.runs_in_process and self._jobs_of(feeder) == 1 and not self._executor:
                self._take(call, calls.make(call))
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
        return not feeder.reviewer.caller.is_free and not self._budget.has_room_beside(at_stake)

    def _take(self, call: calls.Call, result: Record | MutationLabError) -> None:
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
