"""The scorecard and the comparison, for a terminal."""

import textwrap
from collections.abc import Sequence

from mutationlab.analysis.compare import Comparison
from mutationlab.analysis.ranking import CAVEAT, ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.reports import sentences, tables
from mutationlab.reports.text import plain, table
from mutationlab.store.key import Plant

_WIDTH = 120
_LISTED = 20


def wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        plain(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
    )


def shown(content: tables.Table) -> list[str]:
    return [*table(content.header, content.rows), *wrapped(content.note), ""]


def scorecard(result: ScoredRun) -> str:
    lines = [tables.summary(result), ""]
    for content in (tables.ranking(result), *tables.after_ranking(result)):
        lines += shown(content)
    return "\n".join(
        [*lines, *(line for note in tables.notes(result) for line in wrapped(note))]
    ).rstrip()


def comparison(found: Comparison, real: Comparison | None) -> str:
    a, b = found.a, found.b
    rows = [
        [
            f"{letter}: {card.name}",
            tables.rate(score.net_catch_rate),
            tables.interval(score.interval),
            tables.noise(card.metrics),
            f"{len(card.failures):,}",
            _price_of_a_catch(card),
        ]
        for letter, card, score in zip("AB", (a, b), found.scores, strict=True)
    ]
    rows.append(["B - A", f"{found.difference:+.2f}", tables.interval(found.interval), "", "", ""])
    header = ["reviewer", "net catch rate", "95% interval", "noise/kloc", "failed reviews"]
    if any(card.reviews.spend.whole_tokens or card.reviews.spend.whole_cost for card in (a, b)):
        header.append("cost of a catch")
    lines = table(header, [row[: len(header)] for row in rows])
    test = "The stopping rule's test" if found.is_sequential else "Exact sign-flip test"
    lines.append(
        f"Plants: {found.plants:,}. Files: {found.files:,}, of which {found.differing_files:,} "
        f"differ. {test}: p = {found.p_value:.3g}."
    )
    lines += _caught_alone(a.name, found.only_a) + _caught_alone(b.name, found.only_b)
    if a.is_bundled or b.is_bundled:
        lines += ["", CAVEAT]
    if real:
        lines += ["", f"On real bugs, which are mined by heuristic: {sentences.comparison(real)}"]
    return "\n".join([*lines, "", sentences.comparison(found)])


def _price_of_a_catch(card: Scorecard) -> str:
    spend = card.reviews.spend
    if (dollars := card.per_catch(spend.whole_cost)) is not None:
        return tables.money(dollars)
    tokens = card.per_catch(spend.whole_tokens)
    return "-" if tokens is None else f"{tokens:,.0f} tokens"


def _caught_alone(name: str, plants: Sequence[Plant]) -> list[str]:
    if not plants:
        return []
    lines = [plain(f"  {tables.place(plant)}  {plant.defect}") for plant in plants[:_LISTED]]
    if len(plants) > _LISTED:
        lines.append(f"  and {len(plants) - _LISTED:,} more; --json lists all")
    return ["", f"Only {name} caught {len(plants):,}:", *lines]
