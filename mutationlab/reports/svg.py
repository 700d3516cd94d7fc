"""The pictures: scorecard.svg, and the page's plots of the catch rate against noise and cost."""

import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files

from mutationlab.reports import sections, sentences
from mutationlab.reports.sections import NOISE, RATE
from mutationlab.reports.text import (
    Markup,
    escape_controls,
    interval,
    joined,
    mean,
    rate,
    shortened,
    tag,
)
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.hit_rule import Verdict
from mutationlab.scoring.metrics import Scorecard

_WIDTH, _MARGIN, _BAR_X, _BAR_WIDTH, _ROW = 760, 24, 200, 440, 22
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 404, 14, 214  # Of a plot.
_WIDE_RANGE = 30  # flag-all's noise is a thousand times anyone's, which takes a logarithmic axis.
_NEAR = 10  # Dots this close share a label.


def asset(name: str) -> Markup:
    return Markup((files(__package__) / "assets" / name).read_text(encoding="utf-8"))


def _text(x: float, y: float, words: str, style: str | None = None) -> Markup:
    return tag("text", words, x=x, y=y, class_=style)


def scorecard(result: ScoredRun) -> str:
    """It brings its own background, so it reads the same on any page."""
    parts = [_text(_MARGIN, 38, "mutationlab scorecard", "title")]
    y = 60
    for line in textwrap.wrap(escape_controls(sentences.subject(result)), 110):
        parts.append(_text(_MARGIN, y, line, "dim"))
        y += 16
    y -= 4
    names = shortened([card.name for card in result.cards], 44)
    for card, name in zip(result.cards, names, strict=True):
        parts += _heading(card, y, name + sections.marks_of(card, result))
        y += 58
        # Baselines get bars only when nobody else does, since theirs say nothing.
        has_bars = card.has_result and (card.is_panel or card in result.contenders)
        for defect in card.class_verdicts if has_bars else ():
            parts += _bar(card, defect, y)
            y += _ROW
        y += 4
    parts += [_rule(y + 2), *_legend(y + 16)]
    y += 38
    if result.unclear:
        parts.append(
            _text(_MARGIN, y + 12, "~ its lead over the next reviewer is not clear", "dim")
        )
        y += 22
    if caveat := result.metrics.caveat:
        parts.append(
            tag("rect", x=_MARGIN, y=y, width=_WIDTH - 2 * _MARGIN, height=50, rx=6, class_="box")
        )
        for number, line in enumerate(textwrap.wrap(caveat, 85)):
            parts.append(_text(_MARGIN + 14, y + 21 + 17 * number, line, "caveat"))
        y += 54
    height = y + 16
    page = tag("rect", x=0.5, y=0.5, width=_WIDTH - 1, height=height - 1, rx=10, class_="page")
    rates = "; ".join(f"{card.name} {RATE.cell(card)}" for card in result.cards)
    head = [
        tag("title", f"Net catch rate: {rates}"),
        tag("desc", caveat or ""),
        tag("style", asset("scorecard.css")),
    ]
    body = joined(["", *head, page, *parts, ""], "\n")
    size = {"width": _WIDTH, "height": height, "viewBox": f"0 0 {_WIDTH} {height}"}
    return tag("svg", body, xmlns="http://www.w3.org/2000/svg", role="img", **size) + "\n"


def _rule(y: int) -> Markup:
    return tag("line", x1=_MARGIN, x2=_WIDTH - _MARGIN, y1=y, y2=y)


def _heading(card: Scorecard, y: int, name: str) -> Iterator[Markup]:
    real, bounds = sections.on_real_bugs(card), card.metrics.interval
    facts = [f"95% interval {interval(bounds)}"] if bounds and card.has_result else []
    if card.metrics.lines_reviewed:
        alarms = mean(card.noise.false_alarms_per_pass)
        facts.append(f"{alarms} false alarm{'' if alarms == '1' else 's'}")
        facts.append(f"noise {NOISE.cell(card)} per 1,000 lines")
    if real and card.metrics.by_class:
        facts.append(f"real bugs {rate(real.net_catch_rate)}")
    yield _rule(y + 2)
    yield _text(_MARGIN, y + 27, name, "name")
    yield _text(_MARGIN, y + 46, " \u00b7 ".join(facts), "dim")
    yield _text(_WIDTH - _MARGIN, y + 30, RATE.cell(card), "rate end")
    yield _text(_WIDTH - _MARGIN, y + 46, "net catch rate", "dim end")


