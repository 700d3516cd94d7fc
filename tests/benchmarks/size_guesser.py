"""How often size points to the plant: the largest file, or the longest hunk of a change.

python tests/benchmarks/size_guesser.py RUN...
"""

import json
import sys
from pathlib import Path
from statistics import mean


def report(run):
    key = json.loads((run / "key.json").read_text("utf-8"))
    largest, longest, chance = [], [], []
    for plant in key["plants"]:
        folder = run / "batches" / plant["batch"]
        sizes = {path: (folder / path).stat().st_size for path in key["batches"][plant["batch"]]}
        largest.append(max(sizes, key=sizes.get) == plant["path"])
        if change := key["changes"].get(plant["batch"]):
            hunks = [(path, *lines) for path, runs in change["added"].items() for lines in runs]
            path, first, last = max(hunks, key=lambda hunk: hunk[2] - hunk[1])
            longest.append(path == plant["path"] and first <= plant["line"] <= last)
            chance.append(1 / len(hunks))
    print(f"{run}: the planted file is the largest in {mean(largest):.0%} of batches")
    if longest:
        print(f"  its hunk is the longest in {mean(longest):.0%}; chance is {mean(chance):.0%}")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        report(Path(name))
