"""Where a reviewer stands in a run: what its journals hold, and what is left to do."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.reviewers import saved
from mutationlab.reviewers.spec import NamedReviewer
from mutationlab.store.batches import files_folder
from mutationlab.store.folder import Manifest
from mutationlab.store.journal import Journal, JournalSettings, Shard, journal_path, journal_paths
from mutationlab.system.files import list_tree
from mutationlab.system.jsonlines import Appender
from mutationlab.system.progress import Progress

_AFRESH = "give it another name, or add --fresh (fresh=True) to set its old reviews aside"


@dataclass(frozen=True)
class ResumePoint:
    settings: JournalSettings
    own: Journal | None  # The journal that this process appends to, if it has begun.
    batches: tuple[str, ...]
    finished: frozenset[tuple[str, int]]

    @property
    def total(self) -> int:
        return len(self.batches) * self.settings.repeats

    def waiting(self) -> Iterator[tuple[str, int]]:
        """Each batch in id order, then each again for the next repeat."""
        calls = ((b, i) for i in range(self.settings.repeats) for b in self.batches)
        return (call for call in calls if call not in self.finished)

    @property
    def left(self) -> int:
        return sum(1 for _ in self.waiting())


def check_name(run: Path, name: str) -> None:
    for other in journal_paths(run):
        if other != name and other.lower() == name.lower():
            raise MutationLabError(
                f"{run}: has a reviewer {other}, and {name} differs only in case"
            )


def standing(
    run: Path,
    manifest: Manifest,
    reviewer: NamedReviewer,
    shard: Shard | None,
    fresh: bool,
    progress: Progress,
) -> ResumePoint:
    """It writes nothing. Raises when the name stands for another reviewer than before."""
    paths = [] if fresh else journal_paths(run).get(reviewer.name, [])
    journals = saved.open_all(paths, manifest.seal)
    own = next((j for j in journals if j.path == journal_path(run, reviewer.name, shard)), None)
    before = own or next(iter(journals), None)
    if before and before.reviewer != reviewer.identity:
        changed = [k for k, value in reviewer.identity.items() if before.reviewer.get(k) != value]
        what = "kind" if "kind" in changed else " and ".join(changed) or "settings"
        raise MutationLabError(f"{before.path}: {reviewer.name} has another {what} now; {_AFRESH}")
    given = {name: getattr(reviewer.spec, name, None) for name in JournalSettings.__annotations__}
    settings = replace(
        before.settings if before else JournalSettings(),
        **{name: value for name, value in given.items() if value is not None},
        code=reviewer.code,
    )
    failed, finished = set[tuple[str, int]](), set[tuple[str, int]]()
    for journal in journals:
        for record in saved.outcomes(journal, settings, lambda b: list_tree(files_folder(run, b))):
            (finished if record.error is None else failed).add((record.batch, record.repeat))
    batches = manifest.batches[shard[0] - 1 :: shard[1]] if shard else manifest.batches
    now = ResumePoint(settings, own, batches, frozenset(finished))
    if before and finished and before.settings.code != reviewer.code:
        # With errors left, an edit is most likely their repair. With none, it is a new reviewer.
        if failed <= finished:
            raise MutationLabError(
                f"{before.path}: {reviewer.name}'s code or settings changed; {_AFRESH}"
            )
        now = replace(now, settings=replace(settings, mixed=True))
        progress.note(
            f"{reviewer.name}: its code has changed, and the {len(finished):,} finished reviews "
            "are the old code's; add --fresh to make them again"
        )
    return now


def set_aside(run: Path, name: str, shard: Shard | None, progress: Progress) -> None:
    """A shard sets aside only its own journal, since the others may be at work."""
    own = journal_path(run, name, shard)
    for path in journal_paths(run).get(name, []):
        if path == own or shard is None:
            with Appender(path):  # Refuses while another process writes it.
                spare = (path.with_name(f"{path.name}.old{n}") for n in itertools.count(1))
                target = next(other for other in spare if not other.exists())
            path.rename(target)
            progress.note(f"{name}: its old reviews are kept in {target}")
