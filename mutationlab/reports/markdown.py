"""verdicts.md."""

from collections.abc import Iterator, Sequence

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.reports import edits, sentences, tables
from mutationlab.reports.text import markdown, markdown_code, markdown_table
from mutationlab.scoring.noise import LISTED
from mutationlab.scoring.outcomes import Outcome
from mutationlab.store.key import Plant

_LEGEND = (
    "HIT (+1): flagged when planted, and not on the clean twin. MISS (0): not flagged. "
    "CRIED-WOLF (0): flagged on both, or sprayed. BACKWARDS (-1): flagged on the twin alone. "
    "ERROR (0): a review failed. NOT-ASKED (left out): a review was never asked for."
)


def verdicts(result: ScoredRun) -> str:
    lines = ["# Verdicts", "", tables.summary(result), "", f"Seal: `{result.metrics.seal}`"]
    lines += _table(tables.ranking(result))
    lines += ["", *(f"- {markdown(note)}" for note in tables.notes(result))]
    for table in tables.after_ranking(result):
        lines += _table(table)
    lines += _plants(result)
    if struck := result.run.rulings.struck:
        rows = [[*_described(plant), markdown(reason)] for plant, reason in struck.items()]
        lines += _section("Struck plants", ["place", "class", "edit", "reason"], rows)
    for card in result.cards:
        lines += _findings(card, result)
    return "\n".join(lines) + "\n"


def _section(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], note: str = ""
) -> list[str]:
    body = markdown_table([markdown(cell) for cell in header], rows)
    return ["", f"## {markdown(title)}", "", *body, *(["", markdown(note)] if note else [])]


def _table(table: tables.Table) -> list[str]:
    rows = [[markdown(cell) for cell in row] for row in table.rows]
    return _section(table.title, table.header, rows, table.note)


def _described(plant: Plant) -> list[str]:
    parts = edits.difference(edits.flattened(plant.edit.before), edits.flattened(plant.edit.after))
    sides = (parts.head + middle + parts.tail for middle in (parts.old, parts.new))
    edit = " \u2192 ".join(markdown_code(side) or "(nothing)" for side in sides)
    if not plant.edit.is_one_line:
        edit += f". {sentences.accepted_lines(plant.edit)}"
    origin = tables.origin(plant)
    defect = markdown(f"{plant.defect} ({origin})" if origin else plant.defect)
    if plant.story:
        defect += f": {markdown(plant.story)}"
    return [markdown_code(tables.place(plant)), defect, edit]


def _verdict(repeats: Sequence[Outcome]) -> str:
    reasons = dict.fromkeys(markdown(why, 160) for why in map(sentences.why, repeats) if why)
    words = ", ".join(outcome.word for outcome in repeats)
    return f"{words} ({'; '.join(reasons)})" if reasons else words


def _plants(result: ScoredRun) -> list[str]:
    rows = [
        [str(index + 1), *_described(plant), *(_verdict(c.by_plant[index]) for c in result.cards)]
        for index, plant in enumerate(result.run.plants)
    ]
    header = ["no.", "place", "class", "edit", *(card.name for card in result.cards)]
    return _section("Plants", header, rows, _LEGEND)


def _rest(total: int) -> str:
    return f"And {total - LISTED:,} more." if total > LISTED else ""


def _findings(card: Scorecard, result: ScoredRun) -> Iterator[str]:
    if card.failures:
        rows = [
            [f.batch, str(f.repeat + 1), markdown(f.error, 600)] for f in card.failures[:LISTED]
        ]
        title = f"Failed reviews: {card.name} ({len(card.failures):,})"
        yield from _section(title, ["batch", "repeat", "error"], rows, _rest(len(card.failures)))
    for title, flagged in tables.strays(card):
        rows = [
            [markdown_code(tables.place(mark), 300), markdown(tables.finding(mark, result), 300)]
            for mark in flagged.listed()
        ]
        heading = f"{title}: {card.name} ({flagged.places:,})"
        yield from _section(heading, ["place", "finding"], rows, _rest(flagged.places))
