"""The tables and phrases that every kind of report shares, as plain text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from mutationlab.analysis.metrics import ReviewerMetrics, Score, Slice
from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.languages import PYTHON
from mutationlab.reports import imported, sentences
from mutationlab.scoring.noise import FlaggedLines
from mutationlab.store.journal import Mark
from mutationlab.store.key import Plant
from mutationlab.system.words import count

UNCLEAR = (
    "~ marks a lead over the next reviewer that is not clear: p is 0.05 or more, or reviews failed."
)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    shaded: bool = False  # Its cells, from the third column on, are rates.


def rate(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 2) + 0.0:.2f}"


def interval(bounds: tuple[float, float] | None) -> str:
    return f"{rate(bounds[0])} to {rate(bounds[1])}" if bounds else "-"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "-"
    needs_more_places = dollars < 1 and round(dollars, 2) != dollars
    return f"${dollars:.4f}" if needs_more_places else f"${dollars:,.2f}"


def noise(metrics: ReviewerMetrics) -> str:
    return f"{metrics.noise_per_kloc:,.1f}" if metrics.lines_reviewed else "-"


def place(at: Plant | Mark) -> str:
    return f"{at.path}:{at.line}"


def said(mark: Mark) -> str:
    return (
        f"{mark.rule}: {mark.message}" if mark.rule and mark.message else mark.rule or mark.message
    )


def summary(result: ScoredRun) -> str:
    metrics, key = result.metrics, result.run.key
    kinds = ((metrics.planted, "plant"), (metrics.real_bugs, "real bug"))
    what = " and ".join(count(number, noun) for number, noun in kinds if number)
    unit = ("pull request", "") if metrics.mode == "pr" else ("batch", "batches")
    flags = []
    if metrics.tolerance:
        flags.append(f"--tolerance {metrics.tolerance}")
    if metrics.max_range > 1:
        flags.append(f"--max-range {metrics.max_range}")
    if metrics.require_class:
        flags.append("--require-class")
    scored = f"with {' '.join(flags)}" if flags else "at the exact line"
    return f"{what} in {count(len(key.batches), *unit)}, twins included, scored {scored}."


def name_marks(card: Scorecard, result: ScoredRun) -> str:
    """What follows a reviewer's name in a ranking."""
    unclear = " ~" if card.name in result.unclear else ""
    return unclear if card.metrics.complete else f"{unclear} (incomplete)"


def ranking(result: ScoredRun) -> Table:
    header = ["reviewer", "net catch rate", "95% interval", "hits", "misses", "cried wolf"]
    unasked = [_unasked(card, result) for card in result.cards]
    header += ["backwards", "errors", *(["not asked"] if any(unasked) else [])]
    header += ["false alarms", "noise/kloc"]
    rows = []
    for number, card in enumerate(result.cards, 1):
        score, metrics = card.headline, card.metrics
        counts = [score.hits, score.misses, score.cried_wolf, score.backwards, score.errors]
        if any(unasked):
            counts.append(unasked[number - 1])
        rows.append(
            [
                f"{number}. {card.name}{name_marks(card, result)}",
                rate(score.net_catch_rate),
                interval(score.interval),
                *(f"{value:,}" for value in counts),
                f"{metrics.false_alarms:,}" if metrics.lines_reviewed else "-",
                noise(metrics),
            ]
        )
    title = "Ranking" if result.metrics.planted else "Ranking on real bugs"
    return Table(title, header, rows, UNCLEAR if result.unclear else "")


def _unasked(card: Scorecard, result: ScoredRun) -> int:
    return sum(not row.asked for index in result.run.headline for row in card.by_plant[index])


