"""The two branches of a request: what they hold, and names by which we know them again."""

import random
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass

from mutationlab.reviewers import workspace
from mutationlab.reviewers.forges.remote import RemoteRepository
from mutationlab.store.batches import BatchBytes, Files
from mutationlab.system.files import canonical, sha256

_NAME = re.compile(r"(?:base|change)-([0-9a-f]{8})([0-9a-f]{8})([0-9a-f]{8})")
# The forge would run these, or send mail to the people whom they name.
_ACTS_ON_A_PUSH = re.compile(
    r"\.(github|gitea|forgejo)/workflows/.*|\.gitlab-ci\.yml"
    r"|((\.github|\.gitlab|\.gitea|docs)/)?CODEOWNERS"
)
_A_DAY = 86_400


@dataclass(frozen=True, order=True)
class BranchPair:
    """The names are all the state that we keep, so that a kill can lose none."""

    owner: str  # A tag of the run and the journal.
    turn: str  # A tag of the batch and the repeat.
    commit_start: str  # Of the commit that we pushed.

    @property
    def base(self) -> str:
        return f"base-{self.owner}{self.turn}{self.commit_start}"

    @property
    def head(self) -> str:
        return f"change-{self.owner}{self.turn}{self.commit_start}"


def tag(*parts: object) -> str:
    return sha256(canonical(parts))[:8]


def pair_of(branch: str) -> BranchPair | None:
    """None for a branch that mutationlab did not make."""
    match = _NAME.fullmatch(branch)
    return BranchPair(*match.groups()) if match else None


def pairs_among(branches: Iterable[str]) -> list[BranchPair]:
    return sorted({pair for branch in branches if (pair := pair_of(branch))})


def unsafe_files(shown: BatchBytes) -> list[str]:
    return sorted(filter(_ACTS_ON_A_PUSH.fullmatch, {*shown.files, *shown.base}))


def safe_surroundings(shown: BatchBytes) -> Files:
    around = shown.surroundings()
    return {path: data for path, data in around.items() if not _ACTS_ON_A_PUSH.fullmatch(path)}


def commit_batch(remote: RemoteRepository, shown: BatchBytes, default_branch: str) -> str:
    """Make both commits, and return the change's. They lie on top of the bot's own settings."""
    remote.run("fetch", "-q", "--no-tags", "origin", f"refs/heads/{default_branch}")
    parent = remote.run("rev-parse", "FETCH_HEAD")
    # Every try needs a commit of its own, since a commit keeps the checks of an earlier request.
    date = int(time.time()) - random.SystemRandom().randrange(_A_DAY)
    stream = workspace.base_commit(shown, safe_surroundings(shown), date, parent)
    remote.run("fast-import", "--quiet", stdin=stream + workspace.change_commit(shown, date))
    return remote.run("rev-parse", f"refs/heads/{workspace.CHANGE_BRANCH}")


def push(remote: RemoteRepository, pair: BranchPair) -> None:
    base = f"refs/heads/{workspace.BASE_BRANCH}:refs/heads/{pair.base}"
    head = f"refs/heads/{workspace.CHANGE_BRANCH}:refs/heads/{pair.head}"
    remote.run("push", "-q", "origin", base, head)
