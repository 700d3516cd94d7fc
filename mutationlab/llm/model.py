"""A model as the user names it: its server, its key and its settings."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from mutationlab.errors import MutationLabError
from mutationlab.llm import anthropic, http, ollama, openai
from mutationlab.llm.messages import Fatal, ModelProvider
from mutationlab.llm.style import RequestStyle

PROVIDERS: dict[str, ModelProvider] = {"openai": openai, "anthropic": anthropic, "ollama": ollama}
MAX_TOKENS = 25_000  # Reasoning counts against the cap.


@dataclass
class ServerFacts:
    """What earlier calls found out, so that later ones need not find it out again."""

    style: RequestStyle = field(default_factory=RequestStyle)
    has_replied: bool = False
    retries_ran_out: bool = False
    cuts_prompts_at: int | None = None  # In tokens.


@dataclass(frozen=True)
class Model:
    """It holds no key, so that it can be stored, printed or sent to a worker."""

    provider: str
    name: str
    url: str
    max_tokens: int = MAX_TOKENS
    cap_is_given: bool = False
    temperature: float | None = None
    body: Mapping[str, Any] = field(default_factory=dict)
    learned: ServerFacts = field(default_factory=ServerFacts, compare=False)


def open_model(
    spec: str,
    *,
    base_url: str | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    body: Mapping[str, Any] | None = None,
) -> Model:
    """Read `PROVIDER:MODEL` and its address. It calls nothing."""
    kind, _, name = spec.partition(":")
    if kind not in PROVIDERS or not name.strip():
        raise MutationLabError(f"{spec}: expected openai:MODEL, anthropic:MODEL or ollama:MODEL")
    provider = PROVIDERS[kind]
    given = (base_url or os.environ.get(provider.ADDRESS_VARIABLE, "")).strip()
    origin = "--base-url" if base_url else provider.ADDRESS_VARIABLE
    try:
        parts = urlsplit(provider.address(given))
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or re.search(r"[^!-~]", given):
        raise MutationLabError(f"{origin} must be an address that starts with http:// or https://")
    if parts.username or parts.password:
        variable = provider.KEY_VARIABLES[0]
        raise MutationLabError(f"{origin} holds a user or password; put the key in {variable}")
    url = parts._replace(path=parts.path.rstrip("/") + provider.ROUTE, fragment="").geturl()
    return Model(
        kind,
        name.strip(),
        url,
        max_tokens=max_tokens or MAX_TOKENS,
        cap_is_given=max_tokens is not None,
        temperature=temperature,
        body=body or {},
    )


def credentials(model: Model) -> dict[str, str]:
    """The request's headers. Raises Fatal when the key is missing or damaged."""
    provider = PROVIDERS[model.provider]
    keys = ((name, os.environ.get(name, "").strip()) for name in provider.KEY_VARIABLES)
    variable, key = next(((n, k) for n, k in keys if k), (provider.KEY_VARIABLES[0], ""))
    if re.search(r"[^!-~]", key):
        raise Fatal(f"{variable} holds a space or a character that no key has; set it again")
    if not key and provider.NEEDS_KEY and not http.is_loopback(model.url):
        raise Fatal(f"{variable} is not set; only a server on loopback can do without it")
    return provider.headers(variable, key)
