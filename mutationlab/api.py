"""The Python API. Each keyword is the command-line flag of the same name."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Literal

from mutationlab.analysis.metrics import Metrics
from mutationlab.analysis.ranking import ScoreOptions, result_of
from mutationlab.batch import Batch, Finding, Reviewer
from mutationlab.origins import job
from mutationlab.planting import pipeline
from mutationlab.reports.files import write_reports
from mutationlab.reports.text import plain
from mutationlab.reviewers import spec
from mutationlab.runner import review as runner
from mutationlab.runner.budget import Budget
from mutationlab.scoring import evidence
from mutationlab.store.folder import read_manifest
from mutationlab.system.progress import Progress

Place = str | os.PathLike[str]


class _Logged(Progress):
    def note(self, text: str) -> None:
        logging.getLogger("mutationlab").warning(plain(text))


def plant(
    sources: Place | Iterable[Place],
    out: Place,
    *,
    plants: int | Literal["all"] = job.PLANTS,
    controls: int = job.CONTROLS,
    classes: str | Iterable[str] = (),
    pack: Place | Iterable[Place] = "core",
    seed: str | int | None = None,
    key: Place | None = None,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    root: Place | None = None,
    max_file_lines: int | None = None,
    mode: Literal["files", "pr"] = "files",
    change_size: int = job.CHANGE_SIZE,
    commits: str | None = None,
    fixes: str | None = None,
    context: bool = False,
    verify: str | None = None,
    keep: Literal["killed", "survived"] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Path:
    """Plant and seal a run, and return its folder. `jobs` and `executor` serve `verify`."""
    request = job.Request(
        sources=_several(sources),
        out=Path(out),
        plants=None if plants == "all" else plants,
        controls=controls,
        classes=_several(classes, commas=True),
        pack=_several(pack, commas=True),
        seed=None if seed is None else str(seed),
        key=_path(key),
        include=_several(include),
        exclude=_several(exclude),
        root=_path(root),
        max_file_lines=max_file_lines,
        mode=mode,
        change_size=change_size,
        commits=commits,
        fixes=fixes,
        context=context,
        verify=verify,
        keep=keep,
        jobs=jobs,
        executor=executor,
    )
    pipeline.plant(request, _Logged())
    return request.out


def review(
    run: Place,
    reviewer: str | Reviewer | Callable[[Batch], Iterable[Finding]],
    *,
    name: str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    repeats: int | None = None,
    timeout: float | None = None,
    shard: tuple[int, int] | None = None,
    fresh: bool = False,
    max_calls: int | None = None,
    max_cost: float | None = None,
    prompt: Place | None = None,
    base_url: str | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    body: Mapping[str, Any] | None = None,
    price_in: float | None = None,
    price_out: float | None = None,
    reply_format: str | None = None,
    clean_pattern: str | None = None,
    uncommitted: bool = False,
    sandbox: Literal["none", "bwrap"] = "none",
) -> None:
    """Make the reviews that the journal lacks. A failed one is recorded there, and not raised.

    `reviewer` is a function, an object with `review(batch)`, or a spec such as "cmd:ruff ...".
    """
    given, target = spec.split_name(reviewer) if isinstance(reviewer, str) else (None, reviewer)
    wanted = spec.Spec(
        target=target,
        name=given if name is None else name,
        prompt=_path(prompt),
        base_url=base_url,
        max_tokens=max_tokens,
        temperature=temperature,
        body=body or {},
        reply_format=reply_format,
        clean_pattern=clean_pattern,
        price_in=price_in,
        price_out=price_out,
        timeout=timeout,
        repeats=repeats,
        jobs=jobs,
        uncommitted=uncommitted,
        sandbox=sandbox,
    )
    ready = spec.ready(wanted, read_manifest(Path(run)).mode)
    options = runner.Options(
        shard, fresh, Budget(max_calls, max_cost), executor, progress=_Logged()
    )
    runner.review(Path(run), [ready], options)


def score(
    run: Place,
    *,
    tolerance: int = 0,
    max_range: int = 1,
    require_class: bool = False,
    panels: str | Iterable[str] = (),
    key: Place | None = None,
) -> Metrics:
    """Score the saved reviews, write the reports, and return the figures of metrics.json."""
    settings = ScoreOptions(tolerance, max_range, require_class, panels=_several(panels))
    result = result_of(*evidence.load(Path(run), _path(key)), settings)
    write_reports(Path(run), result)
    return result.metrics


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


def _several(given: Place | Iterable[Place], commas: bool = False) -> list[str]:
    if isinstance(given, str) and commas:
        return given.split(",")
    return [os.fspath(one) for one in ([given] if isinstance(given, str | os.PathLike) else given)]
