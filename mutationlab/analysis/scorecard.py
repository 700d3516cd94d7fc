"""One reviewer's whole result."""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from mutationlab.analysis import stats
from mutationlab.analysis.metrics import ReviewerMetrics, Score, Slice, rounded
from mutationlab.scoring.evidence import Reviews, SealedRun
from mutationlab.scoring.noise import Noise, noise_of
from mutationlab.scoring.outcomes import Outcome, outcomes
from mutationlab.scoring.rule import Rule, Verdict
from mutationlab.store.key import Plant

_SIZE_STEPS = (30, 100, 300, 1000, 3000)
SIZES = ("under 30", "30-99", "100-299", "300-999", "1000-2999", "3000 or more")
TESTS = ("killed", "survived", "timeout", "not-loaded")
Outcomes = Sequence[Sequence[Outcome]]


@dataclass(frozen=True)
class Failure:
    batch: str
    repeat: int
    error: str


@dataclass(frozen=True)
class Scorecard:
    name: str
    metrics: ReviewerMetrics
    outcomes: Outcomes  # By plant, then by repeat.
    class_verdicts: Mapping[str, Counter[Verdict]]
    noise: Noise
    failures: Sequence[Failure]

    @property
    def headline(self) -> Score:
        """The planted score, or that on real bugs in a run that has nothing else."""
        metrics = self.metrics
        return metrics.real_bugs or metrics if metrics.net_catch_rate is None else metrics

    @property
    def rate(self) -> float:
        return self.headline.net_catch_rate or 0.0

    @property
    def blind_spots(self) -> list[str]:
        """The classes that it reviewed and never caught. A baseline has none to speak of."""
        verdicts = self.class_verdicts if self.metrics.kind != "baseline" else {}
        return [name for name, n in verdicts.items() if not n["HIT"] and n["ERROR"] < n.total()]


def card_for(run: SealedRun, reviews: Reviews, rule: Rule) -> Scorecard:
    found, noise = outcomes(run, reviews, rule), noise_of(run, reviews, rule)
    planted = [index for index, plant in enumerate(run.plants) if not plant.real]
    real = [index for index, plant in enumerate(run.plants) if plant.real]
    needed = sorted({batch for plant in run.plants for batch in (plant.batch, plant.twin)})
    failures = [
        Failure(batch, repeat, error)
        for batch in needed
        for repeat in range(reviews.repeats)
        if (error := reviews.of(batch, repeat).error) is not None
    ]

    def split(by: Callable[[Plant], str | None], order: Sequence[str]) -> dict[str, Slice]:
        groups: dict[str | None, list[int]] = {}
        for index in planted:
            groups.setdefault(by(run.plants[index]), []).append(index)
        return {name: _slice(found, groups[name]) for name in order if name in groups}

    by_class = split(lambda plant: plant.defect, sorted(run.key.classes))
    rates = [each.net_catch_rate for each in by_class.values()]
    stray = noise.false_alarms.occurrences + noise.spurious.occurrences
    metrics = ReviewerMetrics(
        **vars(_score(run, found, planted)),
        **vars(reviews.spend),
        kind=reviews.kind,
        complete=not failures,
        repeats=reviews.repeats,
        failed_reviews=len(failures),
        missing_shards=reviews.missing_shards,
        stability=_stability([found[index] for index in run.headline]),
        mean_over_classes=rounded(math.fsum(rates) / len(rates)) if rates else None,
        by_class=by_class,
        by_size=split(
            lambda plant: SIZES[bisect.bisect(_SIZE_STEPS, run.sizes[plant.batch])], SIZES
        ),
        by_tests=split(lambda plant: plant.tests, TESTS),
        real_bugs=_score(run, found, real) if real else None,
        verdicts=[" ".join(outcome.verdict for outcome in repeats) for repeats in found],
        clean_files=len(noise.clean_files),
        false_alarms=noise.false_alarms.places,
        spurious=noise.spurious.occurrences,
        noise_per_kloc=rounded(1000 * stray / max(1, noise.lines_reviewed)),
        lines_reviewed=noise.lines_reviewed,
        right_findings=noise.right.places,
        outside_change=noise.outside_change.places,
        on_context=noise.on_context.places,
    )
    class_verdicts: dict[str, Counter[Verdict]] = {}
    for plant, repeats in zip(run.plants, found, strict=True):
        class_verdicts.setdefault(plant.defect, Counter()).update(o.verdict for o in repeats)
    return Scorecard(
        reviews.name, metrics, found, dict(sorted(class_verdicts.items())), noise, failures
    )


def _flat(found: Outcomes, indexes: Sequence[int]) -> list[Outcome]:
    return [outcome for index in indexes for outcome in found[index]]


def _rate(each: Sequence[Outcome]) -> float:
    return rounded(sum(outcome.points for outcome in each) / len(each))


def _slice(found: Outcomes, indexes: Sequence[int]) -> Slice:
    each = _flat(found, indexes)
    return Slice(len(indexes), sum(outcome.verdict == "HIT" for outcome in each), _rate(each))


def _score(run: SealedRun, found: Outcomes, indexes: Sequence[int]) -> Score:
    each = _flat(found, indexes)
    counts = Counter(outcome.verdict for outcome in each)
    files = [_flat(found, cluster) for cluster in run.clusters(indexes)]
    bounds = stats.interval([(sum(o.points for o in file), len(file)) for file in files])
    return Score(
        net_catch_rate=_rate(each) if each else None,
        interval=bounds and (rounded(bounds[0]), rounded(bounds[1])),
        hits=counts["HIT"],
        misses=counts["MISS"],
        cried_wolf=counts["CRIED-WOLF"],
        backwards=counts["BACKWARDS"],
        errors=counts["ERROR"],
        class_hits=sum(outcome.named_class for outcome in each),
        near_misses=sum(outcome.near for outcome in each),
    )


def _stability(found: Outcomes) -> float | None:
    """Among the plants with no failed review, since failing every time is not being steady."""
    verdicts = [{outcome.verdict for outcome in repeats} for repeats in found if len(repeats) > 1]
    steady = [len(each) == 1 for each in verdicts if "ERROR" not in each]
    return rounded(sum(steady) / len(steady)) if steady else None
