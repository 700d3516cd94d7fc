"""What an author is asked for, what it hands in, and the protocol of every kind of author."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from mutationlab.llm.calls import Usage
from mutationlab.store.batches import Files


@dataclass(frozen=True)
class Rejection:
    """Why an attempt gave no plant."""

    reason: str
    output: str = ""  # The witness's.
    handed_in: str = ""


@dataclass(frozen=True)
class Attempt:
    """One call, for one plant in one file."""

    path: str
    visit: int  # How often this file's turn has come before.
    neighbours: Sequence[str]
    taken: Sequence[str] = ()  # The stories of the plants that the file has already.
    rejection: Rejection | None = None  # Only a second try has one.

    @property
    def name(self) -> str:
        return f"{self.path}#{self.visit + 1}{' again' if self.rejection else ''}"


@dataclass(frozen=True)
class Handover:
    """What a call gave: the files of each plant's folder, by a name for it."""

    folders: Mapping[str, Files] = field(default_factory=dict)
    text: str = ""  # What it wrote, to show it again if it is rejected.
    problem: str | None = None  # Why there is no folder.
    usage: Usage = field(default_factory=Usage)


class Author(Protocol):
    @property
    def name(self) -> str:
        """As plant.toml records it."""

    def check_credentials(self) -> None: ...

    def prompt_for(self, attempt: Attempt) -> str: ...

    def write(self, attempt: Attempt) -> Handover:
        """Raises CallFailed if this call gave no answer, and MutationLabError if none can."""
