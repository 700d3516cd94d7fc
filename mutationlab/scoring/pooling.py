"""Several runs side by side, and each reviewer's score over all of them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mutationlab.project import visible
from mutationlab.reviewers import identity
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.metrics import Scorecard, interval_of, points_of, rounded
from mutationlab.store.rounds import links_of
from mutationlab.system.sequences import linked

_STILL_THE_FILE = 0.5  # The share of its lines that a file keeps, to be the same file later.
_Versions = dict[bytes, frozenset[bytes]]  # Those that were seen at one path, with their lines.


@dataclass(frozen=True)
class Appearance:
    """One reviewer in one run. It is set against that name's last entry before."""

    folder: Path
    result: ScoredRun
    card: Scorecard
    before: "Appearance | None"
    version_before: str | None  # The last that was seen under this name, or else for this model.

    @property
    def indexes(self) -> list[int]:
        """Of the plants in its rate."""
        by_plant = self.card.by_plant
        return [i for i in self.result.run.headline if any(row.asked for row in by_plant[i])]

    @property
    def has_same_plants(self) -> bool | None:
        """Only then does a difference between two runs say anything of the reviewer."""
        return None if self.before is None else self._shown() == self.before._shown()

    @property
    def version_changed(self) -> bool:
        return len({self.version_before, *self.card.metrics.model_versions} - {None}) > 1

    @property
    def changed_settings(self) -> list[str]:
        if self.before is None:
            return []
        return identity.differences(self.before.card.reviews.identity, self.card.reviews.identity)

    def plant_id(self, index: int) -> tuple[str, str, int]:
        """The same in any run that shows this plant in the same batch."""
        run = self.result.run
        plant = run.plants[index]
        return run.digests[plant.batch], run.split(plant.path)[1], plant.line

    def _shown(self) -> set[tuple[str, str, int]]:
        return set(map(self.plant_id, self.indexes))


@dataclass(frozen=True)
class Pooled:
    net_catch_rate: float | None
    interval: tuple[float, float] | None
    planted: int  # A plant counts in each run that reviewed it.
    files: int  # One that recurs counts once.
    runs: int
    complete: bool


def appearances(results: Mapping[Path, ScoredRun]) -> list[Appearance]:
    entries, latest, versions = [], dict[str, Appearance](), dict[object, str]()
    for folder, result in results.items():
        for card in sorted(result.cards, key=lambda card: card.reviews.period or ()):
            model = card.reviews.identity.get("model")
            version = versions.get(card.name) or versions.get(model)
            latest[card.name] = Appearance(folder, result, card, latest.get(card.name), version)
            entries.append(latest[card.name])
            for seen in card.metrics.model_versions:
                versions[card.name] = versions[model] = seen
    return entries


def pooled(entries: Sequence[Appearance]) -> dict[str, Pooled]:
    """By name. Real bugs are harder, so they are never pooled with planted ones."""
    files, groups = defaultdict[str, _Versions](dict), dict[str, list[Appearance]]()
    has_planted = any(entry.result.metrics.planted for entry in entries)
    for entry in entries:
        kind = " on real bugs" if has_planted and not entry.result.metrics.planted else ""
        groups.setdefault(entry.card.name + kind, []).append(entry)
    return {name: _pooled(group, files) for name, group in groups.items()}


def _pooled(entries: Sequence[Appearance], files: Mapping[str, _Versions]) -> Pooled:
    def links(member: tuple[Appearance, int]) -> list[Hashable]:
        entry, index = member
        run = entry.result.run
        plant = run.plants[index]
        clean = run.contents[run.key.batches[plant.twin].files[plant.path]]
        # A pair is known again by its batches. Its files would chain it to all the others.
        names = [run.digests[plant.batch]] if plant.pair else _names(clean, files[plant.path])
        return [*((entry.folder, link) for link in links_of(plant)), *names]

    def points(entry: Appearance, index: int) -> float:
        rows = [row for row in entry.card.by_plant[index] if row.asked]
        return points_of(rows) / len(rows)

    members: list[tuple[Appearance, int]] = []
    for entry in entries:
        # A reused review is the same review, so its plant must not count again.
        seen = {e.plant_id(i) for e, i in members} if entry.card.metrics.reused_reviews else set()
        members += [(entry, i) for i in entry.indexes if entry.plant_id(i) not in seen]
    groups = linked(members, links)
    clusters = [(sum(points(*member) for member in group), len(group)) for group in groups]
    in_pairs = all(entry.result.run.key.is_mirrored for entry in entries)
    return Pooled(
        net_catch_rate=rounded(sum(p for p, _ in clusters) / len(members)) if members else None,
        interval=interval_of(clusters, 1, in_pairs),
        planted=len(members),
        files=len(groups),
        runs=len(entries),
        complete=all(entry.card.metrics.complete for entry in entries),
    )


def _names(data: bytes, versions: _Versions) -> Iterator[bytes]:
    """Knows a file again after it was moved or edited. A path alone may recur in any project."""
    if data not in versions:
        versions[data] = visible.substance(data)
    yield data
    for text, lines in versions.items():
        smaller, larger = sorted((lines, versions[data]), key=len)
        if visible.is_copy(smaller, larger, _STILL_THE_FILE):
            yield text
