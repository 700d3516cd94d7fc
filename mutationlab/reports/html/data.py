"""All that the page's script knows of a run, within the room that the page has left."""

import bisect
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from mutationlab.edit import Edit
from mutationlab.reports import places, sections
from mutationlab.reports.text import as_written, escape_controls, shortened
from mutationlab.scoring.compare import FlaggedPlace, ScoredRun, by_claim
from mutationlab.scoring.hit_rule import Verdict
from mutationlab.scoring.load import SealedRun
from mutationlab.scoring.metrics import Scorecard
from mutationlab.scoring.noise import FileLine
from mutationlab.scoring.outcomes import NearestFindings, Outcome
from mutationlab.store.key import Plant
from mutationlab.store.rulings import clean_files, naming_a_plant, naming_a_version
from mutationlab.system import sourcetext
from mutationlab.system.git import quoted

PAGE_BYTES = 9_500_000
CUT = " [cut]"  # Ends a text that is not whole.
_LONGEST_TEXT = 20_000  # Characters.
_LEAST_ROOM = 40  # Bytes, below which a text says nothing.
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def encoded(value: object) -> str:
    """JSON that cannot end the script element that holds it."""
    return _ENCODER.encode(value).replace("<", "\\u003c")


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def weight(value: object) -> int:
    """The bytes that it adds to a list in the page."""
    return size(encoded(value)) + 1


def fair_rooms(weights: Sequence[int], shares: Sequence[int], room: int) -> list[int]:
    """What each may take. Those that need less than their share leave the rest to the others."""

    def rooms(unit: int) -> list[int]:
        wanted = zip(weights, shares, strict=True)
        return [min(need, max(_LEAST_ROOM, unit * share)) for need, share in wanted]

    if sum(weights) <= room:
        return list(weights)
    too_much = bisect.bisect(range(max(weights, default=0)), room, key=lambda n: sum(rooms(n)))
    return rooms(too_much - 1)


def showable(text: str) -> str:
    is_long = len(text) > _LONGEST_TEXT
    return as_written(text[:_LONGEST_TEXT]) + (CUT if is_long else "")


class TextTable:
    """Holds each text once, under a number. The empty text is number 0."""

    def __init__(self) -> None:
        self._numbers = {"": 0}
        self._shares = [1]

    def add(self, text: str, share: int = 1) -> int:
        """Where room is short, a text with a larger share keeps more."""
        number = self._numbers.setdefault(text, len(self._numbers))
        if number == len(self._shares):
            self._shares.append(share)
        self._shares[number] = max(self._shares[number], share)
        return number

    def fitted(self, room: int) -> list[str]:
        texts = [showable(text) for text in self._numbers]
        weights = [weight(text) for text in texts]
        sized = zip(texts, weights, fair_rooms(weights, self._shares, room), strict=True)
        return [text if need <= given else _cut_to(text, given) for text, need, given in sized]


def _cut_to(text: str, room: int) -> str:
    """A character takes up to six bytes, so the first guess may be too long."""
    length = room - weight(CUT)
    while (taken := weight(text[:length] + CUT)) > room:
        length = length * room // taken
    return text[:length] + CUT


AROUND = 3  # Lines of code on each side of a plant or a finding.
_LONGEST_LINE = 400
_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_NEW_PATH = re.compile(r'.* "?b/(.*?)"?$')
_FIRST_NEW_LINE = re.compile(r"@@ -\d+,\d+ \+(\d+)")
_NO_CODE = "@"
_LISTING_BYTES = 50  # What a listing takes besides its path and rows.
# A sign, a line number, and the text. One that comes in three parts has the middle one marked.
Row = tuple[str, int | None, *tuple[str, ...]]


@dataclass(frozen=True)
class Listing:
    """The rows of one file."""

    path: str
    rows: Sequence[Row]
    centre: int = 0  # Where room is short, the rows nearest to this one stay.

    @cached_property
    def weights(self) -> list[int]:
        return [weight(row) for row in self.rows]

    @cached_property
    def overhead(self) -> int:
        return _LISTING_BYTES + weight(self.path)


def shown_code(line: str) -> str:
    return escape_controls(line, _LONGEST_LINE)


@lru_cache(maxsize=4)
def lines_of(data: bytes) -> list[str]:
    return sourcetext.lines(sourcetext.decode(data))


def edit_of(run: SealedRun, plant: Plant) -> Listing:
    twin = lines_of(run.contents[run.key.batches[plant.twin].files[plant.path]])
    rows = [_edit_row(row, plant.edit) for row in places.diff_rows(plant.edit, twin, AROUND)]
    return Listing("", rows, next((n for n, row in enumerate(rows) if row[0] != " "), 0))


def _edit_row(row: places.DiffRow, edit: Edit) -> Row:
    if row.sign == " " or not edit.is_one_line:
        return row.sign, row.number, shown_code(row.text)
    parts = places.difference(edit.before, edit.after)
    changed = parts.old if row.sign == "-" else parts.new
    return (
        row.sign,
        row.number,
        escape_controls(parts.head),
        escape_controls(changed),
        escape_controls(parts.tail),
    )


