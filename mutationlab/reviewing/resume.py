"""From a reviewer's journals to its queue: what it has finished, and what is left to do."""

import contextlib
import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.llm.messages import estimate_tokens
from mutationlab.llm.prices import INPUT, LONGEST_PROMPT
from mutationlab.options import OnResume, ReviewerOptions, ReviewOptions
from mutationlab.reviewers import identity, saved
from mutationlab.reviewers.spec import NamedReviewer
from mutationlab.reviewing.scheduler import ReviewId, ReviewQueue, Tally
from mutationlab.store.batches import BatchBytes, BatchReader
from mutationlab.store.journal import (
    CODE,
    PROGRAM,
    Journal,
    JournalSettings,
    ReviewRecord,
    Shard,
    journal_digest,
    journal_path,
    journal_paths,
    open_journal,
    shard_of,
)
from mutationlab.store.manifest import Rounds
from mutationlab.system import jsonl
from mutationlab.system.files import canonical, write_atomic
from mutationlab.system.jsonl import Appender
from mutationlab.system.words import Progress, count

REMEMBERED = [
    option.name for option in ReviewerOptions.declared() if option.on_resume is OnResume.REMEMBERED
]
_AFRESH = "give it another name, or add --fresh (fresh=True) to set its old reviews aside"


def read_queue(
    reviewer: NamedReviewer,
    rounds: Rounds,
    reader: BatchReader,
    options: ReviewOptions,
    progress: Progress,
) -> ReviewQueue:
    """It writes nothing. Raises when the name stands for another reviewer than before."""
    paths = [] if options.fresh else journal_paths(reader.run).get(reviewer.name, [])
    journals = saved.open_all(paths, reader.manifest.seal)
    own = next((journal for journal in journals if journal.shard == options.shard), None)
    earlier = own or next(iter(journals), None)
    if reviewer.options.tools and not reader.has_context:
        raise MutationLabError(f"{reader.run}: --tools needs a run that is planted with --context")
    if reviewer.options.tools is None:  # A journal goes on as it began.
        usual = bool(earlier.reviewer.get("tools")) if earlier else reader.has_context
        reviewer = reviewer.changed(tools=usual)
    reviewer = _same_reviewer(reviewer, earlier) if earlier else reviewer
    settings = _settings(reviewer, earlier)
    finished, failed = set[ReviewId](), set[ReviewId]()
    for record, _ in sound_reviews(journals, settings, reader):
        if not reviewer.backend.is_outdated(record):
            reviews = finished if record.error is None else failed
            reviews.add(ReviewId(record.batch, record.repeat))
    failed -= finished
    repeats = range(settings.repeats)
    wanted = [ReviewId(batch, repeat) for each in rounds for repeat in repeats for batch in each]
    waiting = deque(review for review in wanted if review not in finished)
    if waiting and settings.server != reviewer.backend.server():
        settings = replace(settings, server=None)
    if waiting and options.until_settled:
        settings = replace(settings, watched=True)
    tally = Tally(reviewer.name, len(wanted), kept=len(wanted) - len(waiting))
    round_of = {batch: number for number, each in enumerate(rounds) for batch in each}
    found = own.settings if own else None
    queue = ReviewQueue(reviewer, reader, round_of, settings, found, waiting, failed, tally)
    if earlier and finished:
        _check_inputs(queue, earlier, len(finished), progress)
    return queue


@contextlib.contextmanager
def claim(
    reviewer: NamedReviewer,
    rounds: Rounds,
    reader: BatchReader,
    options: ReviewOptions,
    progress: Progress,
) -> Iterator[ReviewQueue]:
    """The reviewer's queue, with its journal locked. If nothing is written, no file is left."""
    run, seal, name, shard = reader.run, reader.manifest.seal, reviewer.name, options.shard
    for other in journal_paths(run):
        if other != name and other.lower() == name.lower():
            raise MutationLabError(f"{run}: has a reviewer {other}; {name} differs only in case")
    if options.fresh:
        outdated = _journals_in_reach(run, name, shard)
    else:
        paths = journal_paths(run).get(name, [])
        found = [each for path in paths if (each := open_journal(path, seal))]
        outdated = [each.path for each in found if saved.is_replaced(each, found)]
    digests = tuple(_set_aside(path, name, progress) for path in outdated)
    if reviewer.backend.can_revise:
        for journal in saved.open_all(_journals_in_reach(run, name, shard), seal):
            _drop_revised(reviewer, journal, progress)
    out = Appender(journal_path(run, name, shard))
    try:
        with out:
            queue = read_queue(reviewer, rounds, reader, options, progress)
            queue.journal = out
            if shard and digests:  # Its journal may be gathered into a copy that still has those.
                queue.settings = replace(queue.settings, replaces=digests)
            yield queue
    finally:
        with contextlib.suppress(OSError):
            if not out.path.stat().st_size:
                out.path.unlink()


