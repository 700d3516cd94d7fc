"""Each plant for the page's script, with every reviewer's verdicts and words."""

from typing import Any

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.reports import places, sentences
from mutationlab.reports.page.budget import TextTable
from mutationlab.reports.text import plain
from mutationlab.scoring.outcomes import NearestFindings, Outcome
from mutationlab.scoring.rule import Verdict
from mutationlab.store.key import Plant
from mutationlab.store.rulings import naming_a_plant

_MANY_VERDICTS = 10_000  # With more, only the nearest finding of each review is quoted.
_MISSED_SHARE = 4  # People read about the plants that somebody missed, so those keep more words.


def numbers(result: ScoredRun) -> dict[Plant, int]:
    """What a link calls each plant. Striking one does not renumber the others."""
    return {plant: number for number, plant in enumerate(result.run.key.plants, 1)}


def _without_blanks(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


class PlantEntries:
    """An entry names its texts by their numbers in `words` and `reasoning`."""

    def __init__(self, result: ScoredRun) -> None:
        self.words, self.reasoning = TextTable(), TextTable()
        self._result, self._numbers = result, numbers(result)
        verdicts = sum(len(card.outcomes) for card in result.cards)
        self._most_quotes = 1 if verdicts > _MANY_VERDICTS else None
        self._by_path: dict[str, list[Plant]] = {}
        for plant in result.run.key.plants:
            self._by_path.setdefault(plant.path, []).append(plant)

    def entry(self, index: int) -> dict[str, Any]:
        result, plant = self._result, self._result.run.plants[index]
        share = _MISSED_SHARE if any(card.missed(index) for card in result.contenders) else 1
        accepted = "" if plant.edit.is_one_line else sentences.accepted_lines(plant.edit)
        fields = {
            "number": self._numbers[plant],
            "path": plain(plant.path),
            "lines": plant.edit.lines,
            "defect": plain(plant.defect),
            "isReal": plant.real,
            "missedByAll": result.missed_by_all(index),
            "batch": plant.batch,
            "twin": plant.twin,
            "story": self.words.add(plant.story or result.run.key.classes[plant.defect].title),
            "origin": self.words.add(places.origin(plant)),
            "accepted": self.words.add(accepted),
            "ruling": naming_a_plant(plant, self._by_path[plant.path]),
            "answers": [self._answer(card, index, share) for card in result.cards],
        }
        return _without_blanks(fields)

    def _answer(self, card: Scorecard, index: int, share: int) -> dict[str, Any]:
        repeats = [self._repeat(outcome, share) for outcome in card.by_plant[index]]
        return _without_blanks(
            {"caught": card.caught(index), "missed": card.missed(index), "repeats": repeats}
        )

    def _repeat(self, outcome: Outcome, share: int) -> dict[str, Any]:
        # Of an error, each side tells its own.
        why = "" if outcome.verdict is Verdict.ERROR else sentences.why(outcome)
        fields = {
            "verdict": outcome.word,
            "why": self.words.add(why, share),
            "planted": self._side(outcome.planted, share),
            "twin": self._side(outcome.twin, share),
        }
        return _without_blanks(fields)

    def _side(self, said: NearestFindings, share: int) -> dict[str, Any]:
        if not said.made:
            return {"unasked": True}
        quotes = [
            [
                mark.line,
                mark.end_line or mark.line + mark.run - 1,
                self.words.add(places.said(mark), share),
            ]
            for mark in said.nearest[: self._most_quotes]
        ]
        fields = {
            "error": said.error is not None and self.words.add(said.error or "no message", share),
            "quotes": quotes,
            "more": said.count - len(quotes),
            "reasoning": self.reasoning.add(said.reasoning, share),
        }
        return _without_blanks(fields)
