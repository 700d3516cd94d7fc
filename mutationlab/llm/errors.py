"""What an HTTP error calls for: reword the request, try again, fail the call, or stop the run."""

import contextlib
import math
import random
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any

from mutationlab.llm.messages import Question
from mutationlab.system.strictjson import dig

KEY_REFUSED = "the key was refused"
QUOTA_SPENT = "the quota is spent"
UNKNOWN_MODEL = "unknown model or address"

_MOST_READ = 10_000
_BACKOFF_SECONDS = 0.25  # Doubled at each try.
_FINAL = {401: KEY_REFUSED, 402: QUOTA_SPENT, 404: UNKNOWN_MODEL}
_GAVE_UP_WAITING = (504, 524)  # A gateway's timeouts. The model behind it may have worked on.
# The status that an error inside a 200 stands for.
_CODES = {
    "server_error": 500,
    "api_error": 500,
    "overloaded_error": 529,
    "rate_limit_exceeded": 429,
}
# Some servers say these with another status, and agents with none.
_BAD_KEY = re.compile(
    r"api.key (is |was |has )?(not valid|invalid|expired|revoked|reported as leaked)"
    r"|(invalid|incorrect)[ _](x-)?api.key",
    re.IGNORECASE,
)
_BAD_MODEL = re.compile(
    r"model_not_found|not a valid model|invalid model|model \S+ (does not exist|not found)",
    re.IGNORECASE,
)
_SPENT = re.compile(
    r"insufficient_quota|spend(ing)?[ _-]limit|credit balance|billing_hard_limit"
    r"|budget[ _](has been )?exceeded|exceeded[ _]?(\w+ )?budget"
    r"|reached your specified .{0,20}usage limits",
    re.IGNORECASE,
)
# Gemini words a day's quota like a minute's, and gives both a short delay. Only the id differs.
_SPENT_FOR_TODAY = re.compile(r"quotaId\W{1,10}\w{0,80}PerDay")
_SOON_OVER = re.compile(r"per.?(min|sec)|\b[RT]PM\b|retryDelay", re.IGNORECASE)
# Gemini's RetryInfo, also where a gateway quotes it, and the same in words.
_DELAY = re.compile(
    r"(?:retryDelay\W{1,10}|(?:retry|try again) (?:in|after) )(\d{1,9}(?:\.\d+)?) ?s(?:ec|\b)",
    re.IGNORECASE,
)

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
_TOOLS = re.compile(r"\btools\b|tool.?(choice|call|use)|function.?call", re.IGNORECASE)
_LACKING = re.compile(
    r"support|requires|enable|unknown|unrecogni[sz]ed|not (permitted|allowed)", re.IGNORECASE
)
_SCHEMA = re.compile(
    r"schema|response_format|output_config|structured|\bformat\b|grammar", re.IGNORECASE
)


class HttpError(Exception):
    """It prints as the server's own words."""

    def __init__(self, status: int, message: str, body: str, headers: Mapping[str, str]) -> None:
        super().__init__(f"HTTP {status}: {' '.join(message.split())[:300] or 'no message'}")
        self.status, self.headers = status, headers
        self.message, self.body = message[:_MOST_READ], body[:_MOST_READ]
        self.may_be_billed = status in _GAVE_UP_WAITING


def raise_for_error(status: int, headers: Mapping[str, str], reply: Any, text: str) -> None:
    """Gateways put errors inside a 200, and Gemini wraps them in an array."""
    error = dig(reply, "error") or dig(reply, 0, "error") or dig(reply, "choices", 0, "error")
    if 300 <= status < 400:
        raise HttpError(status, "a redirect, which is not followed; give the final address", "", {})
    if status < 300 and not error:
        return
    message = str(dig(error, "message") or dig(reply, "message") or error or text)
    if status >= 300:
        raise HttpError(status, message, text, headers)
    code = dig(error, "code") or dig(error, "type")
    meant = code if isinstance(code, int) and 400 <= code < 600 else _CODES.get(str(code), status)
    failure = HttpError(meant, message, text, headers)
    failure.may_be_billed = meant == status or meant >= 500  # The model may have begun its answer.
    raise failure


def is_transient(error: HttpError) -> bool:
    """Whether the same request may work later."""
    if error.headers.get("x-should-retry") == "false" or _is_about_size(error):
        return False
    return error.status in (408, 409, 429) or error.status >= 500 or _is_credit_held(error)


def _is_credit_held(error: HttpError) -> bool:
    """OpenRouter holds credit for the requests in flight, and says when it will be free."""
    return error.status == 402 and _delay_in_headers(error.headers) is not None


