"""report.html: one file that asks for nothing.

The result is plain HTML. The long lists are JSON, which the script draws a few rows at a time.
"""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from string import Template
from urllib.parse import urlencode

from mutationlab.reports import page_data, places, sections, sentences, svg
from mutationlab.reports.sections import RANKING, RATE, Table, rank_of
from mutationlab.reports.svg import asset
from mutationlab.reports.text import (
    Markup,
    escape_controls,
    escaped,
    joined,
    tag,
    with_code,
    written,
)
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.metrics import Failure, Scorecard
from mutationlab.scoring.noise import FileLine
from mutationlab.store.key import Plant
from mutationlab.store.rulings import clean_files
from mutationlab.system.words import count

_STYLES = ("base", "result", "lists")
# They share one scope, and only the last one runs anything.
_SCRIPTS = ("base", "evidence", "lists", "pulls", "rulings", "walkthrough", "navigation")
_RATE = re.compile(r"-?\d\.\d\d")
_LISTED = 200  # Failed reviews of one reason.
_LONGEST_REASON = 4000
_NAMED_COLUMNS, _LONGEST_NAME = 4, 16  # Beyond these, a reviewer's number heads its column.


def render(result: ScoredRun) -> str:
    ranking, tables = sections.ranking(result), sections.tables(result)
    stated, certainty = sentences.result_and_certainty(result)
    script = "\n".join(['\n"use strict";', *(asset(f"scripts/{name}.js") for name in _SCRIPTS)])
    failed = _failed_reviews(result)
    parts = {
        "style": joined((asset(f"styles/{name}.css") for name in _STYLES), "\n"),
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "data": page_data.as_json(result),
        "project": sentences.project(result),
        "stated": stated,
        "certainty": certainty,
        "p_explained": sentences.p_explained(result),
        "subject": sentences.subject_and_rule(result),
        "seal": result.metrics.seal,
        "caveat": tag("p", caveat, class_="caveat") if (caveat := result.metrics.caveat) else "",
        "unjudged": places.UNJUDGED,
        "ranking": _ranking(ranking, result) if ranking.rows else "",
        "next_steps": joined(tag("li", tag("a", words, href=to)) for words, to in _links(result)),
        "notes": joined(tag("li", note) for note in sentences.notes(result)),
        "tables": joined(_table(table, result) for table in tables if not table.is_folded),
        "plots": joined(_plots(result), "\n"),
        "folded_tables": joined(_table(table, result) for table in tables if table.is_folded),
        "failed_link": failed and tag("a", "Failed reviews", href="#failed"),
        "failed": failed,
        "in_force": _rulings_in_force(result),
        **_walkthrough(result),
    }
    return Template(asset("report.html")).substitute({k: escaped(v) for k, v in parts.items()})


def _ranking(table: Table, result: ScoredRun) -> Markup:
    meanings = {column.name: column.meaning for column in RANKING}
    head = [
        tag("th", tag("b", name), " ", meanings.get(name, ""), scope="col") for name in table.header
    ]
    rows = []
    for card, row in zip(result.cards, table.rows, strict=True):
        cells = (
            tag("td", _gauge(card, text, result) if name == RATE.name else text, data_label=name)
            for name, text in zip(table.header[1:], row[1:], strict=True)
        )
        rows.append(tag("tr", _name(card, result), *cells, class_=card.metrics.kind))
    body = tag("thead", tag("tr", *head)), tag("tbody", joined(rows, "\n"))
    return joined([tag("h3", table.title), tag("table", *body, id="ranking")])


def _name(card: Scorecard, result: ScoredRun) -> Markup:
    remarks = []
    if card.is_baseline:
        remarks.append("a baseline with no skill")
    elif card.is_panel:
        remarks.append("a panel of the reviewers above, so it takes no rank")
    elif card.name in result.unclear:
        remarks.append("not clearly ahead of the next")
    if card.reviews.left_tools_unused:
        remarks.append("used no tools")
    if card.metrics.isolated is False:
        remarks.append("not isolated, so it could have read the answers")
    if not card.metrics.complete:
        remarks.append(f"{'incomplete' if card.has_result else 'no result'}: {card.shortage}")
    number = rank_of(card, result)
    return tag("th", number, card.name, tag("small", "; ".join(remarks)), scope="row")


