"""The folder of `rank`: what it has cost, and runs that grow without losing a review.

A larger run is planted and reviewed in `.next/`, and only then takes the smaller one's place. So
the folder's own runs are complete whenever the money ends or the command is killed.
"""

import shutil
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.llm.budget import Budget
from mutationlab.store import rulings
from mutationlab.store.journal import CODE, journal_paths, open_journal
from mutationlab.store.judgments import JUDGMENTS
from mutationlab.store.key import Secret
from mutationlab.store.manifest import (
    FORMAT,
    MANIFEST,
    check_format,
    mark,
    read_manifest,
    read_stored,
)
from mutationlab.system import jsonl
from mutationlab.system.files import canonical, remove_tree, write_atomic


class Ledger:
    """Each request is entered as it ends, since a journal only hears of a whole review."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / ".ledger.jsonl"
        self.paying = ""  # The run that is being paid for.
        self._read()

    def _read(self) -> None:
        self.spent: Counter[str] = Counter()  # Dollars, by run.
        self.places: dict[str, Any] = {}  # By run, where its project is.
        self.ended: dict[str, Any] = {}  # By run, the request under which it could not grow.
        for number, line in jsonl.read(self.path) if self.path.exists() else ():
            check_format(self.path, line)
            try:
                self._take_in(line)
            except (KeyError, TypeError):
                raise MutationLabError(f"{self.path}:{number}: damaged line; remove it") from None

    @contextmanager
    def keeping(self, budget: Budget) -> Iterator[None]:
        """Hold the folder, and enter what the budget spends meanwhile."""
        with jsonl.Appender(self.path) as self._log:
            self._read()  # Afresh, since another command may have had the folder.
            budget.earlier, budget.keep = self.spent.total(), self._enter
            try:
                yield
            finally:
                budget.keep = None

    def _enter(self, total: float) -> None:
        if dollars := round(total - self.spent.total(), 9):
            self.add(self.paying, dollars=dollars)

    def add(self, run: str, **fields: Any) -> None:
        line = {"format": FORMAT, "run": run, **fields}
        self._log.append(line)
        self._take_in(line)

    def _take_in(self, line: dict[str, Any]) -> None:
        if "written_off" in line:  # It bought nothing, and must not raise the run's forecast.
            self.spent.update({"": self.spent.pop(line["run"], 0)})
        self.spent[line["run"]] += line.get("dollars", 0)
        for name, known in (("place", self.places), ("ended", self.ended)):
            if name in line:
                known[line["run"]] = line[name]


class GrowingRun:
    def __init__(self, folder: Path, name: str) -> None:
        self.name, self.path = name, folder / name
        self.next, self._old = folder / ".next" / name, folder / ".old" / name

    @property
    def has_begun(self) -> bool:
        return self.path.exists() or self._old.exists() or bool(_journals(self.next))

    @property
    def has_next(self) -> bool:
        return batches_in(self.next) > batches_in(self.path)

    def recover(self) -> None:
        """From a kill. A next run that nobody has begun to review is free to plant again."""
        if self._old.exists() and not self.path.exists():
            self._old.rename(self.path)
        remove_tree(self._old)
        if self.next.exists() and not _journals(self.next):
            self.clear_next()

    @property
    def secret(self) -> Secret | None:
        if not self.path.exists():
            return None
        return Secret(bytes.fromhex(read_stored(self.path / "plan.json")["secret"]))

    def clear_next(self) -> None:
        """Of all but the judge's answers, which are paid for even if no run came of them."""
        (self.next / MANIFEST).unlink(missing_ok=True)
        for each in self.next.glob("*"):
            if each.is_dir():
                remove_tree(each)
            elif each.name != JUDGMENTS:
                each.unlink()
        mark(self.next)
        self._carry_judgments()

    def carry(self, reviewers: Container[str], watched: bool) -> None:
        """Give the next run all that this one has. `watched` is as in a journal's settings."""
        self._carry_judgments()
        for name, paths in journal_paths(self.next).items():
            for path in paths if name not in reviewers else ():  # It would never finish.
                path.replace(path.with_name(f"{path.name}.old"))
        had, seal = batches_in(self.path), read_manifest(self.next).seal
        for name in {path.name for run in (self.path, self.next) for path in _journals(run)}:
            old, new = (_lines(run / "reviews" / name) for run in (self.path, self.next))
            if old:
                is_same = _who(self.path, name) == _who(self.next, name)
                made = (line for line in new if is_same and "batch" in line)
                new = [*old, *(line for line in made if line["batch"] not in had)]
            for line in new:
                line.update({"seal": seal} if "seal" in line else {})
                if "settings" in line:
                    line["settings"].pop("settled_after", None)
                    line["settings"].update({"watched": True} if watched else {})
            _write_lines(self.next / "reviews" / name, new)
        for kept in (*self.path.glob(rulings.NAME), *self.path.glob("reviews/*.old*")):
            shutil.copy(kept, self.next / kept.relative_to(self.path))

    def _carry_judgments(self) -> None:
        old, new = (_lines(run / JUDGMENTS) for run in (self.path, self.next))
        known = set(map(canonical, old))
        if old:
            own = (line for line in new if canonical(line) not in known)
            _write_lines(self.next / JUDGMENTS, [*old, *own])

    def publish(self) -> None:
        if self.path.exists():
            self._old.parent.mkdir(exist_ok=True)
            self.path.rename(self._old)
        self.next.rename(self.path)
        remove_tree(self._old)


def batches_in(run: Path) -> set[str]:
    return set(read_manifest(run).batches) if (run / MANIFEST).exists() else set()


def _journals(run: Path) -> list[Path]:
    return [path for paths in journal_paths(run).values() for path in paths]


def _who(run: Path, name: str) -> object:
    """What `--fresh` may have changed under one name."""
    path = run / "reviews" / name
    journal = path.exists() and open_journal(path, read_manifest(run).seal)
    return journal and (journal.reviewer, journal.settings.inputs.get(CODE))


def _lines(path: Path) -> list[dict[str, Any]]:
    return [line for _, line in jsonl.read(path)] if path.exists() else []


def _write_lines(path: Path, lines: list[dict[str, Any]]) -> None:
    write_atomic(path, b"".join(canonical(line) + b"\n" for line in lines))
