"""Take reviews from another run, where the reviewer and what it was shown are the same."""

import itertools
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mutationlab.options import ReviewOptions
from mutationlab.reviewers import identity, saved
from mutationlab.reviewing.resume import REMEMBERED, sound_reviews
from mutationlab.reviewing.scheduler import ReviewId, ReviewQueue
from mutationlab.store.batches import BatchReader
from mutationlab.store.journal import CODE, Journal, ReviewRecord, journal_paths
from mutationlab.store.manifest import read_manifest
from mutationlab.system.words import Progress

Journals = Sequence[Journal]  # One reviewer's, with those of its shards.


def fill_queues(
    queues: Sequence[ReviewQueue], reader: BatchReader, options: ReviewOptions, progress: Progress
) -> None:
    """Move from `waiting` to `reused` each review that the run of `--reuse` has made."""
    if options.reuse is None:
        return
    if options.fresh:
        progress.note("note: with --fresh every review is made anew, and none is reused")
        return
    other = BatchReader(options.reuse, read_manifest(options.reuse))
    prefix = f"{other.manifest.seal[:16]}/"
    offered = {
        prefix + name: journals
        for name, paths in journal_paths(other.run).items()
        if (journals := saved.open_all(paths, other.manifest.seal))
    }
    needy = [queue for queue in queues if queue.waiting and not queue.reviewer.backend.is_free]
    in_use = [queue.settings for queue in queues]
    for name, paths in journal_paths(reader.run).items():
        if all(queue.reviewer.name != name for queue in queues):
            in_use += (each.settings for each in saved.open_all(paths, reader.manifest.seal))
    labels = _match(needy, offered, taken={label for each in in_use for label in each.reuses})
    for queue in needy:
        name = queue.reviewer.name
        if label := labels.get(name):
            _adopt_settings(queue, offered[label], label)
            _take_reviews(queue, offered[label], other)
        found = offered.get(label or prefix + name)
        if remark := _remark(queue, found, bool(label), options.reuse):
            progress.note(f"{name}: {remark}")


def _match(
    queues: Sequence[ReviewQueue], offered: Mapping[str, Journals], taken: set[str]
) -> dict[str, str]:
    """By name, the label of the same reviewer in the other run.

    Each serves one name, since two names for one reviewer are there to measure chance.
    """
    found: dict[str, str] = {}
    for suits in (_has_its_name, _has_its_server):
        for queue, (label, journals) in itertools.product(queues, offered.items()):
            is_free = label not in taken or label in queue.settings.reuses
            is_same = suits(queue, journals) and not _difference(queue, journals)
            if queue.reviewer.name not in found and is_free and is_same:
                found[queue.reviewer.name] = label
                taken.add(label)
    return found


def _has_its_name(queue: ReviewQueue, journals: Journals) -> bool:
    return journals[0].name == queue.reviewer.name


def _has_its_server(queue: ReviewQueue, journals: Journals) -> bool:
    """Only a model is known for sure under another name. A program may have changed unseen."""
    server = queue.reviewer.backend.server()
    return server is not None and all(each.settings.server == server for each in journals)


def _difference(queue: ReviewQueue, journals: Journals) -> str:
    """What the other reviewer has, in words. It is empty for the same reviewer."""
    if changed := identity.differences(journals[0].reviewer, queue.reviewer.identity):
        return f"another {' and '.join(changed)}"
    for theirs in (journal.settings for journal in journals):
        if theirs.mixed or not queue.settings.has_code_of(theirs):
            return "another version of its code"
        if CODE in queue.settings.inputs and CODE not in theirs.inputs:
            return "no record of its code; if that is unchanged, `review` it there once more"
    return ""


def _remark(queue: ReviewQueue, journals: Journals | None, is_reused: bool, other: Path) -> str:
    if not journals or not is_reused:
        difference = _difference(queue, journals) if journals else ""
        reason = f"that name has {difference}" if difference else "it has no reviews of its own"
        return f"nothing to reuse, since in {other} {reason}"
    if not _has_its_name(queue, journals):
        return f"reuses the reviews of {journals[0].name}, which is the same model and prompt"
    if journals[0].settings.server and not _has_its_server(queue, journals):
        return f"warning: it had another address in {other}; if that is another model, use --fresh"
    return ""


def _adopt_settings(queue: ReviewQueue, journals: Journals, label: str) -> None:
    """As in resuming, the way to read and price its replies is remembered."""
    ours, theirs = queue.settings, journals[0].settings
    names = (name for name in REMEMBERED if name != "repeats")  # Those would cost new calls.
    if not ours.price:
        ours = replace(ours, listed_price=theirs.listed_price)
    elif ours.listed_price:
        names = (name for name in names if not name.startswith("price"))
    unset = (name for name in names if getattr(queue.reviewer.options, name) is None)
    queue.settings = replace(
        ours,
        **{name: getattr(theirs, name) for name in unset if queue.found_settings is None},
        # Results that a stopping rule has looked at stay so, wherever they go.
        watched=ours.watched or any(each.settings.watched for each in journals),
        reuses=tuple(dict.fromkeys([*ours.reuses, label])),
    )


def _take_reviews(queue: ReviewQueue, journals: Journals, other: BatchReader) -> None:
    """A failure comes along too, and counts until it is mended.

    With only its good reviews, a reviewer would look better in a run that stops early.
    """
    input_of = queue.reviewer.backend.input_of
    wanted: dict[tuple[str, int], list[tuple[ReviewId, str]]] = {}
    for review in queue.waiting:
        shown = queue.reader.read(review.batch)
        alike = wanted.setdefault((input_of(shown), review.repeat), [])
        alike.append((review, shown.hashes().digest))
    good, failures = dict[ReviewId, ReviewRecord](), dict[ReviewId, ReviewRecord]()
    for record, shown in sound_reviews(journals, queue.settings, other):
        alike = wanted.get((input_of(shown), record.repeat), [])
        if not alike:
            continue
        review, digest = alike[-1]
        ours = replace(record, batch=review.batch, input=digest, reused=True, fatal_reason=None)
        if record.error is None:
            alike.pop()  # Two reviews that were really one would not be independent.
            failures.pop(review, None)
            good[review] = ours
        elif review not in queue.failed:
            failures[review] = ours
    queue.reused = [*good.values(), *failures.values()]
    queue.waiting = deque(review for review in queue.waiting if review not in good)
    queue.failed.update(failures)
    queue.tally.reused = len(good)
