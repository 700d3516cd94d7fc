"""What `mutationlab summary` prints."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby

from mutationlab.reports import tables
from mutationlab.reports.terminal import wrapped
from mutationlab.reports.text import table
from mutationlab.scoring.compare import CAVEAT
from mutationlab.scoring.pooling import Appearance, Pooled
from mutationlab.store.rulings import SHORT_COMMIT
from mutationlab.system.words import count


def as_json(entries: Sequence[Appearance], pooled: Mapping[str, Pooled]) -> dict[str, object]:
    runs = [list(group) for _, group in groupby(entries, lambda entry: entry.folder)]
    return {
        "runs": [
            {
                "run": first.folder.as_posix(),
                "seal": first.result.run.seal,
                "source_commit": first.result.run.source_commit,
                "planted": len(first.result.run.headline),
                "reviewers": {each.card.name: _fields(each) for each in (first, *others)},
            }
            for first, *others in runs
        ],
        "pooled": {name: asdict(each) for name, each in pooled.items()},
        "notes": list(_notes(entries)),
    }


def _fields(entry: Appearance) -> dict[str, object]:
    card = entry.card
    first, last = card.reviews.period or (None, None)
    return {
        "net_catch_rate": card.headline.net_catch_rate,
        "interval": card.headline.interval,
        "planted": len(entry.indexes),
        "complete": card.metrics.complete,
        "first_review": first,
        "last_review": last,
        "model_versions": card.metrics.model_versions,
        "version_changed": entry.version_changed,
        "changed_settings": entry.changed_settings,
        "same_plants": entry.has_same_plants,
    }


def as_text(entries: Sequence[Appearance], pooled: Mapping[str, Pooled]) -> str:
    header = ["reviewer", "run", "commit", "reviewed", "model version"]
    header += ["plants", "net catch rate", "95% interval"]
    rows = [_row(entry) for name in pooled for entry in entries if entry.card.name == name]
    totals = [
        [
            name,
            *(f"{number:,}" for number in (each.runs, each.planted, each.files)),
            tables.rate(each.net_catch_rate),
            tables.interval(each.interval),
        ]
        for name, each in pooled.items()
    ]
    lines = [*table(header, rows, left=5), ""]
    lines += table(["pooled", "runs", "plants", "files", *header[-2:]], totals)
    return "\n".join([*lines, "", *(line for note in _notes(entries) for line in wrapped(note))])


def _row(entry: Appearance) -> list[str]:
    card = entry.card
    commit, dash, dirty = (entry.result.run.source_commit or "").partition("-")
    days = dict.fromkeys(time[:10] for time in card.reviews.period or ())
    versions = ", ".join(card.metrics.model_versions)
    return [
        card.name if card.metrics.complete else f"{card.name} (incomplete)",
        entry.folder.as_posix(),
        commit[:SHORT_COMMIT] + dash + dirty or "-",
        " to ".join(days) or "-",
        f"{versions} (changed)" if entry.version_changed else versions or "-",
        f"{len(entry.indexes):,}",
        tables.rate(card.headline.net_catch_rate),
        tables.interval(card.headline.interval),
    ]


def _notes(entries: Sequence[Appearance]) -> Iterator[str]:
    results = [entry.result for entry in entries]
    if any(entry.has_same_plants is False for entry in entries):
        yield (
            "These runs have different plants, so a difference between two of them may come from "
            "the plants and not from the reviewer. To follow a reviewer over time, review one "
            "run's plants again."
        )
    rules = {(r.metrics.tolerance, r.metrics.max_range, r.metrics.require_class) for r in results}
    if len(rules) > 1:
        yield "These runs were last scored by different hit rules, and each keeps its own."
    if len({bool(result.metrics.planted) for result in results}) > 1:
        yield "The pooled rates mix planted defects with real bugs, which are harder."
    for entry in entries:
        where = f"{entry.card.name} in {entry.folder.as_posix()}"
        if changed := " and ".join(entry.changed_settings):
            yield f"{where} has another {changed} than before, and is pooled by its name."
        if entry.card.metrics.settled_on is not None:
            yield f"{where} stopped early, which tends to overstate its gap to the other reviewer."
        if reused := entry.card.metrics.reused_reviews:
            yield f"{where} has {count(reused, 'reused review')}, and each is pooled only once."
    yield "The pooled interval counts a file once, however many runs have it."
    if any(entry.card.is_bundled for entry in entries):
        yield CAVEAT
