"""Push a batch and open its request, only on a private repository apart from the project."""

import base64
import contextlib
import os
import random
import re
import time
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.languages import is_code
from mutationlab.llm.http import is_loopback
from mutationlab.llm.messages import CallFailed
from mutationlab.reviewers import workspace
from mutationlab.reviewers.forges.api import Forge, ForgeRefusal, ForgeSite, RepositoryFacts
from mutationlab.reviewers.workspace import CHANGE_TITLE
from mutationlab.store.batches import BatchBytes, Files, code_in
from mutationlab.system.files import canonical, realpath, scratch_folder, sha256
from mutationlab.system.git import GitFailed, git
from mutationlab.system.words import redact

_HEADS = "refs/heads/"


@dataclass(frozen=True)
class RemoteRepository:
    """A bare repository from which git talks to the forge, with the token in its environment."""

    site: ForgeSite
    folder: Path

    def branches(self) -> dict[str, str]:
        """The forge's branches, each with its commit."""
        rows = (row.split() for row in self.run("ls-remote", "--heads", "origin").splitlines())
        return {ref.removeprefix(_HEADS): commit for commit, ref in rows}

    def delete(self, branches: Sequence[str]) -> None:
        self.run("push", "-q", "origin", *(f":{_HEADS}{branch}" for branch in branches))

    def run(self, *words: str, stdin: bytes = b"") -> str:
        try:
            out = git(self.folder, *words, stdin=stdin, own=True, extra_env=self._environment())
        except GitFailed as error:
            # A server's reason comes first, and git's own lines about each branch follow.
            said = " ".join(redact(error.said).replace("remote:", "").split())[:600]
            raise CallFailed(f"{self.site}: git {words[0]} failed: {said}") from None
        return out.decode(errors="replace").strip()

    def _environment(self) -> dict[str, str]:
        url = self.site.git_url
        # Each forge takes a token as the password, with any user's name.
        login = base64.b64encode(f"oauth2:{self.site.token()}".encode()).decode()
        settings = {
            "remote.origin.url": url,
            f"http.{url}.extraHeader": f"Authorization: Basic {login}",
            "http.followRedirects": "false",  # git would take the header along.
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "120",
            "gc.auto": "0",
        }
        env = {
            "GIT_CONFIG_COUNT": str(len(settings)),
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ASKPASS": "",
        }
        for number, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        if is_loopback(url):
            env["no_proxy"] = "*"
        if authorities := os.environ.get("GIT_SSL_CAINFO") or os.environ.get("SSL_CERT_FILE"):
            env["GIT_SSL_CAINFO"] = authorities
        return env


@contextlib.contextmanager
def connected(site: ForgeSite) -> Iterator[RemoteRepository]:
    with scratch_folder() as folder:
        git(folder, "init", "-q", "--bare", "--template=", own=True)
        yield RemoteRepository(site, folder)