def change_of(run: SealedRun, plant: Plant) -> list[Listing]:
    """The planted file comes first. There is none where reviewers were shown whole files."""
    planted, others = [], []
    ending = " " + quoted(f"b/{plant.path}").decode()
    for part in filter(None, _FILE_START.split(run.change(plant.batch) or "")):
        header, *lines = sourcetext.lines(part)
        rows = list(_change_rows(lines))
        if header.endswith(ending):
            reached = (n for n, row in enumerate(rows) if (row[1] or 0) >= plant.line)
            planted.append(Listing(escape_controls(plant.path), rows, next(reached, 0)))
        else:
            others.append(Listing(escape_controls(_NEW_PATH.sub(r"\1", header, count=1)), rows))
    return planted + others


def _change_rows(lines: Sequence[str]) -> Iterator[Row]:
    """Numbered on the new side, as findings are."""
    number = None
    for line in lines:
        sign, text = line[:1], shown_code(line[1:])
        if hunk := _FIRST_NEW_LINE.match(line):
            number = int(hunk[1])
            yield _NO_CODE, None, line
        elif number is None:
            if not line.startswith(("--- ", "+++ ")):
                yield _NO_CODE, None, shown_code(line)
        elif sign in ("+", " "):
            yield sign, number, text
            number += 1
        else:
            yield (sign, None, text) if sign == "-" else (_NO_CODE, None, shown_code(line))


def fitted(plants: Sequence[Sequence[Listing]], room: int) -> list[dict[str, Any] | None]:
    """For each plant, as much of its listings as its share of the room holds."""
    needs = [sum(each.overhead + sum(each.weights) for each in listings) for listings in plants]
    rooms = fair_rooms(needs, [1] * len(needs), room)
    return [
        _within(each, its_room) if each else None
        for each, its_room in zip(plants, rooms, strict=True)
    ]


def _within(listings: Sequence[Listing], room: int) -> dict[str, Any]:
    files: list[dict[str, Any]] = []
    for listing in listings:
        room -= listing.overhead
        if files and room < 0:
            break
        kept: list[int] = []
        for at in sorted(range(len(listing.rows)), key=lambda at: abs(at - listing.centre)):
            room -= listing.weights[at]
            if kept and room < 0:
                break
            kept.append(at)
        rows = [listing.rows[at] for at in sorted(kept)]
        files.append({"path": listing.path, "rows": rows, "cut": len(listing.rows) - len(rows)})
    return {"files": files, "cut": len(listings) - len(files)}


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
                by_path[escape_controls(path, _LONGEST_PATH) if path in known else ""] += count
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
        "around": AROUND,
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
        self.spent += weight(entry)
        return entry

    def _word_number(self, text: str) -> int:
        if text not in self._word_numbers:
            self._word_numbers[text] = len(self.words)
            self.words.append(showable(text))
            self.spent += weight(self.words[-1])
        return self._word_numbers[text]

    def _file_number(self, at: FileLine) -> int:
        if (at.path, at.version) not in self._file_numbers:
            self._file_numbers[at.path, at.version] = len(self.files)
            entry: dict[str, Any] = {"path": escape_controls(at.path, _LONGEST_PATH), "code": {}}
            if file := places.clean_file(at, self._clean):
                entry["version"] = places.version(file, self._clean[at.path])
                entry["ruling"] = naming_a_version(file, self._clean[at.path])
            self.files.append(entry)
            self.spent += weight(entry)
        return self._file_numbers[at.path, at.version]

    def _add_code(self, at: FileLine, shown: dict[int, str]) -> None:
        if not at.version:
            return
        if at.version not in self._sources:
            self._sources[at.version] = lines_of(self._run.contents[at.version])
        lines = self._sources[at.version]
        around = range(max(1, at.line - AROUND), min(len(lines), at.line + AROUND) + 1)
        new = {number: shown_code(lines[number - 1]) for number in around if number not in shown}
        shown.update(new)
        self.spent += weight(new)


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
        accepted = "" if plant.edit.is_one_line else sections.accepted_lines(plant.edit)
        fields = {
            "number": self._numbers[plant],
            "path": escape_controls(plant.path),
            "lines": plant.edit.lines,
            "defect": escape_controls(plant.defect),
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
        why = "" if outcome.verdict is Verdict.ERROR else sections.why(outcome)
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


_FINDINGS_BYTES = 4_000_000  # Over 10,000 of them, which is more than anyone reads.
_NAME_IN_A_MENU = 30  # Characters. A phone would cut a longer name at its end, where names differ.


def of_run(result: ScoredRun, room: int) -> dict[str, Any]:
    run, entries = result.run, PlantEntries(result)
    contenders = {card.name for card in result.contenders}
    short_names = shortened([card.name for card in result.cards], _NAME_IN_A_MENU)
    data: dict[str, Any] = {
        "seal": run.seal,
        "cutMark": CUT,
        "reviewers": [
            {
                "name": card.name,
                "shortName": short_name,
                "kind": card.metrics.kind,
                "isContender": card.name in contenders,
            }
            for card, short_name in zip(result.cards, short_names, strict=True)
        ],
        "plants": [entries.entry(index) for index in range(len(run.plants))],
        "findingTotals": totals(result),
    }
    room -= weight(data)

    def add(name: str, value: object) -> None:
        nonlocal room
        data[name] = value
        room -= weight({name: value})

    # Each part may take a share of what is left, and leaves what it does not need to the next.
    add("edits", fitted([[edit_of(run, plant)] for plant in run.plants], room // 3))
    add("words", entries.words.fitted(room // 3))
    add("changes", fitted([change_of(run, plant) for plant in run.plants], room // 2))
    add("findings", listed(result, min(_FINDINGS_BYTES, room // 2)))
    add("reasoning", entries.reasoning.fitted(room))
    return data