def splits(result: ScoredRun) -> list[Table]:
    """The net catch rate by class, language, batch size, the project's tests, proof and scope."""
    cards = result.cards

    def split(
        title: str,
        first: str,
        part: Callable[[ReviewerMetrics], Mapping[str, Slice]],
        note: str = "",
    ) -> Table:
        # A reviewer that stopped early may have met only some of them.
        parts = [part(card.finished) for card in cards]
        names = dict.fromkeys(name for each in sorted(parts, key=len)[::-1] for name in each)
        rows = [
            [
                name,
                f"{max(each[name].planted for each in parts if name in each):,}",
                *(rate(each[name].net_catch_rate) if name in each else "-" for each in parts),
            ]
            for name in names
        ]
        if first == "class" and rows:
            rows.append(
                ["mean over classes", "", *(rate(c.finished.mean_over_classes) for c in cards)]
            )
        return Table(title, [first, "plants", *(card.name for card in cards)], rows, note, True)

    lines = "added lines" if result.metrics.mode == "pr" else "batch lines"
    tests = (
        "Killed plants are shown to change behaviour. "
        "Survivors are the bugs that only review can stop, though some may be harmless."
    )
    found = [
        split("By class", "class", lambda metrics: metrics.by_class),
        split("By batch size", lines, lambda metrics: metrics.by_size),
        split("By the project's tests", "tests", lambda metrics: metrics.by_tests, tests),
        split("By proof", "proof", lambda metrics: metrics.by_proof, imported.BY_PROOF),
        split("By scope", "scope", lambda metrics: metrics.by_scope, imported.BY_SCOPE),
    ]
    if result.run.key.languages != (PYTHON.name,):
        found.insert(1, split("By language", "language", lambda metrics: metrics.by_language))
    return [table for table in found if table.rows]


def real_bugs(result: ScoredRun) -> list[Table]:
    def cells(score: Score) -> list[str]:
        return [rate(score.net_catch_rate), interval(score.interval), f"{score.hits:,}"]

    rows = [
        [card.name, *cells(card.finished), *cells(card.finished.real_bugs)]
        for card in result.cards
        if card.finished.real_bugs and result.metrics.planted
    ]
    header = ["reviewer", "planted", "95% interval", "hits", "real bugs", "95% interval", "hits"]
    return [Table("Planted and real bugs", header, rows)] if rows else []


def details(result: ScoredRun) -> list[Table]:
    """Only the columns in which some reviewer has something to show."""

    def number(value: int | None) -> str:
        return f"{value:,}" if value else "-"

    columns: dict[str, Callable[[ReviewerMetrics], str]] = {
        "class named": lambda m: number(m.class_hits),
        "near misses": lambda m: number(m.near_misses),
        "spurious": lambda m: number(m.spurious),
        "right": lambda m: number(m.right_findings),
        "outside change": lambda m: number(m.outside_change),
        "on context": lambda m: number(m.on_context),
        "repeats": lambda m: number(m.repeats if m.repeats > 1 else None),
        "stability": lambda m: rate(m.stability),
        "tokens in": lambda m: number(m.input_tokens),
        "tokens out": lambda m: number(m.output_tokens),
        "cost": lambda m: money(m.cost),
        "reused": lambda m: number(m.reused_reviews),
        "their cost then": lambda m: money(m.reused_cost),
        "median time": lambda m: "-" if m.median_seconds is None else f"{m.median_seconds:.2f} s",
    }
    cells = {name: [cell(card.metrics) for card in result.cards] for name, cell in columns.items()}
    shown = {name: column for name, column in cells.items() if set(column) != {"-"}}
    rows = zip([card.name for card in result.cards], *shown.values(), strict=True)
    kept = [row for row in rows if set(row[1:]) != {"-"}]
    return [Table("Details", ["reviewer", *shown], kept)] if shown else []


def after_ranking(result: ScoredRun) -> list[Table]:
    return [*real_bugs(result), *splits(result), *details(result)]


def notes(result: ScoredRun) -> list[str]:
    return [*sentences.notes(result), *filter(None, [result.metrics.caveat])]


def strays(card: Scorecard) -> list[tuple[str, FlaggedLines]]:
    found = card.noise
    named = {
        "False alarms": found.false_alarms,
        "Spurious and unplaced findings": found.spurious,
        "Right findings on clean code, not counted": found.right,
        "Findings outside the change, not counted": found.outside_change,
        "Findings on context files, not counted": found.on_context,
    }
    return [(title, flagged) for title, flagged in named.items() if flagged.places]


def origin(plant: Plant) -> str:
    """What else the key says of a plant."""
    if plant.commit and plant.introduced:
        brought_in = f"brought in by {plant.introduced[:10]}"
        return f"{brought_in}, and fixed in {plant.commit[:10]}: {plant.subject}"
    if plant.commit:
        return f"{'fixed' if plant.real else 'added'} in {plant.commit[:10]}: {plant.subject}"
    facts = imported.facts(plant) if plant.proof else []
    if plant.tests:
        facts.append(f"tests: {plant.tests}")
    return "; ".join(facts)


def finding(mark: Mark, result: ScoredRun) -> str:
    """A finding off the plants, after the user's reason where a ruling calls it right."""
    reason = result.run.rulings.right.get(mark.path, {}).get(mark.line)
    return f"(ruled right: {reason}) {said(mark)}" if reason else said(mark)
