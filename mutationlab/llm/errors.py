"""What an HTTP error means: try again, give up on this call, or stop the run."""

import math
import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from mutationlab.system.strictjson import dig

KEY_REFUSED = "the key was refused"
QUOTA_SPENT = "the quota is spent"
UNKNOWN_MODEL = "unknown model or address"

_MOST_READ = 10_000
_FINAL = {401: KEY_REFUSED, 402: QUOTA_SPENT, 404: UNKNOWN_MODEL}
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


@dataclass(frozen=True)
class Fault:
    status: int
    message: str
    body: str
    headers: Mapping[str, str]

    def __str__(self) -> str:
        return f"HTTP {self.status}: {' '.join(self.message.split())[:300] or 'no message'}"

    @property
    def passing(self) -> bool:
        if self.headers.get("x-should-retry") == "false":
            return False
        return self.status in (408, 409, 429) or self.status >= 500


def final_reason(fault: Fault, prompt: str) -> str | None:
    """Why no further call can work, if that is so."""
    if fault.status in _FINAL:
        return _FINAL[fault.status]
    if fault.status >= 500:
        return None
    reason = fatal_reason(fault.body)
    # A 403 may come from a firewall or from moderation, and concern this prompt alone.
    if fault.status == 403 and reason != KEY_REFUSED:
        return None
    # A refusal may quote the code under review, and code can speak of an invalid API key.
    if fault.status != 429 and reason and reason == fatal_reason(prompt):
        return None
    return reason


def fatal_reason(message: str) -> str | None:
    """Why no further call can work, by the words of a server's or an agent's error."""
    if _BAD_KEY.search(message):
        return KEY_REFUSED
    if _SPENT_FOR_TODAY.search(message):
        return QUOTA_SPENT
    if _SPENT.search(message) and not _SOON_OVER.search(message):
        return QUOTA_SPENT
    if _BAD_MODEL.search(message):
        return UNKNOWN_MODEL
    return None


def fault_in(status: int, headers: Mapping[str, str], reply: Any, text: str) -> Fault | None:
    """Gateways put errors inside a 200, and Gemini wraps them in an array."""
    error = dig(reply, "error") or dig(reply, 0, "error") or dig(reply, "choices", 0, "error")
    if 300 <= status < 400:
        return Fault(status, "a redirect, which is not followed; give the final address", "", {})
    if status < 300:
        if not error:
            return None
        code = dig(error, "code")
        status = code if isinstance(code, int) and 400 <= code < 600 else status
    message = dig(error, "message") or dig(reply, "message") or error or text
    return Fault(status, str(message)[:_MOST_READ], text[:_MOST_READ], headers)


def delay(headers: Mapping[str, str], tries: int, body: str = "") -> float:
    """Seconds before the next try: what the server asks for, or else a jittered backoff."""
    in_body = [float(seconds) for seconds in _DELAY.findall(body)]
    asked = _delay_in_headers(headers)
    if asked is None:
        asked = 0.25 * 2.0**tries * random.uniform(0.75, 1)
    return max([asked, *in_body])


def _delay_in_headers(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) / scale
        except ValueError:
            continue
        if 0 <= seconds < math.inf:
            return seconds
    try:
        until = parsedate_to_datetime(headers.get("retry-after", "")).timestamp()
    except (ValueError, OverflowError):
        return None
    return max(0, until - time.time())
