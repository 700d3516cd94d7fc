"""The APIs of GitHub, GitLab and Gitea, over one client that keeps to their rate limits."""

import json
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode, urljoin, urlsplit

from mutationlab.errors import MutationLabError
from mutationlab.llm import errors, http
from mutationlab.llm.messages import CallFailed, Fatal
from mutationlab.replies.forge_comments import COPILOT, account
from mutationlab.system import strictjson
from mutationlab.system.pool import POLL_SECONDS, check_stop
from mutationlab.system.strictjson import dig
from mutationlab.system.words import Progress, redact, tail

_HOSTED = {"github": "https://api.github.com", "gitlab": "https://gitlab.com"}
_API_PATHS = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}
USE_ANOTHER = "make a new private repository for this"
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
    if parts.scheme == "http" and not http.is_loopback(address):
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
    """Paths start at the repository. It raises CallFailed for one batch, and Fatal for all."""

    write_gap = 0.0  # Seconds.
    page_size = ("per_page", 100)

    def __init__(self, site: ForgeSite, progress: Progress) -> None:
        self.site, self._progress = site, progress
        self._root = f"{site.api_url}/repos/{site.repository}"
        self._limited_until = self._next_write = 0.0  # On `time.time`, which workers share.
        self.seconds_limited = 0.0

    def get(self, path: str) -> Any:
        return self._value(self._send("GET", self._root + path))

    def write(self, method: str, path: str, body: Mapping[str, Any]) -> Any:
        pause(min(self._next_write - time.time(), self.write_gap))
        try:
            response = self._send(method, self._root + path, json.dumps(body).encode())
        finally:
            self._next_write = time.time() + self.write_gap
        return self._value(response)

    def pages(self, path: str, inside: str = "", **query: str) -> list[Any]:
        """A whole list. `inside` is its key, where each page is an object."""
        first = f"{self._root}{path}?{urlencode([*query.items(), self.page_size])}"
        items: list[Any] = []
        url, previous = first, None
        for number in range(1, _MOST_PAGES):
            response = self._send("GET", url)
            page = dig(self._value(response), inside) if inside else self._value(response)
            if not isinstance(page, list):
                raise CallFailed(f"{self.site}: {path} did not answer with a list")
            if page == previous:  # This list has no pages, whatever its count says.
                return items
            items, previous = items + page, page
            # Gitea gives some lists only a count, and GitLab may give only the next number.
            is_short = page and len(items) < (_number(response, "x-total-count") or 0)
            if link := _NEXT_LINK.search(response.headers.get("link", "")):
                # A forge behind a proxy may link to itself by another name, which gets no token.
                theirs = urlsplit(urljoin(url, link[1]))
                url = urlsplit(first)._replace(path=theirs.path, query=theirs.query).geturl()
            elif is_short or response.headers.get("x-next-page"):
                url = f"{first}&page={number + 1}"
            else:
                return items
        raise CallFailed(f"{self.site}: {path} has more than the limit of {_MOST_PAGES} pages")

    def _token_header(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.site.token()}"}

    def _send(self, method: str, url: str, body: bytes | None = None) -> http.Response:
        headers = {**self._token_header(), "Accept": "application/json"}
        for tries in range(_TRIES):
            self._wait_for_the_limit()
            # A POST that broke off may have worked, and another would comment twice.
            may_retry = method != "POST" and tries + 1 < _TRIES
            try:
                deadline = time.monotonic() + _REQUEST_SECONDS
                response = http.send(method, url, headers, body, deadline)
            except (http.ConnectionFault, CallFailed) as error:
                if not may_retry:
                    raise CallFailed(f"{self.site}: {error}") from None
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
        raise Fatal(f"{self.site}: still rate-limited after {_TRIES} tries; go on later")

    def _wait_for_the_limit(self) -> None:
        seconds = self._limited_until - time.time()
        if seconds > _LONGEST_WAIT:
            raise Fatal(f"{self.site}: rate-limited for {seconds / 60:,.0f} minutes; go on then")
        if seconds > _WAIT_WORTH_A_NOTE:
            self._progress.note(f"{self.site}: rate-limited; waiting {seconds:,.0f} s")
        if seconds > 0:
            pause(seconds)
            self.seconds_limited += seconds

    def _refusal(self, method: str, url: str, response: http.Response) -> Exception:
        if response.status == 401:
            return Fatal(f"{self.site}: the forge refused {self.site.token_variable}")
        said = tail(redact(response.body.decode(errors="replace")))
        if response.status < 400:
            # The safety checks go by the repository's name, so they must have its real one.
            said = "a redirect, which is not followed; give the present name and address"
        request = f"{method} {urlsplit(url).path}"
        return ForgeRefusal(
            f"{self.site}: HTTP {response.status} for {request}: {said}", response.status
        )

    def _value(self, response: http.Response) -> Any:
        try:
            return strictjson.loads(response.body.decode(errors="replace"))
        except ValueError:
            raise CallFailed(f"{self.site}: its API sent no JSON; check --base-url") from None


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


def _number_in(reply: Any, key: str) -> int:
    number = dig(reply, key)
    if not isinstance(number, int):
        raise CallFailed(f"the forge's reply has no {key}")
    return number