def _bar(card: Scorecard, name: str, y: int) -> Iterator[Markup]:
    counts, x = card.class_verdicts[name], float(_BAR_X)
    yield _text(_MARGIN, y + 12, escape_controls(name, 25))
    for verdict in Verdict:
        if width := _BAR_WIDTH * counts[verdict] / counts.total():
            yield tag("rect", x=x, y=y, width=width, height=15, class_=verdict.lower())
            x += width
    hits, plants = (n / card.metrics.repeats for n in (counts[Verdict.HIT], counts.total()))
    caught = f"{mean(hits)} of {mean(plants)}"
    if counts[Verdict.ERROR] == counts.total():
        yield _text(_WIDTH - _MARGIN, y + 12, "failed", "dim end")
    else:
        yield _text(_WIDTH - _MARGIN, y + 12, caught, "end" if hits else "end none")


def _legend(y: int) -> Iterator[Markup]:
    x = _MARGIN
    for verdict in Verdict:
        yield tag("rect", x=x, y=y, width=12, height=12, rx=2, class_=verdict.lower())
        yield _text(x + 18, y + 11, verdict.lower().replace("-", " "), "dim")
        x += 42 + 7 * len(verdict)


def lowest_rate(result: ScoredRun) -> float:
    """The low end of the rate's axis, which goes below 0 only when some figure does."""
    ranked = (card for card in result.cards if card.is_ranked)
    lows = [min([card.rate, *(card.metrics.interval or ())]) for card in ranked]
    return min(0, math.floor(min(lows, default=0) * 4 + 0.2) / 4)


def plot(
    result: ScoredRun, title: str, unit: str, points: Sequence[tuple[Scorecard, float]]
) -> Markup:
    """Each reviewer's rate against its value. A dot is labelled with its number in the ranking."""
    largest, low = max(value for _, value in points), lowest_rate(result)
    ticks = _ticks(largest)
    scale: Callable[[float], float] = float
    if largest > _WIDE_RANGE:
        scale, unit = math.log1p, f"{unit} (logarithmic)"

    def x_of(value: float) -> float:
        return _LEFT + 10 + (_RIGHT - _LEFT - 20) * scale(value) / scale(ticks[-1])

    def y_of(value: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (max(value, low) - low) / (1 - low)

    parts = [_text((_LEFT + _RIGHT) / 2, _BOTTOM + 44, unit, "tick mid")]
    parts += [_text(x_of(tick), _BOTTOM + 26, f"{tick:g}", "tick mid") for tick in ticks]
    for quarter in range(round(low * 4), 5):
        y = y_of(quarter / 4)
        parts.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, class_="grid"))
        parts.append(_text(_LEFT - 6, y + 4, rate(quarter / 4), "tick end"))
    labels: dict[tuple[float, float], list[str]] = {}
    for card, value in points:
        x, y = x_of(value), y_of(card.rate)
        if bounds := card.metrics.interval:
            bottom, top = map(y_of, bounds)
            parts.append(tag("line", x1=x, x2=x, y1=bottom, y2=top, class_="whisker"))
        parts.append(tag("circle", cx=x, cy=y, r=4))
        near = next((at for at in labels if math.dist(at, (x, y)) < _NEAR), (x, y))
        labels.setdefault(near, []).append(str(result.number_of(card)))
    for (x, y), numbers in labels.items():
        offset, style = (6, "label") if x < 0.85 * _RIGHT else (-6, "label end")
        parts.append(_text(x + offset, y + 4, ", ".join(numbers), style))
    return tag("svg", *parts, viewBox="0 0 420 264", role="img", aria_label=title)


def _ticks(largest: float) -> list[float]:
    if largest > _WIDE_RANGE:
        return [0.0, *(10.0**power for power in range(math.ceil(math.log10(largest)) + 1))]
    steps = (factor * 10.0**power for power in range(-7, 2) for factor in (1, 2, 5))
    step = next(step for step in steps if 4 * step >= (largest or 1))
    return [step * n for n in range(5)]
