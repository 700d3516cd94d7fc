"""Measure how often `compare --fail-if-worse` is right, through the real scheduler and scorer.

    python tests/benchmarks/gating.py [--reviewers N] [--pairs N...] [--commands TRIALS]

The old reviewer catches 0.55 of the bugs, by chance. A drop is to 0.35.
"""

import argparse
import logging
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[n]) for n in (1, 2)]

from support.cli import argv, cli, environment, write
from support.gating import CHANGES, exits, mixed_run, of_pairs
from support.mirrored import mirrored
from support.outside import patch, plant_folder
from support.projects import commit

# Planted files, real bugs, plants in a file, and the changes to try.
CASES = [
    (150, 150, 1, CHANGES),
    (40, 40, 1, CHANGES),
    (30, 0, 4, ["unchanged", "planted drop"]),
]
ROLES = "baseline", "candidate"
REVIEWERS = """\
from support.gating import of_pairs
baseline = of_pairs("old {name}", "varying")
candidate = of_pairs("new {name}", "varying", {skill})
"""


def show(title, changes, results):
    for change, found in zip(changes, results, strict=True):
        counts = ", ".join(f"exit {status}: {found[status]}" for status in (0, 1, 4))
        print(f"{title}, {change}: {counts}", flush=True)


def commands(folder, trials, bugs=288):
    """The two commands of the manual's workflow, on committed plants."""
    root = folder / "project"
    for file in range(bugs // 8):
        path = f"m{file}.js"
        text = "".join(
            f"function top{n}(rows{file}, limit) {{\n  return rows{file}.slice({n}, limit);\n}}\n"
            for n in range(8)
        )
        write(root, {path: text})
        for n in range(8):
            edit = patch(f"({n}, limit)", f"({n}, limit + 1)", text, (path, path))
            plant_folder(root, f"{file}-{n}", edit)
    commit(root, {})
    for skill in (0.35, 0.55):
        found = Counter()
        for trial in range(trials):
            name, out = f"trial_{trial}_{round(100 * skill)}", root / ".mutationlab"
            write(folder, {f"{name}.py": REVIEWERS.format(name=name, skill=skill)})
            who = [f"--reviewer={role}=py:{folder / name}.py:{role}" for role in ROLES]
            cli("rank", "--from=plants", "--plants=all", "--replay=none", *who, cwd=root)
            gate = argv("compare", out, *ROLES, "--fail-if-worse")
            done = subprocess.run(gate, env=environment(), capture_output=True, check=False)
            found[done.returncode] += 1
            shutil.rmtree(out)
        show(f"rank and compare, {bugs} plants", [f"0.55 to {skill}"], [found])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviewers", type=int, default=40)
    parser.add_argument("--pairs", type=int, nargs="+", default=(), help="of 8 mirrored plants")
    parser.add_argument("--commands", type=int, default=0, help="trials of rank and compare")
    args = parser.parse_args()
    logging.disable()
    if args.commands:
        with tempfile.TemporaryDirectory() as scratch:
            commands(Path(scratch), args.commands)
        return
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
