"""The life of our pull request: find it again or open it, and leave nothing behind."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from mutationlab.errors import MutationLabError
from mutationlab.reviewers.forges import branches, safety
from mutationlab.reviewers.forges.branches import BranchPair
from mutationlab.reviewers.forges.forge import Forge
from mutationlab.reviewers.forges.remote import RemoteRepository
from mutationlab.reviewers.workspace import CHANGE_TITLE
from mutationlab.store.batches import BatchBytes


@dataclass(frozen=True)
class OpenRequest:
    number: int
    commit: str


@dataclass(frozen=True)
class RequestKeeper:
    """It touches only the branches whose names carry its tag, and the requests between them."""

    remote: RemoteRepository
    forge: Forge
    owner: str

    def request_for(self, turn: str, shown: BatchBytes) -> OpenRequest:
        tips = self.remote.branches()
        if found := self._left_open(turn, tips):
            return found
        self._remove_ours(tips)
        self._refuse_company(tips)
        return self._open(turn, shown)

    def clear(self) -> None:
        self._remove_ours(self.remote.branches())

    def _left_open(self, turn: str, tips: Mapping[str, str]) -> OpenRequest | None:
        """The request for this turn that a killed command left, if it is alone and as it was."""
        match branches.pairs_among(tips):
            case [pair] if (pair.owner, pair.turn) == (self.owner, turn):
                commit = tips.get(pair.head, "")
                numbers = self.forge.open_requests(pair.head, pair.base)
                if numbers and commit.startswith(pair.commit_start):
                    return OpenRequest(numbers[0], commit)
        return None

    def _open(self, turn: str, shown: BatchBytes) -> OpenRequest:
        facts = safety.private_repository(self.remote.site, self.forge)  # It may have changed.
        commit = branches.commit_batch(self.remote, shown, facts.default_branch)
        pair = BranchPair(self.owner, turn, commit[:8])
        branches.push(self.remote, pair)
        # Two commands may have found the forge empty at the same moment.
        self._refuse_company(self.remote.branches())
        return OpenRequest(self.forge.open(pair.head, pair.base, CHANGE_TITLE), commit)

    def _remove_ours(self, names: Collection[str]) -> None:
        """Requests go first, since it is by their branches that we find them."""
        for pair in branches.pairs_among(names):
            if pair.owner == self.owner:
                for number in self.forge.open_requests(pair.head, pair.base):
                    self.forge.close(number)
                self.remote.delete([name for name in (pair.head, pair.base) if name in names])

    def _refuse_company(self, names: Collection[str]) -> None:
        for pair in branches.pairs_among(names):
            if pair.owner != self.owner:
                raise MutationLabError(
                    f"{self.remote.site}: {pair.head} is another review's, and may hold another "
                    "version of a file; let that review finish, or delete its two branches"
                )