def _gauge(card: Scorecard, text: str, result: ScoredRun) -> str:
    if not card.has_result:
        return text
    low = svg.lowest_rate(result)

    def percent(value: float) -> float:
        return 100 * (max(value, low) - low) / (1 - low)

    marks = [
        tag("i", class_=kind, style=f"left:{percent(value):.1f}%")
        for kind, value in (("zero", 0.0), ("dot", card.rate))
    ]
    if bounds := card.metrics.interval:
        span = f"left:{percent(bounds[0]):.1f}%;right:{100 - percent(bounds[1]):.1f}%"
        marks.insert(0, tag("i", class_="span", style=span))
    return tag("div", tag("b", text), tag("span", *marks, class_="track"), class_="gauge")


def _links(result: ScoredRun) -> Iterator[tuple[str, str]]:
    if sentences.reviewers_with_failures(result):
        yield "See why reviews failed, and how to retry", "#failed"
    everything = list(enumerate(result.run.plants))
    if lead := result.lead:
        for one, other in ((lead.a, lead.b), (lead.b, lead.a)):
            if alone := [plant for n, plant in everything if one.caught(n) and other.missed(n)]:
                which = f"that {one.name} caught and {other.name} missed"
                query = urlencode({"caught": one.name, "missed": other.name})
                yield f"See the {sentences.bugs_text(alone)} {which}", f"#compare?{query}"
    if missed := [plant for n, plant in everything if result.missed_by_all(n)]:
        words = f"Check the {sentences.bugs_text(missed)} that no reviewer caught"
        yield words, "#plants?verdict=missed-by-all"
    if any(card.metrics.false_alarms for card in result.contenders if not card.is_baseline):
        yield "Judge the findings on clean code", "#findings"


def _table(table: Table, result: ScoredRun) -> Markup:
    header, cards = table.header, table.rates_of
    if len(cards) > _NAMED_COLUMNS or any(len(card.name) > _LONGEST_NAME for card in cards):
        numbers = (f"#{result.number_of(c)}" if rank_of(c, result) else c.name for c in cards)
        header = [*header[:2], *numbers]

    def cell(column: int, text: str) -> Markup:
        """It repeats its heading, which a narrow screen shows in the header's place."""
        if column == 0:
            return tag("th", text, scope="row")
        if not table.rates_of or not _RATE.fullmatch(text):
            return tag("td", text, data_label=header[column])
        shade = "heat" if float(text) > 0 else "low"
        return tag("td", text, data_label=header[column], class_=shade, style=f"--rate:{text}")

    head = tag("thead", tag("tr", *(tag("th", name, scope="col") for name in header)))
    rows = (tag("tr", *(cell(n, text) for n, text in enumerate(row))) for row in table.rows)
    style = "rates" if table.rates_of else None
    parts = [tag("table", head, tag("tbody", joined(rows, "\n")), class_=style)]
    if header != table.header:
        parts.append(_legend(table.rates_of, result))
    if table.note:
        parts.append(tag("p", table.note, class_="dim"))
    if table.is_folded:
        return tag("details", tag("summary", table.title), *parts)
    return joined([tag("h3", table.title), *parts])


def _legend(cards: Sequence[Scorecard], result: ScoredRun) -> Markup:
    items = (tag("li", tag("b", result.number_of(card)), " ", card.name) for card in cards)
    return tag("ul", *items, class_="key")


def _plots(result: ScoredRun) -> Iterator[Markup]:
    ranked = [card for card in result.cards if card.is_ranked]
    noise = [(card, card.metrics.noise_per_kloc) for card in ranked]
    stray = [(card, card.metrics.stray_per_review) for card in ranked]
    cost = [(card, dollars) for card in ranked if (dollars := card.cost_per_plant) is not None]
    hint = tag("span", "Up and to the left is better. A line is the 95% interval.", class_="dim")
    for title, unit, points in (
        ("Catch rate against stray comments", "stray comments on a pull request", stray)
        if result.metrics.mode == "pr"
        else ("Catch rate against noise", "stray findings per 1,000 lines", noise),
        ("Catch rate against cost", "dollars per plant", cost),
    ):
        if len(points) > 1:
            caption = tag("figcaption", tag("h3", title), hint)
            legend = _legend([card for card, _ in points], result)
            yield tag("figure", caption, svg.plot(result, title, unit, points), legend)


