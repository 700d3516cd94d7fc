"""The one protocol that every kind of reviewer follows, so that the runner knows no kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from mutationlab.batch import Batch
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, Record


@dataclass(frozen=True)
class Surroundings:
    """Where the calls are about to be made."""

    run: Path
    batches: Sequence[str]
    secrets: Sequence[Path]  # What a sandbox must hide besides the run.


class Caller(Protocol):
    """It makes the calls of one reviewer. It can be pickled, and a call needs no run folder."""

    kind: str  # As the journal names it.
    is_free: bool = False  # Its calls count against no cap.
    is_billed: bool = False  # Every answer costs money, whether it says how much or not.
    is_quick: bool = False  # A lost review is made again faster than the disk could sync it.
    reads_project_settings: bool = False  # As a linter does, which then needs `--context`.

    def identity(self) -> Mapping[str, object]:
        """What it is, apart from its options. One name always stands for the same."""

    def call(self, shown: BatchBytes, settings: JournalSettings) -> Record:
        """Review one batch. It raises MutationLabError only if no other call can work."""

    def code(self) -> str | None:
        """A hash of the user's own code in it."""
        return None

    def inputs(self) -> Mapping[str, str]:
        """By name, a hash of each file or value of the user's that it reads."""
        return {}

    def check_credentials(self) -> None:
        """Raise if this machine lacks what a call needs. Workers and dry runs skip this."""
        return

    def prepared(self, surroundings: Surroundings) -> Self:
        """Set up what depends on the run, before the first call."""
        return self

    def with_instructions(self, instructions: str) -> Self:
        return self

    def prompt_for(self, batch: Batch) -> str | None:
        """The text that a call would send."""
        return None

    def longest_answer(self) -> int | None:
        """In tokens, where there is a cap."""
        return None
