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

_FINAL = {
    401: "the key was refused",
    402: "the quota is spent",
    403: "access was refused",
    404: "unknown model or address",
}
_SPENT = re.compile(
    r"insufficient_quota|spend(ing)?[ _-]limit|credit balance|billing_hard_limit"
    r"|reached your specified .{0,20}usage limits",
    re.IGNORECASE,
)
# Some servers say these with a 400.
_BAD_KEY = re.compile(r"api.key (is )?not valid|invalid[ _](x-)?api.key", re.IGNORECASE)
_BAD_MODEL = re.compile(
    r"model_not_found|not a valid model|invalid model|model \S+ (does not exist|not found)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Fault:
    status: int
    message: str
    body: str

    def __str__(self) -> str:
        return f"HTTP {self.status}: {' '.join(self.message.split())[:300] or 'no message'}"

    @property
    def passing(self) -> bool:
        return self.status in (408, 409, 429) or self.status >= 500

    @property
    def final(self) -> str | None:
        """Why no further call can work, if that is so."""
        return _FINAL.get(self.status) or (hopeless(self.body) if self.status < 500 else None)


def hopeless(message: str) -> str | None:
    for pattern, status in ((_SPENT, 402), (_BAD_KEY, 401), (_BAD_MODEL, 404)):
        if pattern.search(message):
            return _FINAL[status]
    return None


def fault_in(status: int, reply: Any, text: str) -> Fault | None:
    """Gateways put errors inside a 200, and Gemini wraps them in an array."""
    error = dig(reply, "error") or dig(reply, 0, "error") or dig(reply, "choices", 0, "error")
    if 300 <= status < 400:
        return Fault(status, "a redirect, which is not followed; give the final address", "")
    if status < 300:
        if not error:
            return None
        code = dig(error, "code")
        status = code if isinstance(code, int) and 400 <= code < 600 else status
    return Fault(status, str(dig(error, "message") or error or text), text[:10_000])


def delay(headers: Mapping[str, str], tries: int) -> float:
    """Seconds before the next try: what the server asks for, or else a jittered backoff."""
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) / scale
        except ValueError:
            continue
        if 0 <= seconds < math.inf:
            return seconds
    try:
        return max(
            0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return 0.25 * 2.0**tries * random.uniform(0.75, 1)
