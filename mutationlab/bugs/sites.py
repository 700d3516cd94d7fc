"""Find the sites of one file: by defect classes, or between two of its versions."""

import contextlib
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mutationlab import python
from mutationlab.bugs.packs import DefectClass, operator
from mutationlab.edit import MAX_ACCEPTED_LINES, Edit, Site, Splice, edit_of, hunks_between
from mutationlab.errors import suggest
from mutationlab.languages import PYTHON, language_of
from mutationlab.project import diffs
from mutationlab.project.files import SkipFile, check_lines
from mutationlab.python.edits import Splicer, heads_of
from mutationlab.python.refusals import Refusal, admit
from mutationlab.python.source import MEMBERS, Misuse, Proposal, Source, parse
from mutationlab.system import sourcetext
from mutationlab.system.files import describe
from mutationlab.system.words import shared_start


def site_between(defect: str, path: str, clean: bytes, planted: bytes) -> Site:
    """Raises Unusable, with the reason, if the difference cannot be a plant."""
    edit = edit_between(path, clean, planted)
    if edit.is_too_wide:
        raise SkipFile(f"it has more than {MAX_ACCEPTED_LINES} accepted lines on one side")
    old, new = diffs.split(clean), diffs.split(planted)
    head = shared_start(old, new)
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    start, kept = sum(map(len, old[:head])), sum(map(len, old[len(old) - tail :]))
    return Site(
        defect, path, edit, Splice(start, len(clean) - kept, planted[start : len(planted) - kept])
    )


def edit_between(path: str, clean: bytes, planted: bytes) -> Edit:
    language = language_of(path)
    if language is None:
        raise SkipFile("its file is not code, by its suffix")
    for data in (clean, planted):
        check_lines(data)
    old, new = (sourcetext.lines(sourcetext.decode(data)) for data in (clean, planted))
    hunks, heads = hunks_between(old, new), set[int]()
    if language is PYTHON and not all(hunk.is_one_line for hunk in hunks):
        with contextlib.suppress(SkipFile):  # Such as Python 2.
            heads = heads_of(parse(path, clean), new, hunks)
    edit = edit_of(old, new, hunks, language.code_lines, heads)
    if not edit.lines or not edit.twin_lines:
        raise SkipFile("it changes no code")
    return edit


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
    sites, refused = list[Site](), list[RefusedEdit]()
    edits: set[Edit] = set()
    for defect in sorted(classes, key=lambda defect: defect.name) if source.tree.body else ():
        taken_lines: set[int] = set()
        for proposal, edit in _proposals(source, defect):
            if isinstance(edit, Refusal):
                refusal = edit
            elif edit.hunks[0].twin.start in taken_lines:
                refusal = Refusal.LINE_TAKEN
            elif edit in edits:
                refusal = Refusal.DUPLICATE
            elif (splice := splicer.splice(edit)) is None:
                refusal = Refusal.ENCODING
            else:
                sites.append(
                    Site(defect.name, path, edit, splice, proposal.direction, defect.weight)
                )
                taken_lines.add(edit.hunks[0].twin.start)
                edits.add(edit)
                continue
            refused.append(RefusedEdit(defect.name, path, source.line_of(proposal), refusal))
    return sorted(sites, key=lambda site: (site.line, site.defect)), refused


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
