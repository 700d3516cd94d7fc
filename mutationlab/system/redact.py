"""Keep credentials out of everything that we store or print."""

import os
import re

_SECRET_NAME = re.compile(r"(API_?KEY|_TOKEN|_SECRET(_ACCESS)?(_KEY)?)$")
# A shorter value is a placeholder such as "none", and blanking it would damage ordinary text.
_SHORTEST = 8


def known_secrets() -> list[str]:
    values = (os.environ[name].strip() for name in os.environ if _SECRET_NAME.search(name))
    return sorted((v for v in values if len(v) >= _SHORTEST), key=len, reverse=True)


def redact(text: str, secrets: list[str] | None = None) -> str:
    for secret in known_secrets() if secrets is None else secrets:
        text = text.replace(secret, "[redacted]").replace(secret.replace("/", "\\/"), "[redacted]")
    return text