def with_stored_sandbox(
    reviewer: NamedReviewer, reader: BatchReader, options: ReviewOptions
) -> NamedReviewer:
    """Unless the user names a sandbox, a command keeps the one that its journal began with."""
    if options.fresh or reviewer.options.sandbox or "sandbox" not in reviewer.identity:
        return reviewer
    paths = journal_paths(reader.run).get(reviewer.name, [])
    for journal in saved.open_all(paths, reader.manifest.seal):
        return reviewer.changed(sandbox=journal.reviewer.get("sandbox"))
    return reviewer


def too_large(queue: ReviewQueue, reader: BatchReader) -> str | None:
    """Why the model could not take some batch that is waiting, if `--prices` shows that."""
    limit, backend = queue.reviewer.listing.get(LONGEST_PROMPT), queue.reviewer.backend
    if not limit:
        return None
    batches = {review.batch for review in queue.waiting}
    sizes = {b: estimate_tokens(backend.prompt_for(reader.read(b).batch()) or "") for b in batches}
    over = [(size, batch) for batch, size in sizes.items() if size > limit]
    if not over:
        return None
    size, batch = max(over)
    return (
        f"{queue.reviewer.name}: {count(len(over), 'prompt')} would be too large, since --prices "
        f"gives it {limit:,.0f} tokens and batch {batch} has about {size:,}; "
        "plant with --max-file-lines or fewer --controls"
    )


def _same_reviewer(reviewer: NamedReviewer, journal: Journal) -> NamedReviewer:
    """The reviewer as the journal began with it. An upgrade may have changed the default prompt."""
    if reviewer.options.prompt is None and journal.settings.default_prompt:
        reviewer = reviewer.changed(journal.reviewer.get("prompt"))
    if changed := identity.differences(journal.reviewer, reviewer.identity):
        raise MutationLabError(
            f"{journal.path}: {reviewer.name} has another {' and '.join(changed)} now; {_AFRESH}"
        )
    return reviewer


def _settings(reviewer: NamedReviewer, earlier: Journal | None) -> JournalSettings:
    options, backend = reviewer.options, reviewer.backend
    given = {name: value for name in REMEMBERED if (value := getattr(options, name)) is not None}
    first = JournalSettings(default_prompt=options.prompt is None, server=backend.server())
    settings = earlier.settings if earlier else first
    if INPUT in reviewer.listing:
        settings = replace(settings, listed_price=reviewer.listing, price_in=None, price_out=None)
    return replace(settings, **given, inputs=backend.inputs())


def sound_reviews(
    journals: Sequence[Journal], settings: JournalSettings, reader: BatchReader
) -> Iterator[tuple[ReviewRecord, BatchBytes]]:
    """The good and the failed reviews whose batch has not changed since, each with that batch."""
    read = lru_cache(maxsize=1)(reader.read)
    for journal in journals:
        for record in saved.whole_records_of(journal, settings, lambda batch: read(batch).files):
            if not record.cut_short and record.input == read(record.batch).hashes().digest:
                yield record, read(record.batch)


def _check_inputs(queue: ReviewQueue, earlier: Journal, finished: int, progress: Progress) -> None:
    """Refuse an edited reviewer, which must not inherit the finished reviews of the old one."""
    name, then, now = queue.reviewer.name, earlier.settings.inputs, queue.settings.inputs
    changed = earlier.settings.changed_inputs(now)
    if not changed:
        if CODE in now and CODE not in then:
            then = {**now, **then}
            progress.note(
                f"{name}: its journal cannot show whether its code has changed; "
                "if it has, add --fresh"
            )
        queue.settings = replace(queue.settings, inputs=then)  # Those know which are outputs.
    # With errors left, an edit is most likely their repair. And an agent updates itself unasked.
    elif queue.failed or (queue.waiting and changed == [PROGRAM]):
        queue.settings = replace(queue.settings, mixed=True)
        progress.note(
            f"{name}: its code has changed, and the {finished:,} finished reviews "
            "are the old code's; add --fresh to make them again"
        )
    else:
        named = [each for each in changed if each != CODE][:3]
        which = f" ({', '.join(named)})" if named else ""
        problem = f"{name}'s code or settings changed{which}"
        raise MutationLabError(f"{earlier.path}: {problem}; {_AFRESH}")


def _journals_in_reach(run: Path, name: str, shard: Shard | None) -> list[Path]:
    """All the reviewer's journals, but for the other shards of this split: they may be at work."""
    siblings = {(number + 1, shard[1]) for number in range(shard[1])} - {shard} if shard else set()
    return [path for path in journal_paths(run).get(name, []) if shard_of(path) not in siblings]


def _set_aside(path: Path, name: str, progress: Progress) -> str:
    """Rename a journal, and return its hash."""
    with Appender(path):  # Refuses while another process writes it.
        target = _spare_name(path)
    path.rename(target)
    progress.note(f"{name}: its old reviews are kept in {target}")
    return journal_digest(target)


def _drop_revised(reviewer: NamedReviewer, journal: Journal, progress: Progress) -> None:
    """A batch's first good review counts, so a revised one must leave the journal."""
    _same_reviewer(reviewer, journal)  # Another reviewer's journal must stay whole.
    revised = {each.batch for each in journal.records() if reviewer.backend.is_outdated(each)}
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
