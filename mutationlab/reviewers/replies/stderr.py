"""Findings on standard error, where `go vet` writes them."""

import re

from mutationlab.reviewers.replies import lines
from mutationlab.reviewers.replies.base import Unreadable
from mutationlab.reviewers.replies.places import BatchNames
from mutationlab.store.journal import KEPT_OF_A_FAILURE, Mark

_FINDING = re.compile(r"(?!vet: )\S[^\n]{0,1000}?:\d++:\d++: ")
# These stand at a place too, but say that the code was not checked.
_NOT_CHECKED = re.compile(
    r"\w+(Error|Warning):|(fatal|syntax) error|expected .*, found |no required module|cannot find "
    r"|missing go\.sum|package \S+ is not in |could not import|module lookup disabled|undefined: "
    r"|.*(no such file|no matching files found|not allowed$|relative import paths)"
)


def findings(err: str, names: BatchNames) -> list[Mark]:
    """Empty unless it holds findings on the batch and nothing else, since failures go there too."""
    said = [line for line in err.split("\n") if line.strip() and not line.startswith("# ")]
    if not all(_FINDING.match(line) for line in said):
        return []
    marks = lines.marks_of(lines.read_lines("\n".join(said), names))
    if len(marks) != len(said) or not any(names.in_batch(found.path) for found in marks):
        return []
    if any(_NOT_CHECKED.match(found.message) for found in marks):
        raise Unreadable("the linter could not load the code")
    if len(err) >= KEPT_OF_A_FAILURE:
        raise Unreadable("too many findings on standard error to keep; add 2>&1 in a shell")
    return marks
