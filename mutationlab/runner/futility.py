"""Notice that every call of a reviewer fails in the same way, so that the rest are not paid for."""

import re
from dataclasses import dataclass, field

from mutationlab.store.journal import Record

FAILURES_TO_STOP = 6
_COMPARED = 40  # Characters. Further on, an error quotes its own batch or reply.


@dataclass
class FailureWatch:
    failures: int = 0
    _kinds: set[object] = field(default_factory=set)
    _any_worked: bool = False

    def see(self, record: Record) -> None:
        if record.error is None:
            self._any_worked = True
        else:
            self.failures += 1
            start = re.sub(r"\d+", "0", record.error)[:_COMPARED]
            self._kinds.add((record.exit, record.truncated, start))

    @property
    def is_futile(self) -> bool:
        return not self._any_worked and self.failures >= FAILURES_TO_STOP and len(self._kinds) == 1
