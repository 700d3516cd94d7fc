"""The report files: write them, and tell when the saved ones have drifted."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from mutationlab import __version__
from mutationlab.errors import MutationLabError
from mutationlab.options import ScoreOptions
from mutationlab.reports import csv, markdown, page, svg
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.load import Review
from mutationlab.scoring.metrics import Scorecard
from mutationlab.store import upgrade
from mutationlab.store.manifest import mark, read_stored
from mutationlab.system.files import pretty, write_atomic

METRICS = "metrics.json"
# Words and stamps, which an upgrade may change.
_NOT_FIGURES = ("format", "mutationlab", "caveat")


def rendered(result: ScoredRun) -> dict[str, str]:
    return {
        "verdicts.md": markdown.verdicts(result),
        "scorecard.svg": svg.scorecard(result),
        "report.html": page.render(result),
        "results.csv": csv.results(result),
        "findings.csv": csv.findings(result),
        METRICS: pretty(asdict(result.metrics)),
    }


def write_reports(run: Path, result: ScoredRun) -> None:
    for name, text in rendered(result).items():
        write_atomic(run / name, text)
    mark(run)  # A run of an earlier release lacks some of the marks.


def recorded_settings(run: Path, unscored: ScoreOptions | None = None) -> ScoreOptions:
    """Those of the last `score`, or `unscored` before the first."""
    path = run / METRICS
    if not path.exists():
        return unscored or ScoreOptions()
    stored = upgrade.score_settings(read_stored(path))
    defaults = ScoreOptions(max_range=1, panels=[])
    found = {name: stored[name] for name in vars(defaults)}
    for name, value in found.items():
        texts = not isinstance(value, list) or all(isinstance(item, str) for item in value)
        if type(value) is not type(getattr(defaults, name)) or not texts:
            raise MutationLabError(f"{path}: damaged; {name} is {value!r}")
    return ScoreOptions(**found)


def drift(run: Path, result: ScoredRun) -> list[str]:
    """Each saved figure or file that no longer follows from the reviews."""
    if not (run / METRICS).exists():
        return [f"{METRICS}: missing; run `mutationlab score` first"]
    saved, now = read_stored(run / METRICS), rendered(result)
    if not isinstance(saved.get("reviewers"), dict):
        return [f"{METRICS}: has no reviewers"]
    figures = {name: value for name, value in saved.items() if name not in _NOT_FIGURES}
    fresh = json.loads(now[METRICS])
    for card in result.cards:
        sides = saved["reviewers"].get(card.name), fresh["reviewers"][card.name]
        fresh["reviewers"][card.name] = upgrade.figures(*sides, partial(_strict, result, card))
    found = [f"{METRICS}: {change}" for change in _changes(figures, fresh, "")]
    added = fresh["reviewers"].keys() - saved["reviewers"]
    found += [f"{METRICS}: has no figures for the reviewer {name}" for name in sorted(added)]
    # After an upgrade, new fields and a new look are no drift.
    for name, text in now.items() if saved.get("mutationlab") == __version__ else ():
        if not (run / name).is_file():
            found.append(f"{name}: missing")
        elif (run / name).read_bytes().replace(b"\r\n", b"\n") != text.encode(errors="replace"):
            found.append(f"{name}: differs from what the reviews give")
    return found


def _strict(result: ScoredRun, card: Scorecard) -> Any:
    """Its figures, had each review failed that is due and was never asked for."""
    reviews = card.reviews
    turns = product(result.run.key.batches.keys() - reviews.spared, range(reviews.repeats))
    failed = {turn: Review("failed") for turn in turns if not reviews.of(*turn).made}
    strict = Scorecard(result.run, replace(reviews, made=reviews.made | failed), card.rule)
    return json.loads(json.dumps(asdict(strict.metrics)))


def _changes(saved: Any, now: Any, place: str) -> Iterator[str]:
    if isinstance(saved, dict) and isinstance(now, dict):
        for name, value in saved.items():
            if name in now:
                yield from _changes(value, now[name], f"{place}.{name}".lstrip("."))
            else:
                yield f"{place}.{name} is saved, but the reviews do not give it".lstrip(".")
    elif isinstance(saved, list) and isinstance(now, list) and len(saved) == len(now):
        for index, pair in enumerate(zip(saved, now, strict=True)):
            yield from _changes(*pair, f"{place}[{index}]")
    elif saved != now:
        yield f"{place} is {json.dumps(saved)[:80]}, but the reviews give {json.dumps(now)[:80]}"
