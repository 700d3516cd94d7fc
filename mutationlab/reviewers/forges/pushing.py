"""Push a batch and open its request, only on a private repository apart from the project."""

import base64
import os
import random
import re
import time
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.languages import is_code
from mutationlab.llm.http import is_loopback
from mutationlab.llm.messages import CallFailed
from mutationlab.reviewers import workspace
from mutationlab.reviewers.forges.api import USE_ANOTHER, Forge
from mutationlab.reviewers.workspace import BASE_BRANCH, CHANGE_BRANCH, CHANGE_TITLE
from mutationlab.store.batches import BatchBytes, Files, code_in
from mutationlab.system.files import canonical, realpath, sha256
from mutationlab.system.git import GitFailed, git
from mutationlab.system.words import redact

_HEADS = "refs/heads/"
# A pair of branches is named by three tags: of its owner (the run and the journal), of the review,
# and the start of our commit. The names are all the state that we keep, so a kill can lose none.
_OUR_BRANCH = re.compile(r"(?:base|change)-([0-9a-f]{24})")
_TAG = 8  # Hex digits.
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
_NO_REPOSITORY = 128  # git's exit status.


def tag(*parts: object) -> str:
    return sha256(canonical(parts))[:_TAG]


def _pairs_among(branches: Iterable[str]) -> list[str]:
    return sorted({match[1] for match in map(_OUR_BRANCH.fullmatch, branches) if match})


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


class ScratchRepository:
    """It touches only the branches whose names carry `owner`, and the requests between them."""

    def __init__(self, forge: Forge, owner: str, folder: Path) -> None:
        """git talks to the forge from the empty `folder`, with the token in its environment."""
        self.forge, self.site, self.owner, self.folder = forge, forge.site, owner, folder
        git(folder, "init", "-q", "--bare", "--template=", own=True)

    def check(self, run: Path, private: Sequence[Path]) -> None:
        """It only reads. A run does not say where its project is, so we try all likely places."""
        site, projects = self.site, _repositories_around([Path.cwd(), run, *private])
        # By the path alone, since one host has many names, such as an alias for ssh.
        ending = re.compile(rf"[:/]{re.escape(site.repository)}(\.git)?/* \(\w+\)", re.IGNORECASE)
        for project in projects:
            for row in git(project, "remote", "-v").decode(errors="replace").splitlines():
                if ending.search(row):
                    raise self._unfit(f"is the remote {row.split()[0]} of {project}")
        default, branches = self.forge.default_branch(), self._branches()
        if default not in branches:
            raise MutationLabError(
                f"{site}: has no default branch, and ours would become it for good; "
                "add a first commit, such as a README"
            )
        refs = [_HEADS + name for name in branches if not _OUR_BRANCH.fullmatch(name)]
        wanted = "".join(f"{ref}:{ref}\n" for ref in (*refs, "refs/tags/*"))
        self._git("fetch", "-q", "--stdin", "origin", stdin=wanted.encode())
        commits = set(self._git("rev-list", "--all").split())
        for project in projects:
            if not commits.isdisjoint(git(project, "rev-list", "--all").decode().split()):
                raise self._unfit(f"shares history with {project}")
        # This knows the project from any folder, and also a copy of it that has no shared commit.
        names = self._git("log", "--all", "-m", "--no-renames", "--name-only", "-z", "--format=")
        ours = code_in(run)
        for parts in sorted(name.strip("\n").split("/") for name in set(names.split("\0"))):
            if any("/".join(parts[start:]) in ours for start in range(len(parts))):
                raise self._unfit(f"its history holds {'/'.join(parts)}, as the project does")

    def _unfit(self, why: str) -> MutationLabError:
        return MutationLabError(f"{self.site}: {why}; {USE_ANOTHER}")

    def request_for(self, review: str, shown: BatchBytes) -> tuple[int, str]:
        """Its number and its commit. One that a killed command left serves, if it is as it was."""
        tips = self._branches()
        match _pairs_among(tips):
            case [pair] if pair.startswith(self.owner + review):
                commit = tips.get(f"change-{pair}", "")
                numbers = self.forge.open_requests(f"change-{pair}", f"base-{pair}")
                if numbers and commit.startswith(pair[-_TAG:]):
                    return numbers[0], commit
        self.clear(tips)
        self._refuse_company(tips)
        commit = self._commit(shown)
        head, base = (f"{side}-{self.owner}{review}{commit[:_TAG]}" for side in ("change", "base"))
        refs = f"{BASE_BRANCH}:{_HEADS}{base}", f"{CHANGE_BRANCH}:{_HEADS}{head}"
        self._git("push", "-q", "origin", *refs)
        # Two commands may have found the forge empty at the same moment.
        self._refuse_company(self._branches())
        return self.forge.open(head, base, CHANGE_TITLE), commit

    def clear(self, known: Collection[str] = ()) -> None:
        """Requests go first, since it is by their branches that we find them."""
        branches = known or self._branches()
        for pair in _pairs_among(branches):
            if pair.startswith(self.owner):
                names = f"change-{pair}", f"base-{pair}"
                for number in self.forge.open_requests(*names):
                    self.forge.close(number)
                gone = (f":{_HEADS}{name}" for name in names if name in branches)
                self._git("push", "-q", "origin", *gone)

    def _refuse_company(self, branches: Iterable[str]) -> None:
        for pair in _pairs_among(branches):
            if not pair.startswith(self.owner):
                raise MutationLabError(
                    f"{self.site}: change-{pair} is another review's, and may hold another "
                    "version of a file; let that review finish, or delete its two branches"
                )

    def _commit(self, shown: BatchBytes) -> str:
        """Make both commits, and return the change's. They lie on top of the bot's own settings."""
        default = self.forge.default_branch()  # Each time, since it may have been made public.
        self._git("fetch", "-q", "--no-tags", "origin", _HEADS + default)
        parent = self._git("rev-parse", "FETCH_HEAD")
        shown = to_push(shown, set(self._git("ls-tree", "-rz", "--name-only", parent).split("\0")))
        # Every try needs a commit of its own, since a commit keeps an earlier request's checks.
        date = int(time.time()) - random.SystemRandom().randrange(_A_DAY)
        stream = workspace.base_commit(shown, shown.context, date, parent)
        self._git("fast-import", "--quiet", stdin=stream + workspace.change_commit(shown, date))
        return self._git("rev-parse", _HEADS + CHANGE_BRANCH)

    def _branches(self) -> dict[str, str]:
        """The forge's branches, each with its commit."""
        rows = (row.split() for row in self._git("ls-remote", "--heads", "origin").splitlines())
        return {ref.removeprefix(_HEADS): commit for commit, ref in rows}

    def _git(self, *words: str, stdin: bytes = b"") -> str:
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
        env = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": ""}
        env["GIT_CONFIG_COUNT"] = str(len(settings))
        for number, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        if is_loopback(url):
            env["no_proxy"] = "*"
        if authorities := os.environ.get("GIT_SSL_CAINFO") or os.environ.get("SSL_CERT_FILE"):
            env["GIT_SSL_CAINFO"] = authorities
        return env


def _repositories_around(places: Sequence[Path]) -> list[Path]:
    folders = (place if place.is_dir() else place.parent for place in map(realpath, places))
    tops = (
        git(folder, "rev-parse", "--show-toplevel", ok=(0, _NO_REPOSITORY)).strip()
        for folder in filter(Path.is_dir, folders)
    )
    return sorted({Path(os.fsdecode(top)) for top in tops if top})
