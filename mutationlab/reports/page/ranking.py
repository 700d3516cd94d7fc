"""The page's ranking, and the links that lead on from it."""

import math
from collections.abc import Iterator
from urllib.parse import urlencode

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.reports import failures, sentences, tables
from mutationlab.reports.markup import Markup, joined, tag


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
    if failures.reviewers_with_failures(result):
        yield "See why reviews failed, and how to retry", "#failed"
    everything = list(enumerate(result.run.plants))
    if lead := result.lead:
        for one, other in ((lead.a, lead.b), (lead.b, lead.a)):
            if alone := [plant for n, plant in everything if one.caught(n) and other.missed(n)]:
                which = f"that {one.name} caught and {other.name} missed"
                query = urlencode({"caught": one.name, "missed": other.name})
                yield f"See the {sentences.bugs(alone)} {which}", f"#compare?{query}"
    if missed := [plant for n, plant in everything if result.missed_by_all(n)]:
        words = f"Check the {sentences.bugs(missed)} that no reviewer caught"
        yield words, "#plants?verdict=missed-by-all"
    if any(card.metrics.false_alarms for card in result.contenders if not card.is_baseline):
        yield "Judge the findings on clean code", "#findings"
