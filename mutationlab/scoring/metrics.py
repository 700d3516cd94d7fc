"""One reviewer's figures. metrics.json and `mutationlab.score` give them under these names."""

import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple, TypeVar

from mutationlab.languages import language_name
from mutationlab.scoring import stats
from mutationlab.scoring.hit_rule import Rule, Verdict
from mutationlab.scoring.load import NOT_ASKED, Reviews, SealedRun
from mutationlab.scoring.noise import Noise, NoiseKind
from mutationlab.scoring.outcomes import Outcome, outcomes
from mutationlab.store.key import Plant, PlantScope, Proof, Screen, SuiteLabel, batches_of
from mutationlab.system.words import count

Label = TypeVar("Label")

_SIZE_STEPS = (30, 100, 300, 1000, 3000)
_SIZES = ("under 30", "30-99", "100-299", "300-999", "1000-2999", "3000 or more")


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

    def per_pass(self, number: int, plants: int) -> float:
        """One of its counts, as the mean of its repeats. `plants` is how many it is on."""
        verdicts = self.hits + self.misses + self.cried_wolf + self.backwards + self.errors
        return number * plants / max(1, verdicts)


@dataclass(frozen=True)
class Breakdown(Score):
    """All that follows from a set of outcomes. Its own score is the one that ranks."""

    stability: float | None
    mean_over_classes: float | None
    by_project: Mapping[str, Slice]  # In a folder of runs.
    by_class: Mapping[str, Slice]
    by_language: Mapping[str, Slice]
    by_size: Mapping[str, Slice]
    by_tests: Mapping[str, Slice]
    by_proof: Mapping[str, Slice]
    by_scope: Mapping[str, Slice]
    by_screen: Mapping[str, Slice]
    real_bugs: Score | None


@dataclass(frozen=True)
class ReviewerMetrics(Breakdown):
    plants: int  # Those that its score is on, which leaves out any that it was not asked about.
    kind: str
    sees: str | None  # diff, files or project. A panel has its members' instead.
    complete: bool
    repeats: int
    failed_reviews: int
    missing_shards: Sequence[str]
    verdicts: Sequence[str]
    clean_files: int
    false_alarms: int
    spurious: int
    noise_per_kloc: float
    stray_per_review: float
    reviews_with_stray: float  # Their share.
    lines_reviewed: int
    right_findings: int
    outside_change: int
    on_context: int
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    cost_per_call: float | None
    median_seconds: float | None
    unasked_reviews: int  # Those of `failed_reviews` that were never asked for.
    settled_on: int | None  # The plants that it took, where `--until-settled` stopped it early.
    reused_reviews: int
    reused_tokens: int | None
    reused_cost: float | None
    model_versions: Sequence[str]
    isolated: bool | None  # False for a command that could have read the answers.
    # Where a judge decides the real bugs: their score without it, and the share of their twins on
    # which it matched a finding.
    by_location: Score | None
    matched_on_twins: float | None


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
    min_severity: str
    max_errors: int
    panels: Sequence[str]
    planted: int
    real_bugs: int
    judge: str | None
    judge_cost: float | None
    struck: int
    ruled_right: int
    not_covered: Mapping[str, int]
    reviewers: Mapping[str, ReviewerMetrics]
    caveat: str | None


class Failure(NamedTuple):
    batch: str
    repeat: int
    error: str


