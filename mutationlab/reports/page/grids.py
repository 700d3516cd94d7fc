"""The page's tables below the ranking."""

from collections.abc import Iterator, Sequence

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.reports import splits, tables
from mutationlab.reports.markup import Markup, joined, tag
from mutationlab.system.words import count

# Beyond these, columns are headed by the reviewers' numbers in the ranking.
_NAMED_COLUMNS, _LONGEST_NAME = 4, 16
_RATES = "Each figure is a net catch rate. A class with few plants says little."


def legend(cards: Sequence[Scorecard], result: ScoredRun) -> Markup:
    items = (tag("li", tag("b", result.number_of(card)), " ", card.name) for card in cards)
    return tag("ul", *items, class_="key")


def all_tables(result: ScoredRun) -> Markup:
    return joined(_all_tables(result), "\n")


def _all_tables(result: ScoredRun) -> Iterator[Markup]:
    if (real := tables.real_bugs(result)).rows:
        yield _open(real.title, _by_reviewer(real))
    cards = result.ranked_contenders
    classes = splits.class_tables(cards)
    first = classes.telling if classes.telling.rows else classes.others
    if first.rows:
        yield _open(first.title, joined([_rates(first, cards, result), _note(_RATES)]))
    for table in splits.by_kind_of_plant(result, cards):
        yield _open(table.title, _rates(table, cards, result))
    folded = [
        _folded(
            f"{table.title} ({count(len(table.rows), 'class', 'classes')})",
            _rates(table, cards, result),
        )
        for table in (classes.others, classes.zeros)
        if table.rows and table is not first
    ]
    if (sizes := splits.by_size(result, cards)).rows:
        folded.append(_folded(sizes.title, _rates(sizes, cards, result)))
    folded += [_folded(table.title, _by_reviewer(table)) for table in tables.further(result)]
    yield _open("More figures", joined(folded, "\n"))


def _open(title: str, content: Markup) -> Markup:
    return joined([tag("h3", title), content])


def _folded(title: str, content: Markup) -> Markup:
    return tag("details", tag("summary", title), content)


def _note(text: str) -> Markup:
    return tag("p", text, class_="dim") if text else Markup()


def _table(header: Sequence[object], rows: Sequence[Markup], style: str) -> Markup:
    head = tag("thead", tag("tr", *(tag("th", cell, scope="col") for cell in header)))
    return tag("table", head, tag("tbody", joined(rows, "\n")), class_=style)


def _by_reviewer(content: tables.Table) -> Markup:
    rows = []
    for name, *figures in content.rows:
        labelled = zip(content.header[1:], figures, strict=True)
        cells = (tag("td", text, data_label=label) for label, text in labelled)
        rows.append(tag("tr", tag("th", name, scope="row"), *cells))
    header = ["reviewer", *content.header[1:]]
    return joined([_table(header, rows, "cards"), _note(content.note)])


def _rates(content: tables.Table, cards: Sequence[Scorecard], result: ScoredRun) -> Markup:
    """A table of `splits`, shaded by its rates."""
    is_crowded = len(cards) > _NAMED_COLUMNS or any(len(c.name) > _LONGEST_NAME for c in cards)
    names = [
        tag("abbr", f"#{result.number_of(card)}", title=card.name) if is_crowded else card.name
        for card in cards
    ]
    rows = [
        tag("tr", tag("th", name, scope="row"), tag("td", plants), *map(_shaded, rates))
        for name, plants, *rates in content.rows
    ]
    table = _table([*content.header[:2], *names], rows, "rates")
    return joined([table, legend(cards, result) if is_crowded else "", _note(content.note)])


def _shaded(rate: str) -> Markup:
    if rate == tables.UNKNOWN:
        return tag("td", rate)
    return tag("td", rate, class_="heat" if float(rate) > 0 else "low", style=f"--rate:{rate}")
