"""One reviewer's saved reviews, over its journal and those of its shards."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.llm.calls import Usage
from mutationlab.reviewers import identity
from mutationlab.reviewers.replies import reread
from mutationlab.store.journal import Journal, JournalSettings, Record, open_journal


def open_all(paths: Sequence[Path], seal: str) -> list[Journal]:
    journals = [journal for path in paths if (journal := open_journal(path, seal))]
    for journal in journals[1:]:
        if identity.differences(journal.reviewer, journals[0].reviewer):
            raise MutationLabError(
                f"{journal.path}: its reviewer differs from that of {journals[0].path.name}, "
                "so the two cannot be scored as one; move one of them away"
            )
    return journals


def records_of(
    journal: Journal, settings: JournalSettings, paths_of: Callable[[str], Collection[str]]
) -> Iterator[Record]:
    """Every call, in order, with its reply read afresh and then let go."""
    for record in journal.records():
        if record.raw is None:
            yield record
        else:
            yield replace(reread(record, settings, paths_of(record.batch)), raw=None, stderr="")


def cost_of(usage: Usage, settings: JournalSettings) -> float | None:
    """In dollars: what the reply says, or else its tokens at the user's prices."""
    if usage.cost is not None or settings.price_in is None or usage.input_tokens is None:
        return usage.cost
    output = (usage.output_tokens or 0) * (settings.price_out or 0)
    return (usage.input_tokens * settings.price_in + output) / 1e6
