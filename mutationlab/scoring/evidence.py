"""Load a run for scoring: the key, checked against its seal, and every saved review."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.reviewers import saved
from mutationlab.scoring.places import Review, place
from mutationlab.store.folder import read_manifest
from mutationlab.store.journal import Journal, journal_paths
from mutationlab.store.key import Key, Plant, read_key
from mutationlab.store.rulings import Rulings, read_rulings
from mutationlab.store.seal import verified_files
from mutationlab.system.sourcetext import count_lines

BASELINES = ("silent", "flag-all")
_NOT_MADE = Review("no review was made")


@dataclass(frozen=True)
class Spend:
    """Over every call, the failed ones too. None is unknown."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    median_seconds: float | None = None


@dataclass(frozen=True)
class Reviews:
    name: str
    kind: str  # baseline, rules, python, command, model or panel.
    repeats: int
    made: Mapping[tuple[str, int], Review]
    spend: Spend = field(default_factory=Spend)
    missing_shards: Sequence[str] = ()
    cautions: Sequence[str] = ()

    def of(self, batch: str, repeat: int) -> Review:
        return self.made.get((batch, repeat), _NOT_MADE)


@dataclass(frozen=True)
class SealedRun:
    """The run, apart from its reviews."""

    seal: str
    key: Key
    contents: Mapping[str, bytes]  # By hash.
    lengths: Mapping[str, int]
    rulings: Rulings

    @cached_property
    def plants(self) -> list[Plant]:
        return [plant for plant in self.key.plants if plant not in self.rulings.struck]

    @cached_property
    def headline(self) -> list[int]:
        """Indexes of the plants that rank reviewers: the real bugs only when they are alone."""
        planted = [index for index, plant in enumerate(self.plants) if not plant.real]
        return planted or list(range(len(self.plants)))

    def added(self, batch: str, path: str) -> set[int] | None:
        if batch not in self.key.added:
            return None
        return set[int]().union(*(range(a, b + 1) for a, b in self.key.added[batch].get(path, ())))

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The lines under review in each batch: all of them, or those that its change adds."""
        added = self.key.added
        return {
            batch: sum(last - first + 1 for runs in added[batch].values() for first, last in runs)
            if batch in added
            else sum(self.lengths[digest] for digest in listing.files.values())
            for batch, listing in self.key.batches.items()
        }

    def clusters(self, indexes: Sequence[int]) -> list[list[int]]:
        """These plants by source file. Files that share a twin count as one."""
        leaders: dict[str, str] = {}

        def leader(name: str) -> str:
            while (above := leaders.setdefault(name, name)) != name:
                name = above
            return name

        for index in indexes:
            leaders[leader(f"/{self.plants[index].twin}")] = leader(self.plants[index].path)
        groups: dict[str, list[int]] = {}
        for index in indexes:
            groups.setdefault(leader(self.plants[index].path), []).append(index)
        return list(groups.values())


def load(run: Path, key_file: Path | None) -> tuple[SealedRun, dict[str, Reviews]]:
    manifest = read_manifest(run)
    key = read_key(run, manifest, key_file)
    contents = verified_files(run, key)
    lengths = {digest: count_lines(data) for digest, data in contents.items()}
    sealed = SealedRun(manifest.seal, key, contents, lengths, read_rulings(run, key, lengths))
    digests = {batch: listing.digest for batch, listing in key.batches.items()}
    reviewers = {
        name: _reviews(sealed, journals, digests)
        for name, paths in journal_paths(run).items()
        if (journals := saved.open_all(paths, manifest.seal))
    }
    if not reviewers:
        raise MutationLabError(f"{run}: no reviews yet; run `mutationlab review` with a --reviewer")
    return sealed, reviewers


def _reviews(sealed: SealedRun, journals: Sequence[Journal], digests: Mapping[str, str]) -> Reviews:
    key, made = sealed.key, dict[tuple[str, int], Review]()
    spent: list[tuple[int | None, int | None, float | None]] = []
    seconds, edited = [], False
    # The unsharded journal sorts first, so a later plain `review` can change the settings.
    settings = journals[0].settings
    for journal in journals:
        records = saved.records_of(
            journal, settings, lambda b: key.batches[b].files if b in key.batches else ()
        )
        for record in records:
            if digests.get(record.batch) != record.input:
                raise MutationLabError(
                    f"{journal.path}: batch {record.batch} was not as sealed when it was reviewed; "
                    "review again with --fresh"
                )
            usage, call = record.usage, (record.batch, record.repeat)
            spent.append((usage.input_tokens, usage.output_tokens, saved.cost_of(usage, settings)))
            if call in made and made[call].error is None:
                continue
            listing, edited = key.batches[record.batch], edited or record.edited
            lengths = {path: sealed.lengths[digest] for path, digest in listing.files.items()}
            made[call] = place(record, lengths, key.contexts.get(listing.context or "", ()))
            if record.error is None and record.seconds is not None:
                seconds.append(record.seconds)
    tokens_in, tokens_out, cost = (total([row[n] for row in spent]) for n in range(3))
    median = round(statistics.median(seconds), 3) if seconds else None
    spend = Spend(_whole(tokens_in), _whole(tokens_out), cost, median)
    who = journals[0].reviewer
    kind = (
        who["kind"]
        if who["kind"] != "bundled"
        else "baseline"
        if who.get("spec") in BASELINES
        else "rules"
    )
    repeats = (
        settings.repeats if not journals[0].shard else max(j.settings.repeats for j in journals)
    )
    missing = _missing_shards(journals, sorted(key.batches), {batch for batch, _ in made})
    mixed = any(j.settings.mixed or j.settings.code != settings.code for j in journals)
    cautions = {
        "its code changed during its reviews, so its score mixes two versions.": mixed,
        "it rewrote files under review, and what it fixed without a word earns nothing.": edited,
    }
    said = [f"{journals[0].name}: {text}" for text, holds in cautions.items() if holds]
    return Reviews(journals[0].name, kind, repeats, made, spend, missing, said)


def total(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(math.fsum(known), 6) if known else None


def _whole(value: float | None) -> int | None:
    return None if value is None else int(value)


def _missing_shards(journals: Sequence[Journal], batches: list[str], seen: set[str]) -> list[str]:
    present = {journal.shard for journal in journals if journal.shard}
    return [
        f"{index}/{count}"
        for count in sorted({count for _, count in present})
        for index in range(1, min(count, len(batches)) + 1)
        if (index, count) not in present and not seen.issuperset(batches[index - 1 :: count])
    ]
