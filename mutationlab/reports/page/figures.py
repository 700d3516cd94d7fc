"""The page's ranking, plots and tables."""

import math
from collections.abc import Callable, Iterator, Sequence

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.reports import tables
from mutationlab.reports.markup import Markup, joined, tag
from mutationlab.reports.text import plain

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 404, 14, 214


def _floor(result: ScoredRun) -> float:
    """The low end of the rate's axis, which goes below 0 only when some figure does."""
    lows = [min([card.rate, *(card.headline.interval or ())]) for card in result.cards]
    return min(0, math.floor(min(lows) * 4 + 0.2) / 4)


def _scrolling(title: str, header: Sequence[object], rows: Sequence[Markup], note: str) -> Markup:
    head = tag("thead", tag("tr", *(tag("th", cell, scope="col") for cell in header)))
    body = tag("table", head, tag("tbody", joined(rows, "\n")))
    box = tag("div", body, class_="scroll", tabindex=0, role="region", aria_label=title)
    return joined([box, tag("p", note, class_="dim") if note else ""])


def ranking(result: ScoredRun) -> Markup:
    content, low = tables.ranking(result), _floor(result)

    def at(value: float) -> float:
        return 100 * (max(value, low) - low) / (1 - low)

    rows = []
    for card, (name, rate, *rest) in zip(result.cards, content.rows, strict=True):
        marks = [
            tag("i", class_=kind, style=f"left:{at(value):.1f}%")
            for kind, value in (("zero", 0.0), ("dot", card.rate))
        ]
        if bounds := card.headline.interval:
            span = f"left:{at(bounds[0]):.1f}%;right:{100 - at(bounds[1]):.1f}%"
            marks.insert(0, tag("i", class_="span", style=span))
        gauge = tag(
            "td", tag("div", tag("b", rate), tag("span", *marks, class_="track"), class_="gauge")
        )
        rows.append(
            tag("tr", tag("th", name, scope="row"), gauge, *(tag("td", cell) for cell in rest))
        )
    return joined(
        [tag("h2", content.title), _scrolling(content.title, content.header, rows, content.note)]
    )


def table(content: tables.Table) -> Markup:
    def cell(column: int, text: str) -> Markup:
        if not content.shaded or column == 1 or text == "-":
            return tag("td", text)
        return tag("td", text, class_="low" if float(text) <= 0 else "heat", style=f"--rate:{text}")

    rows = [
        tag("tr", tag("th", row[0], scope="row"), *(cell(n, row[n]) for n in range(1, len(row))))
        for row in content.rows
    ]
    return tag(
        "div",
        tag("h3", content.title),
        _scrolling(content.title, content.header, rows, content.note),
    )


def plots(result: ScoredRun) -> Markup:
    noise = "noise: stray findings per 1,000 lines"
    found = [_plot(result, "Catch rate against noise", noise, lambda c: c.metrics.noise_per_kloc)]
    if any(card.reviews.spend.whole_cost for card in result.cards):
        cost = "cost of one pass over the run, in dollars"
        found.append(_plot(result, "Catch rate against cost", cost, _cost_of_a_pass))
    return joined(found, "\n")


def _cost_of_a_pass(card: Scorecard) -> float | None:
    cost = card.reviews.spend.whole_cost
    return cost and cost / card.metrics.repeats


def _plot(
    result: ScoredRun, title: str, axis: str, value: Callable[[Scorecard], float | None]
) -> Markup:
    points = [(card, x) for card in result.cards if (x := value(card)) is not None]
    largest, low = max(x for _, x in points), _floor(result)
    # flag-all's noise is a thousand times anyone's, so a wide range goes on a logarithmic axis.
    wide = largest > 30
    if wide:
        ticks = [0.0, *(10.0**n for n in range(len(str(math.ceil(largest) - 1)) + 1))]
    else:
        step = next(
            s for n in range(-7, 2) for m in (1, 2, 5) if 4 * (s := m * 10.0**n) >= (largest or 1)
        )
        ticks = [step * n for n in range(5)]

    def to_x(x: float) -> float:
        share = math.log1p(x) / math.log1p(ticks[-1]) if wide else x / ticks[-1]
        return _LEFT + 10 + (_RIGHT - _LEFT - 20) * share

    def to_y(rate: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (max(rate, low) - low) / (1 - low)

    parts = []
    for quarter in range(round(low * 4), 5):
        y = to_y(quarter / 4)
        parts.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, class_="grid"))
        parts.append(tag("text", tables.rate(quarter / 4), x=_LEFT - 6, y=y + 4, class_="tick end"))
    parts += [
        tag("text", f"{tick:g}", x=to_x(tick), y=_BOTTOM + 22, class_="tick mid") for tick in ticks
    ]
    parts.append(
        tag(
            "text",
            f"{axis} (log)" if wide else axis,
            x=(_LEFT + _RIGHT) / 2,
            y=_BOTTOM + 42,
            class_="tick mid",
        )
    )
    parts += _points([(card, to_x(x)) for card, x in points], to_y)
    picture = tag("svg", *parts, viewBox="0 0 420 264", role="img", aria_label=title)
    caption = tag(
        "figcaption",
        tag("b", title),
        " ",
        tag("span", "Up and to the left is better.", class_="dim"),
    )
    return tag("figure", caption, picture)


def _points(
    points: Sequence[tuple[Scorecard, float]], to_y: Callable[[float], float]
) -> Iterator[Markup]:
    taken: list[tuple[float, float, float]] = []
    for card, x in points:
        y, name = to_y(card.rate), plain(card.name, 24)
        if bounds := card.headline.interval:
            yield tag("line", x1=x, x2=x, y1=to_y(bounds[0]), y2=to_y(bounds[1]), class_="whisker")
        yield tag("circle", cx=x, cy=y, r=5)
        width, flipped = 7 * len(name), x + 7 * len(name) > _RIGHT
        left = x - 9 - width if flipped else x + 9
        label_y, step = y - 6, 13 if y < (_TOP + _BOTTOM) / 2 else -13
        label_y = max(label_y, _TOP - 2.0)
        while any(
            abs(label_y - at) < 12 and left < end and start < left + width
            for start, end, at in taken
        ):
            label_y += step
        taken.append((left, left + width, label_y))
        yield tag(
            "text",
            name,
            x=x - 9 if flipped else x + 9,
            y=label_y,
            class_="end" if flipped else None,
        )
