"""All that the page's script knows of a run. Fixed caps keep the page small enough to mail."""

import heapq
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, groupby, zip_longest
from math import inf
from typing import Any, NamedTuple

from mutationlab.reports import edits, places, sentences
from mutationlab.reports.text import Markup, as_written, escape_controls, shortened
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.hit_rule import Verdict
from mutationlab.scoring.load import SealedRun, without_host_paths
from mutationlab.scoring.metrics import Scorecard
from mutationlab.scoring.noise import STRAY, FileLine, NoiseKind
from mutationlab.scoring.outcomes import Outcome
from mutationlab.store.journal import StoredFinding
from mutationlab.store.key import Plant, batches_of
from mutationlab.store.rulings import CleanFile, clean_files, naming_a_plant, naming_a_version
from mutationlab.system import sourcetext
from mutationlab.system.git import quoted


class Caps(NamedTuple):
    verdicts: float  # The most that a run with these caps has, baselines and panels aside.
    characters: int  # Of one message or reasoning.
    quotes: int  # Findings of one review, nearest to the bug first.
    rows: int  # Of one edit.
    comments: int  # Of one review, for each plant in its batch, and so many of its tool calls.


CAPS = (Caps(500, 10_000, 3, 600, 100), Caps(2_000, 1_000, 3, 60, 20), Caps(inf, 200, 1, 15, 1))
ROWS_OF_PULLS = 30_000  # All pull requests share them.
MOST_FLAGGED_LINES = 3_000
_MOST_ON_A_LINE = 20  # Messages of one reviewer.
_LONGEST_LINE, _LONGEST_PATH = 400, 1000
_NAME_IN_A_MENU = 30  # Characters. A phone would cut a longer name at its end, where names differ.
_AROUND = 3  # Lines of code on each side of a plant or a finding.
_CUT = " [cut]"  # Ends a text that is not whole.
_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_NEW_PATH = re.compile(r'.* "?b/(.*?)"?$')
_FIRST_NEW_LINE = re.compile(r"@@ -\d+,\d+ \+(\d+)")
_STRING_OR_KEY = re.compile(r'"(?:[^"\\]++|\\.)*+":?')
_SHORT_TEXT = 14  # Its number would take as much room.
_NO_CODE = "@"
# A sign, a line number, and the text. One that comes in three parts has the middle one marked.
Row = tuple[str, int | None, *tuple[str, ...]]


class _FlaggedLine(NamedTuple):
    is_excused: bool  # It counts against nobody.
    shared_by: int  # Reviewers.
    at: FileLine
    flaggers: Sequence[tuple[Scorecard, NoiseKind]]