_NAME = re.compile(r"(?:base|change)-([0-9a-f]{8})([0-9a-f]{8})([0-9a-f]{8})")
# The forge would run these, or send mail to the people whom they name.
_ACTS_ON_A_PUSH = re.compile(
    r"\.(github|gitea|forgejo)/workflows/.*|\.gitlab-ci\.yml"
    r"|((\.github|\.gitlab|\.gitea|docs)/)?CODEOWNERS"
)
# These would take the place of the settings under test, even of those on the vendor's site.
_SETS_UP_A_BOT = re.compile(
    r"\.(coderabbit|sourcery)\.ya?ml|\.pr_agent\.toml|\.gemini/(config\.yaml|styleguide\.md)"
    r"|(.*/)?(greptile\.json|\.greptile/.*|\.cursor/BUGBOT\.md)"
    r"|\.github/(copilot-instructions\.md|instructions/.*)"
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
    """Code may hold the plant, so it cannot be left out as other such files are."""
    return sorted(filter(_ACTS_ON_A_PUSH.fullmatch, filter(is_code, {*shown.files, *shown.base})))


def to_push(shown: BatchBytes, theirs: Container[str] = ()) -> BatchBytes:
    """Less what would set up the forge or the bot. `theirs` are the default branch's files."""

    def is_setting(path: str) -> bool:
        is_known = _SETS_UP_A_BOT.fullmatch(path) or path in theirs
        return bool(_ACTS_ON_A_PUSH.fullmatch(path) or (is_known and not is_code(path)))

    def kept(files: Files) -> Files:
        return {path: data for path, data in files.items() if not is_setting(path)}

    return replace(
        shown, files=kept(shown.files), base=kept(shown.base), context=kept(shown.surroundings())
    )


def commit_batch(remote: RemoteRepository, shown: BatchBytes, default_branch: str) -> str:
    """Make both commits, and return the change's. They lie on top of the bot's own settings."""
    remote.run("fetch", "-q", "--no-tags", "origin", f"refs/heads/{default_branch}")
    parent = remote.run("rev-parse", "FETCH_HEAD")
    shown = to_push(shown, set(remote.run("ls-tree", "-rz", "--name-only", parent).split("\0")))
    # Every try needs a commit of its own, since a commit keeps the checks of an earlier request.
    date = int(time.time()) - random.SystemRandom().randrange(_A_DAY)
    stream = workspace.base_commit(shown, shown.context, date, parent)
    remote.run("fast-import", "--quiet", stdin=stream + workspace.change_commit(shown, date))
    return remote.run("rev-parse", f"refs/heads/{workspace.CHANGE_BRANCH}")


def push(remote: RemoteRepository, pair: BranchPair) -> None:
    base = f"refs/heads/{workspace.BASE_BRANCH}:refs/heads/{pair.base}"
    head = f"refs/heads/{workspace.CHANGE_BRANCH}:refs/heads/{pair.head}"
    remote.run("push", "-q", "origin", base, head)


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
        match pairs_among(tips):
            case [pair] if (pair.owner, pair.turn) == (self.owner, turn):
                commit = tips.get(pair.head, "")
                numbers = self.forge.open_requests(pair.head, pair.base)
                if numbers and commit.startswith(pair.commit_start):
                    return OpenRequest(numbers[0], commit)
        return None

    def _open(self, turn: str, shown: BatchBytes) -> OpenRequest:
        facts = private_repository(self.remote.site, self.forge)  # It may have changed.
        commit = commit_batch(self.remote, shown, facts.default_branch)
        pair = BranchPair(self.owner, turn, commit[:8])
        push(self.remote, pair)
        # Two commands may have found the forge empty at the same moment.
        self._refuse_company(self.remote.branches())
        return OpenRequest(self.forge.open(pair.head, pair.base, CHANGE_TITLE), commit)

    def _remove_ours(self, names: Collection[str]) -> None:
        """Requests go first, since it is by their branches that we find them."""
        for pair in pairs_among(names):
            if pair.owner == self.owner:
                for number in self.forge.open_requests(pair.head, pair.base):
                    self.forge.close(number)
                self.remote.delete([name for name in (pair.head, pair.base) if name in names])

    def _refuse_company(self, names: Collection[str]) -> None:
        for pair in pairs_among(names):
            if pair.owner != self.owner:
                raise MutationLabError(
                    f"{self.remote.site}: {pair.head} is another review's, and may hold another "
                    "version of a file; let that review finish, or delete its two branches"
                )


_ADVICE = "make a new private repository for this"
_NO_REPOSITORY = 128  # git's exit status.


def check_repository(site: ForgeSite, forge: Forge, run: Path, private: Sequence[Path]) -> None:
    """It only reads. A run does not say where its project is, so we look in all likely places."""
    projects = _repositories_around([Path.cwd(), run, *private])
    for project in projects:
        _refuse_a_remote(site, project)
    facts = private_repository(site, forge)
    with connected(site) as remote:
        branches = remote.branches()
        if facts.default_branch not in branches:
            raise MutationLabError(
                f"{site}: has no default branch, and ours would become it for good; "
                "add a first commit, such as a README"
            )
        _fetch_history(remote, [name for name in branches if pair_of(name) is None])
        commits = set(remote.run("rev-list", "--all").split())
        names = remote.run("log", "--all", "-m", "--no-renames", "--name-only", "-z", "--format=")
    for project in projects:
        if not commits.isdisjoint(git(project, "rev-list", "--all").decode().split()):
            raise MutationLabError(f"{site}: shares history with {project}; {_ADVICE}")
    _refuse_the_same_files(site, names.split("\0"), run)


def private_repository(site: ForgeSite, forge: Forge) -> RepositoryFacts:
    try:
        facts = forge.repository()
    except ForgeRefusal as refusal:
        if refusal.status != 404:
            raise
        raise MutationLabError(
            f"{site}: no such repository at {site.api_url}, or {site.token_variable} cannot see it"
        ) from None
    if not facts.is_private:
        raise MutationLabError(f"{site}: is not private, and would show your code; {_ADVICE}")
    return facts


def _repositories_around(places: Sequence[Path]) -> list[Path]:
    found = set()
    for place in map(realpath, places):
        folder = place if place.is_dir() else place.parent
        if folder.is_dir():
            top = git(folder, "rev-parse", "--show-toplevel", ok=(0, _NO_REPOSITORY))
            if top.strip():
                found.add(Path(top.decode(errors="surrogateescape").strip()))
    return sorted(found)


def _refuse_a_remote(site: ForgeSite, project: Path) -> None:
    """By the path alone, since one host has many names, such as an alias for ssh."""
    ending = re.compile(rf"[:/]{re.escape(site.repository)}(\.git)?/* \(\w+\)", re.IGNORECASE)
    for row in git(project, "remote", "-v").decode(errors="replace").splitlines():
        if ending.search(row):
            raise MutationLabError(
                f"{site}: is the remote {row.split()[0]} of {project}; {_ADVICE}"
            )


def _fetch_history(remote: RemoteRepository, branches: Sequence[str]) -> None:
    wanted = [f"refs/heads/{name}:refs/heads/{name}" for name in branches]
    listing = "\n".join([*wanted, "refs/tags/*:refs/tags/*", ""])
    remote.run("fetch", "-q", "--stdin", "origin", stdin=listing.encode())


def _refuse_the_same_files(site: ForgeSite, theirs: Collection[str], run: Path) -> None:
    """This knows the project from any folder, and also a copy of it that has no shared commit."""
    ours = code_in(run)
    for path in sorted(set(theirs)):
        parts = path.strip("\n").split("/")
        if any("/".join(parts[start:]) in ours for start in range(len(parts))):
            raise MutationLabError(
                f"{site}: its history holds {'/'.join(parts)}, as the project does; {_ADVICE}"
            )
