"""A run with planted and real bugs, and noisy reviewers to put through the gate."""

import random
import shutil
from collections import Counter

import mutationlab
from support.cli import write
from support.projects import commit

_FUNCTION = (
    'def top_{n}(rows, limit):\n    """At most `limit` rows."""\n    return rows[:limit]\n\n'
)
_REAL = "def total_{n}(values):\n    '''The sum.'''\n    return sum({argument})\n"
CHANGES = {
    "unchanged": {},
    "planted drop": {"planted": 0.35},
    "real drop": {"real": 0.35},
    "ninefold noise": {"noise": 0.9},
}


def mixed_run(folder, files, real, each=1):
    """`files` files with `each` plants, and `real` more that have one real bug."""
    root = folder / "project"
    sources = {
        f"m{file}.py": "".join(_FUNCTION.format(n=f"{file}_{n}") for n in range(each))
        for file in range(files)
    }
    write(root, sources)
    if real:
        commit(root, {f"r{n}.py": _REAL.format(n=n, argument="values[1:]") for n in range(real)})
    for n in range(real):
        commit(root, {f"r{n}.py": _REAL.format(n=n, argument="values")}, "Fix a wrong sum")
    settings = {"plants": "all", "controls": 0, "seed": "gate", "classes": "off-by-one-slice"}
    fixes = "HEAD" if real else None
    return mutationlab.plant(root, folder / "run", root=root, fixes=fixes, **settings)


def noisy(seed, planted=0.55, real=0.55, noise=0.1, by_file=False):
    """Every seed has luck of its own. With `by_file` it catches all of a file's bugs, or none."""

    def review(batch):
        ((path, text),) = batch.files.items()
        luck = random.Random(f"{seed} {path if by_file else text}")
        skill = luck.random()
        if luck.random() < noise:
            yield mutationlab.Finding(path, 2)
        for number, line in enumerate(text.split("\n"), 1):
            if ("limit + 1" in line and skill < planted) or ("[1:]" in line and skill < real):
                yield mutationlab.Finding(path, number)

    return review


def exits(run, change, trials, **both):
    """How often the gate gave each status. Both reviewers start anew in every trial."""
    found = Counter()
    for trial in range(trials):
        shutil.rmtree(run / "reviews", ignore_errors=True)
        old = noisy(f"old {change} {trial}", **both)
        new = noisy(f"new {change} {trial}", **both, **CHANGES[change])
        mutationlab.review(run, {"old": old, "new": new})
        found[mutationlab.compare(run, "old", "new", fail_if_worse=True)["gate"]["status"]] += 1
    return found
