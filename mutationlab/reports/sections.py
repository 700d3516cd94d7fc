"""What a report holds, as plain data. verdicts.md and the page only draw it.

To add a column, add it to one of the lists below. To add a table, add it in `tables`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mutationlab.languages import PYTHON
from mutationlab.reports.text import UNKNOWN, interval, mean, money, percent, rate
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.metrics import Breakdown, Score, Scorecard, Slice


class Column(NamedTuple):
    name: str
    cell: Callable[[Scorecard], str]  # A column is left out where every cell is UNKNOWN.
    meaning: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    is_folded: bool = False  # In the page.
    rates_of: Sequence[Scorecard] = ()  # The reviewers whose rates fill its last columns.


def _if_scored(cell: Callable[[Scorecard], str]) -> Callable[[Scorecard], str]:
    return lambda card: cell(card) if card.has_result else UNKNOWN


def _if_reviewed(cell: Callable[[Scorecard], str]) -> Callable[[Scorecard], str]:
    return lambda card: cell(card) if card.metrics.lines_reviewed else UNKNOWN


def _unless_zero(value: float | None) -> str:
    return mean(value) if value else UNKNOWN


def _caught(score: Score, plants: int) -> str:
    return f"{mean(score.per_pass(score.hits, plants))} of {plants:,}"


def _stray(card: Scorecard) -> str:
    return f"{card.metrics.stray_per_review:,.1f} ({card.metrics.reviews_with_stray:.0%})"


def _median_time(card: Scorecard) -> str:
    seconds = card.metrics.median_seconds
    return UNKNOWN if seconds is None else f"{seconds:.2f} s"


RATE = Column(
    "net catch rate",
    _if_scored(lambda card: rate(card.rate)),
    "the share of bugs caught, less those where only the clean code was flagged",
)
NOISE = Column(
    "noise",
    _if_reviewed(lambda card: f"{card.metrics.noise_per_kloc:,.1f}"),
    "stray findings per 1,000 lines",
)
_STRAY = Column(
    "stray a PR", _if_reviewed(_stray), "stray comments on a pull request, and the share with any"
)
RANKING = [
    RATE,
    Column(
        "95% interval",
        _if_scored(lambda card: interval(card.metrics.interval)),
        "where the rate would likely lie on more such bugs",
    ),
    Column(
        "caught",
        _if_scored(lambda card: _caught(card.metrics, card.metrics.plants)),
        "flagged at the bug's line, and not there in the clean code",
    ),
    Column(
        "false alarms",
        _if_reviewed(lambda card: mean(card.noise.false_alarms_per_pass)),
        "clean lines flagged, which nobody has judged yet",
    ),
    NOISE,
    _STRAY,
    Column(
        "cost per plant",
        lambda card: money(card.cost_per_plant),
        "to review a bug and its clean twin once",
    ),
]
VERDICTS = [
    Column("hits", _if_scored(lambda card: mean(card.per_pass(card.metrics.hits)))),
    Column("misses", _if_scored(lambda card: mean(card.per_pass(card.metrics.misses)))),
    Column("cried wolf", _if_scored(lambda card: mean(card.per_pass(card.metrics.cried_wolf)))),
    Column("backwards", _if_scored(lambda card: mean(card.per_pass(card.metrics.backwards)))),
    Column("errors", lambda card: mean(card.per_pass(card.metrics.errors))),
]
DETAILS = [
    Column("class named", lambda card: _unless_zero(card.per_pass(card.metrics.class_hits))),
    Column("near misses", lambda card: _unless_zero(card.per_pass(card.metrics.near_misses))),
    Column("spurious", lambda card: _unless_zero(card.metrics.spurious / card.noise.passes)),
    Column("repeats", lambda card: str(n) if (n := card.metrics.repeats) > 1 else UNKNOWN),
    Column("stability", lambda card: rate(card.metrics.stability)),
    Column("cost of a call", lambda card: money(card.metrics.cost_per_call)),
    Column("median time", _median_time),
]
TOTALS = [
    Column("right", lambda card: _unless_zero(card.metrics.right_findings)),
    Column("outside change", lambda card: _unless_zero(card.metrics.outside_change)),
    Column("on context", lambda card: _unless_zero(card.metrics.on_context)),
    Column("tokens in", lambda card: _unless_zero(card.metrics.input_tokens)),
    Column("tokens out", lambda card: _unless_zero(card.metrics.output_tokens)),
    Column("cost in this run", lambda card: money(card.metrics.cost)),
    Column("reused reviews", lambda card: _unless_zero(card.metrics.reused_reviews)),
    Column("their cost then", lambda card: money(card.metrics.reused_cost)),
]

_UNCLEAR = "~ marks a reviewer that is not clearly ahead of the next one."
_OF_VERDICTS = (
    "Cried wolf: it flagged the clean code too, or sprayed the file. "
    "Backwards: it flagged only the clean code. Error: a review failed."
)
_OF_DETAILS = (
    "Class named: hits that gave the bug's class. Near misses: findings within two lines of a "
    "bug, or around it. Spurious: findings beside a bug, or on no real line. "
    "Stability: the share of verdicts that no repeat changed."
)
_OF_TOTALS = (
    "These add up all of a reviewer's reviews, so they grow with its repeats and plants. "
    "Right findings, and those outside the change or on context files, are not noise."
)
_OF_CLASSES = "Each figure is a net catch rate. A class with few plants says little."
_OF_TESTS = (
    "Killed plants are shown to change behaviour. "
    "Survivors are the bugs that only review can stop, though some may be harmless."
)
_OF_PROOF = (
    "A witness passed on the clean code and failed on the planted code. "
    "An unproven plant may be harmless."
)
_OF_SCOPE = "A plant of project scope names other files that show its bug, by its author's word."
_OF_SCREEN = "Before a plant was kept, a blind review of its diff flagged it (obvious) or did not."
_MOST_TELLING = 6


def ranking(result: ScoredRun) -> Table:
    """A row for each reviewer, or none if nobody has a figure."""
    title = "Ranking on planted bugs" if result.metrics.planted else "Ranking on real bugs"
    columns = [each for each in RANKING if result.metrics.mode == "pr" or each is not _STRAY]
    return by_reviewer(title, result.cards, columns, _UNCLEAR if result.unclear else "")


def tables(result: ScoredRun) -> list[Table]:
    cards, plants = result.cards, len(result.run.headline)
    size = "added lines" if result.metrics.mode == "pr" else "batch lines"
    if_not_python = () if result.run.key.languages == (PYTHON.name,) else cards
    not_asked = Column("not asked", lambda card: _unless_zero(plants - card.metrics.plants))
    unfolded = [
        _rates("By project", "project", cards, lambda m: m.by_project),
        _real_bugs(result),
        _judged(result),
        *_classes(result),
        _rates("By the project's tests", "tests", cards, lambda m: m.by_tests, _OF_TESTS),
        _rates("By proof", "proof", cards, lambda m: m.by_proof, _OF_PROOF),
        _rates("By scope", "scope", cards, lambda m: m.by_scope, _OF_SCOPE),
        _rates("By screening", "screen", cards, lambda m: m.by_screen, _OF_SCREEN),
        _rates("By language", "language", if_not_python, lambda m: m.by_language),
    ]
    folded = [
        _rates("By batch size", size, cards, lambda m: m.by_size),
        by_reviewer("Verdicts", cards, [*VERDICTS, not_asked], _OF_VERDICTS),
        by_reviewer("Details", cards, DETAILS, _OF_DETAILS),
        by_reviewer("Totals", cards, TOTALS, _OF_TOTALS),
    ]
    found = [*unfolded, *(replace(table, is_folded=True) for table in folded)]
    return [table for table in found if table.rows]


def by_reviewer(
    title: str, cards: Sequence[Scorecard], columns: Sequence[Column], note: str = ""
) -> Table:
    cells = {column.name: [column.cell(card) for card in cards] for column in columns}
    known = {name: figures for name, figures in cells.items() if set(figures) - {UNKNOWN}}
    rows = zip([card.name for card in cards], *known.values(), strict=True)
    return Table(title, ["reviewer", *known], list(rows) if known else [], note)


def on_real_bugs(card: Scorecard) -> Score | None:
    """None if every review of them failed."""
    return card.judged.real_bugs and card.metrics.real_bugs


def _real_bugs(result: ScoredRun) -> Table:
    """Where a run has both kinds. Alone, they are the ranking."""
    rows = [
        [card.name, rate(score.net_catch_rate), interval(score.interval), _caught(score, plants)]
        for card in result.cards
        if result.metrics.planted and (score := on_real_bugs(card))
        if (plants := len(card.asked) - card.metrics.plants)
    ]
    header = ["reviewer", "rate on real bugs", "95% interval", "caught"]
    return Table("Real bugs, apart from the ranking", header, rows)


def net(score: Score | Slice | None) -> str:
    return percent(score.net_catch_rate if score else None)


def _judged(result: ScoredRun) -> Table:
    columns = [
        Column("by the judge", lambda card: net(on_real_bugs(card))),
        Column("by location", lambda card: net(card.metrics.by_location)),
        Column("matched on twins", lambda card: percent(card.metrics.matched_on_twins)),
    ]
    cards = [card for card in result.cards if card.metrics.by_location]
    note = (
        f"Net catch rates on real bugs. The judge, {result.metrics.judge}, was told neither the "
        "reviewer nor the side. A twin lacks the bug, so a match there is a mistake."
    )
    return by_reviewer("The judge", cards, columns, note)


def _rates(
    title: str,
    first: str,
    cards: Sequence[Scorecard],
    part: Callable[[Breakdown], Mapping[str, Slice]],
    note: str = "",
) -> Table:
    """A row for each kind of plant, and a column for each reviewer."""

    def cell(card: Scorecard, name: str) -> str:
        was_reviewed = name in part(card.judged)
        return rate(part(card.metrics)[name].net_catch_rate) if was_reviewed else UNKNOWN

    # A reviewer that stopped early may have met only some of them.
    parts = sorted((part(card.metrics) for card in cards), key=len, reverse=True)
    rows = [
        [
            name,
            f"{max(each[name].planted for each in parts if name in each):,}",
            *(cell(card, name) for card in cards),
        ]
        for name in dict.fromkeys(name for each in parts for name in each)
    ]
    header = [first, "plants", *(card.name for card in cards)]
    return Table(title, header, rows, note, rates_of=cards)


def _classes(result: ScoredRun) -> list[Table]:
    """The few classes on which the reviewers differ most, and then all classes."""
    rivals, title = result.ranked_contenders, "Classes that tell the reviewers apart"
    few = _rates(title, "where they differ most", rivals, lambda m: m.by_class, _OF_CLASSES)
    row_of = {row[0]: row for row in few.rows}
    few = replace(few, rows=[row_of[name] for name in _telling_classes(rivals)])
    whole = _rates("By class", "class", result.cards, lambda m: m.by_class)
    mean_of = _if_scored(lambda card: rate(card.metrics.mean_over_classes))
    means = ["mean over classes", "", *map(mean_of, result.cards)]
    rows = [*whole.rows, means] if whole.rows else []
    return [few, replace(whole, rows=rows, is_folded=bool(few.rows))]


def _telling_classes(cards: Sequence[Scorecard]) -> list[str]:
    """Widest gap first. Failed reviews are left out, since they say nothing about a class."""
    gaps = {}
    for name in sorted({name for card in cards for name in card.judged.by_class}):
        slices = [card.judged.by_class[name] for card in cards if name in card.judged.by_class]
        rates = [each.net_catch_rate for each in slices]
        # A gap on many plants says more than the same gap on one.
        gaps[name] = (max(rates) - min(rates)) * math.sqrt(min(each.planted for each in slices))
    return sorted(filter(gaps.get, gaps), key=lambda name: -gaps[name])[:_MOST_TELLING]


def rank_of(card: Scorecard, result: ScoredRun) -> str:
    return f"{result.number_of(card)}. " if card.is_ranked and not card.is_panel else ""


def label_of(card: Scorecard) -> str:
    """What stands beside its name in every report."""
    labels = {
        "panel": card.is_panel,
        "used no tools": card.reviews.left_tools_unused,
        "not isolated": card.metrics.isolated is False,
        "incomplete": not card.metrics.complete,
    }
    return "".join(f" ({label})" for label, holds in labels.items() if holds)


def marks_of(card: Scorecard, result: ScoredRun) -> str:
    return (" ~" if card.name in result.unclear else "") + label_of(card)
