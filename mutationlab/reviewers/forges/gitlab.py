"""GitLab's API."""

from typing import Any
from urllib.parse import quote

from mutationlab.llm.messages import CallFailed
from mutationlab.reviewers.forges.client import ForgeClient
from mutationlab.reviewers.forges.forge import Forge, RepositoryFacts, number_in
from mutationlab.reviewers.forges.site import ForgeSite
from mutationlab.system.progress import Progress
from mutationlab.system.strictjson import dig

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
        if dig(self.client.get(f"{self._requests}/{number}"), "sha") not in (commit, None):
            raise CallFailed("somebody pushed to the request's branch; turn the bot's fixes off")
        return found

    def close(self, number: int) -> None:
        self.client.write("PUT", f"{self._requests}/{number}", {"state_event": "close"})
