"""The page's tables below the ranking."""

from collections.abc import Sequence
from dataclasses import replace

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.reports import splits, tables
from mutationlab.reports.markup import Markup, joined, tag

# Beyond these, columns are headed by the reviewers' numbers in the ranking.
_NAMED_COLUMNS, _LONGEST_NAME = 4, 16
_RATES = "Each figure is a net catch rate. A class with few plants says little."


def legend(cards: Sequence[Scorecard], result: ScoredRun) -> Markup:
    items = (tag("li", tag("b", result.number_of(card)), " ", card.name) for card in cards)
    return tag("ul", *items, class_="key")


def first_tables(result: ScoredRun) -> Markup:
    cards, found = result.ranked_contenders, []
    if (real := tables.real_bugs(result)).rows:
        found.append(_open(real.title, _by_reviewer(real)))
    classes = splits.class_tables(cards)
    # Where no class tells reviewers apart, as with one reviewer, the others take their place.
    first = replace(classes.telling if classes.telling.rows else classes.others, note=_RATES)
    shown = (table for table in (first, *splits.by_kind_of_plant(result, cards)) if table.rows)
    found += [_open(table.title, _rates(table, cards, result)) for table in shown]
    return joined(found, "\n")


def folded_tables(result: ScoredRun) -> Markup:
    cards = result.ranked_contenders
    classes = splits.class_tables(cards)
    rest = [classes.others, classes.zeros] if classes.telling.rows else [classes.zeros]
    rates = [replace(table, title=f"{table.title} ({len(table.rows)})") for table in rest]
    rates.append(splits.by_size(result, cards))
    found = [_folded(table.title, _rates(table, cards, result)) for table in rates if table.rows]
    found += [_folded(table.title, _by_reviewer(table)) for table in tables.further(result)]
    return joined(found, "\n")


def _open(title: str, content: Markup) -> Markup:
    return joined([tag("h3", title), content])


def _folded(title: str, content: Markup) -> Markup:
    return tag("details", tag("summary", title), content)


def _note(text: str) -> Markup:
    return tag("p", text, class_="dim") if text else Markup()


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], is_shaded: bool) -> Markup:
    """Each cell repeats its heading, which a narrow screen shows in the header's place."""

    def cell(column: int, text: str) -> Markup:
        if not is_shaded or column == 1 or text == tables.UNKNOWN:
            return tag("td", text, data_label=header[column])
        shade = "heat" if float(text) > 0 else "low"
        return tag("td", text, data_label=header[column], class_=shade, style=f"--rate:{text}")

    head = tag("tr", *(tag("th", name, scope="col") for name in header))
    body = (
        tag("tr", tag("th", row[0], scope="row"), *(cell(n, row[n]) for n in range(1, len(row))))
        for row in rows
    )
    style = "rates" if is_shaded else None
    return tag("table", tag("thead", head), tag("tbody", joined(body, "\n")), class_=style)


def _by_reviewer(content: tables.Table) -> Markup:
    return joined([_table(content.header, content.rows, is_shaded=False), _note(content.note)])


def _rates(content: tables.Table, cards: Sequence[Scorecard], result: ScoredRun) -> Markup:
    """A table of `splits`, shaded by its rates."""
    is_crowded = len(cards) > _NAMED_COLUMNS or any(len(c.name) > _LONGEST_NAME for c in cards)
    names = [f"#{result.number_of(card)}" if is_crowded else card.name for card in cards]
    table = _table([*content.header[:2], *names], content.rows, is_shaded=True)
    return joined([table, legend(cards, result) if is_crowded else "", _note(content.note)])
