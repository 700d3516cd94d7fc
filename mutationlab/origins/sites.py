"""Run defect classes over one Python file, and collect the places where they can be planted."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mutationlab import python
from mutationlab.edit import Edit, Site
from mutationlab.errors import suggest
from mutationlab.origins.packs import DefectClass, operator
from mutationlab.project.limits import Unusable
from mutationlab.python.admission import admit
from mutationlab.python.encoding import Splicer
from mutationlab.python.parsing import parse
from mutationlab.python.refusals import Refusal
from mutationlab.python.source import MEMBERS, Misuse, Proposal, Source
from mutationlab.system.modules import describe


@dataclass(frozen=True, slots=True)
class RefusedEdit:
    defect: str
    path: str
    line: int  # In the clean file.
    reason: Refusal


class ClassFailed(Unusable):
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
