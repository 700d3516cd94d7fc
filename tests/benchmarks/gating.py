"""Measure how often `compare --fail-if-worse` is right, through the real scheduler and scorer.

    python tests/benchmarks/gating.py [--reviewers N]

The old reviewer catches 0.55 of the bugs, by chance. A drop is to 0.35.
"""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[n]) for n in (1, 2)]

from support.gating import CHANGES, exits, mixed_run

# Planted files, real bugs, plants in a file, and the changes to try.
CASES = [
    (150, 150, 1, CHANGES),
    (40, 40, 1, CHANGES),
    (30, 0, 4, ["unchanged", "planted drop"]),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviewers", type=int, default=40)
    reviewers = parser.parse_args().reviewers
    logging.disable()
    for files, real, each, changes in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            run = mixed_run(Path(scratch), files, real, each)
            results = exits(run, changes, reviewers, by_file=each > 1)
            for change, found in zip(changes, results, strict=True):
                counts = ", ".join(f"exit {status}: {found[status]}" for status in (0, 1, 4))
                print(f"{files} files of {each}, {real} real, {change}: {counts}", flush=True)


if __name__ == "__main__":
    main()
