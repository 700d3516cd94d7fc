"""What the reports say of plants that came from outside the packs."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.store.key import Plant, PlantScope, Proof
from mutationlab.system.words import count

BY_PROOF = (
    "A witness passed on the clean code and failed on the planted code. "
    "An unproven plant may be harmless."
)
BY_SCOPE = "A plant of project scope names other files that show its bug, by its author's word."


def facts(plant: Plant) -> list[str]:
    """For the line that says where a plant comes from."""
    found = ["proven by a witness" if plant.proof == Proof.WITNESS else "unproven"]
    if plant.scope == PlantScope.PROJECT:
        found.append("needs another file")
    if plant.author:
        found.append(f"written by {plant.author}")
    return found


def cautions(result: ScoredRun) -> Iterator[str]:
    plants = result.run.plants
    authors = Counter(plant.author for plant in plants if plant.author)
    for card in result.cards:
        if own := sum(n for name, n in authors.items() if _is_author(name, card.reviews.identity)):
            yield (
                f"{card.name} also wrote {own:,} of these plants. A model may find its own bugs "
                "more easily, or share their blind spots, so compare it on another author's too."
            )
    # A plant that the project's tests kill is shown to change behaviour.
    if doubtful := sum(p.proof == Proof.UNPROVEN and p.tests != "killed" for p in plants):
        yield (
            f"Neither a witness nor a failing test backs {count(doubtful, 'plant')} from outside, "
            "so a miss there may be no fault."
        )


def _is_author(author: str, reviewer: Mapping[str, Any]) -> bool:
    """By the model's name, whoever serves it, or by an agent's command."""
    words = [str(word) for word in reviewer.get("command", ())]
    if author.startswith("cmd:"):
        written = author.removeprefix("cmd:").split()
        if _programs(written) == _programs(words):
            return True
    else:
        written = [author]
    models = {_model(word) for word in written}
    if "model" in reviewer:
        return _model(str(reviewer["model"])) in models
    return not author.startswith("cmd:") and not models.isdisjoint(map(_model, words))


def _programs(words: list[str]) -> list[str]:
    """The program, and the script or subcommand after it."""
    leading = [word.strip("'\"") for word in words[:2] if not word.startswith("-")]
    return [re.split(r"[\\/]", word)[-1] for word in leading]


def _model(name: str) -> str:
    """`openai:vendor/Big-4.5:latest` and `--model=big-4-5` are one model."""
    bare = re.sub(r"^(openai|anthropic|ollama):|.*[/=]|:latest$|-\d{8}$", "", name.lower())
    return re.sub(r"[\W_]+", "-", bare)
