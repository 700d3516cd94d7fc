"""Messages and progress, on standard error."""

import sys
import time

from mutationlab.reports.text import escape_controls
from mutationlab.system.words import Progress, count


def warn(text: str) -> None:
    erase = "\r\x1b[K" if _redraws() else ""
    print(erase + escape_controls(text), file=sys.stderr, flush=True)


def _redraws() -> bool:
    return sys.stderr.isatty() and sys.platform != "win32"


class Console(Progress):
    """Redraws one line on a terminal, and prints a line now and then to a log."""

    def __init__(self) -> None:
        self._label = ""
        self._first = 0
        self._started = self._next = 0.0
        self._shown = False

    def note(self, text: str) -> None:
        warn(text)

    def step(self, label: str, done: int, total: int, errors: int | None = None) -> None:
        now = time.monotonic()
        if label != self._label:
            self._label, self._first, self._shown = label, done, False
            self._started, self._next = now, now + 1
        ended = done >= total
        if now < self._next and not (ended and self._shown):
            return
        line = f"{label}: {done:,}/{total:,}"
        if errors is not None:
            line += f", {count(errors, 'error')}"
        if not ended and done > self._first:
            left = round((now - self._started) / (done - self._first) * (total - done))
            line += f", {left // 60}:{left % 60:02} left"
        self._shown, self._next = not ended, now + (0.1 if _redraws() else 10)
        if _redraws() and not ended:
            print(f"\r\x1b[K{escape_controls(line)}", end="", file=sys.stderr, flush=True)
        else:
            warn(line)
