"""The page's ranking, and the tables and lists below it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import urlencode

from mutationlab.reports import places, sections, tables
from mutationlab.reports.tables import by_kind_of_plant, by_size, class_tables
from mutationlab.reports.text import Markup, escape_controls, joined, tag, with_code, written
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.metrics import Failure, Scorecard
from mutationlab.scoring.noise import FileLine
from mutationlab.store.rulings import clean_files
from mutationlab.system.words import count

_LISTED = 200  # Reviews of one reason.
_LONGEST_REASON = 4000


def section(result: ScoredRun) -> Markup:
    cards = sections.reviewers_with_failures(result)
    if not cards:
        return Markup()
    return tag(
        "section",
        tag("h2", "Failed reviews", tabindex=-1),
        tag("p", "A failed review never counts as finding nothing. ", with_code(sections.RETRY)),
        *(part for card in cards for part in _of_reviewer(card, result)),
        id="failed",
        class_="view",
    )


def _of_reviewer(card: Scorecard, result: ScoredRun) -> Iterator[Markup]:
    yield tag("h3", f"{card.name}: {count(len(card.failures), 'review')} failed")
    for group in sections.groups(card, result):
        items = [_failure_item(failure, card, result) for failure in group.failures[:_LISTED]]
        if rest := len(group.failures) - len(items):
            items.append(tag("li", f"And {rest:,} more, which are in the reviewer's journal."))
        summary = tag(
            "summary", f"{count(len(group.failures), 'review')} failed like this. See the files"
        )
        yield tag(
            "div",
            tag("p", written(group.title[:_LONGEST_REASON]), class_="words"),
            tag("details", summary, tag("ul", joined(items, "\n"))),
            class_="failure",
        )


def _failure_item(failure: Failure, card: Scorecard, result: ScoredRun) -> Markup:
    paths = sections.listed(sorted(result.run.key.batches[failure.batch].files), 4)
    repeat = f", repeat {failure.repeat + 1}" if card.metrics.repeats > 1 else ""
    where = tag("small", f" batch {failure.batch}{repeat}")
    return tag("li", tag("code", escape_controls(paths, 300)), where)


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
    classes = class_tables(cards)
    # Where no class tells reviewers apart, as with one reviewer, the others take their place.
    first = replace(classes.telling if classes.telling.rows else classes.others, note=_RATES)
    shown = (table for table in (first, *by_kind_of_plant(result, cards)) if table.rows)
    found += [_open(table.title, _rates(table, cards, result)) for table in shown]
    return joined(found, "\n")


def folded_tables(result: ScoredRun) -> Markup:
    cards = result.ranked_contenders
    classes = class_tables(cards)
    rest = [classes.others, classes.zeros] if classes.telling.rows else [classes.zeros]
    rates = [replace(table, title=f"{table.title} ({len(table.rows)})") for table in rest]
    rates.append(by_size(result, cards))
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


def rulings_in_force(result: ScoredRun) -> Markup:
    rulings, clean = result.run.rulings, clean_files(result.run.key)
    items = [
        _item(places.place(plant), f"({plant.defect}) is struck", reason)
        for plant, reason in rulings.struck.items()
    ]
    for (path, version), reasons in rulings.right.items():
        for line, reason in reasons.items():
            at = FileLine(path, version or "", line)
            items.append(
                _item(places.place(at), f"{places.version_at(at, clean)} is ruled right", reason)
            )
    return tag("ul", joined(items, "\n")) if items else tag("p", "There are none yet.")


def _item(place: str, ruling: str, reason: str) -> Markup:
    words = tag("span", written(reason), class_="words")
    return tag("li", tag("code", place), f" {ruling.strip()}. ", words)


def lowest_rate(result: ScoredRun) -> float:
    """The low end of the rate's axis, which goes below 0 only when some figure does."""
    ranked = (card for card in result.cards if card.has_result)
    lows = [min([card.rate, *(card.headline.interval or ())]) for card in ranked]
    return min(0, math.floor(min(lows, default=0) * 4 + 0.2) / 4)


def table(result: ScoredRun) -> Markup:
    content = tables.ranking(result)
    if not content.rows:
        return Markup()
    terms = content.header[1:]
    head = [tag("th", tag("b", term), " ", tables.TERMS[term], scope="col") for term in terms]
    rows = []
    for card, (_, *figures) in zip(result.cards, content.rows, strict=True):
        cells = (
            tag("td", _gauge(card, text, result) if term == tables.RATE else text, data_label=term)
            for term, text in zip(terms, figures, strict=True)
        )
        rows.append(tag("tr", _name(card, result), *cells))
    header = tag("thead", tag("tr", tag("th", tag("b", "reviewer"), scope="col"), *head))
    body = tag("table", header, tag("tbody", joined(rows, "\n")), id="ranking")
    return joined([tag("h3", content.title), body])


def _name(card: Scorecard, result: ScoredRun) -> Markup:
    remarks = []
    if card.is_baseline:
        remarks.append("a baseline with no skill")
    elif card.name in result.unclear:
        remarks.append("not clearly ahead of the next")
    if not card.metrics.complete:
        remarks.append(f"{'incomplete' if card.has_result else 'no result'}: {card.shortage}")
    number = f"{result.number_of(card)}. " if card.has_result else ""
    return tag("th", number, card.name, tag("small", "; ".join(remarks)), scope="row")


def _gauge(card: Scorecard, text: str, result: ScoredRun) -> str:
    if not card.has_result:
        return text
    low = lowest_rate(result)

    def percent(value: float) -> float:
        return 100 * (max(value, low) - low) / (1 - low)

    marks = [
        tag("i", class_=kind, style=f"left:{percent(value):.1f}%")
        for kind, value in (("zero", 0.0), ("dot", card.rate))
    ]
    if bounds := card.headline.interval:
        span = f"left:{percent(bounds[0]):.1f}%;right:{100 - percent(bounds[1]):.1f}%"
        marks.insert(0, tag("i", class_="span", style=span))
    return tag("div", tag("b", text), tag("span", *marks, class_="track"), class_="gauge")


def next_steps(result: ScoredRun) -> Markup:
    return joined(tag("li", tag("a", words, href=address)) for words, address in _links(result))


def _links(result: ScoredRun) -> Iterator[tuple[str, str]]:
    if sections.reviewers_with_failures(result):
        yield "See why reviews failed, and how to retry", "#failed"
    everything = list(enumerate(result.run.plants))
    if lead := result.lead:
        for one, other in ((lead.a, lead.b), (lead.b, lead.a)):
            if alone := [plant for n, plant in everything if one.caught(n) and other.missed(n)]:
                which = f"that {one.name} caught and {other.name} missed"
                query = urlencode({"caught": one.name, "missed": other.name})
                yield f"See the {sections.bugs_text(alone)} {which}", f"#compare?{query}"
    if missed := [plant for n, plant in everything if result.missed_by_all(n)]:
        words = f"Check the {sections.bugs_text(missed)} that no reviewer caught"
        yield words, "#plants?verdict=missed-by-all"
    if any(card.metrics.false_alarms for card in result.contenders if not card.is_baseline):
        yield "Judge the findings on clean code", "#findings"
