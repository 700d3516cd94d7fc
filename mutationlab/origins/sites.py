"""Run defect classes over files, and collect the places where they can be planted."""

import codecs
import contextlib
import gc
import os
import signal
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.origins.packs import DefectClass, operator
from mutationlab.project.limits import MAX_BYTES, TOO_LARGE, Unusable
from mutationlab.python.admission import admit
from mutationlab.python.parsing import parse
from mutationlab.python.source import Direction, Proposal, Source
from mutationlab.system.files import cause, sha256
from mutationlab.system.modules import describe
from mutationlab.system.progress import QUIET, Progress
from mutationlab.system.sourcetext import count_lines

_FILES_PER_TASK = 32
_FILES_PER_PROCESS = 400  # With fewer, starting a process costs more than it saves.
_MAX_PROCESSES = 8


@dataclass(frozen=True, slots=True)
class Site:
    defect: str
    path: str
    line: int
    before: str
    after: str
    raw: bytes  # The planted line in the file's own bytes, without its ending.
    direction: Direction = None  # For edits to be balanced with their reverse.
    weight: float = 1.0  # That of its class.


@dataclass(frozen=True, slots=True)
class SourceFile:
    path: str
    sha256: str
    lines: int


@dataclass(frozen=True)
class Scan:
    files: list[SourceFile]
    sites: list[Site]
    skipped: list[tuple[str, str]]


class ClassFailed(Unusable):
    """A fault in a defect class, and not in the file."""


def apply(site: Site, data: bytes) -> bytes:
    lines = data.splitlines(keepends=True)
    old = lines[site.line - 1]
    lines[site.line - 1] = site.raw + old[len(old.rstrip(b"\r\n")) :]
    return b"".join(lines)


def sites_in(path: str, data: bytes, classes: Sequence[DefectClass]) -> list[Site]:
    """By line and class. Of a class's edits on one line, the first that passes is kept."""
    source = parse(path, data)
    if not source.tree.body:
        return []
    found: dict[tuple[int, str], Site] = {}
    planted: set[tuple[int, str]] = set()
    raw_lines: list[bytes] = []
    for defect in sorted(classes, key=lambda defect: defect.name):
        for edit, (line, start, end, text) in _admitted(source, defect):
            before = source.lines[line - 1]
            after = before[:start] + text + before[end:]
            if (line, defect.name) in found or (line, after) in planted:
                continue
            if source.encoding == "utf-8" and text.isascii():  # These always round-trip.
                raw: bytes | None = after.encode()
            else:
                raw_lines = raw_lines or data.splitlines()
                raw = _spliced(raw_lines[line - 1], source.encoding, before, start, end, text)
            if raw is not None:
                found[line, defect.name] = Site(
                    defect.name, path, line, before, after, raw, edit.direction, defect.weight
                )
                planted.add((line, after))
    return [found[key] for key in sorted(found)]


def _admitted(
    source: Source, defect: DefectClass
) -> list[tuple[Proposal, tuple[int, int, int, str]]]:
    propose, found = operator(defect), []
    try:
        for edit in propose(source) or ():
            if edit is None:
                continue
            if not isinstance(edit, Proposal):
                raise TypeError(f"sites() must yield edits, not {type(edit).__name__}")
            if change := admit(source, edit):
                found.append((edit, change))
    except (Exception, SystemExit) as error:
        place, trace = str(defect.folder / "plant.py"), error.__traceback__
        line = ""
        while trace is not None:
            if trace.tb_frame.f_code.co_filename == place:
                line = f":{trace.tb_lineno}"
            trace = trace.tb_next
        raise ClassFailed(f"{defect.name}/plant.py{line} failed: {describe(error)}") from None
    return found


def _spliced(raw: bytes, encoding: str, old: str, start: int, end: int, text: str) -> bytes | None:
    """Keep the bytes on both sides of the edit, since some encodings do not round-trip."""
    mark = b""
    if encoding == "utf-8-sig":
        encoding, mark = "utf-8", codecs.BOM_UTF8 if raw.startswith(codecs.BOM_UTF8) else b""
    with contextlib.suppress(UnicodeError):
        body = raw[len(mark) :]
        head, tail = (len(old[:column].encode(encoding)) for column in (start, end))
        planted = body[:head] + text.encode(encoding) + body[tail:]
        if planted.decode(encoding) == old[:start] + text + old[end:]:
            return mark + planted
    return None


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
    whole, faults = Scan([], [], []), list[str]()
    with contextlib.closing(_results(work, tasks, min(jobs, len(tasks)))) as results:
        for part, failed in results:
            whole.files.extend(part.files)
            whole.sites.extend(part.sites)
            whole.skipped.extend(part.skipped)
            faults += failed
            progress.step("finding sites", len(whole.files) + len(whole.skipped), len(names))
    if faults:
        more = f" (and {len(faults) - 1:,} more)" if faults[1:] else ""
        progress.note(f"skipped {min(faults)}{more}")
    whole.files.sort(key=lambda file: file.path)
    whole.sites.sort(key=lambda site: (site.path, site.line, site.defect))
    whole.skipped.sort()
    return whole


def _results(
    work: "partial[tuple[Scan, list[str]]]", tasks: list[list[str]], jobs: int
) -> Generator[tuple[Scan, list[str]], None, None]:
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
) -> tuple[Scan, list[str]]:
    part, faults = Scan([], [], []), []
    with _collector_paused():
        for path in paths:
            try:
                data = _read(os.path.join(root, path))
                lines = count_lines(data)
                if max_lines is not None and lines > max_lines:
                    raise Unusable(f"longer than {max_lines:,} lines (--max-file-lines)")
                part.sites.extend(sites_in(path, data, classes))
                part.files.append(SourceFile(path, sha256(data), lines))
            except Unusable as reason:
                part.skipped.append((path, str(reason)))
                if isinstance(reason, ClassFailed):
                    faults.append(f"{path}: {reason}")
    return part, faults


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise Unusable(TOO_LARGE)
            return file.readall()
    except OSError as error:
        raise Unusable(f"cannot be read: {cause(error)}") from None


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
