"""Find the sites of a whole tree, in several processes if it is large."""

import contextlib
import gc
import os
import signal
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from mutationlab.bugs.packs import DefectClass
from mutationlab.bugs.sites import ClassFailed, RefusedEdit, examine
from mutationlab.edit import Site
from mutationlab.errors import MutationLabError
from mutationlab.project.files import SkipFile, read_limited
from mutationlab.system.files import sha256
from mutationlab.system.progress import QUIET, Progress
from mutationlab.system.sourcetext import count_lines

_FILES_PER_TASK = 32
_FILES_PER_PROCESS = 400  # With fewer, starting a process costs more than it saves.
_MAX_PROCESSES = 8


@dataclass(frozen=True, slots=True)
class SourceFile:
    path: str
    sha256: str
    lines: int


@dataclass(frozen=True)
class Scan:
    files: list[SourceFile] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    refused: list[RefusedEdit] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # Paths and reasons.
    class_faults: list[str] = field(default_factory=list)


def scan(
    root: Path,
    paths: Sequence[str],
    classes: Sequence[DefectClass],
    *,
    jobs: int | None = None,
    max_file_lines: int | None = None,
    progress: Progress = QUIET,
) -> Scan:
    names = sorted(set(paths))
    tasks = [names[at : at + _FILES_PER_TASK] for at in range(0, len(names), _FILES_PER_TASK)]
    if jobs is None:
        jobs = min(os.cpu_count() or 1, len(names) // _FILES_PER_PROCESS, _MAX_PROCESSES)
    work = partial(_scan_files, root, classes, max_file_lines)
    whole = Scan()
    with contextlib.closing(_results(work, tasks, min(jobs, len(tasks)))) as results:
        for part in results:
            for name, found in vars(part).items():
                getattr(whole, name).extend(found)
            progress.step("finding sites", len(whole.files) + len(whole.skipped), len(names))
    if faults := whole.class_faults:
        more = f" (and {len(faults) - 1:,} more)" if faults[1:] else ""
        progress.note(f"skipped {min(faults)}{more}")
    whole.files.sort(key=lambda file: file.path)
    whole.sites.sort(key=lambda site: (site.path, site.line, site.defect))
    whole.refused.sort(key=lambda refused: (refused.path, refused.line, refused.defect))
    whole.skipped.sort()
    whole.class_faults.sort()
    return whole


def _results(
    work: Callable[[list[str]], Scan], tasks: list[list[str]], jobs: int
) -> Generator[Scan, None, None]:
    if jobs <= 1:
        yield from map(work, tasks)
        return
    # Imported here, since a small tree is scanned in less time than these take to load.
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    from mutationlab.system.pool import run_all

    deaf = (signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is ours to report, once.
    workers = min(jobs, 61)  # The most that Windows allows.
    try:
        with ProcessPoolExecutor(workers, get_context("spawn"), signal.signal, deaf) as pool:
            yield from (result for _, result in run_all(work, tasks, 2 * workers, pool))
    except BrokenProcessPool:
        raise MutationLabError("a process died while finding sites; try --jobs 1") from None


def _scan_files(
    root: Path, classes: Sequence[DefectClass], max_lines: int | None, paths: list[str]
) -> Scan:
    part = Scan()
    with _collector_paused():
        for path in paths:
            try:
                data = read_limited(os.path.join(root, path))
                lines = count_lines(data)
                if max_lines is not None and lines > max_lines:
                    raise SkipFile(f"longer than {max_lines:,} lines (--max-file-lines)")
                sites, refused = examine(path, data, classes)
                part.sites.extend(sites)
                part.refused.extend(refused)
                part.files.append(SourceFile(path, sha256(data), lines))
            except SkipFile as reason:
                part.skipped.append((path, str(reason)))
                if isinstance(reason, ClassFailed):
                    part.class_faults.append(f"{path}: {reason}")
    return part


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Trees hold no cycles, so the collector would walk them again and again for nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
