"""One call of one reviewer. It needs no run folder, so any worker can make it."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from uuid import uuid4

from mutationlab.errors import MutationLabError
from mutationlab.reviewers.caller import Caller
from mutationlab.runner.schedule import Turn
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, Record


@dataclass(frozen=True)
class Call:
    reviewer: str
    caller: Caller
    settings: JournalSettings
    turn: Turn
    shown: BatchBytes
    # Dask would take two equal tasks for one, and answer the second from its cache.
    unique: int = field(default_factory=lambda: uuid4().int)


def make(call: Call) -> Record | MutationLabError:
    """A reason to stop is returned and not raised, so that the calls in flight are still kept."""
    try:
        record = call.caller.call(call.shown, call.settings)
    except MutationLabError as error:
        return error
    if record.hopeless:
        return MutationLabError(f"{record.hopeless} ({record.error})")
    if not call.caller.is_free:  # The bundled reviewers' journals are the same every time.
        record = replace(record, time=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
    batch, repeat = call.turn
    return replace(record, batch=batch, repeat=repeat, input=call.shown.hashes().digest)
