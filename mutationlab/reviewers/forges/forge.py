"""What we need of a forge's API. There is no way here to merge."""

from dataclasses import dataclass
from typing import Any, Protocol

from mutationlab.llm.messages import CallFailed
from mutationlab.reviewers.forges.client import ForgeClient
from mutationlab.system.strictjson import dig


@dataclass(frozen=True)
class RepositoryFacts:
    is_private: bool  # False also where everybody in a company or on a server can read it.
    default_branch: str


class Forge(Protocol):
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
