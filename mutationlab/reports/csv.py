"""results.csv and findings.csv, for a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from mutationlab.reports import sentences
from mutationlab.reports.text import as_written
from mutationlab.scoring.compare import ScoredRun

_LONGEST_CELL = 8_000  # A spreadsheet takes 32,767 characters, and escapes may add to these.
# Where a comma is the decimal mark, a spreadsheet starts a new cell at a semicolon.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+@-])")
Row = Sequence[str | int | None]


def results(result: ScoredRun) -> str:
    header = "project reviewer repeat kind class path line verdict points why story batch"
    return _written([header.split(), *_results(result)])


def findings(result: ScoredRun) -> str:
    header = "project reviewer repeat path line end_line severity rule message counted_as place"
    return _written([[*header.split(), "batch"], *_findings(result)])


def _results(result: ScoredRun) -> Iterator[Row]:
    run = result.run
    for card in result.cards:
        for row in card.outcomes:
            plant = run.plants[row.plant]
            project, path = run.split(plant.path)
            yield (
                project,
                card.name,
                row.repeat + 1,
                "real" if plant.real else "planted",
                plant.defect,
                path,
                plant.line,
                row.word,
                row.verdict.points if row.asked else None,
                sentences.why(row),
                plant.story or plant.subject or run.key.classes[plant.defect].title,
                _folder_of(plant.batch),
            )


def _findings(result: ScoredRun) -> Iterator[Row]:
    for card in result.cards:
        for batch, repeat, found, counted_as, at in card.noise.findings:
            project, path = result.run.split(found.path)
            yield (
                project,
                card.name,
                repeat + 1,
                path,
                found.line,
                found.end_line,
                found.severity,
                found.rule,
                found.message,
                counted_as,
                at and f"{at.path}:{at.line} {at.version[:12]}".rstrip(),
                _folder_of(batch),
            )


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
