"""The figures of metrics.json. `mutationlab.score` returns them under the same names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Slice:
    planted: int
    hits: int
    net_catch_rate: float


@dataclass(frozen=True)
class Score:
    """Verdicts count once for each plant and repeat. The rate is None where there is no plant."""

    net_catch_rate: float | None
    interval: tuple[float, float] | None
    hits: int
    misses: int
    cried_wolf: int
    backwards: int
    errors: int
    class_hits: int
    near_misses: int


@dataclass(frozen=True)
class FinishedScore(Score):
    """On the plants that a reviewer was asked about, in a run that was cut short."""

    planted: int


@dataclass(frozen=True)
class ReviewerMetrics(Score):
    kind: str
    complete: bool
    repeats: int
    failed_reviews: int
    missing_shards: Sequence[str]
    stability: float | None
    mean_over_classes: float | None
    by_class: Mapping[str, Slice]
    by_language: Mapping[str, Slice]
    by_size: Mapping[str, Slice]
    by_tests: Mapping[str, Slice]
    by_proof: Mapping[str, Slice]
    by_scope: Mapping[str, Slice]
    real_bugs: Score | None
    verdicts: Sequence[str]
    clean_files: int
    false_alarms: int
    spurious: int
    noise_per_kloc: float
    lines_reviewed: int
    right_findings: int
    outside_change: int
    on_context: int
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    median_seconds: float | None
    unasked_reviews: int  # Those of `failed_reviews` that were never asked for.
    finished: FinishedScore | None
    settled_on: int | None  # The plants that it took, where `--until-settled` stopped it early.
    reused_reviews: int
    reused_tokens: int | None
    reused_cost: float | None
    model_versions: Sequence[str]


@dataclass(frozen=True)
class Metrics:
    format: int
    mutationlab: str
    seal: str
    mode: str
    seeded: bool
    tolerance: int
    max_range: int
    require_class: bool
    max_errors: int
    panels: Sequence[str]
    planted: int
    real_bugs: int
    struck: int
    ruled_right: int
    not_covered: Mapping[str, int]
    reviewers: Mapping[str, ReviewerMetrics]
    caveat: str | None


def rounded(value: float) -> float:
    return round(value, 4) + 0.0  # Adding 0.0 turns -0.0 into 0.0.


def rounded_interval(bounds: tuple[float, float] | None) -> tuple[float, float] | None:
    return bounds and (rounded(bounds[0]), rounded(bounds[1]))


@dataclass(frozen=True)
class PassCounts:
    """With repeats, each count is their mean."""

    plants: int
    hits: float
    misses: float
    cried_wolf: float
    backwards: float
    errors: float
    class_hits: float
    near_misses: float

    @property
    def has_verdicts(self) -> bool:
        """False if every review behind it failed, or was never asked for."""
        return any((self.hits, self.misses, self.cried_wolf, self.backwards))


def tally_of(score: Score, plants: int) -> PassCounts:
    """`plants` is how many the score is on."""
    verdicts = (score.hits, score.misses, score.cried_wolf, score.backwards, score.errors)
    counts = (*verdicts, score.class_hits, score.near_misses)
    return PassCounts(plants, *(count * plants / max(1, sum(verdicts)) for count in counts))
