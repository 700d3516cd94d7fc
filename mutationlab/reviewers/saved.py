"""One reviewer's saved reviews, over its journal and those of its shards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.replies.parse import parse_reply
from mutationlab.reviewers import identity
from mutationlab.store.batches import Files
from mutationlab.store.journal import (
    Journal,
    JournalSettings,
    ReviewRecord,
    journal_digest,
    open_journal,
)

_KEPT_REASONING = 30_000  # Characters of each review, which is more than a report shows.


def open_all(paths: Sequence[Path], seal: str) -> list[Journal]:
    """A journal that a fresh start has replaced is left out, though a copy of it is still here."""
    journals = [journal for path in paths if (journal := open_journal(path, seal))]
    journals = [each for each in journals if not is_replaced(each, journals)]
    for journal in journals[1:]:
        if identity.differences(journal.reviewer, journals[0].reviewer):
            raise MutationLabError(
                f"{journal.path}: its reviewer differs from that of {journals[0].path.name}, "
                "so the two cannot be scored as one; move one of them away"
            )
    return journals


def is_replaced(journal: Journal, journals: Sequence[Journal]) -> bool:
    others = (each for each in journals if each is not journal)
    replaced = {digest for each in others for digest in each.settings.replaces}
    return bool(replaced) and journal_digest(journal.path) in replaced


def records_of(
    journal: Journal, settings: JournalSettings, files_of: Callable[[str], Files]
) -> Iterator[ReviewRecord]:
    """Every call, in order, without its raw reply."""
    for record in whole_records_of(journal, settings, files_of):
        yield replace(record, raw=None, stderr="", reasoning=record.reasoning[:_KEPT_REASONING])


def whole_records_of(
    journal: Journal, settings: JournalSettings, files_of: Callable[[str], Files]
) -> Iterator[ReviewRecord]:
    """A finished review keeps its findings, unless a changed setting bears on its reply.

    So a new parser changes no figure. It only gets a try at the reviews that are still errors.
    """
    review_of = attrgetter("batch", "repeat", "input")
    way_to_read = attrgetter("reply_format", "clean_pattern", "bot")
    finished = {review_of(each) for each in journal.records() if each.error is None}
    for record, then in journal.records_with_settings():
        is_finished = review_of(record) in finished
        if record.raw is None or (is_finished and way_to_read(then) == way_to_read(settings)):
            yield record
            continue
        files = files_of(record.batch)
        read = parse_reply(record, settings, files)
        stands = is_finished and read.findings == parse_reply(record, then, files).findings
        yield record if stands else read
