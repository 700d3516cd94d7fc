"""The Python API. Each keyword is the option of the same name, which options.py declares."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from mutationlab import pipeline
from mutationlab.batch import Batch, Finding, Reviewer
from mutationlab.errors import MutationLabError
from mutationlab.judging.judge import Judge, open_judge
from mutationlab.llm.budget import Budget
from mutationlab.options import (
    AuthorOptions,
    CompareOptions,
    ErrorOptions,
    PlantOptions,
    RankOptions,
    ReviewerOptions,
    ReviewOptions,
    SandboxMode,
    ScoreOptions,
    VetOptions,
)
from mutationlab.ranking import Ranking
from mutationlab.reports.drift import recorded_settings, write_reports
from mutationlab.reports.terminal import comparison_json
from mutationlab.reports.text import escape_controls
from mutationlab.reviewers.spec import NamedReviewer, split_name
from mutationlab.scoring.metrics import Metrics
from mutationlab.store.projects import mode_of
from mutationlab.system.words import Progress

Place = str | os.PathLike[str]
AnyReviewer = str | Reviewer | Callable[[Batch], Iterable[Finding]]


class _Logged(Progress):
    def note(self, text: str) -> None:
        logging.getLogger("mutationlab").warning(escape_controls(text))


def author(
    sources: Place | Iterable[Place],
    out: Place,
    *,
    author: str,
    plants: int = AuthorOptions.wanted,
    verify: str | None = None,
    screen: bool = False,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    root: Place | None = None,
    max_file_lines: int | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    code_tokens: int | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    base_url: str | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    body: Mapping[str, Any] | None = None,
    prices: Place | None = None,
    price_in: float | None = None,
    price_out: float | None = None,
    sandbox: SandboxMode | None = None,
    sandbox_allow: Place | Iterable[Place] = (),
    witness_timeout: float | None = None,
) -> list[Path]:
    """Top a folder up to so many plants, and return the folders of those that it holds."""
    options = AuthorOptions.from_keywords(locals() | {"wanted": plants})
    writer = pipeline.author(_paths(sources), author, Path(out), options, _Logged())
    return [Path(each.name) for each in writer.plants]


def rank(
    projects: Place | Iterable[Place],
    reviewer: AnyReviewer | Sequence[AnyReviewer] | Mapping[str, AnyReviewer],
    *,
    out: Place | None = None,
    max_cost: float | None = None,
    author: str | None = None,
    judge: str | None = None,
    plants: int | Literal["all", "auto"] = RankOptions.plants,
    from_: Place | Iterable[Place] = (),
    replay: str | None = None,
    plants_per_batch: int = RankOptions.plants_per_batch,
    fresh: bool = False,
    pack: Place | Iterable[Place] = (),
    classes: str | Iterable[str] = (),
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    root: Place | None = None,
    max_file_lines: int | None = None,
    verify: str | None = None,
    witness_timeout: float | None = None,
    **each_reviewer: Any,
) -> Metrics:
    """Plant, review and score as far as `max_cost` goes, and return the figures of metrics.json.

    The other keywords are those that `review` takes for each reviewer, such as `base_url`.
    """
    keywords = locals() | each_reviewer
    if unknown := each_reviewer.keys() - vars(ReviewerOptions()):
        raise TypeError(f"rank() got an unexpected keyword argument {min(unknown)!r}")
    options = RankOptions.from_keywords(keywords)
    shared = ReviewerOptions.from_keywords(keywords)
    specs = [(*named, shared) for named in _named(reviewer, None)]
    reviewers = pipeline.open_reviewers(specs, "pr", ReviewOptions())
    writer = (author, shared) if author else None
    who = open_judge(judge, shared, reviewers)
    ranking = Ranking(_paths(projects), reviewers, writer, who, _path(out), options, _Logged())
    return ranking.run(recorded_settings(ranking.out)).metrics


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


def _paths(sources: Place | Iterable[Place]) -> list[str]:
    places = [sources] if isinstance(sources, str | os.PathLike) else sources
    return [os.fspath(place) for place in places]


def plant(
    sources: Place | Iterable[Place],
    out: Place,
    *,
    plants: int | Literal["all", "auto"] = PlantOptions.plants,
    controls: int = PlantOptions.controls,
    plants_per_file: int | None = None,
    plants_per_batch: int = PlantOptions.plants_per_batch,
    classes: str | Iterable[str] = (),
    pack: Place | Iterable[Place] = PlantOptions.pack,
    seed: str | int | None = None,
    key: Place | None = None,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    split: Literal["tune", "test"] | None = None,
    reuse: Place | None = None,
    root: Place | None = None,
    max_file_lines: int | None = None,
    mode: Literal["files", "pr"] = PlantOptions.mode,
    change_size: int | None = None,
    commits: str | None = None,
    fixes: str | None = None,
    replay: str | None = None,
    from_: Place | Iterable[Place] = (),
    sandbox: SandboxMode | None = None,
    witness_timeout: float = PlantOptions.witness_timeout,
    sandbox_allow: Place | Iterable[Place] = (),
    context: bool = False,
    verify: str | None = None,
    keep: Literal["killed", "survived"] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    judge: str | None = None,
    timeout: float | None = None,
    tools: bool | None = None,
    base_url: str | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    body: Mapping[str, Any] | None = None,
    prices: Place | None = None,
    price_in: float | None = None,
    price_out: float | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
) -> Path:
    """Plant and seal a run, and return its folder. The keywords after `judge` are the judge's."""
    jobs = jobs or None  # 0 leaves the choice to us.
    plants = "all" if plants is None else plants
    keywords = locals()
    options, caps = PlantOptions.from_keywords(keywords), VetOptions.from_keywords(keywords)
    who = open_judge(caps.judge, ReviewerOptions.from_keywords(keywords))
    budget = Budget(caps.max_calls, caps.max_cost)
    hired = Judge(who, budget, _Logged(), executor) if isinstance(who, NamedReviewer) else None
    pipeline.plant(_paths(sources), Path(out), options, _Logged(), executor=executor, judge=hired)
    return Path(out)


