"""The catch rate against noise, and against cost.

A dot is labelled with its reviewer's number, which is short enough always to stand beside it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mutationlab.reports import tables
from mutationlab.reports.html.tables import legend, lowest_rate
from mutationlab.reports.text import Markup, joined, tag
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.metrics import Scorecard
from mutationlab.system.groups import linked

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 404, 14, 214
_WIDE_RANGE = 30  # flag-all's noise is a thousand times anyone's, which takes a logarithmic axis.
_RADIUS, _TOUCHING, _LETTER_WIDTH, _LETTER_HEIGHT = 4, 9, 7.5, 12


class _Dot(NamedTuple):
    number: int
    x: float
    y: float


class _Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "_Box") -> bool:
        is_beside = self.right <= other.left or other.right <= self.left
        return not is_beside and self.top < other.bottom and other.top < self.bottom


@dataclass(frozen=True)
class _Axes:
    ticks: Sequence[float]
    is_logarithmic: bool
    lowest_rate: float

    def x(self, value: float) -> float:
        scale: Callable[[float], float] = math.log1p if self.is_logarithmic else float
        return _LEFT + 10 + (_RIGHT - _LEFT - 20) * scale(value) / scale(self.ticks[-1])

    def y(self, rate: float) -> float:
        low = self.lowest_rate
        return _BOTTOM - (_BOTTOM - _TOP) * (max(rate, low) - low) / (1 - low)


def plots(result: ScoredRun) -> Markup:
    ranked = [card for card in result.cards if card.has_result]
    noise = [(card, card.metrics.noise_per_kloc) for card in ranked]
    cost = [(card, dollars) for card in ranked if (dollars := card.cost_per_plant) is not None]
    found = (
        _plot(result, "Catch rate against noise", "stray findings per 1,000 lines", noise),
        _plot(result, "Catch rate against cost", "dollars per plant", cost),
    )
    return joined(found, "\n")


def _axes(largest: float, low: float) -> _Axes:
    if largest > _WIDE_RANGE:
        digits = len(str(math.ceil(largest) - 1))
        return _Axes([0.0, *(10.0**power for power in range(digits + 1))], True, low)
    steps = (factor * 10.0**power for power in range(-7, 2) for factor in (1, 2, 5))
    step = next(step for step in steps if 4 * step >= (largest or 1))
    return _Axes([step * n for n in range(5)], False, low)


def _plot(
    result: ScoredRun, title: str, unit: str, points: Sequence[tuple[Scorecard, float]]
) -> Markup:
    if len(points) < 2:
        return Markup()
    axes = _axes(max(value for _, value in points), lowest_rate(result))
    parts, dots = list(_grid(axes, unit)), []
    for card, value in points:
        dots.append(_Dot(result.number_of(card), axes.x(value), axes.y(card.rate)))
        if bounds := card.headline.interval:
            x, (bottom, top) = dots[-1].x, map(axes.y, bounds)
            parts.append(tag("line", x1=x, x2=x, y1=bottom, y2=top, class_="whisker"))
    parts += [tag("circle", cx=dot.x, cy=dot.y, r=_RADIUS) for dot in dots]
    picture = tag(
        "svg", *parts, *_labels(dots), viewBox="0 0 420 264", role="img", aria_label=title
    )
    hint = tag("span", "Up and to the left is better. A line is the 95% interval.", class_="dim")
    caption = tag("figcaption", tag("h3", title), hint)
    return tag("figure", caption, picture, legend([card for card, _ in points], result))


def _grid(axes: _Axes, unit: str) -> Iterator[Markup]:
    for quarter in range(round(axes.lowest_rate * 4), 5):
        y = axes.y(quarter / 4)
        yield tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, class_="grid")
        yield tag("text", tables.rate(quarter / 4), x=_LEFT - 6, y=y + 4, class_="tick end")
    for tick in axes.ticks:
        yield tag("text", f"{tick:g}", x=axes.x(tick), y=_BOTTOM + 26, class_="tick mid")
    words = f"{unit} (logarithmic)" if axes.is_logarithmic else unit
    yield tag("text", words, x=(_LEFT + _RIGHT) / 2, y=_BOTTOM + 44, class_="tick mid")


def _labels(dots: Sequence[_Dot]) -> Iterator[Markup]:
    """Dots that touch share a label, which takes the side where it covers least."""

    def touching(index: int) -> list[str]:
        here = dots[index][1:]
        return [str(dot.number) for dot in dots if math.dist(dot[1:], here) < _TOUCHING / 2]

    groups = [[dots[index] for index in group] for group in linked(range(len(dots)), touching)]
    taken = [_around([dot]) for dot in dots]
    for group in groups:
        text = ", ".join(str(dot.number) for dot in group)
        sides = _sides(_around(group), _LETTER_WIDTH * len(text))
        inside = [box for box in sides if box.left >= _LEFT and box.right <= _RIGHT + 16] or sides
        box = min(inside, key=lambda box: sum(map(box.overlaps, taken)))
        taken.append(box)
        yield tag("text", text, x=(box.left + box.right) / 2, y=box.bottom - 2, class_="label mid")


def _around(dots: Sequence[_Dot]) -> _Box:
    xs, ys, reach = [dot.x for dot in dots], [dot.y for dot in dots], _RADIUS + 1
    return _Box(min(xs) - reach, min(ys) - reach, max(xs) + reach, max(ys) + reach)


def _sides(dots: _Box, width: float) -> list[_Box]:
    """Right, left, above and below."""
    centred = (dots.left + dots.right - width) / 2
    level = (dots.top + dots.bottom - _LETTER_HEIGHT) / 2
    corners = [
        (dots.right + 1, level),
        (dots.left - 1 - width, level),
        (centred, dots.top - _LETTER_HEIGHT),
        (centred, dots.bottom),
    ]
    return [_Box(left, top, left + width, top + _LETTER_HEIGHT) for left, top in corners]
