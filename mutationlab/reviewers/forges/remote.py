"""git against the scratch repository. The token travels only in git's environment."""

import base64
import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mutationlab.llm.http import is_loopback
from mutationlab.llm.messages import CallFailed
from mutationlab.reviewers.forges.site import ForgeSite
from mutationlab.system.files import scratch_folder
from mutationlab.system.git import GitFailed, git
from mutationlab.system.redact import redact
from mutationlab.system.words import tail

_HEADS = "refs/heads/"


@dataclass(frozen=True)
class RemoteRepository:
    """A bare repository of ours, from which git talks to the forge."""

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
            said = tail(redact(error.said))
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
