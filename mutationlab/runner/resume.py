"""Where a reviewer stands in a run: what its journals hold, and what is left to do."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.reviewers import identity, saved
from mutationlab.reviewers.spec import NamedReviewer
from mutationlab.runner.schedule import Schedule, Turn
from mutationlab.store.batches import files_folder
from mutationlab.store.folder import Manifest
from mutationlab.store.journal import Journal, JournalSettings, Shard, journal_path, journal_paths
from mutationlab.system.declare import OnResume
from mutationlab.system.files import list_tree
from mutationlab.system.jsonlines import Appender
from mutationlab.system.progress import Progress

_AFRESH = "give it another name, or add --fresh (fresh=True) to set its old reviews aside"


@dataclass(frozen=True)
class ResumePoint:
    reviewer: NamedReviewer
    settings: JournalSettings
    own: Journal | None  # The journal that this process appends to, if it has begun.
    waiting: Sequence[Turn]
    kept: int  # How many of the schedule's reviews were finished before.

    @property
    def total(self) -> int:
        return self.kept + len(self.waiting)


def check_name(run: Path, name: str) -> None:
    for other in journal_paths(run):
        if other != name and other.lower() == name.lower():
            raise MutationLabError(
                f"{run}: has a reviewer {other}, and {name} differs only in case"
            )


def resume_point(
    run: Path,
    manifest: Manifest,
    reviewer: NamedReviewer,
    schedule: Schedule,
    fresh: bool,
    progress: Progress,
) -> ResumePoint:
    """It writes nothing. Raises when the name stands for another reviewer than before."""
    paths = [] if fresh else journal_paths(run).get(reviewer.name, [])
    journals = saved.open_all(paths, manifest.seal)
    own_path = journal_path(run, reviewer.name, schedule.shard)
    own = next((journal for journal in journals if journal.path == own_path), None)
    earlier = own or next(iter(journals), None)
    if earlier:
        reviewer = _same_reviewer(reviewer, earlier)
    settings = _settings(reviewer, earlier)
    finished, failed = _made(run, journals, settings)
    if earlier and finished and earlier.settings.code != settings.code:
        # With errors left, an edit is most likely their repair. With none, it is a new reviewer.
        if not failed:
            raise MutationLabError(
                f"{earlier.path}: {reviewer.name}'s code or settings changed; {_AFRESH}"
            )
        settings = replace(settings, mixed=True)
        progress.note(
            f"{reviewer.name}: its code has changed, and the {len(finished):,} finished reviews "
            "are the old code's; add --fresh to make them again"
        )
    turns = list(schedule.turns(settings.repeats))
    waiting = [turn for turn in turns if turn not in finished]
    return ResumePoint(reviewer, settings, own, waiting, kept=len(turns) - len(waiting))


def _same_reviewer(reviewer: NamedReviewer, journal: Journal) -> NamedReviewer:
    """The reviewer as the journal began with it. An upgrade may have changed the default prompt."""
    if reviewer.options.prompt is None and (prompt := identity.default_prompt_of(journal)):
        reviewer = reviewer.with_instructions(prompt)
    if changed := identity.differences(journal.reviewer, reviewer.identity):
        raise MutationLabError(
            f"{journal.path}: {reviewer.name} has another {' and '.join(changed)} now; {_AFRESH}"
        )
    return reviewer


def _settings(reviewer: NamedReviewer, earlier: Journal | None) -> JournalSettings:
    options = reviewer.options
    remembered = (each.name for each in options.declared() if each.on_resume is OnResume.REMEMBERED)
    given = {name: getattr(options, name) for name in remembered}
    first = JournalSettings(default_prompt=options.prompt is None)
    return replace(
        earlier.settings if earlier else first,
        **{name: value for name, value in given.items() if value is not None},
        code=reviewer.caller.code(),
    )


def _made(
    run: Path, journals: Sequence[Journal], settings: JournalSettings
) -> tuple[set[Turn], set[Turn]]:
    """The reviews that are finished, and those that have only ever failed."""
    finished, failed = set[Turn](), set[Turn]()
    for journal in journals:
        for record in saved.records_of(
            journal, settings, lambda b: list_tree(files_folder(run, b))
        ):
            turns = finished if record.error is None else failed
            turns.add(Turn(record.batch, record.repeat))
    return finished, failed - finished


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
