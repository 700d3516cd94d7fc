"""Reviewers that know nothing. Both must score 0, which shows that the score cannot be had free."""

from collections.abc import Iterator

from mutationlab.batch import Batch, Finding
from mutationlab.system import sourcetext


def silent(batch: Batch) -> list[Finding]:
    return []


def flag_all(batch: Batch) -> Iterator[Finding]:
    for path, text in batch.files.items():
        for number in range(1, len(sourcetext.lines(text)) + 1):
            yield Finding(path, number, "every line is flagged")
