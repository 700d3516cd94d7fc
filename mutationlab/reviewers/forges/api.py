"""The APIs of GitHub, GitLab and Gitea, over one client that keeps to their rate limits."""

import json
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import quote, urlencode, urljoin, urlsplit

from mutationlab.errors import MutationLabError
from mutationlab.llm import errors, http
from mutationlab.llm.http import is_loopback
from mutationlab.llm.messages import CallFailed, Fatal
from mutationlab.reviewers.forges.comments import COPILOT, account
from mutationlab.system import strictjson
from mutationlab.system.pool import POLL_SECONDS, check_stop
from mutationlab.system.strictjson import dig
from mutationlab.system.words import Progress, redact, tail

_HOSTED = {"github": "https://api.github.com", "gitlab": "https://gitlab.com"}
_API_PATHS = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}
_PART = r"(?!\.\.?(?:/|$))[A-Za-z0-9_.-]+"


@dataclass(frozen=True)
class ForgeSite:
    """It holds no token, so that it can be stored, printed or sent to a worker."""

    kind: str
    repository: str  # As in OWNER/REPO.
    api_url: str
    git_url: str  # Built from what the user gave, so that no reply can send the token elsewhere.

    def __str__(self) -> str:
        return f"{self.kind}:{self.repository}"

    @property
    def token_variable(self) -> str:
        return f"{self.kind.upper()}_TOKEN"

    def token(self) -> str:
        variable = self.token_variable
        token = os.environ.get(variable, "").strip()
        if not token:
            raise MutationLabError(f"{variable} is not set, and {self} needs it")
        if re.search(r"[^!-~]", token):
            raise MutationLabError(f"{variable} holds a character that no token has; set it again")
        return token

    def token_header(self) -> dict[str, str]:
        if self.kind == "gitlab":
            return {"PRIVATE-TOKEN": self.token()}
        return {"Authorization": f"Bearer {self.token()}"}


def site_of(kind: str, repository: str, base_url: str | None) -> ForgeSite:
    repository = repository.strip().removesuffix(".git")
    is_nested = kind == "gitlab"
    if not re.fullmatch(rf"{_PART}(?:/{_PART}){'+' if is_nested else ''}", repository):
        form = "GROUP/PROJECT" if is_nested else "OWNER/REPO"
        raise MutationLabError(f"expected {kind}:{form}; a server's address goes in --base-url")
    address = base_url or _HOSTED.get(kind)
    if not address:
        raise MutationLabError(f"{kind}:{repository} needs --base-url, the address of the server")
    root = _checked(address.strip()).rstrip("/").removesuffix(_API_PATHS[kind])
    api_url = root + _API_PATHS[kind]
    # GitHub's own clouds keep the API on a host of its own.
    cloud = re.fullmatch(r"https://(?:api\.)?(github\.com|[\w-]+\.ghe\.com)", root)
    if kind == "github" and cloud:
        root, api_url = f"https://{cloud[1]}", f"https://api.{cloud[1]}"
    return ForgeSite(kind, repository, api_url, f"{root}/{repository}.git")


def _checked(address: str) -> str:
    try:
        parts = urlsplit(address)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or re.search(r"[^!-~]|[?#@]", address):
        raise MutationLabError(
            "--base-url must be an address such as https://git.example.com, "
            "with no user, password or query"
        )
    if parts.scheme == "http" and not is_loopback(address):
        raise MutationLabError("--base-url needs https://, or your token and code travel in clear")
    return address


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


@dataclass(frozen=True)
class RepositoryFacts:
    is_private: bool  # False also where everybody in a company or on a server can read it.
    default_branch: str


class Forge(Protocol):
    """What we need of a forge's API. There is no way here to merge."""

    client: ForgeClient

    def repository(self) -> RepositoryFacts: ...

    def open_requests(self, head: str, base: str) -> list[int]:
        """The numbers of the open requests from one of its own branches to another."""

    def open(self, head: str, base: str, title: str) -> int: ...

    def comment(self, number: int, text: str) -> None: ...

    def invite(self, number: int, bot: str) -> None:
        """Ask for a review, if this bot can be asked in no other way."""
        return

    def objects(self, number: int, commit: str) -> list[Any]:
        """Every comment and review of the request, and every check of the commit."""

    def close(self, number: int) -> None: ...


def number_in(reply: Any, key: str) -> int:
    number = dig(reply, key)
    if not isinstance(number, int):
        raise CallFailed(f"the forge's reply has no {key}")
    return number


def _if_described(request: Any) -> list[Any]:
    """We open it with no description, but a bot may write its summary there."""
    return [request] if dig(request, "body") or dig(request, "description") else []


