"""`mutationlab summary`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mutationlab.analysis import pooling
from mutationlab.analysis.ranking import ScoredRun, result_of
from mutationlab.errors import MutationLabError
from mutationlab.reports import summary
from mutationlab.reports.files import recorded_settings
from mutationlab.scoring import evidence
from mutationlab.store.folder import read_manifest
from mutationlab.store.key import read_key
from mutationlab.system.files import pretty, real


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="oldest first")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--key",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="a key that is kept outside its run; repeats",
    )
    parser.epilog = "Each run keeps the hit rule of its last `score`. Nothing is written."


def main(args: argparse.Namespace) -> int:
    distinct = {real(run): run for run in args.runs}.values()
    for key in args.key:
        if not any(_fits(key, run) for run in distinct):
            raise MutationLabError(f"{key}: is not the key of any of these runs")
    entries = pooling.appearances({run: _scored(run, args.key) for run in distinct})
    pooled = pooling.pooled(entries)
    if args.json:
        print(pretty(summary.as_json(entries, pooled)), end="")
    else:
        print(summary.as_text(entries, pooled))
    return 0


def _scored(run: Path, keys: Sequence[Path]) -> ScoredRun:
    key = next((key for key in keys if _fits(key, run)), None)
    return result_of(*evidence.load(run, key), replace(recorded_settings(run), panels=()))


def _fits(key: Path, run: Path) -> bool:
    try:
        read_key(run, read_manifest(run), key)
    except MutationLabError:
        return False
    return True
