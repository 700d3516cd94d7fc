"""Where a scratch repository is, and the token that opens it."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from mutationlab.errors import MutationLabError
from mutationlab.llm.http import is_loopback

_HOSTED = {"github": "https://api.github.com", "gitlab": "https://gitlab.com"}
_API_PATHS = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}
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

    def token_header(self) -> dict[str, str]:
        if self.kind == "gitlab":
            return {"PRIVATE-TOKEN": self.token()}
        return {"Authorization": f"Bearer {self.token()}"}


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
    if parts.scheme == "http" and not is_loopback(address):
        raise MutationLabError("--base-url needs https://, or your token and code travel in clear")
    return address
