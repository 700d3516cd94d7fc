"""What we tell the user: progress, counts and the output of programs, with no credential in it."""

import json
import os
import re
import shlex
from collections.abc import Iterable
from urllib.parse import quote

_SECRET_NAME = re.compile(
    r"(?i)(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIAL|COOKIE|WEBHOOK|_(PWD?|PAT|DSN))"
    r"S?(_|\d|$)(?!.*(FILE|PATH|DIR|NAME)$)|AUTH(ORIZATION)?$"
)
_PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_PLAIN_WORD = re.compile(r"[A-Za-z_-]{,19}")
_IN_A_PATH = r"""[\w-]*(/|\\[^nrt"]|\.\w)"""
# A shorter value is a placeholder such as "none", and blanking it would damage ordinary text.
_SHORTEST = 8


class Progress:
    """Says nothing. The command line has one that prints."""

    def note(self, text: str) -> None:
        """Something that the user should read once."""

    def detail(self, text: str) -> None:
        """A note on how one step went, which a command of many steps leaves out."""
        self.note(text)

    def step(self, label: str, done: int, total: int, errors: int | None = None) -> None:
        """`done` of `total` items of the work named `label` have ended."""


QUIET = Progress()


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def all_of(names: Iterable[str], word: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {word} {last}" if others else last


def tail(text: str, limit: int = 300) -> str:
    """The end of a program's output, on one line."""
    line = " ".join(text[-20 * limit :].split())
    return line if len(line) <= limit else "..." + line[-limit:]


def goes_on(fresh: bool) -> str:
    command = "the same command without --fresh" if fresh else "the same command"
    return f"{command} goes on from here"


def as_words(*words: object) -> str:
    """For a command that the user may paste into a shell."""
    return shlex.join(str(word).replace(os.sep, "/") for word in words)


def known_secrets() -> list[str]:
    """The values of variables that are named like a secret, and the passwords in any address."""
    values = [os.environ[name].strip() for name in os.environ if _SECRET_NAME.search(name)]
    values += _PASSWORD_IN_URL.findall(" ".join(os.environ.values()))
    paths = {value for value in values if os.path.isabs(value) and os.path.exists(value)}
    secrets = (value for value in values if len(value) >= _SHORTEST and value not in paths)
    return sorted(secrets, key=len, reverse=True)


def redact(text: str, secrets: list[str] | None = None) -> str:
    for secret in known_secrets() if secrets is None else secrets:
        if _PLAIN_WORD.fullmatch(secret):
            # A password such as "postgres" must not cost a reviewer its finding in postgres.py.
            text = re.sub(f"{secret}(?!{_IN_A_PATH})", "[redacted]", text)
            continue
        in_json, in_url = json.dumps(secret)[1:-1], quote(os.fsencode(secret), safe="")
        for form in (secret, in_json, in_json.replace("/", "\\/"), in_url):
            text = text.replace(form, "[redacted]")
    return text
