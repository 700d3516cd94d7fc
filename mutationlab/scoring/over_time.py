"""Several runs side by side, and what changed for each reviewer from one to the next."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mutationlab.reviewers import identity
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.metrics import Scorecard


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

    def _shown(self) -> set[tuple[str, str, int]]:
        """The same for any run that shows these plants in the same batches."""
        run = self.result.run
        plants = (run.plants[index] for index in self.indexes)
        return {(run.digests[each.batch], run.split(each.path)[1], each.line) for each in plants}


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
