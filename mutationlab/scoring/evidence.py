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
_NOT_MADE = Review("no review was made", made=False)
_NOT_AS_SEALED = Review(
    "the batch was not as sealed when it was reviewed; review again to mend that", made=False
)


@dataclass(frozen=True)
class Spend:
    """Over every call, the failed ones too. None is unknown."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    median_seconds: float | None = None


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

    def of(self, batch: str, repeat: int) -> Review:
        return self.made.get((batch, repeat), _NOT_MADE)


def load(run: Path, key_file: Path | None) -> tuple[SealedRun, dict[str, Reviews]]:
    sealed = open_sealed(run, key_file)
    digests = {batch: hashes.digest for batch, hashes in sealed.key.batches.items()}
    reviewers = {
        name: _reviews(sealed, journals, digests)
        for name, paths in journal_paths(run).items()
        if (journals := saved.open_all(paths, sealed.seal))
    }
    if not reviewers:
        raise MutationLabError(f"{run}: no reviews yet; run `mutationlab review` with a --reviewer")
    return sealed, reviewers


def total(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(math.fsum(known), 6) if known else None


def _reviews(run: SealedRun, journals: Sequence[Journal], digests: Mapping[str, str]) -> Reviews:
    # The unsharded journal sorts first, so a later plain `review` can change the settings.
    first, batches = journals[0], run.key.batches
    made: dict[tuple[str, int], Review] = {}
    calls, counted = list[Record](), list[Record]()
    for journal in journals:
        for record in saved.records_of(journal, first.settings, lambda b: _files(run, b)):
            if record.batch not in batches:
                raise MutationLabError(f"{journal.path}: this run has no batch {record.batch}")
            calls.append(record)
            turn = (record.batch, record.repeat)
            if record.input != digests[record.batch]:
                made.setdefault(turn, _NOT_AS_SEALED)
            elif turn not in made or made[turn].error is not None:  # The first good one counts.
                made[turn] = _placed(run, record)
                counted.append(record)
    _refuse_two_versions(journals, calls)
    return Reviews(
        first.name,
        _kind(first),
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
    hashes = run.key.batches[batch].files if batch in run.key.batches else {}
    return {path: run.contents[digest] for path, digest in hashes.items()}


def _placed(run: SealedRun, record: Record) -> Review:
    hashes = run.key.batches[record.batch]
    lengths = {path: run.lengths[digest] for path, digest in hashes.files.items()}
    return place(record, lengths, run.key.contexts.get(hashes.context or "", ()))


def _kind(journal: Journal) -> str:
    kind: str = journal.reviewer["kind"]
    if kind != "bundled":
        return kind
    return "baseline" if journal.reviewer.get("spec") in BASELINES else "rules"


def _spend(calls: Sequence[Record], counted: Sequence[Record], settings: JournalSettings) -> Spend:
    tokens_in = total(call.usage.input_tokens for call in calls)
    tokens_out = total(call.usage.output_tokens for call in calls)
    seconds = [each.seconds for each in counted if each.error is None and each.seconds is not None]
    return Spend(
        input_tokens=None if tokens_in is None else int(tokens_in),
        output_tokens=None if tokens_out is None else int(tokens_out),
        cost=total(saved.cost_of(call.usage, settings) for call in calls),
        median_seconds=round(statistics.median(seconds), 3) if seconds else None,
    )


def _missing_shards(journals: Sequence[Journal], batches: list[str], seen: set[str]) -> list[str]:
    present = {journal.shard for journal in journals if journal.shard}
    return [
        f"{index}/{count}"
        for count in sorted({count for _, count in present})
        for index in range(1, min(count, len(batches)) + 1)
        if (index, count) not in present and not seen.issuperset(batches[index - 1 :: count])
    ]
