"""GitHub's API, and the part of it that Gitea shares."""

from collections.abc import Mapping
from typing import Any

from mutationlab.replies.forge_comments import COPILOT, account
from mutationlab.reviewers.forges.client import ForgeClient, ForgeRefusal
from mutationlab.reviewers.forges.forge import Forge, RepositoryFacts, number_in
from mutationlab.reviewers.forges.site import ForgeSite
from mutationlab.system.progress import Progress
from mutationlab.system.strictjson import dig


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