def review(
    run: Place,
    reviewer: AnyReviewer | Sequence[AnyReviewer] | Mapping[str, AnyReviewer],
    *,
    name: str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    repeats: int | None = None,
    timeout: float | None = None,
    shard: tuple[int, int] | None = None,
    fresh: bool = False,
    until_settled: bool = False,
    against: str | None = None,
    reuse: Place | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    prompt: Place | None = None,
    base_url: str | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    body: Mapping[str, Any] | None = None,
    tools: bool | None = None,
    prices: Place | None = None,
    price_in: float | None = None,
    price_out: float | None = None,
    reply_format: str | None = None,
    clean_pattern: str | None = None,
    bot: str | None = None,
    trigger: str | None = None,
    quiet_for: float | None = None,
    uncommitted: bool = False,
    sandbox: SandboxMode | None = None,
    sandbox_allow: Place | Iterable[Place] = (),
    key: Place | None = None,
    judge: str | None = None,
) -> None:
    """Make the reviews that the journal lacks. A failed one is recorded there, and not raised.

    `reviewer` is a function, an object with `review(batch)`, or a spec such as "cmd:ruff ...".
    Several, in a list or by name in a dictionary, advance together.
    """
    keywords = locals()
    options, mode = ReviewOptions.from_keywords(keywords), mode_of(Path(run))
    shared = ReviewerOptions.from_keywords(keywords)
    specs = [(*named, shared) for named in _named(reviewer, name)]
    reviewers = pipeline.open_reviewers(specs, mode, options)
    who = open_judge(judge, shared, reviewers)
    pipeline.review(
        Path(run), reviewers, options, _Logged(), key=_path(key), executor=executor, judge=who
    )


def _named(reviewer: object, name: str | None) -> list[tuple[str | None, object]]:
    if callable(reviewer) or hasattr(reviewer, "review"):
        return [(name, reviewer)]
    if not isinstance(reviewer, Mapping | list | tuple):
        typed, target = split_name(reviewer) if isinstance(reviewer, str) else (None, reviewer)
        return [(typed if name is None else name, target)]
    if name is not None or not reviewer:
        raise MutationLabError("give one reviewer or more, and name several by a dictionary's keys")
    if isinstance(reviewer, Mapping):
        return [pair for called, each in reviewer.items() for pair in _named(each, called)]
    return [pair for each in reviewer for pair in _named(each, None)]


def score(
    run: Place,
    *,
    tolerance: int = ScoreOptions.tolerance,
    max_range: int | None = None,
    require_class: bool = False,
    min_severity: str = ScoreOptions.min_severity,
    max_errors: int = ScoreOptions.max_errors,
    panels: str | Iterable[str] = (),
    key: Place | None = None,
) -> Metrics:
    """Score the saved reviews, write the reports, and return the figures of metrics.json."""
    result = pipeline.score(Path(run), ScoreOptions.from_keywords(locals()), _path(key))
    write_reports(Path(run), result)
    return result.metrics


def compare(
    run: Place,
    a: str,
    b: str,
    *,
    fail_if_worse: bool = False,
    max_drop: float | None = None,
    max_errors: int = ScoreOptions.max_errors,
    key: Place | None = None,
) -> dict[str, Any]:
    """What `compare --json` prints, by the hit rule of the last `score`. See its `gate`."""
    keywords = locals()
    gate = CompareOptions.from_keywords(keywords)
    settings = replace(recorded_settings(Path(run)), **vars(ErrorOptions.from_keywords(keywords)))
    return comparison_json(*pipeline.compare(Path(run), (a, b), settings, gate, _path(key)))