def final_reason(error: HttpError, prompt: str) -> str | None:
    """Why no further call can work, if that is so."""
    if _is_credit_held(error):
        return None
    if error.status in _FINAL:
        return _FINAL[error.status]
    if error.status >= 500:
        return None
    reason = fatal_reason(error.body)
    # A 403 may come from a firewall or from moderation, and concern this prompt alone.
    if error.status == 403 and reason != KEY_REFUSED:
        return None
    # A refusal may quote the code under review, and code can speak of an invalid API key.
    if error.status != 429 and reason and reason == fatal_reason(prompt):
        return None
    return reason


def fatal_reason(message: str) -> str | None:
    """Why no further call can work, by the words of a server's or an agent's error."""
    if _BAD_KEY.search(message):
        return KEY_REFUSED
    is_spent = _SPENT.search(message) and not _SOON_OVER.search(message)
    if is_spent or _SPENT_FOR_TODAY.search(message):
        return QUOTA_SPENT
    return UNKNOWN_MODEL if _BAD_MODEL.search(message) else None


def delay(headers: Mapping[str, str], tries: int, body: str = "") -> float:
    """Seconds before the next try: what the server asks for, or else a jittered backoff."""
    in_body = [float(seconds) for seconds in _DELAY.findall(body)]
    asked = _delay_in_headers(headers)
    if asked is None:
        asked = _BACKOFF_SECONDS * 2.0**tries * random.uniform(0.75, 1)
    return max([asked, *in_body])


def _delay_in_headers(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        with contextlib.suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) / scale) < math.inf:
                return seconds
    try:
        until = parsedate_to_datetime(headers.get("retry-after", "")).timestamp()
    except (ValueError, OverflowError):
        return None
    return max(0, until - time.time())


@dataclass(frozen=True)
class RequestStyle:
    """How to word a request so that a server takes it. The defaults suit most."""

    responses_api: bool = False
    renamed_cap: bool = False  # `max_completion_tokens` stands for `max_tokens`.
    with_schema: bool = True
    streams: bool = True  # A connection that is silent for minutes is often dropped.
    marks_cache: bool = True
    answer_limit: int | None = None  # In tokens, whatever the prompt.
    window: int | None = None  # In tokens, for the prompt and the answer together.

    def cap(self, question: Question) -> int:
        if question.cap_is_given:
            return question.max_tokens
        cap = min(question.max_tokens, self.answer_limit or question.max_tokens)
        if self.window is None:
            return cap
        # The prompt's size is an estimate, so the server decides whether it fits at all.
        return min(cap, max(self.window - question.tokens, _LEAST_CAP))


def rewordings(style: RequestStyle, question: Question, error: HttpError) -> Iterator[RequestStyle]:
    """The styles that this refusal may be asking for, the likeliest first."""
    if error.status in (400, 404, 405, 422) and _RESPONSES_ONLY.search(error.body):
        yield replace(style, responses_api=True)
    if _is_about_size(error):
        yield _with_lower_cap(style, question, error)
    elif error.status in (400, 422, 500, 501):
        if "max_completion_tokens" in error.body:
            yield replace(style, renamed_cap=True)
        if _SCHEMA.search(error.body):
            yield replace(style, with_schema=False)
        if re.search(r"(?i)\bstream", error.body):
            yield replace(style, streams=False)
        if "cache_control" in error.body:
            yield replace(style, marks_cache=False)


def refuses_tools(error: HttpError) -> bool:
    is_refusal = error.status in (400, 404, 422, 500, 501)
    return is_refusal and bool(_TOOLS.search(error.message) and _LACKING.search(error.message))


def is_too_long(error: HttpError) -> bool:
    return error.status == 413 or "prompt is too long" in error.message or _is_about_size(error)


def _is_about_size(error: HttpError) -> bool:
    """Whether the server finds the cap too large, alone or together with the prompt."""
    if error.status == 429:
        # One request that is over a whole minute's allowance. No wait would help it.
        return "request too large" in error.message.lower()
    if error.status not in (400, 413, 416, 422, 500) or _UNSUPPORTED_FIELD.search(error.message):
        return False
    too_large = _CAP.search(error.message) and _TOO_LARGE.search(error.message)
    return bool(too_large or _OVERFLOW.search(error.body))


def _with_lower_cap(style: RequestStyle, question: Question, error: HttpError) -> RequestStyle:
    """Take the limit that the server states, or else halve the cap."""
    refused = style.cap(question)
    half = max(refused // 2, _LEAST_CAP)
    message = re.sub(r"(?<=\d),(?=\d{3}\b)", "", error.message)  # As in 16,384.
    if _OVERFLOW.search(error.body) or _WITH_PROMPT.search(error.message):
        # Kept as a window, so that one long batch does not lower the cap of the short ones.
        stated = _WINDOW_SIZE.search(message)
        if stated and int(stated[1]) - question.tokens < refused:
            return replace(style, window=int(stated[1]))
        return replace(style, window=question.tokens + half)
    limits = [n for n in map(int, _NUMBER.findall(message)) if _LEAST_CAP <= n < refused]
    return replace(style, answer_limit=max(limits, default=min(half, refused)))
