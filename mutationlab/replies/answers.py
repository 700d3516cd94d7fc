"""The last JSON answer of a reply, if it is the final word for sure. Reviews and judges use it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from mutationlab.replies import reasoning
from mutationlab.replies.base import Unreadable, sample
from mutationlab.replies.reasoning import JsonPiece, SplitReply


def any_of(*patterns: str) -> re.Pattern[str]:
    either = "|".join(patterns).replace("'", "['\u2019]")
    return re.compile(either, re.IGNORECASE | re.MULTILINE)


_CLAUSE_START = r"(?:^|(?<=[.!?;,\u2014]))[ \t*_>#(-]{0,20}+(?:(?:but|oh|ah),? )?"
_CLAUSE_END = r" {0,9}+(?:[.;!)|*]|$)"
_BUG = r"(?:real |actual )?(?:bug|defect|error|finding|issue|problem)s?"
_FINE = r"(?:correct|fine|good|harmless|intended|intentional|ok|okay|right|safe)"
_IS_FINE = (
    rf"(?:\b(?:is|are|was|be|looks?|seems?|appears?)|'s) (?:\w{{1,20}}ly |in fact |all )?{_FINE}"
    rf"(?={_CLAUSE_END}|,? (?:after all|as|because|here|since|so|too)\b)"
)
_IS_NO_BUG = rf"(?:\bis|'s)(?: a false (?:alarm|positive)|(?: not|n't) an? {_BUG})"
_COULD_NOT = r"\b(?:(?:could|can|did) ?not|(?:could|ca|did)n't|unable to|failed to|no way to)"
_UNABLE = rf"(?:{_COULD_NOT}|(?:not|n't) (?:been )?able to)"
_SEE = r"(?:access|analy[sz]|examin|inspect|load|open|read|retriev|review|see|view)\w*+"
_THE_CODE = r"(?:of )?(?:the |these )?(?:file|code|change|diff|repo|source)"

FINAL_ANSWER = any_of(
    r"\b(?:final|revised|corrected|updated) (?:answer|review|findings|list|json|score)\b",
    r"^[ #*]{0,9}+final\**+:",
)
CHANGE_OF_MIND = any_of(
    rf"{_CLAUSE_START}(?:(?:wait|actually|no|sorry|correction|edit)\**+(?:[,:!.\u2014]| -)"
    r"|hmm|oops|hold on|wait\b(?! for| until|\())",
    r"\b(?:on|upon|after) (?:a )?(?:second (?:thought|look|read)|reflection|closer|re-?read)",
    r"\b(?:scratch that|never ?mind|take (?:it|that) back|my mistake|i misread)",
    r"\b(?:disregard|retract|withdraw|ignore) (?:my|the above|(?:it|that|this)(?= finding|[.,!]))",
    r"\bi (?:was (?:wrong|mistaken)|retract|withdraw|changed? my mind)",
    r"\blet me (?:re-?(?:check|consider|read|examine|think)|double|check|look|think)",
    r"^[ #*]{0,9}+answer\**+(?::|$)",
    FINAL_ANSWER.pattern,
)
# Reasoning with no sure bounds, so that it could not be taken away.
STRAY_REASONING = any_of(
    r"(?:^[ #*`]{0,9}+|<summary>)(?:thinking|thoughts?|scratchpad)\**+(?:[:<]|$)",
    r"</(?:\w++:)?(?:think|thinking|thought|reasoning|analysis|reflection)>$",
)
# What brings in a further part of an answer or a sample of one, as opposed to a new answer.
ADDITION = any_of(
    r"\b(?:also|another|additional(?:ly)?|in addition|as well|(?:one|two|some) more|continued)\b",
    r"\b(?:other|next|second|third|remaining) (?:file|module|part|finding|one)s?\b",
    r"\b(?:the rest|part \d|everything else|otherwise|elsewhere)\b",
    r"\b(?:example|would (?:be|have|look|reply|return|say))\b",
)
# Beside a place, this says that the place is no finding.
DISMISSAL = any_of(
    _IS_FINE,
    _IS_NO_BUG,
    r"\b(?:i (?:\w++ )?(?:suspected|thought)|ruled (?:it )?out|false alarm|not a bug)\b",
    rf"\b(?:nothing wrong|no {_BUG}(?={_CLAUSE_END}| (?:at|here|in|there|with)\b))",
    r"\b(?:works|behaves) (?:as (?:intended|expected|designed)|correctly)(?=[.;!]|$)|~~\S",
    r"[-:|\u2013\u2014] (?:correct|fine|ok|okay)[ .|]{0,9}+$",
)
# The same, of a place that was named before.
DISMISSAL_OF_IT = any_of(
    r"\b(?:it|that|this|these|those|they|both)(?: line| one| code| finding)? ?"
    rf"(?:{_IS_FINE}|{_IS_NO_BUG})",
    r"\bfalse (?:alarm|positive)",
)
NOTHING_FOUND = any_of(
    rf"{_CLAUSE_START}(?:(?:so|overall|i found|i see|i have|there are|\w{{1,12}}:\**),? ){{0,3}}"
    rf"(?:no {_BUG}(?: (?:were |was )?(?:found|detected|identified|to report)|{_CLAUSE_END})"
    r"|nothing (?:to report|found|is wrong)|lgtm(?!\W{1,3}(?:but|except|with)\b)"
    rf"|(?:all|everything|the code) (?:is|looks) {_FINE})",
    rf"{_COULD_NOT} find any {_BUG}",
)
# It limits such words to the code that has no finding.
THE_REST = any_of(r"\b(?:apart|aside|besides|else|elsewhere|other|otherwise|remaining|rest)\b")
NOT_REVIEWED = any_of(
    # "I could not see any bug" is a verdict, and "I could not see any of the files" is none.
    rf"(?:\b(?:i|we|so)|{_CLAUSE_START}|\x22)(?:'m|'ve| am| was| were| have| \w{{1,20}}ly)? ?"
    rf"{_UNABLE} (?:\w{{1,20}}ly )?"
    rf"(?:{_SEE}(?! (?:any(?:thing)?|an?)\b(?! {_THE_CODE}))|(?:complete|perform) \w++ review)",
    rf"(?:{_UNABLE}|from) {_SEE} (?:the|this|your) (?:change|diff|patch|repo|code\b|workspace)",
    rf"\b(?:files|changes?|diff|code|repository) {_COULD_NOT} be {_SEE}",
    r"\b(?:files|changes?|diff|code) (?:was|were)(?: not|n't) (?:inspected|reviewed|examined)",
    rf"{_UNABLE} (?:run|execute) any (?:\w++ )?command",
    rf"\b(?:no|not have|don't have) access to (?:any )?{_THE_CODE}",
    r"\b(?:every|all) (?:\w++ ){0,3}(?:command|call)s? (?:\w++ ){0,2}(?:failed|denied|blocked)",
)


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
    reasoning.refuse_repeated_keys(last)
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
    if going_on := CHANGE_OF_MIND.search(afterword) or _ANOTHER_ANSWER.search(afterword):
        raise Unreadable(
            f"the reply goes on after its answer: {sample(afterword[going_on.start() :])}"
        )
    return LastAnswer(last, indexes[-1], drafts, afterword)
