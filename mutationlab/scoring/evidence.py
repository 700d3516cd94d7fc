"""Load every saved review of a run, with its findings placed in their files."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.reviewers import saved
from mutationlab.scoring.places import Review, place
from mutationlab.scoring.sealed import SealedRun, open_sealed
from mutationlab.store.journal import Journal, JournalSettings, Record, journal_paths

BASELINES = ("silent", "flag-all")
NOT_ASKED = Review("no review was made", made=False)
_NOT_AS_SEALED = Review(
    "the batch was not as sealed when it was reviewed; review again to mend that", made=False
)


@dataclass(frozen=True)
class Spend:
    """Over every call that this run made, the failed ones too. None is unknown."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    median_seconds: float | None = None
    # What another run made and paid for.
    reused_reviews: int = 0
    reused_tokens: int | None = None
    reused_cost: float | None = None

    @property
    def whole_cost(self) -> float | None:
        """What its reviews cost, in whichever run."""
        return total([self.cost, self.reused_cost])

    @property
    def whole_tokens(self) -> float | None:
        return total([self.input_tokens, self.output_tokens, self.reused_tokens])


@dataclass(frozen=True)
class Reviews:
    """All that one reviewer said."""

    name: str
    kind: str  # baseline, rules, python, command, model or panel.
    repeats: int
    made: Mapping[tuple[str, int], Review]  # By batch and repeat.
    spend: Spend = field(default_factory=Spend)
    missing_shards: Sequence[str] = ()
    mixes_versions: bool = False  # Its code changed between its reviews.
    rewrote_files: bool = False
    identity: Mapping[str, Any] = field(default_factory=dict)  # As its journal describes it.
    model_versions: Sequence[str] = ()  # As the server named them, oldest first.
    period: tuple[str, str] | None = None  # The times of its first and last review.
    watched: bool = False  # A stopping rule has looked at its results.
    taken: frozenset[str] | None = None  # The batches that settled its question. No others are due.

    def takes(self, batch: str) -> bool:
        return self.taken is None or batch in self.taken

    def of(self, batch: str, repeat: int) -> Review:
        return self.made.get((batch, repeat), NOT_ASKED)


def load(run: Path, key_file: Path | None) -> tuple[SealedRun, dict[str, Reviews]]:
    sealed = open_sealed(run, key_file)
    reviewers = {
        name: reviews
        for name, paths in journal_paths(run).items()
        if (reviews := read_reviews(sealed, paths))
    }
    if not reviewers:
        raise MutationLabError(f"{run}: no reviews yet; run `mutationlab review` with a --reviewer")
    return sealed, reviewers


def total(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(math.fsum(known), 6) if known else None


def note_review(made: dict[tuple[str, int], Review], run: SealedRun, record: Record) -> bool:
    """Add a call to a reviewer's reviews, and say whether it counts. The first good one does."""
    turn = (record.batch, record.repeat)
    if record.input != run.digests[record.batch]:
        made.setdefault(turn, _NOT_AS_SEALED)
        return False
    if turn in made and made[turn].error is None:
        return False
    made[turn] = _placed(run, record)
    return True


def read_reviews(run: SealedRun, paths: Sequence[Path]) -> Reviews | None:
    """From one reviewer's journals. None if none of them has begun."""
    journals = saved.open_all(paths, run.seal)
    if not journals:
        return None
    # The unsharded journal sorts first, so a later plain `review` can change the settings.
    first, batches = journals[0], run.key.batches
    made: dict[tuple[str, int], Review] = {}
    calls, counted = list[Record](), list[Record]()
    for journal in journals:
        for record in saved.records_of(journal, first.settings, lambda b: _files(run, b)):
            if record.batch not in batches:
                raise MutationLabError(f"{journal.path}: this run has no batch {record.batch}")
            calls.append(record)
            if note_review(made, run, record):
                counted.append(record)
    _refuse_two_versions(journals, calls)
    by_time = sorted((each for each in counted if each.time), key=lambda each: str(each.time))
    rounds = max(each.settings.settled_after or 0 for each in journals)
    return Reviews(
        first.name,
        kind_of(first),
        max(each.settings.repeats for each in journals) if first.shard else first.settings.repeats,
        made,
        _spend(calls, counted, first.settings),
        _missing_shards(journals, sorted(batches), {batch for batch, _ in made}),
        mixes_versions=any(
            each.settings.mixed or not each.settings.has_code_of(first.settings)
            for each in journals
        ),
        rewrote_files=any(record.edited for record in counted),
        identity=first.reviewer,
        model_versions=list(dict.fromkeys(str(each.model) for each in by_time if each.model)),
        period=(str(by_time[0].time), str(by_time[-1].time)) if by_time else None,
        watched=any(each.settings.watched for each in journals),
        taken=frozenset(b for b, n in run.round_of.items() if n < rounds) if rounds else None,
    )


def _refuse_two_versions(journals: Sequence[Journal], calls: Sequence[Record]) -> None:
    """As in resuming, only the repair of failed reviews excuses a change of code."""
    if any(each.settings.mixed for each in journals) or any(call.error for call in calls):
        return
    for journal in journals:
        if journal.settings.code != journals[0].settings.code:
            raise MutationLabError(
                f"{journal.path}: its reviewer's code differs from that of "
                f"{journals[0].path.name}, so the two cannot be scored as one; move one away"
            )


def _files(run: SealedRun, batch: str) -> dict[str, bytes]:
    return run.files(batch) if batch in run.key.batches else {}


def _placed(run: SealedRun, record: Record) -> Review:
    hashes = run.key.batches[record.batch]
    lengths = {path: run.lengths[digest] for path, digest in hashes.files.items()}
    return place(record, lengths, run.key.contexts.get(hashes.context or "", ()))


def kind_of(journal: Journal) -> str:
    kind: str = journal.reviewer["kind"]
    if kind != "bundled":
        return kind
    return "baseline" if journal.reviewer.get("spec") in BASELINES else "rules"


def _spend(calls: Sequence[Record], counted: Sequence[Record], settings: JournalSettings) -> Spend:
    own = [call.usage for call in calls if not call.reused]
    reused = [call.usage for call in calls if call.reused]
    seconds = [each.seconds for each in counted if each.error is None and each.seconds is not None]
    return Spend(
        input_tokens=_tokens(usage.input_tokens for usage in own),
        output_tokens=_tokens(usage.output_tokens for usage in own),
        cost=total(saved.cost_of(usage, settings) for usage in own),
        median_seconds=round(statistics.median(seconds), 3) if seconds else None,
        reused_reviews=sum(call.reused and call.error is None for call in calls),
        reused_tokens=_tokens(n for u in reused for n in (u.input_tokens, u.output_tokens)),
        reused_cost=total(saved.cost_of(usage, settings) for usage in reused),
    )


def _tokens(counts: Iterable[int | None]) -> int | None:
    found = total(counts)
    return None if found is None else int(found)


def _missing_shards(journals: Sequence[Journal], batches: list[str], seen: set[str]) -> list[str]:
    present = {journal.shard for journal in journals if journal.shard}
    return [
        f"{index}/{count}"
        for count in sorted({count for _, count in present})
        for index in range(1, min(count, len(batches)) + 1)
        if (index, count) not in present and not seen.issuperset(batches[index - 1 :: count])
    ]
