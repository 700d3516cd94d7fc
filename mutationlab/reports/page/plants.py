"""The page's lists: every plant, the false alarms and the failed reviews."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.edit import Edit
from mutationlab.reports import edits, sentences, tables
from mutationlab.reports.markup import Markup, escaped, joined, tag
from mutationlab.reports.text import plain
from mutationlab.scoring.noise import LISTED
from mutationlab.scoring.outcomes import NearestFindings, Outcome
from mutationlab.scoring.rule import Verdict
from mutationlab.store.key import Plant
from mutationlab.system import sourcetext

_AROUND = 3
# For all quoted findings together, which keeps a page of thousands of plants under 10 MB.
_QUOTE_BYTES = 3_000_000


def parts(result: ScoredRun) -> dict[str, Markup]:
    plants, cards = result.run.plants, result.cards
    quotes = 2 * len(plants) * sum(card.metrics.repeats for card in cards)
    room = max(40, min(2000, _QUOTE_BYTES // quotes))
    others = [each for card in cards for each in _other_findings(card, result)]
    files = {plant.path for plant in plants}
    files.update(mark.path for card in cards for mark in card.noise.false_alarms.listed())
    struck = [
        tag("li", tag("code", tables.place(plant)), f" {plant.defect}: {reason}")
        for plant, reason in result.run.rulings.struck.items()
    ]
    return {
        "verdict_options": _options(Verdict),
        "class_options": _options(sorted({plant.defect for plant in plants})),
        "reviewer_options": _options(card.name for card in cards),
        "file_options": _options(sorted(files)),
        "plants": joined((_plant(result, index, room) for index in range(len(plants))), "\n"),
        "struck": joined([tag("h3", "Struck plants"), tag("ul", *struck)] if struck else []),
        "others": joined(others, "\n")
        or tag("p", "None: no reviewer flagged clean code, and no review failed."),
    }


def _options(values: Iterable[str]) -> Markup:
    return joined(tag("option", value, value=value) for value in values)


@lru_cache(maxsize=4)
def _lines(data: bytes) -> list[str]:
    return sourcetext.lines(sourcetext.decode(data))


def diff(result: ScoredRun, plant: Plant) -> Markup:
    """The edit, in its surroundings."""
    run, edit = result.run, plant.edit
    twin = _lines(run.contents[run.key.batches[plant.twin].files[plant.path]])
    rows = (_diff_row(row, edit) for row in edits.diff_rows(edit, twin, _AROUND))
    code = tag("pre", tag("code", *rows))
    if edit.is_one_line:
        return code
    return joined([code, tag("p", sentences.accepted_lines(edit), class_="dim")])


def _diff_row(row: edits.DiffRow, edit: Edit) -> Markup:
    margin, text = f"{row.number or '':>5} {row.sign} ", plain(row.text, 140)
    if row.sign == " ":
        return Markup(escaped(margin + text) + "\n")
    name = "del" if row.sign == "-" else "ins"
    if not edit.is_one_line:
        return tag(name, margin, text)
    parts = edits.difference(edit.before, edit.after)
    changed = parts.old if row.sign == "-" else parts.new
    return tag(name, margin, parts.head, tag("mark", changed), parts.tail)


def _badge(outcome: Outcome) -> Markup:
    return tag("b", outcome.word, class_=outcome.word.lower())


def _plant(result: ScoredRun, index: int, room: int) -> Markup:
    plant, cards = result.run.plants[index], result.cards
    badges = (
        tag("span", card.name, " ", *map(_badge, card.by_plant[index]), data_r=card.name)
        for card in cards
    )
    summary = tag(
        "summary",
        tag("code", tables.place(plant)),
        tag("em", plant.defect),
        tag("span", *badges, class_="badges"),
    )
    answers = (
        tag(
            "div",
            tag(
                "p",
                card.name,
                " ",
                _badge(outcome),
                " ",
                _fitted(sentences.why(outcome), room)
                if outcome.verdict is not Verdict.ERROR
                else "",
            ),
            tag("p", tag("i", "planted"), _quoted(outcome.planted, room)),
            tag("p", tag("i", "twin"), _quoted(outcome.twin, room)),
            data_r=card.name,
        )
        for card in cards
        for outcome in card.by_plant[index]
    )
    origin = tag("p", plain(tables.origin(plant)), class_="dim") if tables.origin(plant) else ""
    real = "" if plant.real and result.metrics.planted else None
    data = {"data_class": plant.defect, "data_file": plant.path, "data_aside": real}
    story = tag("p", plain(plant.story)) if plant.story else ""
    shown = (summary, story, origin, diff(result, plant), *answers)
    return tag("details", *shown, class_="plant", **data)


def _fitted(text: str, room: int) -> Markup:
    """Escaping can make text six times as long, so the limit is on what it becomes."""
    shown = escaped(plain(text, room))
    size = len(shown.encode())
    return (
        shown if size <= room else escaped(plain(text, max(8, min(room, len(text)) * room // size)))
    )


def _quoted(said: NearestFindings, room: int) -> Markup:
    if said.error is not None:
        return tag("span", _fitted(f"failed: {said.error}", room))
    quotes: list[Markup] = []
    for mark in said.nearest:
        if quotes and room < 60:
            break
        last = mark.end_line or mark.line + mark.run - 1
        lines = f"lines {mark.line}-{last}" if last > mark.line else f"line {mark.line}"
        quotes.append(_fitted(f"{lines}: {tables.said(mark)}".removesuffix(": "), room))
        room -= len(quotes[-1])
    if rest := said.count - len(quotes):
        quotes.append(escaped(f"and {rest:,} more in this file"))
    return tag("span", joined(quotes or ["nothing in this file"], "<br>"))


def _group(title: str, card: Scorecard, total: int, items: list[Markup]) -> Markup:
    rest = tag("p", f"And {total - LISTED:,} more.", class_="dim") if total > LISTED else ""
    summary = tag("summary", f"{title}: {card.name} ({total:,})")
    return tag(
        "details", summary, tag("ul", joined(items, "\n")), rest, class_="group", data_r=card.name
    )


def _other_findings(card: Scorecard, result: ScoredRun) -> Iterator[Markup]:
    batches = result.run.key.batches
    if card.failures:
        items = [
            tag(
                "li",
                tag("code", f"batch {failure.batch}"),
                f" {plain(failure.error, 600)}",
                data_files=joined(batches[failure.batch].files, "\n"),
            )
            for failure in card.failures[:LISTED]
        ]
        yield _group("Failed reviews", card, len(card.failures), items)
    for title, flagged in tables.strays(card):
        items = [
            tag(
                "li",
                tag("code", plain(tables.place(mark), 300)),
                f" {plain(tables.finding(mark, result), 400)}",
                data_files=plain(mark.path, 300),
            )
            for mark in flagged.listed()
        ]
        yield _group(title, card, flagged.places, items)