class Forge(ForgeClient):
    """What we need of a forge, in the words of GitHub and Gitea. There is no way here to merge."""

    def default_branch(self) -> str:
        """It refuses a repository that all can read, if only all in a company or on a server."""
        site = self.site
        try:
            found = self.get("")
        except ForgeRefusal as refusal:
            if refusal.status != 404:
                raise
            problem = f"no such repository at {site.api_url}"
            raise Fatal(f"{site}: {problem}, or {site.token_variable} cannot see it") from None
        if not self._is_private(found):
            raise Fatal(f"{site}: is not private, and would show your code; {USE_ANOTHER}")
        return str(dig(found, "default_branch"))

    def _is_private(self, repository: Any) -> bool:
        return dig(repository, "private") is True and dig(repository, "visibility") != "internal"

    def open_requests(self, head: str, base: str) -> list[int]:
        """The numbers of the open requests from one of its own branches to another."""
        return [
            _number_in(pull, "number")
            for pull in self.pages("/pulls", state="open")
            if (dig(pull, "head", "ref"), dig(pull, "base", "ref")) == (head, base)
            and dig(pull, "head", "repo", "id") == dig(pull, "base", "repo", "id")
        ]

    def open(self, head: str, base: str, title: str) -> int:
        fields = {"head": head, "base": base, "title": title}
        return _number_in(self.write("POST", "/pulls", fields), "number")

    def comment(self, number: int, text: str) -> None:
        self.write("POST", f"/issues/{number}/comments", {"body": text})

    def invite(self, number: int, bot: str) -> None:
        """Ask for a review, if this bot can be asked in no other way."""

    def objects(self, number: int, commit: str) -> list[Any]:
        """Every comment and review of the request, and every check of the commit."""
        found = self.pages(f"/commits/{commit}/statuses") + self.pages(f"/issues/{number}/comments")
        return found + self._reviews(number) + _if_described(self.get(f"/pulls/{number}"))

    def _reviews(self, number: int) -> list[Any]:
        return self.pages(f"/pulls/{number}/reviews") + self.pages(f"/pulls/{number}/comments")

    def close(self, number: int) -> None:
        self.write("PATCH", f"/pulls/{number}", {"state": "closed"})


def _if_described(request: Any) -> list[Any]:
    """We open it with no description, but a bot may write its summary there."""
    return [request] if dig(request, "body") or dig(request, "description") else []


class GitHub(Forge):
    write_gap = 1.0  # It asks for that, against its secondary limits.

    def invite(self, number: int, bot: str) -> None:
        if account(bot) == COPILOT:
            self.write("POST", f"/pulls/{number}/requested_reviewers", {"reviewers": [COPILOT]})

    def objects(self, number: int, commit: str) -> list[Any]:
        try:
            runs = self.pages(f"/commits/{commit}/check-runs", inside="check_runs")
        except ForgeRefusal as refusal:
            if refusal.status != 403:  # A fine-grained token may have no way to read them.
                raise
            runs = []
        for run in runs:
            if dig(run, "output", "annotations_count"):
                run["annotations"] = self.pages(f"/check-runs/{_number_in(run, 'id')}/annotations")
        return runs + super().objects(number, commit)


class Gitea(Forge):
    page_size = ("limit", 50)

    def _reviews(self, number: int) -> list[Any]:
        found = []
        for review in self.pages(f"/pulls/{number}/reviews"):
            found.append(review)
            if dig(review, "comments_count"):  # It lists inline comments only by review.
                found += self.pages(f"/pulls/{number}/reviews/{_number_in(review, 'id')}/comments")
        return found


class GitLab(Forge):
    def __init__(self, site: ForgeSite, progress: Progress) -> None:
        super().__init__(site, progress)
        self._root = f"{site.api_url}/projects/{quote(site.repository, safe='')}"

    def _token_header(self) -> dict[str, str]:
        return {"PRIVATE-TOKEN": self.site.token()}

    def _is_private(self, repository: Any) -> bool:
        return bool(dig(repository, "visibility") == "private")

    def open_requests(self, head: str, base: str) -> list[int]:
        return [
            _number_in(request, "iid")
            for request in self.pages("/merge_requests", state="opened", source_branch=head)
            if (dig(request, "source_branch"), dig(request, "target_branch")) == (head, base)
            and dig(request, "source_project_id") == dig(request, "target_project_id")
        ]

    def open(self, head: str, base: str, title: str) -> int:
        fields = {"source_branch": head, "target_branch": base, "title": title}
        return _number_in(self.write("POST", "/merge_requests", fields), "iid")

    def comment(self, number: int, text: str) -> None:
        self.write("POST", f"/merge_requests/{number}/notes", {"body": text})

    def objects(self, number: int, commit: str) -> list[Any]:
        found = self.pages(f"/repository/commits/{commit}/statuses")
        found += self.pages(f"/merge_requests/{number}/discussions")
        # After a push, GitLab moves comments to the new commit, and keeps no trace of our lines.
        request = self.get(f"/merge_requests/{number}")
        if dig(request, "sha") not in (commit, None):
            raise CallFailed("somebody pushed to the request's branch; turn the bot's fixes off")
        return found + _if_described(request)

    def close(self, number: int) -> None:
        self.write("PUT", f"/merge_requests/{number}", {"state_event": "close"})


FORGES = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}
