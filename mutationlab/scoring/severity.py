"""The words in which reviewers say how much a finding matters, on one scale."""

import re

from mutationlab.options import SEVERITIES
from mutationlab.store.journal import StoredFinding

_SYNONYMS = (
    "none note hint info information nit nitpick trivial minor style convention refactor p3",
    "warn warning moderate p2",
    "error major p1",
    "blocker fatal p0",
)
_LEVELS = {
    word: level
    for level, name in enumerate(SEVERITIES)
    for word in (name, *_SYNONYMS[level].split())
}
# As in `error: ...`, `[P1] ...`, `**Severity: high**` and `_Potential issue_ | _Major_`.
_LABEL = re.compile(
    r"(?:_[^_|]+_ \| )?[\W_]*(?:severity\W+)?"
    rf"({'|'.join(_LEVELS)})(?: badge)?(?:[:\])*]|_(?!\w)|$)",
    re.IGNORECASE | re.MULTILINE,
)


def severity_of(finding: StoredFinding) -> str:
    """The reviewer's own word: a field of the finding, or else a label that opens its message."""
    label = _LABEL.match(finding.message[:100])
    return finding.severity or (label[1].lower() if label else "")


def is_below(severity: str, least: str) -> bool:
    """A finding with no known severity is below none."""
    return severity in _LEVELS and _LEVELS[severity] < _LEVELS[least]
