"""Reviewers of a known skill, for projects that `support.projects` lays out."""

import random

import mutationlab

_PLANTED = ("except Exception", "limit + 1")


def catches(name, skill, path, line):
    """Each reviewer draws its own luck for each plant, and keeps it."""
    return random.Random(f"{name} {path} {line}").random() < skill


def skilled(skill, name="", shown=None):
    """It flags that share of the plants, and nothing else. `shown` collects its batches."""

    def review(batch):
        if shown is not None:
            shown(batch)
        return [
            mutationlab.Finding(path, number, "found")
            for path, text in batch.files.items()
            for number, line in enumerate(text.split("\n"), 1)
            if any(sign in line for sign in _PLANTED) and catches(name, skill, path, number)
        ]

    return review
