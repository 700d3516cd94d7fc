"""Pass or fail, for CI."""

from collections.abc import Sequence

from mutationlab.analysis.scorecard import Scorecard
from mutationlab.errors import MutationLabError, suggest
from mutationlab.system.words import count


def gated(cards: Sequence[Scorecard], names: Sequence[str]) -> list[Scorecard]:
    by_name = {card.name.lower(): card for card in cards}
    for name in names:
        if name.lower() not in by_name:
            raise MutationLabError(f"--gate {name}: no such reviewer; {suggest(name, by_name)}")
    return [by_name[name.lower()] for name in names] or [
        c for c in cards if c.metrics.kind != "baseline"
    ]


def failures(
    cards: Sequence[Scorecard], min_score: float | None, max_noise: float | None, max_errors: int
) -> list[str]:
    if min_score is None and max_noise is None:
        return []
    if not cards:
        raise MutationLabError(
            "no reviewer to gate: this run has only baselines; name one with --gate"
        )
    reasons = []
    for card in cards:
        name, metrics = card.name, card.metrics
        if metrics.failed_reviews > max_errors:
            failed = count(metrics.failed_reviews, "failed review")
            reasons.append(f"{name} has {failed}, more than --max-errors {max_errors}")
        if min_score is not None and card.rate < min_score:
            reasons.append(f"{name} scores {card.rate:g}, below --min-score {min_score:g}")
        if max_noise is not None and metrics.noise_per_kloc > max_noise:
            noise = f"{metrics.noise_per_kloc:g} stray findings per 1,000 lines"
            reasons.append(f"{name} has {noise}, above --max-noise {max_noise:g}")
    return reasons
