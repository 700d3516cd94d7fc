"""Take reviews from another run, where the reviewer and what it was shown are the same."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from mutationlab.reviewers import identity, saved
from mutationlab.reviewers.replies import reread
from mutationlab.runner.resume import ResumePoint
from mutationlab.runner.schedule import Turn
from mutationlab.store.batches import BatchReader
from mutationlab.store.folder import read_manifest
from mutationlab.store.journal import Journal, Record, journal_paths
from mutationlab.system.progress import Progress


@dataclass(frozen=True)
class Donor:
    """One reviewer's journals in the other run."""

    label: str  # That run's seal, and the reviewer's name there.
    journals: Sequence[Journal]
    reader: BatchReader

    def adopted_by(self, point: ResumePoint) -> ResumePoint:
        """Results that a stopping rule has looked at stay so, wherever they go."""
        settings = point.settings
        watched = settings.watched or any(each.settings.watched for each in self.journals)
        reuses = tuple(dict.fromkeys([*settings.reuses, self.label]))
        return replace(point, settings=replace(settings, watched=watched, reuses=reuses))

    def reviews_for(self, point: ResumePoint, reader: BatchReader) -> Iterator[Record]:
        """For the turns that are waiting. A review that failed is asked for again."""
        caller = point.reviewer.caller
        wanted: dict[tuple[str, int], list[Turn]] = {}
        for turn in point.waiting:
            shown = caller.input_of(reader.read(turn.batch))
            wanted.setdefault((shown, turn.repeat), []).append(turn)
        read = lru_cache(maxsize=1)(self.reader.read)
        for stored in (each for journal in self.journals for each in journal.records()):
            then = read(stored.batch)
            if stored.input != then.hashes().digest:
                continue
            record = reread(stored, point.settings, then.files)
            # One review serves one turn, since two that share it would not be independent.
            turns = wanted.get((caller.input_of(then), record.repeat))
            if turns and record.error is None:
                batch = turns.pop().batch
                digest = reader.read(batch).hashes().digest
                yield replace(record, batch=batch, input=digest, reused=True)


def donors_for(
    points: Sequence[ResumePoint], other: Path, in_use: Collection[str], progress: Progress
) -> dict[str, Donor]:
    """By name, the same reviewer in the other run. It may have another name there.

    `in_use` are the labels that this run's journals draw on. A donor serves one name, since two
    names for one reviewer are there to measure chance.
    """
    manifest = read_manifest(other)
    reader = BatchReader(other.absolute(), manifest)
    offered = {
        name: Donor(f"{manifest.seal[:16]}/{name}", journals, reader)
        for name, paths in journal_paths(other).items()
        if (journals := saved.open_all(paths, manifest.seal))
    }
    needy = [point for point in points if point.waiting and not point.reviewer.caller.is_free]
    taken, found = set(in_use), dict[str, Donor]()
    for suits in (_has_its_name, _has_its_server):
        for point, donor in itertools.product(needy, offered.values()):
            is_free = donor.label not in taken or donor.label in point.settings.reuses
            name = point.reviewer.name
            if name not in found and is_free and suits(point, donor) and not _differs(point, donor):
                found[name] = donor
                taken.add(donor.label)
    for point in needy:
        if (name := point.reviewer.name) not in found:
            how = _differs(point, offered[name]) if name in offered else ""
            reason = (
                f"has a {name} with another {how}"
                if how
                else "has no other reviews by this reviewer"
            )
            progress.note(f"{name}: nothing to reuse, since {other} {reason}")
    return found


def _has_its_name(point: ResumePoint, donor: Donor) -> bool:
    return donor.journals[0].name == point.reviewer.name


def _has_its_server(point: ResumePoint, donor: Donor) -> bool:
    """Two servers may give one name to different models."""
    return donor.journals[0].settings.server == point.reviewer.caller.server()


def _differs(point: ResumePoint, donor: Donor) -> str:
    """In what. It is empty for the same reviewer."""
    if changed := identity.differences(donor.journals[0].reviewer, point.reviewer.identity):
        return " and ".join(changed)
    for journal in donor.journals:
        if journal.settings.mixed or not point.settings.has_code_of(journal.settings):
            return "version of its code"
    return ""
