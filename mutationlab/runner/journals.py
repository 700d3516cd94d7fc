"""Claim a reviewer's journal for writing, and set aside the reviews that no longer count."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.reviewers.caller import Caller
from mutationlab.store.journal import (
    Journal,
    Shard,
    journal_digest,
    journal_path,
    journal_paths,
    shard_of,
)
from mutationlab.system import jsonlines
from mutationlab.system.files import canonical, write_atomic
from mutationlab.system.jsonlines import Appender
from mutationlab.system.progress import Progress
from mutationlab.system.words import count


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


def revised_batches(caller: Caller, journal: Journal) -> set[str]:
    if not caller.can_revise:
        return set()
    return {record.batch for record in journal.records() if caller.is_outdated(record)}


def drop_revised(caller: Caller, journal: Journal, progress: Progress) -> None:
    """A batch's first good review counts, so a revised one must leave the journal."""
    revised = revised_batches(caller, journal)
    if not revised:
        return
    path = journal.path
    with Appender(path):  # Refuses while another process writes it.
        copy = _spare_name(path)
        write_atomic(copy, path.read_bytes())
        kept = [fields for _, fields in jsonlines.read(path) if fields.get("batch") not in revised]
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
