"""One call of one reviewer. It needs no run folder, so any worker can make it."""

import re
from dataclasses import dataclass, field, replace
from uuid import uuid4

from mutationlab.errors import MutationLabError
from mutationlab.llm.faults import hopeless
from mutationlab.reviewers.command import Command
from mutationlab.reviewers.model import ModelReviewer
from mutationlab.reviewers.python import InProcess
from mutationlab.reviewers.replies import reread
from mutationlab.runner.workspace import edits_in, laid_out
from mutationlab.store.batches import Parcel
from mutationlab.store.journal import Record, Settings


@dataclass(frozen=True)
class Call:
    caller: InProcess | ModelReviewer | Command
    settings: Settings
    batch: str
    repeat: int
    parcel: Parcel
    # Dask would take two equal tasks for one, and answer the second from its cache.
    unique: int = field(default_factory=lambda: uuid4().int)


def make(call: Call) -> Record | MutationLabError:
    """A reason to stop is returned and not raised, so that the calls in flight are still kept."""
    caller, parcel, edited = call.caller, call.parcel, dict[str, range]()
    try:
        if isinstance(caller, Command):
            with laid_out(parcel, caller.uncommitted) as workspace:
                record = caller.call(parcel.batch(), workspace)
                edited = edits_in(workspace, parcel)
        else:
            record = caller.call(parcel.batch())
    except MutationLabError as error:
        return error
    record = reread(record, call.settings, parcel.files)
    if reason := _no_call_can_work(record):
        return MutationLabError(f"{reason} ({record.error})")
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
        input=parcel.listing().digest,
    )


def _no_call_can_work(record: Record) -> str | None:
    if record.error is None or record.exit is None:
        return None
    if record.exit == 127 and re.search("not found|No such file", record.stderr):
        return "a program is missing"
    if record.stderr.startswith("bwrap: "):
        return "the command cannot start in the sandbox; --sandbox-allow PATH shows it more"
    return hopeless(record.error) if "the agent failed" in record.error[:40] else None
