"""A plant's edit, and the pull request that held it, as rows for the page's script."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from mutationlab.edit import Edit
from mutationlab.reports import edits
from mutationlab.reports.page import budget
from mutationlab.reports.text import plain
from mutationlab.scoring.sealed import SealedRun
from mutationlab.store.key import Plant
from mutationlab.system import sourcetext
from mutationlab.system.git import quoted

AROUND = 3  # Lines of code on each side of a plant or a finding.
_LONGEST_LINE = 400
_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_NEW_PATH = re.compile(r'.* "?b/(.*?)"?$')
_FIRST_NEW_LINE = re.compile(r"@@ -\d+,\d+ \+(\d+)")
_NO_CODE = "@"
_LISTING_BYTES = 50  # What a listing takes besides its path and rows.
# A sign, a line number, and the text. One that comes in three parts has the middle one marked.
Row = tuple[str, int | None, *tuple[str, ...]]


@dataclass(frozen=True)
class Listing:
    """The rows of one file."""

    path: str
    rows: Sequence[Row]
    centre: int = 0  # Where room is short, the rows nearest to this one stay.

    @cached_property
    def weights(self) -> list[int]:
        return [budget.weight(row) for row in self.rows]

    @cached_property
    def overhead(self) -> int:
        return _LISTING_BYTES + budget.weight(self.path)


def shown(line: str) -> str:
    return plain(line, _LONGEST_LINE)


@lru_cache(maxsize=4)
def lines_of(data: bytes) -> list[str]:
    return sourcetext.lines(sourcetext.decode(data))


def edit_of(run: SealedRun, plant: Plant) -> Listing:
    twin = lines_of(run.contents[run.key.batches[plant.twin].files[plant.path]])
    rows = [_edit_row(row, plant.edit) for row in edits.diff_rows(plant.edit, twin, AROUND)]
    return Listing("", rows, next((n for n, row in enumerate(rows) if row[0] != " "), 0))


def _edit_row(row: edits.DiffRow, edit: Edit) -> Row:
    if row.sign == " " or not edit.is_one_line:
        return row.sign, row.number, shown(row.text)
    parts = edits.difference(edit.before, edit.after)
    changed = parts.old if row.sign == "-" else parts.new
    return row.sign, row.number, plain(parts.head), plain(changed), plain(parts.tail)


def change_of(run: SealedRun, plant: Plant) -> list[Listing]:
    """The planted file comes first. There is none where reviewers were shown whole files."""
    planted, others = [], []
    ending = " " + quoted(f"b/{plant.path}").decode()
    for part in filter(None, _FILE_START.split(run.change(plant.batch) or "")):
        header, *lines = sourcetext.lines(part)
        rows = list(_change_rows(lines))
        if header.endswith(ending):
            reached = (n for n, row in enumerate(rows) if (row[1] or 0) >= plant.line)
            planted.append(Listing(plain(plant.path), rows, next(reached, 0)))
        else:
            others.append(Listing(plain(_NEW_PATH.sub(r"\1", header, count=1)), rows))
    return planted + others


def _change_rows(lines: Sequence[str]) -> Iterator[Row]:
    """Numbered on the new side, as findings are."""
    number = None
    for line in lines:
        sign, text = line[:1], shown(line[1:])
        if hunk := _FIRST_NEW_LINE.match(line):
            number = int(hunk[1])
            yield _NO_CODE, None, line
        elif number is None:
            if not line.startswith(("--- ", "+++ ")):
                yield _NO_CODE, None, shown(line)
        elif sign in ("+", " "):
            yield sign, number, text
            number += 1
        else:
            yield (sign, None, text) if sign == "-" else (_NO_CODE, None, shown(line))


def fitted(plants: Sequence[Sequence[Listing]], room: int) -> list[dict[str, Any] | None]:
    """For each plant, as much of its listings as its share of the room holds."""
    needs = [sum(each.overhead + sum(each.weights) for each in listings) for listings in plants]
    rooms = budget.fair_rooms(needs, [1] * len(needs), room)
    return [
        _within(each, its_room) if each else None
        for each, its_room in zip(plants, rooms, strict=True)
    ]


def _within(listings: Sequence[Listing], room: int) -> dict[str, Any]:
    files: list[dict[str, Any]] = []
    for listing in listings:
        room -= listing.overhead
        if files and room < 0:
            break
        kept: list[int] = []
        for at in sorted(range(len(listing.rows)), key=lambda at: abs(at - listing.centre)):
            room -= listing.weights[at]
            if kept and room < 0:
                break
            kept.append(at)
        rows = [listing.rows[at] for at in sorted(kept)]
        files.append({"path": listing.path, "rows": rows, "cut": len(listing.rows) - len(rows)})
    return {"files": files, "cut": len(listings) - len(files)}
