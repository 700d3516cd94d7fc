"""One call of one reviewer. It needs no run folder, so any worker can make it."""

from dataclasses import dataclass, field, replace
from uuid import uuid4

from mutationlab.errors import MutationLabError
from mutationlab.reviewers.command import Command
from mutationlab.reviewers.model import ModelReviewer
from mutationlab.reviewers.python import InProcess
from mutationlab.reviewers.replies import reread
from mutationlab.reviewers.workspace import edits_in, laid_out
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, Record


@dataclass(frozen=True)
class Call:
    caller: InProcess | ModelReviewer | Command
    settings: JournalSettings
    batch: str
    repeat: int
    shown: BatchBytes
    # Dask would take two equal tasks for one, and answer the second from its cache.
    unique: int = field(default_factory=lambda: uuid4().int)


def make(call: Call) -> Record | MutationLabError:
    """A reason to stop is returned and not raised, so that the calls in flight are still kept."""
    caller, shown, edited = call.caller, call.shown, dict[str, range]()
    try:
        if isinstance(caller, Command):
            with laid_out(shown, caller.uncommitted) as workspace:
                record = caller.call(shown.batch(), workspace)
                edited = edits_in(workspace, shown)
        else:
            record = caller.call(shown.batch())
    except MutationLabError as error:
        return error
    record = reread(record, call.settings, shown.files)
    if record.hopeless:
        return MutationLabError(f"{record.hopeless} ({record.error})")
    # Linters fix first and report after. An agent, which names no rule, reports on what it read.
    for mark in (mark for mark in record.findings or () if mark.rule):
        if any(mark.path.replace("\\", "/").endswith(p) and mark.line in edited[p] for p in edited):
            problem = "it edited the batch, which moved its lines; turn its fixes off (--no-fix)"
            record = replace(record, findings=None, error=problem, aborted=True)
    return replace(
        record,
        edited=bool(edited),
        batch=call.batch,
        repeat=call.repeat,
        input=shown.listing().digest,
    )
