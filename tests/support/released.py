"""The project and the commands behind tests/released/format-1.

Those folders come from commit 33cc949, and are never made again.
"""

import json
import os
import sys
from pathlib import Path

from support.projects import FINDER, MODULE, TWO_CLASSES, commit, project

FOLDER = Path(__file__).resolve().parents[1] / "released"
# `python` must be this interpreter, since a journal records the command as it was typed.
PATH = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
REVIEWERS = """\
from mutationlab import Finding

NEEDLES = ["+ 1]", "value * 2", "[1:]"]


def numbered(batch):
    for path, text in batch.files.items():
        for number, line in enumerate(text.split("\\n"), 1):
            yield path, number, line


def slices(batch):
    lines = numbered(batch)
    return [Finding(path, n, "odd") for path, n, line in lines if any(w in line for w in NEEDLES)]


def stacker(batch):
    lines = [each for each in numbered(batch) if "limit" in each[2] and "return" in each[2]]
    return [Finding(p, n, rule=f"R{k}") for p, n, line in lines for k in range(line.count(" "))]


def fifths(batch):
    lines = [each for each in numbered(batch) if "+ 1]" in batch.files[each[0]]]
    return [Finding(path, number) for path, number, _ in lines if number % 5 == 0]
"""
RULINGS = """\
[[right]]
path = "pkg/mod0.py"
line = 12
reason = "It overflows."

[[strike]]
path = "pkg/mod1.py"
line = 7
reason = "This load never fails."
"""
STATS = "def mean(values):\n    return sum(values[1:]) / len(values)\n"
PLANT = ("plant", "pkg", "--seed", "pinned", "--classes", TWO_CLASSES)
PLANTS = {
    "files": (*PLANT, "--controls", "1"),
    "pull-requests": (
        *(*PLANT, "--plants", "1", "--controls", "0"),
        *("--mode", "pr", "--context", "--fixes", "HEAD"),
    ),
    "half-reviewed": (*PLANT, "--controls", "0"),
}
LOCAL = (
    *("--reviewer", "rules", "--reviewer", "py:reviewers.py:slices"),
    *("--reviewer", "finder=cmd:python finder.py"),
)


def sources(folder):
    """The project of every pinned run. Its commits have the same ids each time."""
    project(folder, files=2)
    long = MODULE.format(n=0) + "".join(f"X{n} = {n}\n" for n in range(39))
    tools = {"reviewers.py": REVIEWERS, "finder.py": FINDER, "long.py": long}
    commit(folder, {".gitignore": "/*.py\n", "pkg/stats.py": STATS, **tools}, "Start")
    commit(folder, {"pkg/stats.py": STATS.replace("[1:]", "")}, "Fix the mean")
    return folder


def find_excepts(call):
    files = call.body["messages"][1]["content"].split("File: ")
    planted = [file.partition("\n")[0] for file in files if "except Exception" in file]
    call.say(json.dumps({"findings": [{"path": path, "line": 7} for path in planted]}))


def assert_holds(now, saved):
    """Every saved figure is still there, with its value. Later releases may add more."""
    for name, value in saved.items():
        if isinstance(value, dict):
            assert_holds(now[name], value)
        elif name == "finished":  # Only an unfinished run had it, and its figures are now on top.
            assert value is None
        elif name == "caveat":  # It has come to name the reviewers.
            assert (now[name] or "").partition(":")[2] == (value or "").partition(":")[2]
        elif name != "mutationlab":  # The version that scored it.
            assert (name, now[name]) == (name, value)
