"""Claim a reviewer's journal for writing, and set aside those that it replaces."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.store.journal import Shard, journal_digest, journal_path, journal_paths, shard_of
from mutationlab.system.jsonlines import Appender
from mutationlab.system.progress import Progress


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
        spare = (path.with_name(f"{path.name}.old{n}") for n in itertools.count(1))
        target = next(other for other in spare if not other.exists())
    path.rename(target)
    progress.note(f"{name}: its old reviews are kept in {target}")
    return journal_digest(target)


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
