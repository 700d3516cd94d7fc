"""Take reviews from another run, where the reviewer and what it was shown are the same."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from mutationlab.reviewers import identity, saved
from mutationlab.reviewers.reply import parse_reply
from mutationlab.reviewing.resume import REMEMBERED, ResumePoint, ReviewId
from mutationlab.store.batches import BatchReader
from mutationlab.store.journal import Journal, ReviewRecord, journal_paths
from mutationlab.store.manifest import read_manifest
from mutationlab.system.progress import Progress


@dataclass(frozen=True)
class ReusableReviews:
    """One reviewer's journals in the other run."""

    label: str  # That run's seal, and the reviewer's name there.
    journals: Sequence[Journal]
    reader: BatchReader

    def adopted_by(self, point: ResumePoint) -> ResumePoint:
        """As in resuming, the way to read and price its replies is remembered."""
        ours, theirs = point.settings, self.journals[0].settings
        names = (name for name in REMEMBERED if name != "repeats")  # Those would cost new calls.
        unset = (name for name in names if getattr(point.reviewer.options, name) is None)
        remembered = {name: getattr(theirs, name) for name in unset if point.own is None}
        settings = replace(
            ours,
            **remembered,
            # Results that a stopping rule has looked at stay so, wherever they go.
            watched=ours.watched or any(each.settings.watched for each in self.journals),
            reuses=tuple(dict.fromkeys([*ours.reuses, self.label])),
        )
        return replace(point, settings=settings)

    def reviews_for(self, point: ResumePoint, reader: BatchReader) -> Iterator[ReviewRecord]:
        """For the turns that are waiting. A failure comes along too, and counts until it is mended.

        With only its good reviews, a reviewer would look better in a run that stops early.
        """
        backend = point.reviewer.backend
        wanted: dict[tuple[str, int], list[tuple[ReviewId, str]]] = {}
        for turn in point.waiting:
            shown = reader.read(turn.batch)
            alike = wanted.setdefault((backend.input_of(shown), turn.repeat), [])
            alike.append((turn, shown.hashes().digest))
        failures: dict[ReviewId, ReviewRecord] = {}
        for shown_then, record in self._sound_records(point):
            alike = wanted.get((shown_then, record.repeat), [])
            if not alike:
                continue
            turn, digest = alike[-1]
            ours = replace(record, batch=turn.batch, input=digest, reused=True, fatal_reason=None)
            if record.error is None:
                alike.pop()  # Two turns that shared one review would not be independent.
                failures.pop(turn, None)
                yield ours
            elif turn not in point.failed:
                failures[turn] = ours
        yield from failures.values()

    def _sound_records(self, point: ResumePoint) -> Iterator[tuple[str, ReviewRecord]]:
        """Those whose batch is unchanged, read afresh, each after what the reviewer was shown."""
        read = lru_cache(maxsize=1)(self.reader.read)
        for stored in (each for journal in self.journals for each in journal.records()):
            shown = read(stored.batch)
            if stored.input == shown.hashes().digest:
                record = parse_reply(stored, point.settings, shown.files)
                yield point.reviewer.backend.input_of(shown), record


def donors_for(
    points: Sequence[ResumePoint], other: Path, in_use: Collection[str], progress: Progress
) -> dict[str, ReusableReviews]:
    """By name, the same reviewer in the other run. A model may have another name there.

    `in_use` are the labels that this run's journals draw on. A donor serves one name, since two
    names for one reviewer are there to measure chance.
    """
    manifest = read_manifest(other)
    reader = BatchReader(other.absolute(), manifest)
    offered = {
        name: ReusableReviews(f"{manifest.seal[:16]}/{name}", journals, reader)
        for name, paths in journal_paths(other).items()
        if (journals := saved.open_all(paths, manifest.seal))
    }
    needy = [point for point in points if point.waiting and not point.reviewer.backend.is_free]
    taken, found = set(in_use), dict[str, ReusableReviews]()
    for suits in (_has_its_name, _has_its_server):
        for point, donor in itertools.product(needy, offered.values()):
            is_free = donor.label not in taken or donor.label in point.settings.reuses
            name = point.reviewer.name
            if name not in found and is_free and suits(point, donor) and not _differs(point, donor):
                found[name] = donor
                taken.add(donor.label)
    for point in needy:
        name = point.reviewer.name
        if remark := _remark(point, found.get(name), offered.get(name), other):
            progress.note(f"{name}: {remark}")
    return found


def _remark(
    point: ResumePoint, donor: ReusableReviews | None, namesake: ReusableReviews | None, other: Path
) -> str:
    if donor is None:
        how = _differs(point, namesake) if namesake else ""
        reason = f"that name has another {how}" if how else "it has no reviews of its own"
        return f"nothing to reuse, since in {other} {reason}"
    if not _has_its_name(point, donor):
        return f"reuses the reviews of {donor.journals[0].name}, which is the same model and prompt"
    if donor.journals[0].settings.server and not _has_its_server(point, donor):
        return f"warning: it had another address in {other}; if that is another model, use --fresh"
    return ""


def _has_its_name(point: ResumePoint, donor: ReusableReviews) -> bool:
    return donor.journals[0].name == point.reviewer.name


def _has_its_server(point: ResumePoint, donor: ReusableReviews) -> bool:
    """Only a model is known for sure under another name. A program may have changed unseen."""
    server = point.reviewer.backend.server()
    return server is not None and all(each.settings.server == server for each in donor.journals)


def _differs(point: ResumePoint, donor: ReusableReviews) -> str:
    """In what. It is empty for the same reviewer."""
    if changed := identity.differences(donor.journals[0].reviewer, point.reviewer.identity):
        return " and ".join(changed)
    for journal in donor.journals:
        if journal.settings.mixed or not point.settings.has_code_of(journal.settings):
            return "version of its code"
    return ""
