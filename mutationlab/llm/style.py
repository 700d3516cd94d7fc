"""How to word a request so that this server takes it, as read from its refusals."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from mutationlab.llm.errors import Fault
from mutationlab.llm.messages import Question

_LEAST_CAP = 512  # Under this, few reviews would be whole.

_CAP = re.compile(r"max(imum)?[ _]?(\w+[ _])?tokens|(output|completion) tokens", re.IGNORECASE)
_TOO_LARGE = re.compile(
    r"too (large|big|high|long|many)|exceed|at most|(less|greater|more|larger) than|maximum"
    r"|limit|range|between|above|[<>]",
    re.IGNORECASE,
)
# These limits hold for the prompt and the answer together.
_OVERFLOW = re.compile(
    r"context[ _](length|size|limit)|context window|max_model_len|request too large", re.IGNORECASE
)
_WITH_PROMPT = re.compile(r"\b(context|prompt)\b|input (tokens|length)|tokens \+", re.IGNORECASE)
_WINDOW_SIZE = re.compile(
    r"(?:context (?:length|size|window) (?:is only |is |of |\()|max_model_len\D{1,20}|\): Limit "
    r"|must be <= |\+ \d{1,9} > )(\d{3,9})",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(?<![\w.-])\d{3,9}(?![\w-])")  # And not the date in a model's name.
_RESPONSES_ONLY = re.compile(
    r"/responses|responses.? (api|endpoint)|not a chat model|chat/completions.? endpoint"
    r"|chatCompletion operation|unsupported_api_for_model",
    re.IGNORECASE,
)
_UNSUPPORTED_FIELD = re.compile(r"unsupported parameter|use .?max_completion_tokens", re.IGNORECASE)
_SCHEMA = re.compile(
    r"schema|response_format|output_config|structured|\bformat\b|grammar", re.IGNORECASE
)


@dataclass(frozen=True)
class RequestStyle:
    """The defaults suit most servers."""

    responses_api: bool = False
    renamed_cap: bool = False  # `max_completion_tokens` stands for `max_tokens`.
    with_schema: bool = True
    answer_limit: int | None = None  # In tokens, whatever the prompt.
    window: int | None = None  # In tokens, for the prompt and the answer together.


def fitted(question: Question, style: RequestStyle) -> Question:
    """The question as this server takes it."""
    schema = question.schema if style.with_schema else None
    return replace(question, schema=schema, max_tokens=_cap(question, style))


def _cap(question: Question, style: RequestStyle) -> int:
    cap = question.max_tokens
    if question.cap_is_given:
        return cap
    if style.answer_limit is not None:
        cap = min(cap, style.answer_limit)
    if style.window is not None:
        # The prompt's size is an estimate, so the server decides whether it fits at all.
        cap = min(cap, max(style.window - question.tokens, _LEAST_CAP))
    return cap


def alternatives(style: RequestStyle, question: Question, fault: Fault) -> Iterator[RequestStyle]:
    """The styles that this refusal may be asking for, the likeliest first."""
    if fault.status in (400, 404, 405, 422) and _RESPONSES_ONLY.search(fault.body):
        yield replace(style, responses_api=True)
    if is_about_size(fault):
        yield _with_lower_cap(style, question, fault)
    elif fault.status in (400, 422, 500, 501):
        if "max_completion_tokens" in fault.body:
            yield replace(style, renamed_cap=True)
        if _SCHEMA.search(fault.body):
            yield replace(style, with_schema=False)


def is_about_size(fault: Fault) -> bool:
    """Whether the server finds the cap too large, alone or together with the prompt."""
    if fault.status == 429:
        # One request that is over a whole minute's allowance. No wait would help it.
        return "request too large" in fault.message.lower()
    if _UNSUPPORTED_FIELD.search(fault.message):
        return False
    if fault.status not in (400, 413, 416, 422, 500):
        return False
    too_large = _CAP.search(fault.message) and _TOO_LARGE.search(fault.message)
    return bool(too_large or _OVERFLOW.search(fault.body))


def is_about_window(fault: Fault) -> bool:
    return bool(_OVERFLOW.search(fault.body) or _WITH_PROMPT.search(fault.message))


def _with_lower_cap(style: RequestStyle, question: Question, fault: Fault) -> RequestStyle:
    """Take the limit that the server states, or else halve the cap."""
    refused = _cap(question, style)
    half = max(refused // 2, _LEAST_CAP)
    message = re.sub(r"(?<=\d),(?=\d{3}\b)", "", fault.message)  # As in 16,384.
    if is_about_window(fault):
        # Kept as a window, so that one long batch does not lower the cap of the short ones.
        stated = _WINDOW_SIZE.search(message)
        if stated and int(stated[1]) - question.tokens < refused:
            return replace(style, window=int(stated[1]))
        return replace(style, window=question.tokens + half)
    limits = [n for n in map(int, _NUMBER.findall(message)) if _LEAST_CAP <= n < refused]
    return replace(style, answer_limit=max(limits, default=min(half, refused)))
