"""Pass or fail, for CI."""

from collections.abc import Iterator, Sequence

from mutationlab.errors import MutationLabError, suggest
from mutationlab.options import GateOptions
from mutationlab.scoring.metrics import Scorecard
from mutationlab.system.words import count

# With no event in n lines, the true rate is below 3 / n, at 95% confidence.
_RULE_OF_THREE = 3


def gated(cards: Sequence[Scorecard], limits: GateOptions) -> list[Scorecard]:
    """Those that --gate names, or else everyone but the baselines."""
    by_name = {card.name.lower(): card for card in cards}
    for name in limits.gate:
        if name.lower() not in by_name:
            raise MutationLabError(f"--gate {name}: no such reviewer; {suggest(name, by_name)}")
    if limits.gate:
        return [by_name[name.lower()] for name in limits.gate]
    return [card for card in cards if not card.is_baseline]


def failures(cards: Sequence[Scorecard], limits: GateOptions, max_errors: int) -> list[str]:
    if limits.min_score is None and limits.max_noise is None:
        return []
    if not cards:
        raise MutationLabError(
            "no reviewer to gate: this run has only baselines; name one with --gate"
        )
    return [reason for card in cards for reason in _failures_of(card, limits, max_errors)]


def weak_passes(card: Scorecard, limits: GateOptions) -> Iterator[str]:
    """Where a reviewer passes a gate on too little to show that it would pass again."""
    interval, lines = card.gated_score.interval, card.metrics.lines_reviewed
    if limits.min_score and interval is None:
        yield (
            f"{card.name} passes --min-score {limits.min_score:g}, but too few files are planted "
            "to show that: the run is too small for an interval"
        )
    elif limits.min_score and interval and interval[0] < limits.min_score:
        yield (
            f"{card.name} passes --min-score {limits.min_score:g}, but the run is too small to "
            f"show that: its 95% interval starts at {interval[0]:.2f}"
        )
    if limits.max_noise and lines * limits.max_noise < 1000 * _RULE_OF_THREE:
        yield (
            f"{card.name} passes --max-noise {limits.max_noise:g}, but {count(lines, 'line')} "
            f"cannot show that: it takes {1000 * _RULE_OF_THREE / limits.max_noise:,.0f} or more"
        )


def _failures_of(card: Scorecard, limits: GateOptions, max_errors: int) -> Iterator[str]:
    name, metrics = card.name, card.metrics
    rate = card.gated_score.net_catch_rate or 0.0
    if metrics.failed_reviews > max_errors:
        yield f"{name} has {card.shortage}, more than --max-errors {max_errors}"
    elif not metrics.lines_reviewed:
        yield f"{name} has no finished review, so it has shown nothing"
    if limits.min_score is not None and rate < limits.min_score:
        yield f"{name} scores {rate:g}, below --min-score {limits.min_score:g}"
    if limits.max_noise is not None and metrics.noise_per_kloc > limits.max_noise:
        noise = f"{metrics.noise_per_kloc:g} stray findings per 1,000 lines"
        yield f"{name} has {noise}, above --max-noise {limits.max_noise:g}"
