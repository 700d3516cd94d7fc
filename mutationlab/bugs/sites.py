"""Find sites: between two versions of a file, or by defect classes in a file or a whole tree."""

import contextlib
import os
import signal
import traceback
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from mutationlab import python
from mutationlab.bugs.packs import DefectClass, operator
from mutationlab.edit import (
    MAX_ACCEPTED_LINES,
    CodeLines,
    Edit,
    Site,
    Splice,
    edit_of,
    hunks_between,
)
from mutationlab.errors import MutationLabError, suggest
from mutationlab.languages import PYTHON, language_of
from mutationlab.project import diffs
from mutationlab.project.files import SkipFile, check_lines, read_limited
from mutationlab.python.edits import Splicer, heads_of
from mutationlab.python.refusals import Refusal, admit
from mutationlab.python.source import MEMBERS, Misuse, Proposal, Source, parse
from mutationlab.system import sourcetext
from mutationlab.system.files import describe, sha256
from mutationlab.system.sequences import shared_ends
from mutationlab.system.sourcetext import collector_paused, count_lines
from mutationlab.system.words import QUIET, Progress

_FILES_PER_TASK = 32
_FILES_PER_PROCESS = 400  # With fewer, starting a process costs more than it saves.
_MAX_PROCESSES = 8


def site_between(
    defect: str, path: str, clean: bytes, planted: bytes, code_lines: CodeLines | None = None
) -> Site:
    """Raises SkipFile, with the reason, if the difference cannot be a plant."""
    language = language_of(path)
    if language is None:
        raise SkipFile("its file is not code, by its suffix")
    for data in (clean, planted):
        check_lines(data)
    old, new = (sourcetext.lines(sourcetext.decode(data)) for data in (clean, planted))
    hunks, heads = hunks_between(old, new), set[int]()
    if language is PYTHON and not code_lines and not all(hunk.is_one_line for hunk in hunks):
        with contextlib.suppress(SkipFile):  # Such as Python 2.
            heads = heads_of(parse(path, clean), new, hunks)
    edit = edit_of(old, new, hunks, code_lines or language.code_lines, heads)
    if not edit.lines or not edit.twin_lines:
        raise SkipFile("it changes no code")
    if edit.is_too_wide:
        raise SkipFile(f"it has more than {MAX_ACCEPTED_LINES} accepted lines on one side")
    return Site(defect, path, edit, _splice(clean, planted))


def _splice(clean: bytes, planted: bytes) -> Splice:
    old, new = diffs.split(clean), diffs.split(planted)
    head, tail = shared_ends(old, new)
    start, kept = sum(map(len, old[:head])), sum(map(len, old[len(old) - tail :]))
    return Splice(start, len(clean) - kept, planted[start : len(planted) - kept])


@dataclass(frozen=True, slots=True)
class RefusedEdit:
    defect: str
    path: str
    line: int  # In the clean file.
    reason: Refusal


class ClassFailed(SkipFile):
    """A fault in a defect class, and not in the file."""


def sites_in(path: str, data: bytes, classes: Sequence[DefectClass]) -> list[Site]:
    return examine(path, data, classes)[0]


def examine(
    path: str, data: bytes, classes: Sequence[DefectClass]
) -> tuple[list[Site], list[RefusedEdit]]:
    """The sites by line and class, and the edits that the engine refused."""
    source = parse(path, data)
    splicer = Splicer(source, data)
    sites: dict[Edit, Site] = {}
    refused = []
    for defect in sorted(classes, key=lambda defect: defect.name) if source.tree.body else ():
        taken_lines: set[int] = set()
        for proposal, edit in _proposals(source, defect):
            if isinstance(edit, Refusal):
                refusal = edit
            elif edit.hunks[0].twin.start in taken_lines:
                refusal = Refusal.LINE_TAKEN
            elif edit in sites:
                refusal = Refusal.DUPLICATE
            elif (splice := splicer.splice(edit)) is None:
                refusal = Refusal.ENCODING
            else:
                direction = proposal.direction
                sites[edit] = Site(defect.name, path, edit, splice, direction, defect.weight)
                taken_lines.add(edit.hunks[0].twin.start)
                continue
            refused.append(RefusedEdit(defect.name, path, source.line_of(proposal), refusal))
    return sorted(sites.values(), key=lambda site: (site.line, site.defect)), refused


