"""Requests to a forge's API: one at a time, within its rate limits, and to every page."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

from mutationlab.llm import errors, http
from mutationlab.llm.messages import CallFailed, Fatal
from mutationlab.reviewers.forges.site import ForgeSite
from mutationlab.system import strictjson
from mutationlab.system.pool import POLL_SECONDS, check_stop
from mutationlab.system.progress import Progress
from mutationlab.system.redact import redact
from mutationlab.system.words import tail

_REQUEST_SECONDS = 60
_TRIES = 5
_MOST_PAGES = 500
_LONGEST_WAIT = 3700  # GitHub's limits are by the hour.
_WAIT_WORTH_A_NOTE = 5
_NEXT_LINK = re.compile(r'<([^<>]*)>\s*;\s*rel="?next\b')
_SAYS_LIMITED = re.compile(rb"rate limit|abuse detection", re.IGNORECASE)


class ForgeRefusal(CallFailed):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def pause(seconds: float) -> None:
    """A sleep that Ctrl-C ends, on any thread."""
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        check_stop()
        time.sleep(min(left, POLL_SECONDS))


class ForgeClient:
    """Paths start at the API's root. It raises CallFailed for one batch, and Fatal for all."""

    def __init__(self, site: ForgeSite, progress: Progress, write_gap: float = 0) -> None:
        self._site, self._progress, self._write_gap = site, progress, write_gap
        self._limited_until = self._next_write = 0.0  # On `time.time`, which workers share.
        self.seconds_limited = 0.0

    def get(self, path: str) -> Any:
        return self._value(self._send("GET", self._site.api_url + path))

    def write(self, method: str, path: str, body: Mapping[str, Any]) -> Any:
        pause(min(self._next_write - time.time(), self._write_gap))
        try:
            response = self._send(method, self._site.api_url + path, json.dumps(body).encode())
        finally:
            self._next_write = time.time() + self._write_gap
        return self._value(response)

    def pages(self, path: str, query: Mapping[str, object], inside: str = "") -> list[Any]:
        """A whole list. `inside` is its key, where each page is an object."""
        first = f"{self._site.api_url}{path}?{urlencode(query)}"
        items: list[Any] = []
        url, previous = first, None
        for number in range(1, _MOST_PAGES):
            response = self._send("GET", url)
            page = self._value(response)
            if inside:
                page = strictjson.dig(page, inside)
            if not isinstance(page, list):
                raise CallFailed(f"{self._site}: {path} did not answer with a list")
            if page == previous:  # This list has no pages, whatever its count says.
                return items
            items, previous = items + page, page
            # Gitea gives some lists only a count, and GitLab may give only the next number.
            is_short = page and len(items) < (_number(response, "x-total-count") or 0)
            if link := _NEXT_LINK.search(response.headers.get("link", "")):
                url = self._on_our_host(urljoin(url, link[1]))
            elif is_short or response.headers.get("x-next-page"):
                url = f"{first}&page={number + 1}"
            else:
                return items
        raise CallFailed(f"{self._site}: {path} has more than the limit of {_MOST_PAGES} pages")

    def _on_our_host(self, url: str) -> str:
        """A forge behind a proxy may link to itself by another name, which gets no token."""
        ours = urlsplit(self._site.api_url)
        return urlsplit(url)._replace(scheme=ours.scheme, netloc=ours.netloc).geturl()

    def _send(self, method: str, url: str, body: bytes | None = None) -> http.Response:
        headers = {**self._site.token_header(), "Accept": "application/json"}
        for tries in range(_TRIES):
            self._wait_for_the_limit()
            # A POST that broke off may have worked, and another would comment twice.
            may_retry = method != "POST" and tries + 1 < _TRIES
            try:
                deadline = time.monotonic() + _REQUEST_SECONDS
                response = http.send(method, url, headers, body, deadline)
            except (http.ConnectionFault, CallFailed) as error:
                if not may_retry:
                    raise CallFailed(f"{self._site}: {error}") from None
                pause(errors.delay({}, tries))
                continue
            if (seconds := _wait_asked_by(response, tries)) is not None:
                self._limited_until = time.time() + seconds
            if response.status < 300:
                return response
            if _is_limited(response):
                continue
            if response.status < 500 or not may_retry:
                raise self._refusal(method, url, response)
            pause(min(errors.delay(response.headers, tries), _REQUEST_SECONDS))
        raise Fatal(f"{self._site}: still rate-limited after {_TRIES} tries; go on later")

    def _wait_for_the_limit(self) -> None:
        seconds = self._limited_until - time.time()
        if seconds > _LONGEST_WAIT:
            raise Fatal(f"{self._site}: rate-limited for {seconds / 60:,.0f} minutes; go on then")
        if seconds > _WAIT_WORTH_A_NOTE:
            self._progress.note(f"{self._site}: rate-limited; waiting {seconds:,.0f} s")
        if seconds > 0:
            pause(seconds)
            self.seconds_limited += seconds

    def _refusal(self, method: str, url: str, response: http.Response) -> Exception:
        if response.status == 401:
            return Fatal(f"{self._site}: the forge refused {self._site.token_variable}")
        said = tail(redact(response.body.decode(errors="replace")))
        if response.status < 400:
            # The safety checks go by the repository's name, so they must have its real one.
            said = "a redirect, which is not followed; give the present name and address"
        request = f"{method} {urlsplit(url).path}"
        return ForgeRefusal(
            f"{self._site}: HTTP {response.status} for {request}: {said}", response.status
        )

    def _value(self, response: http.Response) -> Any:
        try:
            return strictjson.loads(response.body.decode(errors="replace"))
        except ValueError:
            raise CallFailed(f"{self._site}: its API sent no JSON; check --base-url") from None


def _number(response: http.Response, *names: str) -> int | None:
    values = (response.headers.get(name, "") for name in names)
    return next((int(value) for value in values if re.fullmatch("[0-9]{1,12}", value)), None)


def _is_used_up(response: http.Response) -> bool:
    return _number(response, "x-ratelimit-remaining", "ratelimit-remaining") == 0


def _is_limited(response: http.Response) -> bool:
    """A 403 may also be a permission that the token lacks."""
    if response.status != 403:
        return response.status == 429
    has_advice = "retry-after" in response.headers or _is_used_up(response)
    return has_advice or bool(_SAYS_LIMITED.search(response.body))


def _wait_asked_by(response: http.Response, tries: int) -> float | None:
    """In seconds, in the order that GitHub prescribes. The last request allowed asks too."""
    if _is_limited(response) and "retry-after" in response.headers:
        return errors.delay(response.headers, tries)
    reset = _number(response, "x-ratelimit-reset", "ratelimit-reset")
    if _is_used_up(response) and reset is not None:
        return max(reset - time.time(), 0) + 2.0**tries  # Our clock may be ahead.
    return 60 * 2.0**tries if _is_limited(response) else None
