"""The rule of `--until-settled`: stop after the first round at which `compare` shows a lead."""

from dataclasses import replace

from mutationlab.reviewing.limits import Stop
from mutationlab.scoring.compare import FileGap, gap_on, sequential_test
from mutationlab.scoring.hit_rule import Rule
from mutationlab.scoring.load import Reviews, SealedRun, note_review
from mutationlab.scoring.outcomes import outcomes
from mutationlab.store.journal import ReviewRecord


class EarlyStopRule:
    """It holds the key, and tells the runner nothing but when to stop."""

    def __init__(
        self, run: SealedRun, rule: Rule, a: Reviews, b: Reviews, a_is_saved: bool
    ) -> None:
        """With `a_is_saved`, only B is reviewing, and A has all the reviews that it will get."""
        self._run, self._rule = run, rule
        self._made = {each.name: dict(each.made) for each in (a, b)}
        self._a, self._b = (replace(each, made=self._made[each.name]) for each in (a, b))
        self._files_of_round: dict[int, list[list[int]]] = {}
        for file in run.in_review_order(run.clusters(run.headline)):
            self._files_of_round.setdefault(run.last_round(file), []).append(file)
        self._gaps: list[FileGap] = []
        reached = (n + 1 for batch, n in run.round_of.items() if a.of(batch, 0).made)
        self._rounds_with_opponent = max(reached, default=1) if a_is_saved else None

    def see(self, name: str, record: ReviewRecord) -> None:
        note_review(self._made[name], self._run, record)

    def after(self, rounds: int) -> Stop | None:
        for file in self._files_of_round.get(rounds - 1, ()):
            a, b = (outcomes(self._run, each, self._rule, file) for each in (self._a, self._b))
            if all(row.asked for row in (*a, *b)):
                self._gaps.append(gap_on(a, b))
        _, is_clear = sequential_test(self._gaps)
        if is_clear:
            return Stop.SETTLED
        return Stop.NO_OPPONENT if rounds == self._rounds_with_opponent else None
