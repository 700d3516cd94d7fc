"""The one HTTP client: one request, under one deadline, with urllib's traps closed."""

import http.client
import ipaddress
import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from urllib.parse import urlsplit

from mutationlab import __version__
from mutationlab.llm.messages import CallFailed
from mutationlab.system.pool import OutOfTime, on_a_spare_thread
from mutationlab.system.process import MAX_OUTPUT

_STREAMS = ("text/event-stream", "application/x-ndjson")
_TIMEOUT = "timeout: the server's reply did not end in time; for a review, raise --timeout"


class ConnectionFault(Exception):
    """Worth another try."""


class NotSent(ConnectionFault):
    """The server never had the request, so it costs nothing."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]  # With names in lower case.
    body: bytes


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


@cache
def _opener(secure: bool, direct: bool) -> urllib.request.OpenerDirector:
    """Built by hand: the default one opens files, and follows redirects with the key attached."""
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler({} if direct else None))
    opener.add_handler(urllib.request.HTTPHandler())
    if secure or not direct:
        opener.add_handler(urllib.request.HTTPSHandler())
    opener.add_handler(urllib.request.UnknownHandler())
    return opener


def send(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None, deadline: float
) -> Response:
    """`deadline` is on `time.monotonic`. urllib's own timeout is per read, so a thread reads."""
    exchange = partial(_exchange, method, url, headers, body, deadline)
    try:
        return on_a_spare_thread(deadline - time.monotonic(), exchange)
    except OutOfTime:
        raise CallFailed(_TIMEOUT) from None


def _exchange(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None, deadline: float
) -> Response:
    ours = {"Content-Type": "application/json", "User-Agent": f"mutationlab/{__version__}"}
    request = urllib.request.Request(url, body, {**ours, **headers}, method=method)
    opener = _opener(url.startswith("https:"), is_loopback(url))
    received = bytearray()
    try:
        with opener.open(request, timeout=max(0.01, deadline - time.monotonic())) as reply:
            # A stream wraps each token in some hundred bytes.
            most = MAX_OUTPUT * (8 if reply.headers.get_content_type() in _STREAMS else 1)
            while chunk := reply.read1(65536):
                received += chunk
                if len(received) > most:
                    raise CallFailed(f"the reply is larger than the limit of {most >> 20} MB")
                if time.monotonic() > deadline:
                    raise CallFailed(_TIMEOUT)
            if reply.length:
                raise ConnectionFault("the connection was cut before the reply ended")
            names = {name.lower(): value for name, value in reply.headers.items()}
            return Response(reply.status, names, bytes(received))
    except (OSError, http.client.HTTPException, UnicodeError) as error:
        reason = error.reason if isinstance(error, urllib.error.URLError) else error
        if time.monotonic() >= deadline:
            raise CallFailed(_TIMEOUT) from None
        fault = NotSent if isinstance(error, urllib.error.URLError) else ConnectionFault
        raise fault(f"no reply from {urlsplit(url).netloc}: {reason}") from None
