"""Where a reviewer stands in a run: what its journals hold, and what is left to do."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from mutationlab.errors import MutationLabError
from mutationlab.options import OnResume, ReviewerOptions
from mutationlab.reviewers import identity, saved
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.reviewers.spec import NamedReviewer
from mutationlab.store.batches import BatchReader
from mutationlab.store.journal import (
    Journal,
    JournalSettings,
    Shard,
    journal_digest,
    journal_path,
    journal_paths,
    shard_of,
)
from mutationlab.store.manifest import Manifest, Rounds
from mutationlab.system import jsonl
from mutationlab.system.files import canonical, write_atomic
from mutationlab.system.jsonl import Appender
from mutationlab.system.progress import Progress
from mutationlab.system.words import count


class ReviewId(NamedTuple):
    """One review to make."""

    batch: str
    repeat: int


@dataclass(frozen=True)
class Schedule:
    rounds: Rounds
    shard: Shard | None = None  # Whose journal the reviews go to.

    def turns(self, repeats: int) -> Iterator[ReviewId]:
        """Each round in order, with all its repeats."""
        for batches in self.rounds:
            yield from (ReviewId(batch, repeat) for repeat in range(repeats) for batch in batches)

    @cached_property
    def round_of(self) -> dict[str, int]:
        return {batch: number for number, batches in enumerate(self.rounds) for batch in batches}


def schedule_for(manifest: Manifest, rounds: Rounds, shard: Shard | None) -> Schedule:
    """A shard has its share of every round, so shards that stop early have reached alike."""
    index, total = shard or (1, 1)
    share = set(manifest.batches[index - 1 :: total])
    return Schedule(tuple(tuple(filter(share.__contains__, each)) for each in rounds), shard)


def check_name(run: Path, name: str) -> None:
    for other in journal_paths(run):
        if other != name and other.lower() == name.lower():
            raise MutationLabError(
                f"{run}: has a reviewer {other}, and {name} differs only in case"
            )


def outdated_by_a_fresh_start(run: Path, name: str, shard: Shard | None) -> list[Path]:
    """All the reviewer's journals, but for the other shards of this split: they may be at work."""

    def is_sibling(other: Shard | None) -> bool:
        return bool(shard and other and other != shard and other[1] == shard[1])

    return [path for path in journal_paths(run).get(name, []) if not is_sibling(shard_of(path))]


def set_aside(path: Path, name: str, progress: Progress) -> str:
    """Rename a journal, and return its hash."""
    with Appender(path):  # Refuses while another process writes it.
        target = _spare_name(path)
    path.rename(target)
    progress.note(f"{name}: its old reviews are kept in {target}")
    return journal_digest(target)


def revised_batches(backend: ReviewerBackend, journal: Journal) -> set[str]:
    if not backend.can_revise:
        return set()
    return {record.batch for record in journal.records() if backend.is_outdated(record)}


def drop_revised(backend: ReviewerBackend, journal: Journal, progress: Progress) -> None:
    """A batch's first good review counts, so a revised one must leave the journal."""
    revised = revised_batches(backend, journal)
    if not revised:
        return
    path = journal.path
    with Appender(path):  # Refuses while another process writes it.
        copy = _spare_name(path)
        write_atomic(copy, path.read_bytes())
        kept = [fields for _, fields in jsonl.read(path) if fields.get("batch") not in revised]
    write_atomic(path, b"".join(canonical(fields) + b"\n" for fields in kept))
    progress.note(
        f"{journal.name}: {count(len(revised), 'review')} changed or withdrawn; "
        f"the earlier journal is kept in {copy}"
    )


def _spare_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.old{n}") for n in itertools.count(1))
    return next(name for name in names if not name.exists())


@contextlib.contextmanager
def locked(run: Path, name: str, shard: Shard | None) -> Iterator[Appender]:
    """If nothing is written, it leaves no file."""
    path = journal_path(run, name, shard)
    out = Appender(path)
    try:
        with out:
            yield out
    finally:
        with contextlib.suppress(OSError):
            if not path.stat().st_size:
                path.unlink()


REMEMBERED = [
    option.name for option in ReviewerOptions.declared() if option.on_resume is OnResume.REMEMBERED
]
_AFRESH = "give it another name, or add --fresh (fresh=True) to set its old reviews aside"


@dataclass(frozen=True)
class ResumePoint:
    reviewer: NamedReviewer
    settings: JournalSettings
    own: Journal | None  # The journal that this process appends to, if it has begun.
    waiting: Sequence[ReviewId]  # In the schedule's order, but for those that are deferred.
    failed: frozenset[ReviewId]
    deferred: frozenset[ReviewId]  # They come last.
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
    finished, failed = _made(reviewer.backend, journals, settings, reader)
    turns = list(schedule.turns(settings.repeats))
    # What has failed may fail again, so it comes last. But a stopping rule needs whole rounds.
    deferred = frozenset() if until_settled else failed
    waiting = sorted((turn for turn in turns if turn not in finished), key=deferred.__contains__)
    if waiting and settings.server != reviewer.backend.server():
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
    if reviewer.options.prompt is None and journal.settings.default_prompt:
        reviewer = reviewer.with_instructions(journal.reviewer.get("prompt", ""))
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
    first = JournalSettings(default_prompt=options.prompt is None, server=reviewer.backend.server())
    return replace(
        earlier.settings if earlier else first,
        **{name: value for name, value in given.items() if value is not None},
        code=reviewer.backend.code(),
        inputs=reviewer.backend.inputs(),
    )


def _made(
    backend: ReviewerBackend,
    journals: Sequence[Journal],
    settings: JournalSettings,
    reader: BatchReader,
) -> tuple[frozenset[ReviewId], frozenset[ReviewId]]:
    """The reviews that are finished, and those that have only ever failed.

    A review is neither if its batch has changed since, or if the reviewer has revised it.
    """

    read = lru_cache(maxsize=1)(reader.read)
    finished, failed = set[ReviewId](), set[ReviewId]()
    for journal in journals:
        revised = revised_batches(backend, journal)
        for record in saved.records_of(journal, settings, lambda batch: read(batch).files):
            if record.batch not in revised and record.input == read(record.batch).hashes().digest:
                turns = finished if record.error is None else failed
                turns.add(ReviewId(record.batch, record.repeat))
    return frozenset(finished), frozenset(failed - finished)
