"""The scorecard and the comparison, for a terminal."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

from mutationlab.reports import places, sections, tables
from mutationlab.reports.tables import by_kind_of_plant, class_tables
from mutationlab.reports.text import escape_controls, shortened, table
from mutationlab.scoring.compare import CAVEAT, Comparison, ScoredRun
from mutationlab.scoring.metrics import Scorecard
from mutationlab.store.key import Plant

_WIDTH, _HEIGHT = 100, 29  # `score` adds a line.
_SHORTEST_NAME = 14
_SHORT_HEADERS = {"cost per plant": "cost/plant"}
_CLASSES = 4
_LISTED = 20


def wrapped(text: str, indent: str = "  ") -> list[str]:
    return textwrap.wrap(
        escape_controls(text),
        _WIDTH,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )


def scorecard(result: ScoredRun) -> str:
    """It leaves out no note, and adds tables to the ranking only while they fit the screen."""
    lines = [*wrapped(sections.sentence(result), indent=""), ""]
    lines += [*wrapped(sections.subject(result), indent=""), "", *_ranking(result)]
    notes = [line for note in sections.notes_and_caveat(result) for line in wrapped(note)]
    cards = result.ranked_contenders
    for content in (tables.real_bugs(result), *by_kind_of_plant(result, cards)):
        lines += _if_it_fits(content, _HEIGHT - len(lines) - len(notes))
    lines += _telling_classes(cards, _HEIGHT - len(lines) - len(notes))
    return "\n".join([*lines, *notes]).rstrip()


def _ranking(result: ScoredRun) -> list[str]:
    content = tables.ranking(result)
    if not content.rows:
        return []

    def drawn(names: Sequence[str]) -> list[str]:
        named = zip(result.cards, names, content.rows, strict=True)
        rows = [[tables.label(card, result, name), *row[1:]] for card, name, row in named]
        return table([_SHORT_HEADERS.get(name, name) for name in content.header], rows)

    names = [card.name for card in result.cards]
    lines, limit = drawn(names), max(map(len, names))
    while max(map(len, lines)) > _WIDTH and limit > _SHORTEST_NAME:
        limit -= 1
        lines = drawn(shortened(names, limit))
    remarks = [
        tables.explained([term for term in (tables.RATE, "noise") if term in content.header]),
        tables.UNCLEAR if result.unclear else "",
        sections.p_explained(result),
    ]
    return [*lines, *wrapped(" ".join(filter(None, remarks)), indent=""), ""]


def _if_it_fits(content: tables.Table, height: int) -> list[str]:
    lines = [*table(content.header, content.rows), *wrapped(content.note), ""]
    fits = len(lines) <= height and max(map(len, lines)) <= _WIDTH
    return lines if content.rows and fits else []


def _telling_classes(cards: Sequence[Scorecard], height: int) -> list[str]:
    telling = class_tables(cards).telling
    header = ["where they differ most", *telling.header[1:]]
    rows = telling.rows[: max(0, min(_CLASSES, height - 3))]  # Its header and gap take three.
    return _if_it_fits(replace(telling, header=header, rows=rows), height)


def comparison(found: Comparison, real: Comparison | None) -> str:
    a, b = found.a, found.b
    rows = [
        [
            f"{letter}: {card.name}",
            tables.rate(score.net_catch_rate),
            tables.interval(score.interval),
            tables.noise(card.metrics),
            f"{len(card.failures):,}",
            _price_of_a_catch(card),
        ]
        for letter, card, score in zip("AB", (a, b), found.scores, strict=True)
    ]
    rows.append(["B - A", f"{found.difference:+.2f}", tables.interval(found.interval), "", "", ""])
    header = ["reviewer", "net catch rate", "95% interval", "noise/kloc", "failed reviews"]
    if any(card.reviews.spend.whole_tokens or card.reviews.spend.whole_cost for card in (a, b)):
        header.append("cost of a catch")
    lines = table(header, [row[: len(header)] for row in rows])
    test = "The stopping rule's test" if found.is_sequential else "Exact sign-flip test"
    lines.append(
        f"Plants: {found.plants:,}. Files: {found.files:,}, of which {found.differing_files:,} "
        f"differ. {test}: p = {found.p_value:.3g}."
    )
    lines += _caught_alone(a.name, found.only_a) + _caught_alone(b.name, found.only_b)
    for note in (*sections.mixed_versions(a), *sections.mixed_versions(b)):
        lines += ["", escape_controls(note)]
    if a.is_bundled or b.is_bundled:
        lines += ["", CAVEAT]
    if real:
        lines += ["", f"On real bugs, which are mined by heuristic: {sections.comparison(real)}"]
    return "\n".join([*lines, "", sections.comparison(found)])


def _price_of_a_catch(card: Scorecard) -> str:
    spend = card.reviews.spend
    if (dollars := card.per_catch(spend.whole_cost)) is not None:
        return tables.money(dollars)
    tokens = card.per_catch(spend.whole_tokens)
    return "-" if tokens is None else f"{tokens:,.0f} tokens"


def _caught_alone(name: str, plants: Sequence[Plant]) -> list[str]:
    if not plants:
        return []
    lines = [
        escape_controls(f"  {places.place(plant)}  {plant.defect}") for plant in plants[:_LISTED]
    ]
    if len(plants) > _LISTED:
        lines.append(f"  and {len(plants) - _LISTED:,} more; --json lists all")
    return ["", f"Only {name} caught {len(plants):,}:", *lines]
