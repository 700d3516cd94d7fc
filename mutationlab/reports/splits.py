"""The net catch rate by class, language and so on: tables with a column for each reviewer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from mutationlab.analysis.classes import class_groups
from mutationlab.analysis.metrics import ReviewerMetrics, Slice
from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.languages import PYTHON
from mutationlab.reports import imported
from mutationlab.reports.tables import UNKNOWN, Table, rate

_BY_TESTS = (
    "Killed plants are shown to change behaviour. "
    "Survivors are the bugs that only review can stop, though some may be harmless."
)


@dataclass(frozen=True)
class ClassTables:
    telling: Table
    others: Table
    zeros: Table


def _split(
    title: str,
    first: str,
    cards: Sequence[Scorecard],
    part: Callable[[ReviewerMetrics], Mapping[str, Slice]],
    note: str = "",
) -> Table:
    def cell(card: Scorecard, name: str) -> str:
        was_reviewed = name in part(card.judged)
        return rate(part(card.finished)[name].net_catch_rate) if was_reviewed else UNKNOWN

    # A reviewer that stopped early may have met only some of them.
    parts = sorted((part(card.finished) for card in cards), key=len, reverse=True)
    rows = [
        [
            name,
            f"{max(each[name].planted for each in parts if name in each):,}",
            *(cell(card, name) for card in cards),
        ]
        for name in dict.fromkeys(name for each in parts for name in each)
    ]
    return Table(title, [first, "plants", *(card.name for card in cards)], rows, note)


def by_class(cards: Sequence[Scorecard]) -> Table:
    return _split("By class", "class", cards, lambda metrics: metrics.by_class)


def class_means(cards: Sequence[Scorecard]) -> list[str]:
    """One more row for `by_class`."""
    means = (card.finished.mean_over_classes if card.has_result else None for card in cards)
    return ["mean over classes", "", *map(rate, means)]


def class_tables(cards: Sequence[Scorecard]) -> ClassTables:
    whole, groups = by_class(cards), class_groups(cards)
    row_of = {row[0]: row for row in whole.rows}

    def only(title: str, names: Sequence[str]) -> Table:
        return replace(whole, title=title, rows=[row_of[name] for name in names])

    return ClassTables(
        only("Classes that tell the reviewers apart", groups.telling),
        only("Other classes" if groups.telling else "By class", groups.others),
        only("Classes in which nothing was caught", groups.zeros),
    )


def by_kind_of_plant(result: ScoredRun, cards: Sequence[Scorecard]) -> list[Table]:
    """Those that the user asked for, by running tests or bringing other plants or languages."""
    found = [
        _split("By the project's tests", "tests", cards, lambda m: m.by_tests, _BY_TESTS),
        _split("By proof", "proof", cards, lambda m: m.by_proof, imported.BY_PROOF),
        _split("By scope", "scope", cards, lambda m: m.by_scope, imported.BY_SCOPE),
    ]
    if result.run.key.languages != (PYTHON.name,):
        found.append(_split("By language", "language", cards, lambda m: m.by_language))
    return [table for table in found if table.rows]


def by_size(result: ScoredRun, cards: Sequence[Scorecard]) -> Table:
    lines = "added lines" if result.metrics.mode == "pr" else "batch lines"
    return _split("By batch size", lines, cards, lambda metrics: metrics.by_size)
