"""scorecard.svg. It brings its own background, so it reads the same on any page."""

import textwrap
from collections.abc import Iterator
from importlib.resources import files

from mutationlab.reports import sections, tables
from mutationlab.reports.text import Markup, escape_controls, joined, shortened, tag
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.hit_rule import Verdict
from mutationlab.scoring.metrics import Scorecard

_WIDTH, _MARGIN, _BAR_X, _BAR_WIDTH, _ROW = 760, 24, 200, 440, 22


def asset(name: str) -> Markup:
    return Markup((files(__package__) / "assets" / name).read_text(encoding="utf-8"))


def _text(x: float, y: float, words: str, style: str | None = None) -> Markup:
    return tag("text", words, x=x, y=y, class_=style)


def scorecard(result: ScoredRun) -> str:
    parts = [_text(_MARGIN, 38, "mutationlab scorecard", "title")]
    y = 60
    for line in textwrap.wrap(escape_controls(sections.subject(result)), 110):
        parts.append(_text(_MARGIN, y, line, "dim"))
        y += 16
    y -= 4
    # Baselines get bars only when nobody else does, since theirs say nothing.
    alone = all(card.is_baseline for card in result.cards)
    names = shortened([card.name for card in result.cards], 44)
    for card, name in zip(result.cards, names, strict=True):
        parts += _heading(card, y, name + tables.name_marks(card, result))
        y += 58
        has_bars = card.has_result and (alone or not card.is_baseline)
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
        for number, line in enumerate(textwrap.wrap(caveat, 80)):
            parts.append(_text(_MARGIN + 14, y + 21 + 17 * number, line, "caveat"))
        y += 54
    height = y + 16
    page = tag("rect", x=0.5, y=0.5, width=_WIDTH - 1, height=height - 1, rx=10, class_="page")
    rates = "; ".join(f"{card.name} {_rate(card)}" for card in result.cards)
    head = [
        tag("title", f"Net catch rate: {rates}"),
        tag("desc", caveat or ""),
        tag("style", asset("scorecard.css")),
    ]
    body = joined(["", *head, page, *parts, ""], "\n")
    size = {"width": _WIDTH, "height": height, "viewBox": f"0 0 {_WIDTH} {height}"}
    return tag("svg", body, xmlns="http://www.w3.org/2000/svg", role="img", **size) + "\n"


def _rate(card: Scorecard) -> str:
    return tables.RANKING_COLUMNS[tables.RATE](card)


def _rule(y: int) -> Markup:
    return tag("line", x1=_MARGIN, x2=_WIDTH - _MARGIN, y1=y, y2=y)


def _heading(card: Scorecard, y: int, name: str) -> Iterator[Markup]:
    metrics, bounds = card.finished, card.headline.interval
    facts = [f"95% interval {tables.interval(bounds)}"] if bounds and card.has_result else []
    if metrics.lines_reviewed:
        alarms = tables.mean(card.noise.false_alarms_per_pass)
        facts.append(f"{alarms} false alarm{'' if alarms == '1' else 's'}")
        facts.append(f"noise {tables.noise(metrics)} per 1,000 lines")
    if card.judged.real_bugs and metrics.real_bugs and metrics.real_bugs is not card.headline:
        facts.append(f"real bugs {tables.rate(metrics.real_bugs.net_catch_rate)}")
    yield _rule(y + 2)
    yield _text(_MARGIN, y + 27, name, "name")
    yield _text(_MARGIN, y + 46, " \u00b7 ".join(facts), "dim")
    yield _text(_WIDTH - _MARGIN, y + 30, _rate(card), "rate end")
    yield _text(_WIDTH - _MARGIN, y + 46, "net catch rate", "dim end")


def _bar(card: Scorecard, name: str, y: int) -> Iterator[Markup]:
    counts, x = card.class_verdicts[name], float(_BAR_X)
    yield _text(_MARGIN, y + 12, escape_controls(name, 25))
    for verdict in Verdict:
        if width := _BAR_WIDTH * counts[verdict] / counts.total():
            yield tag("rect", x=x, y=y, width=width, height=15, class_=verdict.lower())
            x += width
    hits, plants = (n / card.metrics.repeats for n in (counts[Verdict.HIT], counts.total()))
    caught = f"{tables.mean(hits)} of {tables.mean(plants)}"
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
