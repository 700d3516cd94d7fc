"""Take in a supplier's stock list, and write the report for the warehouse."""

import csv
import logging
from collections.abc import Iterable
from pathlib import Path

log = logging.getLogger(__name__)

Row = dict[str, str]
COLUMNS = ("sku", "name", "count")


def read_rows(path: Path) -> list[Row]:
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def is_complete(row: Row) -> bool:
    return all(row.get(column) for column in COLUMNS) and row["count"].isdecimal()


def screen(rows: Iterable[Row]) -> list[Row]:
    """Return the accepted rows."""
    accepted: list[Row] = []
    rejected: list[Row] = []
    for row in rows:
        if is_complete(row):
            accepted.append(row)
        else:
            rejected.append(row)
    log.info("took %d rows and left %d", len(accepted), len(rejected))
    return accepted


def count_by_name(rows: Iterable[Row]) -> dict[str, int]:
    totals: dict[str, int] = {}
    for row in rows:
        totals[row["name"]] = totals.get(row["name"], 0) + int(row["count"])
    return totals


def write_report(supplier_list: Path, report: Path) -> None:
    totals = count_by_name(screen(read_rows(supplier_list)))
    with open(report, "w", encoding="utf-8") as file:
        for name, count in totals.items():
            file.write(f"{count:>6}  {name}\n")
