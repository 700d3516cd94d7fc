"""results.csv and findings.csv, for a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from mutationlab.reports.text import as_written
from mutationlab.scoring.compare import ScoredRun

_LONGEST_CELL = 8_000  # A spreadsheet takes 32,767 characters, and escapes may add to these.
# Where a comma is the decimal mark, a spreadsheet starts a new cell at a semicolon.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+@-])")
Row = Sequence[str | float | None]


def results(result: ScoredRun) -> str:
    header = "project reviewer repeat kind class path line verdict points why story batch"
    rows: list[Row] = [[*header.split(), "named_class", "near_miss", "by_location"]]
    for card in result.cards:
        for row in card.outcomes:
            plant = result.run.plants[row.plant]
            project, path = result.run.split(plant.path)
            story = plant.story or plant.subject or result.run.key.classes[plant.defect].title
            which = "real" if plant.real else "planted", plant.defect, path, plant.line
            verdict = row.word, row.verdict.points if row.asked else None, row.why
            by_location = row.by_location.verdict if row.by_location and row.asked else None
            details = int(row.judgement.named_class), int(row.is_near_miss), by_location
            who = project, card.name, row.repeat + 1
            rows.append((*who, *which, *verdict, story, _folder_of(plant.batch), *details))
    return _written(rows)


def findings(result: ScoredRun) -> str:
    header = "project reviewer repeat path line end_line severity rule message counted_as place"
    rows: list[Row] = [[*header.split(), "batch", "noise", "reviews", "passes"]]
    for card in result.cards:
        for each in card.noise.findings:
            found, at, noise = each.finding, each.at, card.noise
            project, path = result.run.split(found.path)
            said = path, found.line, found.end_line, found.severity, found.rule, found.message
            place = at and f"{at.path}:{at.line} {at.version[:12]}".rstrip()
            weights = round(noise.share_of(each), 10), noise.reviews, round(noise.passes, 6)
            who = project, card.name, each.repeat + 1
            rows.append((*who, *said, each.kind, place, _folder_of(each.batch), *weights))
    return _written(rows)


def _folder_of(batch: str) -> str:
    """A spreadsheet would take some bare ids for numbers."""
    run, slash, name = batch.rpartition("/")
    return f"{run}{slash}batches/{name}"


def _written(rows: Iterable[Row]) -> str:
    out = io.StringIO()
    out.write("\ufeff")  # Without it, Excel does not read UTF-8.
    writer = csv.writer(out, lineterminator="\n")
    for row in rows:
        writer.writerow(_inert(cell) if isinstance(cell, str) else cell for cell in row)
    return out.getvalue()


def _inert(text: str) -> str:
    return _FORMULA.sub(r"\1'", as_written(text[:_LONGEST_CELL]))
