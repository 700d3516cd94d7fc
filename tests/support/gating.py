"""A run with planted and real bugs, and noisy reviewers to put through the gate."""

import random
import shutil
from collections import Counter

import mutationlab
from mutationlab.scoring import gates, joining
from mutationlab.scoring.compare import compare_kinds
from mutationlab.scoring.hit_rule import Rule
from mutationlab.scoring.metrics import Scorecard
from support.cli import write
from support.mirrored import attentive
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


def of_pairs(seed, kind, planted=0.55, noise=0.1):
    """For mirrored pairs. `kind` says how its attention varies from review to review."""
    catch = attentive(planted, kind, seed)

    def review(batch):
        luck = random.Random(f"noise {seed} {sorted(batch.files.items())}")
        stray = [mutationlab.Finding(path, 2) for path in batch.files if luck.random() < noise]
        return catch(batch) + stray

    return review


def _cards(run, change, reviewers, name, make=noisy, **both):
    """So many reviewers of one skill, through the scheduler, the journals and the scorer."""
    shutil.rmtree(run / "reviews", ignore_errors=True)
    settings = both | CHANGES[change]
    mutationlab.review(
        run, {f"{name}{n}": make(f"{name} {change} {n}", **settings) for n in range(reviewers)}
    )
    sealed, saved = joining.load(run, None)
    return sealed, [Scorecard(sealed, reviews, Rule()) for reviews in saved.values()]


def exits(run, changes, reviewers, **both):
    """For each change, how often the gate gave each status. An old reviewer meets five new ones."""
    sealed, olds = _cards(run, "unchanged", reviewers, "old", **both)
    for change in changes:
        _, news = _cards(run, change, reviewers, "new", **both)
        pairs = ((old, news[n - k]) for n, old in enumerate(olds) for k in range(5))
        compared = (compare_kinds(sealed, old, new, 0, gates.ALPHA) for old, new in pairs)
        yield Counter(gates.decide_run(sealed, *found, gates.MAX_DROP)[0] for found in compared)
