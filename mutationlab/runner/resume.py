"""Where a reviewer stands in a run: what its journals hold, and what is left to do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from mutationlab.errors import MutationLabError
from mutationlab.options import ReviewerOptions
from mutationlab.reviewers import identity, saved
from mutationlab.reviewers.caller import Caller
from mutationlab.reviewers.spec import NamedReviewer
from mutationlab.runner.journals import revised_batches
from mutationlab.runner.schedule import Schedule, Turn
from mutationlab.store.batches import BatchReader
from mutationlab.store.journal import Journal, JournalSettings
from mutationlab.system.declare import OnResume
from mutationlab.system.progress import Progress

REMEMBERED = [
    option.name for option in ReviewerOptions.declared() if option.on_resume is OnResume.REMEMBERED
]
_AFRESH = "give it another name, or add --fresh (fresh=True) to set its old reviews aside"


@dataclass(frozen=True)
class ResumePoint:
    reviewer: NamedReviewer
    settings: JournalSettings
    own: Journal | None  # The journal that this process appends to, if it has begun.
    waiting: Sequence[Turn]  # In the schedule's order, but for those that are deferred.
    failed: frozenset[Turn]
    deferred: frozenset[Turn]  # They come last.
    kept: int  # How many of the schedule's reviews were finished before.

    @property
    def total(self) -> int:
        return self.kept + len(self.waiting)


def resume_point(
    reviewer: NamedReviewer,
    journals: Sequence[Journal],
    schedule: Schedule,
    reader: BatchReader,
    until_settled: bool,
    progress: Progress,
) -> ResumePoint:
    """It writes nothing. Raises when the name stands for another reviewer than before."""
    own = next((journal for journal in journals if journal.shard == schedule.shard), None)
    earlier = own or next(iter(journals), None)
    if earlier:
        reviewer = _same_reviewer(reviewer, earlier)
    settings = _settings(reviewer, earlier)
    finished, failed = _made(reviewer.caller, journals, settings, reader)
    turns = list(schedule.turns(settings.repeats))
    # What has failed may fail again, so it comes last. But a stopping rule needs whole rounds.
    deferred = frozenset() if until_settled else failed
    waiting = sorted((turn for turn in turns if turn not in finished), key=deferred.__contains__)
    if waiting and settings.server != reviewer.caller.server():
        settings = replace(settings, server=None)
    if until_settled and waiting:
        settings = replace(settings, watched=True)
    if earlier and finished and settings.has_code_of(earlier.settings):
        # What the journal has learned of its inputs holds. One that predates them learns now.
        if earlier.settings.inputs is not None or not waiting:
            settings = replace(settings, inputs=earlier.settings.inputs)
    elif earlier and finished:
        _allow_a_repair(reviewer.name, earlier, settings, has_failures=bool(failed))
        settings = replace(settings, mixed=True)
        progress.note(
            f"{reviewer.name}: its code has changed, and the {len(finished):,} finished reviews "
            "are the old code's; add --fresh to make them again"
        )
    kept = len(turns) - len(waiting)
    return ResumePoint(reviewer, settings, own, waiting, failed, deferred, kept)


def _same_reviewer(reviewer: NamedReviewer, journal: Journal) -> NamedReviewer:
    """The reviewer as the journal began with it. An upgrade may have changed the default prompt."""
    if reviewer.options.prompt is None and (prompt := identity.default_prompt_of(journal)):
        reviewer = reviewer.with_instructions(prompt)
    if changed := identity.differences(journal.reviewer, reviewer.identity):
        raise MutationLabError(
            f"{journal.path}: {reviewer.name} has another {' and '.join(changed)} now; {_AFRESH}"
        )
    return reviewer


def _allow_a_repair(name: str, journal: Journal, now: JournalSettings, has_failures: bool) -> None:
    """With errors left, an edit is most likely their repair. With none, it is a new reviewer."""
    if not has_failures:
        changed = now.changed_inputs(journal.settings)
        which = f" ({', '.join(changed[:3])})" if changed else ""
        raise MutationLabError(
            f"{journal.path}: {name}'s code or settings changed{which}; {_AFRESH}"
        )


def _settings(reviewer: NamedReviewer, earlier: Journal | None) -> JournalSettings:
    options = reviewer.options
    given = {name: getattr(options, name) for name in REMEMBERED}
    first = JournalSettings(default_prompt=options.prompt is None, server=reviewer.caller.server())
    return replace(
        earlier.settings if earlier else first,
        **{name: value for name, value in given.items() if value is not None},
        code=reviewer.caller.code(),
        inputs=reviewer.caller.inputs(),
    )


def _made(
    caller: Caller, journals: Sequence[Journal], settings: JournalSettings, reader: BatchReader
) -> tuple[frozenset[Turn], frozenset[Turn]]:
    """The reviews that are finished, and those that have only ever failed.

    A review is neither if its batch has changed since, or if the reviewer has revised it.
    """

    read = lru_cache(maxsize=1)(reader.read)
    finished, failed = set[Turn](), set[Turn]()
    for journal in journals:
        revised = revised_batches(caller, journal)
        for record in saved.records_of(journal, settings, lambda batch: read(batch).files):
            if record.batch not in revised and record.input == read(record.batch).hashes().digest:
                turns = finished if record.error is None else failed
                turns.add(Turn(record.batch, record.repeat))
    return frozenset(finished), frozenset(failed - finished)
