"""What we tell the user: progress, counts and the output of programs, with no credential in it."""

import os
import re

_SECRET_NAME = re.compile(r"(API_?KEY|_TOKEN|_SECRET(_ACCESS)?(_KEY)?)$")
# A shorter value is a placeholder such as "none", and blanking it would damage ordinary text.
_SHORTEST = 8


class Progress:
    """Says nothing. The command line has one that prints."""

    def note(self, text: str) -> None:
        """Something that the user should read once."""

    def step(self, label: str, done: int, total: int, errors: int | None = None) -> None:
        """`done` of `total` items of the work named `label` have ended."""


QUIET = Progress()


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def tail(text: str, limit: int = 300) -> str:
    """The end of a program's output, on one line."""
    line = " ".join(text[-20 * limit :].split())
    return line if len(line) <= limit else "..." + line[-limit:]


def goes_on(fresh: bool) -> str:
    command = "the same command without --fresh" if fresh else "the same command"
    return f"{command} goes on from here"


def known_secrets() -> list[str]:
    values = (os.environ[name].strip() for name in os.environ if _SECRET_NAME.search(name))
    return sorted((v for v in values if len(v) >= _SHORTEST), key=len, reverse=True)


def redact(text: str, secrets: list[str] | None = None) -> str:
    for secret in known_secrets() if secrets is None else secrets:
        text = text.replace(secret, "[redacted]").replace(secret.replace("/", "\\/"), "[redacted]")
    return text
