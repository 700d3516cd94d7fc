"""The figures of each reviewer, as the text and tables that every kind of report shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from mutationlab.languages import PYTHON
from mutationlab.reports import places
from mutationlab.scoring.compare import ScoredRun, class_groups
from mutationlab.scoring.metrics import PassCounts, ReviewerMetrics, Scorecard, Slice, tally_of

UNKNOWN = "-"  # Never a zero, which would read as a result.
RATE, INTERVAL = "net catch rate", "95% interval"
TERMS = {
    RATE: "the share of bugs caught, less those where only the clean code was flagged",
    INTERVAL: "where the rate would likely lie on more such bugs",
    "caught": "flagged at the bug's line, and not there in the clean code",
    "false alarms": "clean lines flagged, which nobody has judged yet",
    "noise": "stray findings per 1,000 lines",
    "cost per plant": "to review a bug and its clean twin once",
}
UNCLEAR = "~ marks a reviewer that is not clearly ahead of the next one."
Column = Callable[[Scorecard], str]


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def rate(value: float | None) -> str:
    return UNKNOWN if value is None else f"{round(value, 2) + 0.0:.2f}"


def interval(bounds: tuple[float, float] | None) -> str:
    return f"{rate(bounds[0])} to {rate(bounds[1])}" if bounds else UNKNOWN


def mean(value: float) -> str:
    """A count, which has a fraction where it is the mean of several repeats."""
    return f"{value:,.1f}".removesuffix(".0")


def money(dollars: float | None) -> str:
    if dollars is None:
        return UNKNOWN
    if 0 < dollars < 0.00005:
        return "<$0.0001"
    needs_more_places = dollars < 1 and round(dollars, 2) != dollars
    return f"${dollars:.4f}" if needs_more_places else f"${dollars:,.2f}"


def noise(metrics: ReviewerMetrics) -> str:
    return f"{metrics.noise_per_kloc:,.1f}" if metrics.lines_reviewed else UNKNOWN


def label(card: Scorecard, result: ScoredRun, name: str) -> str:
    """A reviewer in a ranking. `name` may be shortened."""
    number = f"{result.number_of(card)}. " if card.has_result else ""
    return f"{number}{name}{name_marks(card, result)}"


def name_marks(card: Scorecard, result: ScoredRun) -> str:
    unclear = " ~" if card.name in result.unclear else ""
    return unclear if card.metrics.complete else f"{unclear} (incomplete)"


def _if_it_has_a_result(column: Column) -> Column:
    return lambda card: column(card) if card.has_result else UNKNOWN


def _caught(tally: PassCounts) -> str:
    return f"{mean(tally.hits)} of {tally.plants:,}"


def _false_alarms(card: Scorecard) -> str:
    return mean(card.noise.false_alarms_per_pass) if card.metrics.lines_reviewed else UNKNOWN


RANKING_COLUMNS: Mapping[str, Column] = {
    RATE: _if_it_has_a_result(lambda card: rate(card.rate)),
    INTERVAL: _if_it_has_a_result(lambda card: interval(card.headline.interval)),
    "caught": _if_it_has_a_result(lambda card: _caught(card.tally)),
    "false alarms": _false_alarms,
    "noise": lambda card: noise(card.metrics),
    "cost per plant": lambda card: money(card.cost_per_plant),
}
VERDICT_COLUMNS: Mapping[str, Column] = {
    "hits": _if_it_has_a_result(lambda card: mean(card.tally.hits)),
    "misses": _if_it_has_a_result(lambda card: mean(card.tally.misses)),
    "cried wolf": _if_it_has_a_result(lambda card: mean(card.tally.cried_wolf)),
    "backwards": _if_it_has_a_result(lambda card: mean(card.tally.backwards)),
    "errors": lambda card: mean(card.tally.errors),
}


def by_reviewer(
    title: str, cards: Sequence[Scorecard], columns: Mapping[str, Column], note: str = ""
) -> Table:
    """Only the columns in which some reviewer has something to show."""
    cells = {name: [cell(card) for card in cards] for name, cell in columns.items()}
    shown = {name: column for name, column in cells.items() if set(column) - {UNKNOWN}}
    rows = zip([card.name for card in cards], *shown.values(), strict=True)
    return Table(title, ["reviewer", *shown], list(rows) if shown else [], note)


def ranking(result: ScoredRun) -> Table:
    """Its rows are those of `result.cards`, or none if nobody has a figure."""
    title = "Ranking on planted bugs" if result.metrics.planted else "Ranking on real bugs"
    return by_reviewer(title, result.cards, RANKING_COLUMNS)


def explained(terms: Sequence[str]) -> str:
    return " ".join(f"{term.capitalize()}: {TERMS[term]}." for term in terms if term in TERMS)


def verdict_counts(result: ScoredRun) -> Table:
    def unasked(card: Scorecard) -> str:
        plants = len(result.run.headline) - card.tally.plants
        return f"{plants:,}" if plants else UNKNOWN

    note = (
        "Cried wolf: it flagged the clean code too, or sprayed the file. "
        "Backwards: it flagged only the clean code. Error: a review failed."
    )
    return by_reviewer("Verdicts", result.cards, {**VERDICT_COLUMNS, "not asked": unasked}, note)


def real_bugs(result: ScoredRun) -> Table:
    """Where a run has both kinds. Alone, they are the ranking."""

    scores = {
        card.name: score
        for card in result.cards
        if result.metrics.planted and card.judged.real_bugs and (score := card.finished.real_bugs)
    }

    def caught(card: Scorecard) -> str:
        return _caught(tally_of(scores[card.name], len(card.asked) - card.tally.plants))

    columns: dict[str, Column] = {
        "rate on real bugs": lambda card: rate(scores[card.name].net_catch_rate),
        INTERVAL: lambda card: interval(scores[card.name].interval),
        "caught": caught,
    }
    cards = [card for card in result.cards if card.name in scores]
    return by_reviewer("Real bugs, apart from the ranking", cards, columns)


def _unless_zero(value: float | None) -> str:
    return mean(value) if value else UNKNOWN


def _seconds(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.2f} s"


def details(result: ScoredRun) -> Table:
    columns: dict[str, Column] = {
        "class named": lambda card: _unless_zero(card.tally.class_hits),
        "near misses": lambda card: _unless_zero(card.tally.near_misses),
        "spurious": lambda card: _unless_zero(card.metrics.spurious / card.noise.passes),
        "repeats": lambda card: str(card.metrics.repeats) if card.metrics.repeats > 1 else UNKNOWN,
        "stability": lambda card: rate(card.metrics.stability),
        "median time": lambda card: _seconds(card.metrics.median_seconds),
    }
    note = (
        "Class named: hits that gave the bug's class. Near misses: findings within two lines of a "
        "bug, or around it. Spurious: findings beside a bug, or on no real line. "
        "Stability: the share of verdicts that no repeat changed."
    )
    return by_reviewer("Details", result.cards, columns, note)


def totals(result: ScoredRun) -> Table:
    columns: dict[str, Column] = {
        "right": lambda card: _unless_zero(card.metrics.right_findings),
        "outside change": lambda card: _unless_zero(card.metrics.outside_change),
        "on context": lambda card: _unless_zero(card.metrics.on_context),
        "tokens in": lambda card: _unless_zero(card.metrics.input_tokens),
        "tokens out": lambda card: _unless_zero(card.metrics.output_tokens),
        "cost in this run": lambda card: money(card.metrics.cost),
        "reused reviews": lambda card: _unless_zero(card.metrics.reused_reviews),
        "their cost then": lambda card: money(card.metrics.reused_cost),
    }
    note = (
        "These add up all of a reviewer's reviews, so they grow with its repeats and plants. "
        "Right findings, and those outside the change or on context files, are not noise."
    )
    return by_reviewer("Totals", result.cards, columns, note)


def further(result: ScoredRun) -> list[Table]:
    return [each for each in (verdict_counts(result), details(result), totals(result)) if each.rows]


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
        _split("By proof", "proof", cards, lambda m: m.by_proof, places.BY_PROOF),
        _split("By scope", "scope", cards, lambda m: m.by_scope, places.BY_SCOPE),
    ]
    if result.run.key.languages != (PYTHON.name,):
        found.append(_split("By language", "language", cards, lambda m: m.by_language))
    return [table for table in found if table.rows]


def by_size(result: ScoredRun, cards: Sequence[Scorecard]) -> Table:
    lines = "added lines" if result.metrics.mode == "pr" else "batch lines"
    return _split("By batch size", lines, cards, lambda metrics: metrics.by_size)