class Scorecard:
    """All that is known of one reviewer, by one rule."""

    def __init__(self, run: SealedRun, reviews: Reviews, rule: Rule) -> None:
        self.name, self.reviews, self.rule = reviews.name, reviews, rule
        self.outcomes = outcomes(run, reviews, rule)
        self.by_plant = _by_plant(self.outcomes)
        self.noise = Noise(run, reviews, rule, self.outcomes)
        asked = [row for row in self.outcomes if row.asked]
        self.asked = frozenset(row.plant for row in asked)
        classes = _grouped(asked, lambda row: run.plants[row.plant].defect)
        self.class_verdicts = {n: Counter(r.verdict for r in classes[n]) for n in sorted(classes)}
        self.failures, unasked = _lacking(run, reviews, self.outcomes)
        self.cost_per_plant = _cost_per_plant(run, reviews)
        figures = _break_down(run, asked)
        judged = [row for row in asked if row.verdict is not Verdict.ERROR]
        # The same without the plants whose reviews failed.
        self.judged = _break_down(run, judged) if len(judged) < len(asked) else figures

        def is_due(row: Outcome) -> bool:
            """A stop excuses the reviews that were not asked for. It hides none that were."""
            return row.asked or batches_of([run.plants[row.plant]]).isdisjoint(reviews.spared)

        due, noise = list(filter(is_due, self.outcomes)), self.noise
        by_location = [replace(row, judgement=row.by_location) for row in asked if row.by_location]
        matched = [bool(row.judgement.twin_found) for row in judged if row.by_location]
        stray = [found for repeats in noise.by_batch.values() for found in repeats]
        self.metrics = ReviewerMetrics(
            **vars(figures),
            **vars(reviews.spend),
            plants=len(self.asked.intersection(run.headline)),
            kind=reviews.kind,
            sees=None if self.is_panel else _sees(run, reviews),
            complete=not self.failures and not unasked,
            repeats=reviews.repeats,
            failed_reviews=len(self.failures) + unasked,
            unasked_reviews=unasked,
            missing_shards=reviews.missing_shards,
            settled_on=len(_by_plant(due)) if len(due) < len(self.outcomes) else None,
            verdicts=[" ".join(row.word for row in rows) for rows in self.by_plant.values()],
            clean_files=_clean_files(run, noise.by_batch),
            false_alarms=noise.places(NoiseKind.FALSE_ALARM),
            spurious=noise.occurrences[NoiseKind.SPURIOUS],
            noise_per_kloc=rounded(noise.per_kloc),
            stray_per_review=_mean(stray) or 0.0,
            reviews_with_stray=_mean(list(map(bool, stray))) or 0.0,
            lines_reviewed=noise.lines_reviewed,
            right_findings=noise.places(NoiseKind.RIGHT),
            outside_change=noise.places(NoiseKind.OUTSIDE_CHANGE),
            on_context=noise.places(NoiseKind.ON_CONTEXT),
            model_versions=reviews.model_versions,
            isolated=reviews.isolated,
            by_location=score_of(run, by_location) if by_location else None,
            matched_on_twins=None if self.is_panel else _mean(matched),
        )

    def per_pass(self, number: int) -> float:
        return self.metrics.per_pass(number, self.metrics.plants)

    @property
    def rate(self) -> float:
        return self.metrics.net_catch_rate or 0.0

    @property
    def has_result(self) -> bool:
        """False if every review failed, or was never asked for."""
        return self.judged.net_catch_rate is not None

    @property
    def is_ranked(self) -> bool:
        """One that has not finished was measured on other plants, perhaps of its own choice."""
        return self.has_result and not self.metrics.unasked_reviews

    @property
    def is_baseline(self) -> bool:
        return self.reviews.kind == "baseline"

    @property
    def is_panel(self) -> bool:
        return self.reviews.kind == "panel"

    @property
    def is_bundled(self) -> bool:
        return self.reviews.kind in ("rules", "baseline")

    @property
    def blind_spots(self) -> list[str]:
        """The classes that it mostly reviewed and never caught. A baseline has none to speak of."""
        if self.is_baseline:
            return []
        return [
            name
            for name, counts in self.class_verdicts.items()
            if not counts[Verdict.HIT] and 2 * counts[Verdict.ERROR] < counts.total()
        ]

    @property
    def shortage(self) -> str:
        """What keeps it from being complete, in words."""
        unasked = self.metrics.unasked_reviews
        parts = [count(len(self.failures), "failed review")] if self.failures else []
        if unasked:
            parts.append(f"{count(unasked, 'review')} not yet asked for")
        return " and ".join(parts)

    def caught(self, plant: int) -> bool:
        """In most repeats."""
        hits = sum(row.verdict is Verdict.HIT for row in self.by_plant[plant])
        return 2 * hits > self.metrics.repeats

    def missed(self, plant: int) -> bool:
        """In every repeat. A review that failed, or was never asked for, is not a miss."""
        return all(row.verdict not in (Verdict.HIT, Verdict.ERROR) for row in self.by_plant[plant])

    def per_catch(self, spent: float | None) -> float | None:
        hits = sum(row.verdict is Verdict.HIT for row in self.outcomes)
        return round(spent / hits, 6) if spent is not None and hits else None


def _clean_files(run: SealedRun, batches: Iterable[str]) -> int:
    planted = {(plant.batch, plant.path) for plant in run.key.plants}
    held = ((batch, *file) for batch in batches for file in run.key.batches[batch].files.items())
    return len({(path, version) for batch, path, version in held if (batch, path) not in planted})


def _sees(run: SealedRun, reviews: Reviews) -> str:
    """A model needs tools to read the context, and the bundled reviewers never do."""
    can_look = reviews.identity.get("tools", reviews.identity.get("kind") != "bundled")
    if can_look and run.key.contexts and not reviews.left_tools_unused:
        return "project"
    return "diff" if run.diffs else "files"


def _lacking(
    run: SealedRun, reviews: Reviews, rows: Sequence[Outcome]
) -> tuple[list[Failure], int]:
    """The reviews that failed or await the judge, and how many that are due were never made."""
    failures, unasked = [], 0
    for batch in sorted(batches_of(run.plants)):
        for repeat in range(reviews.repeats):
            review = reviews.of(batch, repeat)
            if review is NOT_ASKED:
                unasked += batch not in reviews.spared
            elif review.error is not None:
                failures.append(Failure(batch, repeat, review.error))
    failures += (Failure(run.plants[r.plant].batch, r.repeat, r.why) for r in rows if r.is_unjudged)
    return failures, unasked


