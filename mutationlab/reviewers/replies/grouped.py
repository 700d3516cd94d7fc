"""Text that names a file once, with its findings in rows below: eslint's and ruff's `grouped`."""

import re

from mutationlab.reviewers.replies.base import MAX_FINDINGS, Unreadable, mark, too_many
from mutationlab.reviewers.replies.places import BatchNames
from mutationlab.store.journal import Mark

_ROW = re.compile(r" ++(\d{1,30}):\d++ ++(\S.*)")
_ESLINT_ROW = re.compile(r"(?:error|warning) ++(.*)")
_RUFF_ROW = re.compile(r"([A-Z]+\d+|[a-z-]+(?=:)):? (?:\[\*\] )?(.*)")
_ESLINT_TOTAL = re.compile(r"^✖ (\d{1,9}) problems? \(", re.MULTILINE)


def findings(text: str, names: BatchNames) -> list[Mark]:
    found: list[Mark] = []
    path = None
    for line in text.split("\n"):
        if row := _ROW.match(line):
            if path:
                found.append(_finding(path, row[1], row[2].rstrip()))
        elif line[:1].strip():
            heading = line.rstrip().removesuffix(":")
            path = heading if names.is_source(heading) else None
        if len(found) > MAX_FINDINGS:
            raise too_many()
    if sum(map(int, _ESLINT_TOTAL.findall(text))) > len(found):
        raise Unreadable("eslint counts more problems than could be read; give it --format json")
    return found


def _finding(path: str, line: str, said: str) -> Mark:
    if eslint := _ESLINT_ROW.match(said):
        message, gap, rule = eslint[1].rpartition("  ")
        if not gap:
            message, rule = eslint[1], ""
        refuse_unread_by_eslint(message)
        return mark(path, line, None, message.rstrip(), rule)
    ruff = _RUFF_ROW.match(said)
    return mark(path, line, None, ruff[2], ruff[1]) if ruff else mark(path, line, None, said)


def refuse_unread_by_eslint(message: str) -> None:
    """It reports a file that it did not check as if that were a finding."""
    if message.startswith(("Parsing error:", "File ignored ")):
        raise Unreadable(f"the linter could not read a file: {message[:200]}")
