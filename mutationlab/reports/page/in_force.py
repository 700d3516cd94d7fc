"""The page's list of the rulings that the run was scored with."""

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.reports import places
from mutationlab.reports.markup import Markup, joined, tag, written
from mutationlab.scoring.noise import FileLine
from mutationlab.store.rulings import clean_files


def rulings_in_force(result: ScoredRun) -> Markup:
    rulings, clean = result.run.rulings, clean_files(result.run.key)
    items = [
        _item(places.place(plant), f"({plant.defect}) is struck", reason)
        for plant, reason in rulings.struck.items()
    ]
    for (path, version), reasons in rulings.right.items():
        for line, reason in reasons.items():
            at = FileLine(path, version or "", line)
            items.append(
                _item(places.place(at), f"{places.version_at(at, clean)} is ruled right", reason)
            )
    return tag("ul", joined(items, "\n")) if items else tag("p", "There are none yet.")


def _item(place: str, ruling: str, reason: str) -> Markup:
    words = tag("span", written(reason), class_="words")
    return tag("li", tag("code", place), f" {ruling.strip()}. ", words)