def _cost_per_plant(run: SealedRun, reviews: Reviews) -> float | None:
    """To review a plant and its twin once. One that was struck afterwards was paid for too."""
    cost = reviews.spend.whole_cost
    done = {turn for turn, review in reviews.made.items() if review.error is None}
    pairs = sum(
        (plant.batch, repeat) in done and (plant.twin, repeat) in done
        for plant in run.key.plants
        for repeat in range(reviews.repeats)
    )
    return cost / pairs if cost is not None and pairs else None


def _break_down(run: SealedRun, rows: Sequence[Outcome]) -> Breakdown:
    planted = [row for row in rows if not run.plants[row.plant].real]
    real = [row for row in rows if run.plants[row.plant].real]
    headline = real if run.plants[run.headline[0]].real else planted

    def split(
        by: Callable[[Plant], str | None], order: Iterable[str], among: Sequence[Outcome] = planted
    ) -> dict[str, Slice]:
        groups = _grouped(among, lambda row: by(run.plants[row.plant]))
        return {str(name): _slice(groups[name]) for name in dict.fromkeys(order) if name in groups}

    def project(plant: Plant) -> str:
        is_aside = plant.real and headline is planted
        return run.split(plant.path)[0] + (" (real bugs)" if is_aside else "")

    by_class = split(lambda plant: plant.defect, sorted(run.key.classes))
    return Breakdown(
        **vars(score_of(run, headline)),
        stability=_stability(headline),
        mean_over_classes=_mean([each.net_catch_rate for each in by_class.values()]),
        by_project=split(project, map(project, run.plants if run.parts else ()), rows),
        by_class=by_class,
        by_language=split(lambda p: language_name(p.path), run.key.languages, headline),
        by_size=split(lambda p: _SIZES[bisect.bisect(_SIZE_STEPS, run.sizes[p.batch])], _SIZES),
        by_tests=split(lambda plant: plant.tests, SuiteLabel),
        by_proof=split(lambda plant: plant.proof, Proof),
        by_scope=split(lambda plant: plant.scope, PlantScope),
        by_screen=split(lambda plant: plant.screen, Screen),
        real_bugs=score_of(run, real) if real else None,
    )


def points_of(rows: Iterable[Outcome]) -> int:
    return sum(row.verdict.points for row in rows)


def _grouped(rows: Iterable[Outcome], by: Callable[[Outcome], Label]) -> dict[Label, list[Outcome]]:
    groups: dict[Label, list[Outcome]] = {}
    for row in rows:
        groups.setdefault(by(row), []).append(row)
    return groups


def _by_plant(rows: Iterable[Outcome]) -> dict[int, list[Outcome]]:
    return _grouped(rows, lambda row: row.plant)


def _slice(rows: Sequence[Outcome]) -> Slice:
    hits = sum(row.verdict is Verdict.HIT for row in rows)
    return Slice(len(_by_plant(rows)), hits, rounded(points_of(rows) / len(rows)))


def score_of(run: SealedRun, rows: Sequence[Outcome]) -> Score:
    counts, by_plant = Counter(row.verdict for row in rows), _by_plant(rows)
    files = [[row for i in cluster for row in by_plant[i]] for cluster in run.clusters([*by_plant])]
    clusters = [(points_of(file), len(file)) for file in files]
    return Score(
        net_catch_rate=_mean([row.verdict.points for row in rows]),
        interval=interval_of(clusters, 1, run.in_pairs(by_plant)),
        hits=counts[Verdict.HIT],
        misses=counts[Verdict.MISS],
        cried_wolf=counts[Verdict.CRIED_WOLF],
        backwards=counts[Verdict.BACKWARDS],
        errors=counts[Verdict.ERROR],
        class_hits=sum(row.judgement.named_class for row in rows),
        near_misses=sum(row.is_near_miss for row in rows),
    )


def _stability(rows: Sequence[Outcome]) -> float | None:
    """Among the plants with no failed review, since failing every time is not being steady."""
    repeated = (repeats for repeats in _by_plant(rows).values() if len(repeats) > 1)
    verdicts = [{row.verdict for row in repeats} for repeats in repeated]
    return _mean([len(each) == 1 for each in verdicts if Verdict.ERROR not in each])


def _mean(values: Sequence[float]) -> float | None:
    return rounded(fmean(values)) if values else None


def rounded(value: float) -> float:
    return round(value, 4) + 0.0  # Adding 0.0 turns -0.0 into 0.0.


def interval_of(
    clusters: Sequence[stats.Cluster], bound: float, in_pairs: bool
) -> tuple[float, float] | None:
    bounds = stats.interval(clusters, bound, in_pairs)
    return bounds and (rounded(bounds[0]), rounded(bounds[1]))
