"""The reviewers that ship with us."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from mutationlab.batch import Batch, Finding
from mutationlab.project.files import SkipFile
from mutationlab.reviewers import rules
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, ReviewRecord, StoredFinding
from mutationlab.system import sourcetext


def silent(batch: Batch) -> list[Finding]:
    return []


def flag_all(batch: Batch) -> Iterator[Finding]:
    for path, text in batch.files.items():
        for number in range(1, len(sourcetext.lines(text)) + 1):
            yield Finding(path, number, "every line is flagged")


BUNDLED: dict[str, Callable[[Batch], Iterable[Finding]]] = {
    "rules": rules.review,
    "silent": silent,
    "flag-all": flag_all,
}


@dataclass(frozen=True)
class BundledBackend(ReviewerBackend):
    name: str

    kind = "bundled"
    is_free = True
    is_quick = True

    def identity(self) -> Mapping[str, object]:
        return {"spec": self.name}

    def call(self, shown: BatchBytes, settings: JournalSettings) -> ReviewRecord:
        try:
            return ReviewRecord(findings=_folded(BUNDLED[self.name](shown.batch())))
        except SkipFile as reason:
            return ReviewRecord(error=str(reason))


def _folded(findings: Iterable[Finding]) -> list[StoredFinding]:
    """Store one complaint on many neighbouring lines once, or flag-all would fill the disk."""
    marks = []
    runs = itertools.groupby(
        enumerate(findings), lambda p: (p[1].path, p[1].line - p[0], p[1].message, p[1].rule)
    )
    for _, run in runs:
        (_, first), *rest = run
        marks.append(
            StoredFinding(first.path, first.line, None, first.message, first.rule, 1 + len(rest))
        )
    return marks
