"""The findings off the plants for the page's script, each with its code."""

from collections import Counter
from typing import Any

from mutationlab.analysis.flagged import FlaggedPlace, by_claim
from mutationlab.analysis.ranking import ScoredRun
from mutationlab.reports import places
from mutationlab.reports.page import budget, code
from mutationlab.reports.text import plain
from mutationlab.scoring.noise import FileLine
from mutationlab.store.rulings import clean_files, naming_a_version

_LONGEST_PATH = 1000
_MOST_ON_A_LINE = 20  # Of one reviewer.


def totals(result: ScoredRun) -> list[dict[str, Any]]:
    """Every finding is counted here, listed or not, so that no file can look clean."""
    key = result.run.key
    known = {path for batch in key.batches.values() for path in batch.files}
    known.update(path for context in key.contexts.values() for path in context)
    found = []
    for number, card in enumerate(result.cards):
        for kind, flagged in card.noise.by_kind.items():
            by_path = Counter[str]()
            for path, count in sorted(flagged.places_by_path().items()):
                # A reviewer can make up any number of paths, so those share one count.
                by_path[plain(path, _LONGEST_PATH) if path in known else ""] += count
            if by_path:
                found.append({"reviewer": number, "kind": kind, "byPath": [*by_path.items()]})
    return found


def listed(result: ScoredRun, room: int) -> dict[str, Any]:
    """As many as the room holds."""
    entries, taken = _FindingEntries(result), []
    for place in by_claim(result.cards):
        if entries.spent > room:
            break
        taken.append((place.reading_order, entries.entry(place)))
    return {
        "places": [entry for _, entry in sorted(taken, key=lambda pair: pair[0])],
        "files": entries.files,
        "words": entries.words,
        "around": code.AROUND,
    }


class _FindingEntries:
    """An entry names its file and its words by their numbers in `files` and `words`."""

    def __init__(self, result: ScoredRun) -> None:
        self.files: list[dict[str, Any]] = []
        self.words: list[str] = []
        self.spent = 0  # Bytes.
        self._run, self._clean = result.run, clean_files(result.run.key)
        self._reviewers = {card.name: number for number, card in enumerate(result.cards)}
        self._file_numbers: dict[tuple[str, str], int] = {}
        self._word_numbers: dict[str, int] = {}
        self._sources: dict[str, list[str]] = {}

    def entry(self, place: FlaggedPlace) -> dict[str, Any]:
        at, said = place.at, []
        for card, kind in place.flaggers:
            marks = card.noise.by_kind[kind].said_at(at)
            texts = list(dict.fromkeys(map(places.said, marks)))
            if rest := len(texts[_MOST_ON_A_LINE:]):
                texts[_MOST_ON_A_LINE:] = [f"(and {rest:,} more on this line)"]
            words = [self._word_number(text) for text in texts]
            said.append({"reviewer": self._reviewers[card.name], "kind": kind, "words": words})
        file = self._file_number(at)
        self._add_code(at, self.files[file]["code"])
        entry = {"file": file, "line": at.line, "sharedBy": place.shared_by, "said": said}
        if reason := self._run.rulings.right_in(at.path, at.version).get(at.line):
            entry["reason"] = self._word_number(reason)
        self.spent += budget.weight(entry)
        return entry

    def _word_number(self, text: str) -> int:
        if text not in self._word_numbers:
            self._word_numbers[text] = len(self.words)
            self.words.append(budget.showable(text))
            self.spent += budget.weight(self.words[-1])
        return self._word_numbers[text]

    def _file_number(self, at: FileLine) -> int:
        if (at.path, at.version) not in self._file_numbers:
            self._file_numbers[at.path, at.version] = len(self.files)
            entry: dict[str, Any] = {"path": plain(at.path, _LONGEST_PATH), "code": {}}
            if file := places.clean_file(at, self._clean):
                entry["version"] = places.version(file, self._clean[at.path])
                entry["ruling"] = naming_a_version(file, self._clean[at.path])
            self.files.append(entry)
            self.spent += budget.weight(entry)
        return self._file_numbers[at.path, at.version]

    def _add_code(self, at: FileLine, shown: dict[int, str]) -> None:
        if not at.version:
            return
        if at.version not in self._sources:
            self._sources[at.version] = code.lines_of(self._run.contents[at.version])
        lines = self._sources[at.version]
        around = range(max(1, at.line - code.AROUND), min(len(lines), at.line + code.AROUND) + 1)
        new = {number: code.shown(lines[number - 1]) for number in around if number not in shown}
        shown.update(new)
        self.spent += budget.weight(new)