class PullsApi(Forge):
    """What GitHub and Gitea do alike."""

    page_size: Mapping[str, int]
    write_gap = 0.0  # Seconds.

    def __init__(self, site: ForgeSite, progress: Progress) -> None:
        self.client = ForgeClient(site, progress, self.write_gap)
        self._root = f"/repos/{site.repository}"

    def repository(self) -> RepositoryFacts:
        found = self.client.get(self._root)
        is_private = dig(found, "private") is True and dig(found, "visibility") != "internal"
        return RepositoryFacts(is_private, str(dig(found, "default_branch")))

    def open_requests(self, head: str, base: str) -> list[int]:
        return [
            number_in(pull, "number")
            for pull in self._all("pulls", state="open")
            if (dig(pull, "head", "ref"), dig(pull, "base", "ref")) == (head, base)
            and dig(pull, "head", "repo", "id") == dig(pull, "base", "repo", "id")
        ]

    def open(self, head: str, base: str, title: str) -> int:
        fields = {"head": head, "base": base, "title": title}
        return number_in(self.client.write("POST", f"{self._root}/pulls", fields), "number")

    def comment(self, number: int, text: str) -> None:
        self.client.write("POST", f"{self._root}/issues/{number}/comments", {"body": text})

    def close(self, number: int) -> None:
        self.client.write("PATCH", f"{self._root}/pulls/{number}", {"state": "closed"})

    def _description(self, number: int) -> list[Any]:
        return _if_described(self.client.get(f"{self._root}/pulls/{number}"))

    def _all(self, path: str, inside: str = "", **query: str) -> list[Any]:
        return self.client.pages(f"{self._root}/{path}", {**query, **self.page_size}, inside)


class GitHub(PullsApi):
    page_size: Mapping[str, int] = {"per_page": 100}
    write_gap = 1.0  # It asks for that, against its secondary limits.

    def invite(self, number: int, bot: str) -> None:
        if account(bot) == COPILOT:
            path = f"{self._root}/pulls/{number}/requested_reviewers"
            self.client.write("POST", path, {"reviewers": [COPILOT]})

    def objects(self, number: int, commit: str) -> list[Any]:
        return [
            *self._check_runs(commit),
            *self._all(f"commits/{commit}/statuses"),
            *self._all(f"issues/{number}/comments"),
            *self._all(f"pulls/{number}/reviews"),
            *self._all(f"pulls/{number}/comments"),
            *self._description(number),
        ]

    def _check_runs(self, commit: str) -> list[Any]:
        try:
            runs = self._all(f"commits/{commit}/check-runs", inside="check_runs")
        except ForgeRefusal as refusal:
            if refusal.status == 403:  # A fine-grained token may have no way to read them.
                return []
            raise
        for run in runs:
            if dig(run, "output", "annotations_count"):
                run["annotations"] = self._all(f"check-runs/{number_in(run, 'id')}/annotations")
        return runs


class Gitea(PullsApi):
    page_size: Mapping[str, int] = {"limit": 50}

    def objects(self, number: int, commit: str) -> list[Any]:
        found = [*self._all(f"commits/{commit}/statuses"), *self._all(f"issues/{number}/comments")]
        for review in self._all(f"pulls/{number}/reviews"):
            found.append(review)
            if dig(review, "comments_count"):  # It lists inline comments only by review.
                found += self._all(f"pulls/{number}/reviews/{number_in(review, 'id')}/comments")
        return found + self._description(number)


_PAGE_SIZE = {"per_page": 100}


class GitLab(Forge):
    def __init__(self, site: ForgeSite, progress: Progress) -> None:
        self.client = ForgeClient(site, progress)
        self._root = f"/projects/{quote(site.repository, safe='')}"
        self._requests = f"{self._root}/merge_requests"

    def repository(self) -> RepositoryFacts:
        found = self.client.get(self._root)
        is_private = dig(found, "visibility") == "private"
        return RepositoryFacts(is_private, str(dig(found, "default_branch")))

    def open_requests(self, head: str, base: str) -> list[int]:
        query = {"state": "opened", "source_branch": head, **_PAGE_SIZE}
        return [
            number_in(request, "iid")
            for request in self.client.pages(self._requests, query)
            if (dig(request, "source_branch"), dig(request, "target_branch")) == (head, base)
            and dig(request, "source_project_id") == dig(request, "target_project_id")
        ]

    def open(self, head: str, base: str, title: str) -> int:
        fields = {"source_branch": head, "target_branch": base, "title": title}
        return number_in(self.client.write("POST", self._requests, fields), "iid")

    def comment(self, number: int, text: str) -> None:
        self.client.write("POST", f"{self._requests}/{number}/notes", {"body": text})

    def objects(self, number: int, commit: str) -> list[Any]:
        found = [
            *self.client.pages(f"{self._root}/repository/commits/{commit}/statuses", _PAGE_SIZE),
            *self.client.pages(f"{self._requests}/{number}/discussions", _PAGE_SIZE),
        ]
        # After a push, GitLab moves comments to the new commit, and keeps no trace of our lines.
        request = self.client.get(f"{self._requests}/{number}")
        if dig(request, "sha") not in (commit, None):
            raise CallFailed("somebody pushed to the request's branch; turn the bot's fixes off")
        return found + _if_described(request)

    def close(self, number: int) -> None:
        self.client.write("PUT", f"{self._requests}/{number}", {"state_event": "close"})