def as_json(result: ScoredRun) -> Markup:
    verdicts = sum(len(card.outcomes) for card in result.contenders)
    caps = next(caps for caps in CAPS if verdicts <= caps.verdicts)
    in_a_batch = max(Counter(plant.batch for plant in result.run.plants).values())
    caps = caps._replace(comments=caps.comments * in_a_batch)
    short_names = shortened([card.name for card in result.cards], _NAME_IN_A_MENU)
    clean = clean_files(result.run.key)

    def reviews(card: Scorecard, batch: str) -> list[dict[str, Any]]:
        is_pull = batch in result.run.diffs
        return [_review(card, batch, n, is_pull, caps) for n in range(card.metrics.repeats)]

    data = {
        "seal": result.run.seal,
        "cutMark": _CUT,
        "lastNumber": len(result.run.key.plants),
        "reviewers": [
            {
                "name": card.name,
                "shortName": short_name,
                "kind": card.metrics.kind,
                "isContender": card in result.contenders,
            }
            for card, short_name in zip(result.cards, short_names, strict=True)
        ],
        "plants": list(_plants(result, caps)),
        "pulls": list(_pulls(result.run)),
        "reviews": {
            batch: [reviews(card, batch) for card in result.cards]
            for batch in sorted(batches_of(result.run.plants))
        },
        "findings": [
            _finding(place, result, clean, caps) for place in _flagged_lines(result.cards)
        ],
        "findingTotals": _finding_totals(result),
    }
    text = _each_text_once(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
    return Markup(text.replace("<", "\\u003c"))  # With no "<", it cannot end its script element.


def _each_text_once(data: str) -> str:
    """Two lines of JSON: the texts that recur, and the data with `{"":N}` for the Nth of them."""
    counts = Counter(_STRING_OR_KEY.findall(data))
    texts = [s for s, n in counts.items() if n > 1 and len(s) > _SHORT_TEXT and s[-1] != ":"]
    numbers = {text: f'{{"":{number}}}' for number, text in enumerate(texts)}
    return f"[{','.join(texts)}]\n" + _STRING_OR_KEY.sub(lambda m: numbers.get(m[0], m[0]), data)


def plant_numbers(result: ScoredRun) -> dict[Plant, int]:
    """What a link calls each plant. Striking one does not renumber the others."""
    return {plant: number for number, plant in enumerate(result.run.key.plants, 1)}


def _without_blanks(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _words(text: str, caps: Caps) -> str:
    return as_written(text[: caps.characters]) + (_CUT if len(text) > caps.characters else "")


def _plants(result: ScoredRun, caps: Caps) -> Iterator[dict[str, Any]]:
    run, numbers = result.run, plant_numbers(result)
    by_path: dict[str, list[Plant]] = {}
    for plant in run.key.plants:
        by_path.setdefault(plant.path, []).append(plant)
    for index, plant in enumerate(run.plants):
        answers = [
            {
                "caught": card.caught(index),
                "missed": card.missed(index),
                "repeats": [_repeat(card, plant, row, caps) for row in card.by_plant[index]],
            }
            for card in result.cards
        ]
        yield _without_blanks(
            number=numbers[plant],
            path=escape_controls(plant.path),
            lines=plant.edit.lines,
            defect=escape_controls(plant.defect),
            isReal=plant.real,
            missedByAll=result.missed_by_all(index),
            batch=plant.batch,
            twin=plant.twin,
            twinLines=plant.edit.twin_lines,
            story=_words(plant.story or run.key.classes[plant.defect].title, caps),
            origin=as_written(places.origin(plant)),
            witness=_words(without_host_paths("", plant.witness or ""), caps),
            check=_words(without_host_paths("", plant.check or ""), caps),
            accepted="" if plant.edit.is_one_line else sentences.accepted_lines(plant.edit),
            ruling=naming_a_plant(plant, by_path[plant.path]),
            edit=_edit(run, plant, caps.rows),
            answers=answers,
        )


def _repeat(card: Scorecard, plant: Plant, row: Outcome, caps: Caps) -> dict[str, Any]:
    def side(batch: str, lines: Sequence[int], matched: Sequence[StoredFinding]) -> dict[str, Any]:
        """What a judge matched to the bug may lie in any file."""
        said = card.reviews.of(batch, row.repeat).files.get(plant.path, ())
        nearest = heapq.nsmallest(caps.quotes, said, key=lambda m: card.rule.distance(m, lines))
        matched = matched[: caps.quotes] if row.by_location else ()
        return _without_blanks(
            matched=[_comment(mark, caps) for mark in matched],
            quotes=[_quote(mark, caps) for mark in nearest if mark not in matched],
            more=len(said) - len(nearest),
        )

    return _without_blanks(
        verdict=row.word,
        # Of a failed review, each side tells its own.
        why=(row.verdict is not Verdict.ERROR or row.is_unjudged) and _words(row.why, caps),
        byLocation=row.by_location and row.by_location.verdict,
        planted=side(plant.batch, plant.edit.lines, row.judgement.found),
        twin=side(plant.twin, plant.edit.twin_lines, row.judgement.twin_found),
    )


def _comment(mark: StoredFinding, caps: Caps) -> tuple[str, object]:
    return escape_controls(mark.path, _LONGEST_PATH), _quote(mark, caps)


def _quote(mark: StoredFinding, caps: Caps) -> tuple[int, int, str, str]:
    last = mark.end_line or mark.line + mark.run - 1
    return mark.line, last, escape_controls(mark.severity, 20), _words(places.said(mark), caps)


def _review(card: Scorecard, batch: str, repeat: int, is_pull: bool, caps: Caps) -> dict[str, Any]:
    """Only a pull request that the page draws needs all its comments."""
    review = card.reviews.of(batch, repeat)
    marks = review.findings if is_pull else []
    listed = [] if card.is_baseline else marks[: caps.comments]
    return _without_blanks(
        unasked=not review.made,
        error=review.error is not None and _words(review.error or "no message", caps),
        reasoning=_words(review.reasoning, caps),
        read=[_code(call) for call in review.read[: caps.comments]],
        calls=len(review.read),
        comments=[_comment(mark, caps) for mark in listed],
        more=len(marks) - len(listed),
    )


@lru_cache(maxsize=16)
def _lines_of(data: bytes) -> list[str]:
    return sourcetext.lines(sourcetext.decode(data))


def _code(line: str) -> str:
    return escape_controls(line, _LONGEST_LINE)


def _window(rows: Sequence[Row], centre: int, most: int) -> dict[str, Any]:
    start = max(0, min(centre - most // 2, len(rows) - most))
    return {"rows": rows[start : start + most], "cut": max(0, len(rows) - most)}


def _edit(run: SealedRun, plant: Plant, most: int) -> dict[str, Any]:
    edit, rows = plant.edit, list[Row]()
    twin = _lines_of(run.contents[run.key.batches[plant.twin].files[plant.path]])
    for sign, number, text in edits.diff_rows(edit, twin, _AROUND):
        if sign == " " or not edit.is_one_line:
            rows.append((sign, number, _code(text)))
        else:
            head, old, new, tail = map(escape_controls, edits.difference(edit.before, edit.after))
            rows.append((sign, number, head, old if sign == "-" else new, tail))
    if plant.real:
        rows = list(_as_a_fix(rows))
    return _window(rows, next((n for n, row in enumerate(rows) if row[0] != " "), 0), most)


def _as_a_fix(rows: Sequence[Row]) -> Iterator[Row]:
    """From the bug to its twin, which is the way that the fix's own diff reads."""
    for _, hunk in groupby(rows, lambda row: row[0] == " "):
        for row in sorted(hunk, key=lambda row: row[0] == "-"):
            yield {"+": "-", "-": "+"}.get(row[0], " "), *row[1:]


def _pulls(run: SealedRun) -> Iterator[dict[str, Any]]:
    """Each pull request that holds a plant. Those of a mirrored pair are neighbours."""
    held: dict[str, list[Plant]] = {}
    for plant in sorted(run.plants, key=lambda plant: plant.pair or 0):
        if plant.batch in run.diffs:
            held.setdefault(plant.batch, []).append(plant)
    for batch, plants in held.items():
        change = _change(run, plants, max(1, ROWS_OF_PULLS // len(held)))
        yield {"batch": batch, "pair": plants[0].pair, **change}


def _change(run: SealedRun, plants: Sequence[Plant], most: int) -> dict[str, Any]:
    """The planted files come first, and the others follow while there is room."""
    planted = {quoted(f"b/{run.split(plant.path)[1]}").decode(): plant for plant in plants}
    project = plants[0].path.removesuffix(run.split(plants[0].path)[1])
    diff, parts = run.change(plants[0].batch) or "", []
    for header, *lines in map(sourcetext.lines, filter(None, _FILE_START.split(diff))):
        plant = next((each for end, each in planted.items() if header.endswith(f" {end}")), None)
        parts.append((plant, header, lines))
    files, room = [], most
    for plant, header, lines in sorted(parts, key=lambda part: not part[0]):
        if room <= 0 and not plant:
            break
        rows = list(_change_rows(lines))
        reached = (n for n, row in enumerate(rows) if plant and (row[1] or 0) >= plant.line)
        path = plant.path if plant else project + _NEW_PATH.sub(r"\1", header, count=1)
        files.append({"path": escape_controls(path), **_window(rows, next(reached, 0), most)})
        room -= len(rows)
    return {"files": files, "cut": len(parts) - len(files)}


def _change_rows(lines: Sequence[str]) -> Iterator[Row]:
    """Numbered on the new side, as findings are."""
    number = None
    for line in lines:
        sign, text = line[:1], _code(line[1:])
        if hunk := _FIRST_NEW_LINE.match(line):
            number = int(hunk[1])
            yield _NO_CODE, None, line
        elif number is None:
            if not line.startswith(("--- ", "+++ ")):
                yield _NO_CODE, None, _code(line)
        elif sign in ("+", " "):
            yield sign, number, text
            number += 1
        else:
            yield (sign, None, text) if sign == "-" else (_NO_CODE, None, _code(line))


def _flagged_lines(cards: Sequence[Scorecard]) -> list[_FlaggedLine]:
    """Reviewers take turns up to the cap, and so do each one's files, so that none is crowded out.

    `flag-all` is left out, since it would share every finding.
    """
    flaggers: dict[FileLine, list[tuple[Scorecard, NoiseKind]]] = {}
    for card in cards:
        for kind, said in card.noise.said.items():
            for at in said:
                flaggers.setdefault(at, []).append((card, kind))
    queues: dict[Scorecard, list[_FlaggedLine]] = {card: [] for card in cards}
    for at, found in flaggers.items():
        is_excused = not any(kind in STRAY for _, kind in found)
        # A panel only repeats its members.
        voices = {card.name for card, _ in found if not card.is_panel}
        for card in {card for card, _ in found}:
            queues[card].append(_FlaggedLine(is_excused, len(voices), at, found))
    turns = chain.from_iterable(zip_longest(*map(_files_in_turn, queues.values())))
    distinct = {place.at: place for place in turns if place}
    listed = list(distinct.values())[:MOST_FLAGGED_LINES]
    return sorted(listed, key=lambda p: (p.is_excused, -p.shared_by, p.at.path, p.at.line))


def _files_in_turn(lines: Sequence[_FlaggedLine]) -> list[_FlaggedLine]:
    depth, ranks = Counter[str](), {}
    for line in lines:
        depth[line.at.path] += 1
        ranks[line.at] = line.is_excused, -line.shared_by, depth[line.at.path], line.at
    return sorted(lines, key=lambda line: ranks[line.at])


def _finding(
    place: _FlaggedLine, result: ScoredRun, clean: Mapping[str, Sequence[CleanFile]], caps: Caps
) -> dict[str, Any]:
    at, said = place.at, []
    for card, kind in place.flaggers:
        marks = card.noise.said[kind][at]
        quotes = list(dict.fromkeys(_quote(mark, caps)[2:] for mark in marks))
        if rest := len(quotes[_MOST_ON_A_LINE:]):
            quotes[_MOST_ON_A_LINE:] = [("", f"(and {rest:,} more on this line)")]
        said.append({"reviewer": result.number_of(card) - 1, "kind": kind, "quotes": quotes})
    lines = _lines_of(result.run.contents[at.version]) if at.version else []
    around = range(max(1, at.line - _AROUND), min(len(lines), at.line + _AROUND) + 1)
    entry = {
        "path": escape_controls(at.path, _LONGEST_PATH),
        "line": at.line,
        "code": [(" ", number, _code(lines[number - 1])) for number in around],
        "sharedBy": place.shared_by,
        "said": said,
    }
    if file := places.clean_file(at, clean):
        entry["version"] = places.version(file, clean[at.path])
        entry["ruling"] = naming_a_version(file, clean[at.path])
    if reason := result.run.rulings.right_in(at.path, at.version).get(at.line):
        entry["reason"] = as_written(reason)
    return entry


def _finding_totals(result: ScoredRun) -> list[dict[str, Any]]:
    """Every finding is counted here, listed or not, so that no file can look clean."""
    key = result.run.key
    known = {path for batch in key.batches.values() for path in batch.files}
    known.update(path for context in key.contexts.values() for path in context)
    found = []
    for number, card in enumerate(result.cards):
        for kind, flagged in card.noise.lines.items():
            by_path = Counter[str]()
            for (path, _), lines in sorted(flagged.items()):
                # A reviewer can make up any number of paths, so those share one count.
                by_path[escape_controls(path, _LONGEST_PATH) if path in known else ""] += len(lines)
            if by_path:
                found.append({"reviewer": number, "kind": kind, "byPath": [*by_path.items()]})
    return found
