"""Notice that a reviewer's calls all fail in the same way, so that the rest are not paid for."""

import re
from dataclasses import dataclass

from mutationlab.store.journal import Record

_TO_STOP_AT_FIRST = 6
_TO_STOP_LATER = 20  # Once a call has worked, a few failures in a row may be the batches' own.
_COMPARED = 40  # Characters. Further on, an error quotes its own batch or reply.


@dataclass
class FailureWatch:
    failures: int = 0  # In a row, and all of one kind.
    error: str = ""  # The last of them.
    _kind: object = None
    _calls: int = 0

    def see(self, record: Record) -> None:
        self._calls += 1
        if record.error is None:
            self.failures = 0
            return
        kind = (record.exit, record.truncated, re.sub(r"\d+", "0", record.error)[:_COMPARED])
        self.failures = self.failures + 1 if kind == self._kind else 1
        self.error, self._kind = record.error, kind

    @property
    def is_futile(self) -> bool:
        is_every_call = self.failures == self._calls
        return self.failures >= (_TO_STOP_AT_FIRST if is_every_call else _TO_STOP_LATER)
