"""Measure how often `compare --fail-if-worse` is right, through the real scheduler and scorer.

    python tests/benchmarks/gating.py [--reviewers N] [--pairs N...]

The old reviewer catches 0.55 of the bugs, by chance. A drop is to 0.35.
"""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[n]) for n in (1, 2)]

from support.gating import CHANGES, exits, mixed_run, of_pairs
from support.mirrored import mirrored

# Planted files, real bugs, plants in a file, and the changes to try.
CASES = [
    (150, 150, 1, CHANGES),
    (40, 40, 1, CHANGES),
    (30, 0, 4, ["unchanged", "planted drop"]),
]


def show(title, changes, results):
    for change, found in zip(changes, results, strict=True):
        counts = ", ".join(f"exit {status}: {found[status]}" for status in (0, 1, 4))
        print(f"{title}, {change}: {counts}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviewers", type=int, default=40)
    parser.add_argument("--pairs", type=int, nargs="+", default=(), help="of 8 mirrored plants")
    args = parser.parse_args()
    logging.disable()
    for pairs in args.pairs:
        with tempfile.TemporaryDirectory() as scratch:
            run = mirrored(Path(scratch), files=2 * pairs, each=4)
            changes = ["unchanged", "planted drop"]
            for kind in ("steady", "varying"):
                results = exits(run, changes, args.reviewers, make=of_pairs, kind=kind)
                show(f"{pairs} pairs, {kind}", changes, results)
    for files, real, each, changes in () if args.pairs else CASES:
        with tempfile.TemporaryDirectory() as scratch:
            run = mixed_run(Path(scratch), files, real, each)
            results = exits(run, changes, args.reviewers, by_file=each > 1)
            show(f"{files} files of {each}, {real} real", changes, results)


if __name__ == "__main__":
    main()