def _proposals(source: Source, defect: DefectClass) -> list[tuple[Proposal, Edit | Refusal]]:
    found = []
    try:
        for proposal in operator(defect)(source) or ():
            if proposal is None:
                continue
            if not isinstance(proposal, Proposal):
                raise Misuse(f"sites() must yield edits, not {type(proposal).__name__}")
            found.append((proposal, admit(source, proposal, defect.may_leave_parameter_unused)))
    except (Exception, SystemExit) as error:
        raise ClassFailed(_failure(defect, error)) from None
    return found


def _failure(defect: DefectClass, error: BaseException) -> str:
    """The class's own line, and what went wrong in words that help its author."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [at for at, frame in enumerate(frames) if Path(frame.filename).parent == defect.folder]
    line = f":{frames[own[-1]].lineno}" if own else ""
    called = frames[own[-1] + 1 :] if own else []
    if isinstance(error, Misuse):
        cause = str(error)
    elif isinstance(error, AttributeError) and isinstance(error.obj, Source):
        cause = f"source has no {error.name}; {suggest(str(error.name), MEMBERS)}"
    elif called and Path(called[0].filename).is_relative_to(python.__path__[0]):
        cause = f"{called[0].name}() cannot work with these arguments ({error})"
    else:
        cause = describe(error)
    return f"{defect.name}/plant.py{line} failed: {cause}"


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


_Scanned = tuple[SourceFile, list[Site], list[RefusedEdit]] | SkipFile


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
    if jobs is None:
        jobs = min(os.cpu_count() or 1, len(names) // _FILES_PER_PROCESS, _MAX_PROCESSES)
    work = partial(_scan_file, root, classes, max_file_lines)
    whole, faults = Scan(), []
    with contextlib.closing(_results(work, names, jobs)) as results:
        for done, (path, result) in enumerate(zip(names, results, strict=True), 1):
            if isinstance(result, SkipFile):
                whole.skipped.append((path, str(result)))
                faults += [f"{path}: {result}"] if isinstance(result, ClassFailed) else []
            else:
                file, sites, refused = result
                whole.files.append(file)
                whole.sites.extend(sites)
                whole.refused.extend(sorted(refused, key=lambda each: (each.line, each.defect)))
            progress.step("finding sites", done, len(names))
    if faults:
        more = f" (and {len(faults) - 1:,} more)" if faults[1:] else ""
        progress.note(f"skipped {faults[0]}{more}")
    return whole


def _results(
    work: Callable[[str], _Scanned], paths: list[str], jobs: int
) -> Generator[_Scanned, None, None]:
    if jobs <= 1 or len(paths) <= _FILES_PER_TASK:
        yield from map(work, paths)
        return
    # Imported here, since a small tree is scanned in less time than these take to load.
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    deaf = (signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is ours to report, once.
    workers = min(jobs, 61)  # The most that Windows allows.
    try:
        with ProcessPoolExecutor(workers, get_context("spawn"), signal.signal, deaf) as pool:
            yield from pool.map(work, paths, chunksize=_FILES_PER_TASK)
    except BrokenProcessPool:
        raise MutationLabError("a process died while finding sites; try --jobs 1") from None


def _scan_file(root: Path, classes: Sequence[DefectClass], most: int | None, path: str) -> _Scanned:
    try:
        data = read_limited(os.path.join(root, path))
        lines = count_lines(data)
        if most is not None and lines > most:
            raise SkipFile(f"longer than {most:,} lines (--max-file-lines)")
        with collector_paused():
            return SourceFile(path, sha256(data), lines), *examine(path, data, classes)
    except SkipFile as reason:
        return reason
