"""Gitea's API, where it differs from GitHub's."""

from collections.abc import Mapping
from typing import Any

from mutationlab.reviewers.forges.forge import number_in
from mutationlab.reviewers.forges.github import PullsApi
from mutationlab.system.strictjson import dig


class Gitea(PullsApi):
    page_size: Mapping[str, int] = {"limit": 50}

    def objects(self, number: int, commit: str) -> list[Any]:
        found = [*self._all(f"commits/{commit}/statuses"), *self._all(f"issues/{number}/comments")]
        for review in self._all(f"pulls/{number}/reviews"):
            found.append(review)
            if dig(review, "comments_count"):  # It lists inline comments only by review.
                found += self._all(f"pulls/{number}/reviews/{number_in(review, 'id')}/comments")
        return found
