"""The run's secret, from which every choice derives."""

import hashlib
import hmac
import os
import unicodedata
from dataclasses import dataclass, field

from mutationlab.system.files import canonical


@dataclass(frozen=True)
class Secret:
    value: bytes = field(repr=False)

    def rank(self, *parts: object) -> str:
        """A sort key. Unlike `random.shuffle`, it is the same on every version of Python."""
        return hmac.digest(self.value, canonical(parts), "sha256").hex()


def new_secret(seed: str | None) -> Secret:
    if seed is None:
        return Secret(os.urandom(32))
    return Secret(hashlib.sha256(canonical(["seed", unicodedata.normalize("NFC", seed)])).digest())
