"""Projects for mirrored pairs, and reviewers whose attention varies from review to review."""

import random
import shutil

import mutationlab
from mutationlab import pipeline
from mutationlab.options import ScoreOptions
from support.cli import write

FUNCTION = 'def top_{n}(rows_{n}, limit):\n    """At most {n}."""\n    return rows_{n}[:limit]\n\n'
# By kind, the chance to see a plant in one review, for a reviewer of that mean skill.
ATTENTION = {
    "steady": lambda luck, skill: skill,
    "varying": lambda luck, skill: luck.betavariate(4 * skill, 4 * (1 - skill)),
    "all or nothing": lambda luck, skill: luck.random() < skill,
}


def sliced(folder, files, each):
    """Each file has `each` sites, so files return in later pairs."""
    texts = {
        f"m{file}.py": "".join(FUNCTION.format(n=f"{file}_{n}") for n in range(each))
        for file in range(files)
    }
    return write(folder, texts)


def mirrored(folder, name="run", per_batch=4, files=16, each=6, **settings):
    root = sliced(folder / "project", files, each)
    settings = {"plants": "all", "seed": "test", "controls": 0, **settings}
    return mutationlab.plant(root, folder / name, root=root, plants_per_batch=per_batch, **settings)


def attentive(skill, kind, seed):
    def review(batch):
        luck = random.Random(f"{seed} {sorted(batch.files.items())}")
        chance = ATTENTION[kind](luck, skill)
        return [
            mutationlab.Finding(path, number)
            for path, text in batch.files.items()
            for number, line in enumerate(text.split("\n"), 1)
            if "limit + 1" in line and luck.random() < chance
        ]

    return review


def contest(run, a, b, **how):
    """Review afresh, and score without writing reports."""
    shutil.rmtree(run / "reviews", ignore_errors=True)
    mutationlab.review(run, {"a": a, "b": b}, **how)
    return pipeline.score(run, ScoreOptions())
