"""JSON that stands beside the answer. Lines of status are passed over, and nothing else is."""

from collections.abc import Sequence
from typing import Any

from mutationlab.reviewers.replies import shapes
from mutationlab.reviewers.replies.base import Unreadable, shape
from mutationlab.reviewers.replies.embedded import JsonPiece
from mutationlab.reviewers.replies.places import spots
from mutationlab.store.journal import Mark

_STATUS_WORDS = ("event", "heartbeat", "progress", "status")


def is_single_finding(value: Any) -> bool:
    if not shapes.is_finding(value):
        return False
    # A line of status may name the file that it has reached.
    is_status = value.get("type") in _STATUS_WORDS or any(word in value for word in _STATUS_WORDS)
    return shapes.has_line(value) or not is_status


def refuse_findings_beside(marks: Sequence[Mark], pieces: Sequence[JsonPiece]) -> None:
    values = [p.value for p in pieces if shapes.is_finding(p.value) and shapes.has_line(p.value)]
    if spots(shapes.findings(values)) - spots(marks):
        raise Unreadable("a finding stands outside the list of findings")


def refuse_all_but_status(pieces: Sequence[JsonPiece]) -> None:
    refuse_failures(pieces)
    for piece in pieces:
        if piece.stands_alone and not is_single_finding(piece.value) and _may_answer(piece.value):
            raise Unreadable(f"unknown shape of JSON beside the findings: {shape(piece.value)}")


def refuse_failures(pieces: Sequence[JsonPiece]) -> None:
    for piece in pieces:
        is_event = isinstance(piece.value, dict) and not is_single_finding(piece.value)
        if is_event and piece.starts_line:
            shapes.refuse_failure(piece.value)


def _may_answer(value: Any) -> bool:
    """Whether it names a line, or holds a list that could be one of findings."""
    waiting = [value]
    while waiting:
        part = waiting.pop()
        if isinstance(part, list) and (not part or isinstance(part[0], dict | list)):
            return True
        if isinstance(part, dict):
            if part.keys() & {"line", "row", "location", "answer", "review", "verdict"}:
                return True
            waiting += [inner for key, inner in part.items() if key not in ("errors", "warnings")]
    return False
