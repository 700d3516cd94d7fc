"""What is known of a reply besides its text."""

from collections.abc import Mapping
from dataclasses import dataclass

from mutationlab.reviewers.replies.places import BatchNames


@dataclass(frozen=True)
class ReplyContext:
    wanted: str  # The name of a format, or "auto".
    names: BatchNames
    sources: Mapping[str, bytes]
    exit: int | None  # None when the words are a model's, also inside an agent's envelope.
    truncated: bool

    @property
    def takes_text(self) -> bool:
        return self.wanted in ("auto", "text")
