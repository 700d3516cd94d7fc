"""The one protocol that every kind of reviewer follows, so that the runner knows no kind."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from mutationlab.batch import Batch
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, ReviewRecord
from mutationlab.system.progress import Progress


@dataclass(frozen=True)
class Surroundings:
    """Where the calls are about to be made."""

    run: Path
    batches: Sequence[str]
    secrets: Sequence[Path]  # What a sandbox must hide besides the run.
    sources: Sequence[Path]  # Places in the user's project, as far as the command knows them.
    journal: str  # The name of the journal's file, which only one process can write.
    progress: Progress


class ReviewerBackend(Protocol):
    """It makes the calls of one reviewer. It can be pickled, and a call needs no run folder."""

    kind: str  # As the journal names it.
    is_free: bool = False  # Its calls count against no cap.
    is_billed: bool = False  # Every answer costs money, whether it says how much or not.
    is_quick: bool = False  # A lost review is made again faster than the disk could sync it.
    reads_project_settings: bool = False  # As a linter does, which then needs `--context`.
    takes_turns: bool = False  # Its calls must not overlap, whatever `--jobs` says.
    runs_in_process: bool = False  # With one call at a time, it must stay on the main thread.
    can_revise: bool = False  # Its finished reviews may change, as `is_outdated` tells.

    def identity(self) -> Mapping[str, object]:
        """What it is, apart from its options. One name always stands for the same."""

    def call(self, shown: BatchBytes, settings: JournalSettings) -> ReviewRecord:
        """Review one batch. It raises MutationLabError only if no other call can work."""

    def code(self) -> str | None:
        """A hash of the user's own code in it."""
        return None

    def inputs(self) -> Mapping[str, str]:
        """By name, a hash of each file or value of the user's that it reads."""
        return {}

    def server(self) -> str | None:
        """A hash of the address that it calls, where its identity does not give that."""
        return None

    def input_of(self, shown: BatchBytes) -> str:
        """Equal for two batches that look the same to it, in whichever run."""
        return f"{shown.hashes().digest} {shown.batch().sources}"

    def check_credentials(self) -> None:
        """Raise if this machine lacks what a call needs. Workers and dry runs skip this."""
        return

    def prepared(self, surroundings: Surroundings) -> Self:
        """Set up what depends on the run, before the first call."""
        return self

    def for_turn(self, batch: str, repeat: int) -> Self | None:
        """The caller of this one review. None if it is not to be had yet, which is no error."""
        return self

    def is_outdated(self, record: ReviewRecord) -> bool:
        """Whether the reviewer has changed or withdrawn this saved review."""
        return False

    def with_instructions(self, instructions: str) -> Self:
        return self

    def prompt_for(self, batch: Batch) -> str | None:
        """The text that a call would send."""
        return None

    def destination(self) -> str | None:
        """The repository that a call pushes to."""
        return None

    def pushed_paths(self, shown: BatchBytes) -> Collection[str]:
        """The files that a call would push there."""
        return ()

    def longest_answer(self) -> int | None:
        """In tokens, where there is a cap."""
        return None
