"""The scorecard and the comparison, for a terminal."""

import textwrap
from collections.abc import Sequence

from mutationlab.analysis.compare import Comparison
from mutationlab.analysis.ranking import CAVEAT, ScoredRun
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
            tables.rate(card.headline.net_catch_rate),
            tables.interval(card.headline.interval),
            f"{card.metrics.noise_per_kloc:,.1f}",
            f"{card.metrics.failed_reviews:,}",
        ]
        for letter, card in (("A", a), ("B", b))
    ]
    rows.append(["B - A", f"{found.difference:+.2f}", tables.interval(found.interval), "", ""])
    lines = table(
        ["reviewer", "net catch rate", "95% interval", "noise/kloc", "failed reviews"], rows
    )
    lines.append(
        f"Plants: {found.plants:,}. Files: {found.files:,}, of which {found.differing_files:,} "
        f"differ. Exact sign-flip test: p = {found.p_value:.3g}."
    )
    lines += _caught_alone(a.name, found.only_a) + _caught_alone(b.name, found.only_b)
    if a.is_bundled or b.is_bundled:
        lines += ["", CAVEAT]
    if real:
        lines += ["", f"On real bugs, which are mined by heuristic: {sentences.comparison(real)}"]
    return "\n".join([*lines, "", sentences.comparison(found)])


def _caught_alone(name: str, plants: Sequence[Plant]) -> list[str]:
    if not plants:
        return []
    lines = [plain(f"  {tables.place(plant)}  {plant.defect}") for plant in plants[:_LISTED]]
    if len(plants) > _LISTED:
        lines.append(f"  and {len(plants) - _LISTED:,} more; --json lists all")
    return ["", f"Only {name} caught {len(plants):,}:", *lines]
