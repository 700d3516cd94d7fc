"""The one protocol that every kind of reviewer follows, so that the scheduler knows no kind.

To add a kind, subclass `ReviewerBackend` in a file of this folder, give it `kind`, `identity` and
`call`, and add its prefix to `spec._open_backend`. `model.py` is a short example.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, Self, TypeVar

from mutationlab.batch import Batch
from mutationlab.errors import MutationLabError
from mutationlab.llm.budget import Meter, OverBudget
from mutationlab.llm.messages import CallFailed, Usage
from mutationlab.options import ReviewerOptions
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, ReviewRecord
from mutationlab.system.words import Progress


class ReviewerBackend(Protocol):
    """It makes the calls of one reviewer. It can be pickled, and a call needs no run folder."""

    kind: str  # As the journal names it.
    is_free: bool = False  # Its calls count against no cap.
    is_metered: bool = False  # It tells its meter of each request, so an empty meter is no cost.
    is_quick: bool = False  # A lost review is made again faster than the disk could sync it.
    reads_project_settings: bool = False  # As a linter does, which then needs `--context`.
    is_serial: bool = False  # Its calls must not overlap, whatever `--jobs` says.
    runs_in_process: bool = False  # With one call at a time, it must stay on the main thread.
    can_revise: bool = False  # Its finished reviews may change, as `is_outdated` tells.

    def identity(self) -> Mapping[str, object]:
        """What it is, apart from its options. One name always stands for the same."""

    def call(self, shown: BatchBytes, settings: JournalSettings) -> ReviewRecord:
        """Review one batch. It may raise CallFailed, or MutationLabError if no call can work."""

    def inputs(self) -> Mapping[str, str]:
        """By name, a hash of each program, file or value of the user's that it depends on."""
        return {}

    def server(self) -> str | None:
        """A hash of the address that it calls, where its identity does not give that."""
        return None

    def input_of(self, shown: BatchBytes) -> str:
        """Equal for two batches that look the same to it, in whichever run."""
        return f"{shown.hashes().digest} {shown.batch().sources} {shown.abridged}"

    def check_credentials(self) -> None:
        """Raise if this machine lacks what a call needs. Workers and dry runs skip this."""
        return

    def prepared(
        self, run: Path, journal: str, private: Sequence[Path], progress: Progress
    ) -> Self:
        """Set up what depends on the run, before the first call.

        `journal` is its journal's file name. `private` are the places that would give the answers
        away, besides the run: the user's project, a key kept elsewhere and a reused run.
        """
        return self

    def for_review(self, batch: str, repeat: int) -> Self | None:
        """The backend for this one review. None if it is not to be had yet, which is no error."""
        return self

    def metered(self, meter: Meter) -> Self:
        return self

    def costs_nothing(self) -> bool:
        """Whether it is known to be free, though its calls count against `--max-calls`."""
        return False

    def is_outdated(self, record: ReviewRecord) -> bool:
        """Whether the reviewer has changed or withdrawn this saved review."""
        return False

    def configured(self, options: ReviewerOptions, instructions: str) -> Self:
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

    def longest_loop(self) -> tuple[int, int]:
        """The most turns that a call takes, and the most tokens that they add to its prompt."""
        return 1, 0

    def longest_answer(self) -> int | None:
        """In tokens, where there is a cap."""
        return None


Backend = TypeVar("Backend", bound=ReviewerBackend)


def paid_call(
    backend: Backend, meter: Meter, call: Callable[[Backend], ReviewRecord]
) -> ReviewRecord:
    """A reason to stop is returned and not raised, so that the calls in flight are still kept."""
    try:
        record = call(backend.metered(meter))
        if record.fatal_reason:
            fault = f"{record.fatal_reason} ({record.error})"
            record = replace(record, fatal_reason=fault, cut_short=True)
    except CallFailed as error:
        record = ReviewRecord(error=str(error), aborted=True)
    except OverBudget as reason:
        record = ReviewRecord(error=str(reason), cut_short=True)
    except MutationLabError as error:
        record = ReviewRecord(error=str(error), fatal_reason=str(error), cut_short=True)
    if backend.is_metered:
        return replace(record, usage=meter.usage)
    if record.error and record.usage == Usage() and not (backend.is_free or record.cut_short):
        # An agent that timed out or crashed has still spent.
        return replace(record, usage=Usage(lost_requests=1))
    return record
