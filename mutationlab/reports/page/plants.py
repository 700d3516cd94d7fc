"""The page's lists: every plant, the false alarms and the failed reviews."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.reports import tables
from mutationlab.reports.markup import Markup, escaped, joined, tag
from mutationlab.reports.text import plain
from mutationlab.scoring.noise import LISTED
from mutationlab.scoring.outcomes import NearestFindings, Outcome
from mutationlab.scoring.rule import POINTS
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
        "verdict_options": _options(POINTS),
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
    """The one-line edit, in its surroundings."""
    run = result.run
    lines = _lines(run.contents[run.key.batches[plant.twin].files[plant.path]])
    head, old, new, tail = tables.edit(plant)

    def around(first: int, last: int) -> Markup:
        numbers = range(max(1, first), min(len(lines), last) + 1)
        return joined((f"{n:>5}   {plain(lines[n - 1], 140)}" for n in numbers), "\n")

    removed = tag("del", f"{plant.line:>5} - {head}", tag("mark", old), tail)
    added = tag("ins", f"{plant.line:>5} + {head}", tag("mark", new), tail)
    above, below = (
        around(plant.line - _AROUND, plant.line - 1),
        around(plant.line + 1, plant.line + _AROUND),
    )
    return tag("pre", tag("code", above, removed, added, below))


def _badge(outcome: Outcome) -> Markup:
    return tag("b", outcome.verdict, class_=outcome.verdict.lower())


def _plant(result: ScoredRun, index: int, room: int) -> Markup:
    plant, cards = result.run.plants[index], result.cards
    badges = (
        tag("span", card.name, " ", *map(_badge, card.outcomes[index]), data_r=card.name)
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
                _fitted(outcome.why, room) if outcome.verdict != "ERROR" else "",
            ),
            tag("p", tag("i", "planted"), _quoted(outcome.planted, room)),
            tag("p", tag("i", "twin"), _quoted(outcome.twin, room)),
            data_r=card.name,
        )
        for card in cards
        for outcome in card.outcomes[index]
    )
    origin = tag("p", tables.origin(plant), class_="dim") if tables.origin(plant) else ""
    real = "" if plant.real and result.metrics.planted else None
    data = {"data_class": plant.defect, "data_file": plant.path, "data_aside": real}
    return tag("details", summary, origin, diff(result, plant), *answers, class_="plant", **data)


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
    for title, pile in tables.piles(card):
        items = [
            tag(
                "li",
                tag("code", plain(tables.place(mark), 300)),
                f" {plain(tables.finding(mark, result), 400)}",
                data_files=plain(mark.path, 300),
            )
            for mark in pile.listed()
        ]
        yield _group(title, card, pile.places, items)