def _failed_reviews(result: ScoredRun) -> Markup:
    cards = sentences.reviewers_with_failures(result)
    if not cards:
        return Markup()
    return tag(
        "section",
        tag("h2", "Failed reviews", tabindex=-1),
        tag("p", "A failed review never counts as finding nothing. ", with_code(sentences.RETRY)),
        *(part for card in cards for part in _failures_of(card, result)),
        id="failed",
        class_="view",
    )


def _failures_of(card: Scorecard, result: ScoredRun) -> Iterator[Markup]:
    yield tag("h3", f"{card.name}: {count(len(card.failures), 'review')} failed")
    for reason, failures in sentences.failures_by_reason(card, result):
        items = [_failure_item(failure, card, result) for failure in failures[:_LISTED]]
        if rest := len(failures) - len(items):
            items.append(tag("li", f"And {rest:,} more, which are in the reviewer's journal."))
        summary = tag(
            "summary", f"{count(len(failures), 'review')} failed like this. See the files"
        )
        yield tag(
            "div",
            tag("p", written(reason[:_LONGEST_REASON]), class_="words"),
            tag("details", summary, tag("ul", joined(items, "\n"))),
            class_="failure",
        )


def _failure_item(failure: Failure, card: Scorecard, result: ScoredRun) -> Markup:
    paths = sentences.listed(sorted(result.run.key.batches[failure.batch].files), 4)
    repeat = f", repeat {failure.repeat + 1}" if card.metrics.repeats > 1 else ""
    where = tag("small", f" batch {failure.batch}{repeat}")
    return tag("li", tag("code", escape_controls(paths, 300)), where)


def _rulings_in_force(result: ScoredRun) -> Markup:
    rulings, clean = result.run.rulings, clean_files(result.run.key)

    def item(at: Plant | FileLine, ruling: str, reason: str) -> Markup:
        words = tag("span", written(reason), class_="words")
        return tag("li", tag("code", places.place(at)), f" {ruling.strip()}. ", words)

    items = [item(each, f"({each.defect}) is struck", why) for each, why in rulings.struck.items()]
    for (path, version), reasons in rulings.right.items():
        for line, reason in reasons.items():
            at = FileLine(path, version or "", line)
            items.append(item(at, f"{places.version_at(at, clean)} is ruled right", reason))
    return tag("ul", joined(items, "\n")) if items else tag("p", "There are none yet.")


def _walkthrough(result: ScoredRun) -> dict[str, object]:
    run, number_of = result.run, page_data.plant_numbers(result)
    example = run.plants[run.headline[0]]
    is_change = run.key.mode == "pr"
    others = " is changed too, with no plant" if is_change else " is untouched"
    beside = (plant.path for plant in run.key.plants if plant.batch == example.batch)
    held = dict.fromkeys(beside, " holds another plant") | {example.path: " holds the plant"}
    files = [
        tag("li", tag("code", path), held.get(path, others))
        for path in run.key.batches[example.batch].files
    ]
    return {
        "bug_count": sentences.bugs_text(run.plants),
        "example_class": example.defect,
        "example_place": places.place(example),
        "example_batch": example.batch,
        "example_twin": example.twin,
        "twin_holds": "its plants in the other files" if example.pair else "nothing planted",
        "batch_kind": "a pull request" if is_change else "a few whole files",
        "batch_count": count(len(run.key.batches), "batch", "batches"),
        "reviewer_names": ", ".join(card.name for card in result.cards),
        "example_edit": tag("div", data_edit=number_of[example]),
        "example_files": joined(files),
        "classes": joined(_classes(result, number_of), "\n"),
    }


def _classes(result: ScoredRun, number_of: Mapping[Plant, int]) -> Iterator[Markup]:
    examples = {plant.defect: plant for plant in reversed(result.run.plants)}
    for name, plant in sorted(examples.items()):
        story = result.run.key.classes[name]
        blind = [card.name for card in result.cards if name in card.blind_spots]
        who = ", ".join(blind) if len(blind) <= 3 else f"{len(blind)} reviewers"
        mark = tag("b", f"blind spot of {who}", class_="verdict miss") if blind else ""
        summary = tag("summary", tag("code", name), tag("small", story.title), mark)
        where = tag("p", tag("code", places.place(plant)), class_="dim")
        shown = (summary, tag("p", story.story), where, tag("div", data_edit=number_of[plant]))
        yield tag("details", *shown, class_="class")
