"""Pass or fail, for CI."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from mutationlab.errors import MutationLabError, suggest
from mutationlab.options import GateOptions
from mutationlab.scoring import stats
from mutationlab.scoring.compare import Comparison
from mutationlab.scoring.load import SealedRun
from mutationlab.scoring.metrics import Scorecard
from mutationlab.scoring.noise import STRAY, FileLine, Noise
from mutationlab.store.key import batches_of
from mutationlab.system.words import count

PASSED, FAILED, TOO_SMALL = 0, 1, 4  # Exit statuses.
WORDS = {PASSED: "passed", FAILED: "failed", TOO_SMALL: "undecided"}
MAX_DROP = 0.2
# Three tests share the one false failure in 20. A p-value counts two sides, and only one fails.
ALPHA = 2 * stats.ALPHA / 3
# With no event in n lines, the true rate is below 3 / n, at 95% confidence.
_RULE_OF_THREE = 3


def decide(
    bugs: Mapping[str, Sequence[stats.Paired]],
    noise: Sequence[stats.Paired],
    max_drop: float = MAX_DROP,
    alpha: float = ALPHA,
    is_sequential: bool = False,
    in_pairs: bool = False,
) -> tuple[int, str]:
    """Whether B may replace A: an exit status, and the reason, as said of B.

    `bugs` has the points on each kind of bug, and `noise` the stray findings.
    """
    faults, lacking = [], []
    for kind, clusters in bugs.items():
        are_pairs = in_pairs and kind != "real bugs"
        how = alpha, is_sequential, are_pairs
        p_value, ahead = stats.paired_test(clusters, is_sequential, are_pairs)
        plants = sum(n for _, _, n in clusters)
        if ahead and p_value < alpha:
            faults += [f"is worse on {kind}"] if ahead < 0 else []
        elif not clusters:
            lacking.append(f"reviews of its {kind}")
        elif (needed := stats.plants_to_show(max_drop, clusters, *how)) > plants:
            unit = "pair" if are_pairs else "separate file"
            files = count(-(-needed * len(clusters) // plants), unit)
            lacking.append(
                f"about {needed:,} {kind} in {files} (it has {plants:,} in {len(clusters):,})"
            )
    of_a, of_b = sum(a for a, _, _ in noise), sum(b for _, b, _ in noise)
    if of_b > 2 * of_a and stats.paired_test([(2 * a, b, n) for a, b, n in noise])[0] < ALPHA:
        faults.append(
            f"has over twice the noise ({round(of_b):,} stray findings against {round(of_a):,})"
        )
    if faults:
        return FAILED, " and ".join(faults)
    if lacking:
        needs = " and ".join(lacking)
        return TOO_SMALL, f"could be {max_drop:g} worse unseen; the run needs {needs}"
    return PASSED, f"shows no drop of {max_drop:g}, and no clear doubling of the noise"


def decide_run(
    run: SealedRun, found: Comparison, real: Comparison | None, max_drop: float
) -> tuple[int, str]:
    """`real` is the comparison on real bugs, where they stand beside planted ones."""
    if found.incomplete:
        has_failures = any(card.failures for card in found.incomplete)
        return FAILED, "too many reviews failed" if has_failures else "the run was cut short"
    kind = "real bugs" if run.plants[run.headline[0]].real else "planted bugs"
    bugs = {kind: found.clusters} | ({"real bugs": real.clusters} if real else {})
    noise = paired_noise(run, found.a, found.b)
    in_pairs = run.key.is_mirrored
    status, reason = decide(bugs, noise, max_drop, found.alpha, found.is_sequential, in_pairs)
    return status, f"{found.b.name} {reason}"


def paired_noise(run: SealedRun, a: Scorecard, b: Scorecard) -> list[stats.Paired]:
    """Each one's stray findings in a cluster, over one pass of the batches that both reviewed."""
    both = a.noise.by_batch.keys() & b.noise.by_batch.keys()
    clusters = run.clusters(range(len(run.plants)))
    groups = [both & batches_of(run.plants[index] for index in each) for each in clusters]
    of_a, of_b = (_stray_once(card.noise, groups) for card in (a, b))
    return list(zip(of_a, of_b, map(len, clusters), strict=True))


def _stray_once(noise: Noise, groups: Sequence[set[str]]) -> Iterator[Fraction]:
    """A place counts in the first group that has it, or one shared file could fail the gate."""
    places: dict[str, list[tuple[int, FileLine | None]]] = {}
    for each in noise.findings:
        if each.kind in STRAY:
            places.setdefault(each.batch, []).append((each.repeat, each.at))
    seen: set[tuple[int, FileLine | None]] = set()
    for batches in groups:
        stray = Fraction()
        for batch in batches:
            again = sum(place in seen for place in places.get(batch, ()))
            stray += Fraction(sum(noise.by_batch[batch]) - again, len(noise.by_batch[batch]))
        seen.update(place for batch in batches for place in places.get(batch, ()))
        yield stray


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
    interval, lines = card.metrics.interval, card.metrics.lines_reviewed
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
    if metrics.failed_reviews > max_errors:
        yield f"{name} has {card.shortage}, more than --max-errors {max_errors}"
    elif not metrics.lines_reviewed:
        yield f"{name} has no finished review, so it has shown nothing"
    rates = {card.rate: ""}
    if metrics.real_bugs:
        rates.setdefault(metrics.real_bugs.net_catch_rate or 0.0, " on real bugs")
    for rate, kind in rates.items():
        if limits.min_score is not None and rate < limits.min_score:
            yield f"{name} scores {rate:g}{kind}, below --min-score {limits.min_score:g}"
    if limits.max_noise is not None and metrics.noise_per_kloc > limits.max_noise:
        noise = f"{metrics.noise_per_kloc:g} stray findings per 1,000 lines"
        yield f"{name} has {noise}, above --max-noise {limits.max_noise:g}"
