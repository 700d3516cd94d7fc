"""Every paid step of every try. A try that was cut short is replayed from here, for nothing."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.llm.budget import Meter
from mutationlab.store.manifest import FORMAT, check_format
from mutationlab.system import jsonl


class Journal:
    """One author's part of the file."""

    def __init__(self, path: Path, author: str, log: jsonl.Appender | None = None) -> None:
        self._author, self._log, self._lock = author, log, threading.Lock()
        self.results: dict[tuple[str, str], Any] = {}  # By try and step.
        self.tokens: Counter[str] = Counter()  # By try.
        for number, line in jsonl.read(path) if path.exists() else ():
            check_format(path, line)
            try:
                if line["author"] == author and "step" in line:
                    self._take_in(line)
            except (KeyError, TypeError):
                raise MutationLabError(f"{path}:{number}: damaged line; remove it") from None

    def add(self, attempt: str, step: str, result: Any, tokens: int = 0) -> None:
        assert self._log
        line = {"format": FORMAT, "author": self._author, "attempt": attempt, "step": step}
        line |= {"result": result, "tokens": tokens}
        with self._lock:
            self._log.append(line)
            self._take_in(line)

    def _take_in(self, line: dict[str, Any]) -> None:
        self.results[line["attempt"], line["step"]] = line["result"]
        self.tokens[line["attempt"]] += line["tokens"]


@dataclass(frozen=True)
class Attempt:
    """One try, which is one call of the budget."""

    name: str
    journal: Journal
    meter: Meter

    def once(self, step: str, work: Callable[[], Any]) -> Any:
        """The step's result, which JSON must be able to hold."""
        if (self.name, step) not in self.journal.results:
            before = self._tokens()
            result = work()
            self.journal.add(self.name, step, result, self._tokens() - before)
        return self.journal.results[self.name, step]

    def _tokens(self) -> int:
        return (self.meter.usage.input_tokens or 0) + (self.meter.usage.output_tokens or 0)
