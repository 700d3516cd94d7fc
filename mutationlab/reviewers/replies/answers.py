"""The last JSON answer of a reply, if it is the final word for sure. Reviews and judges use it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from mutationlab.reviewers.replies import embedded, wording
from mutationlab.reviewers.replies.base import Unreadable, sample
from mutationlab.reviewers.replies.embedded import JsonPiece, SplitReply

# JSON that was begun and not finished, or an answer in some other notation.
_ANOTHER_ANSWER = re.compile(
    r"""^(?:\{|\[\s*+(?:["'{]|\Z))|```json\s*+\Z|\bfindings["']?\s*+[:=]\s*+\["""
    r"|: `?\[\][`.\s]*+\Z",
    re.MULTILINE,
)


@dataclass(frozen=True)
class DraftAnswer:
    piece: JsonPiece
    then: str  # The prose between it and the next answer.


@dataclass(frozen=True)
class LastAnswer:
    piece: JsonPiece
    index: int  # Among the pieces of the reply.
    drafts: list[DraftAnswer]
    afterword: str


def last_answer(reply: SplitReply, is_answer: Callable[[Any], bool]) -> LastAnswer | None:
    """None when the reply has no JSON answer, not even a broken one."""
    pieces = reply.pieces
    indexes = [n for n, piece in enumerate(pieces) if piece.broken or is_answer(piece.value)]
    if not indexes:
        return None
    last, afterword = pieces[indexes[-1]], reply.prose(indexes[-1] + 1)
    if last.broken:
        raise Unreadable(last.broken)
    embedded.refuse_repeated_keys(last)
    is_fragment = not last.stands_alone or afterword.lstrip().startswith(("]", "}", ","))
    drafts = []
    for index, following in pairwise(indexes):
        piece = pieces[index]
        if piece.broken and is_fragment:
            raise Unreadable(piece.broken)
        if not piece.broken:
            drafts.append(DraftAnswer(piece, reply.prose(index + 1, following + 1)))
    if not last.stands_alone and any(draft.piece.value != last.value for draft in drafts):
        raise Unreadable("several answers, and the last may be only mentioned in a sentence")
    if going_on := wording.CHANGE_OF_MIND.search(afterword) or _ANOTHER_ANSWER.search(afterword):
        raise Unreadable(
            f"the reply goes on after its answer: {sample(afterword[going_on.start() :])}"
        )
    return LastAnswer(last, indexes[-1], drafts, afterword)
