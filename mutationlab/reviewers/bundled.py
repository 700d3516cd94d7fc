"""The reviewers that ship with us."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from mutationlab.batch import Batch, Finding
from mutationlab.project.limits import Unusable
from mutationlab.reviewers import baselines, rules
from mutationlab.reviewers.caller import Caller
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, Mark, Record

BUNDLED: dict[str, Callable[[Batch], Iterable[Finding]]] = {
    "rules": rules.review,
    "silent": baselines.silent,
    "flag-all": baselines.flag_all,
}


@dataclass(frozen=True)
class BundledCaller(Caller):
    name: str

    kind = "bundled"
    is_free = True
    is_quick = True

    def identity(self) -> Mapping[str, object]:
        return {"spec": self.name}

    def call(self, shown: BatchBytes, settings: JournalSettings) -> Record:
        try:
            return Record(findings=_folded(BUNDLED[self.name](shown.batch())))
        except Unusable as reason:
            return Record(error=str(reason))


def _folded(findings: Iterable[Finding]) -> list[Mark]:
    """Store one complaint on many neighbouring lines once, or flag-all would fill the disk."""
    marks = []
    runs = itertools.groupby(
        enumerate(findings), lambda p: (p[1].path, p[1].line - p[0], p[1].message, p[1].rule)
    )
    for _, run in runs:
        (_, first), *rest = run
        marks.append(Mark(first.path, first.line, None, first.message, first.rule, 1 + len(rest)))
    return marks
