"""The one error that users see."""

import difflib
from collections.abc import Iterable


class MutationLabError(Exception):
    """A wrong call or bad input. The message is one line that gives the place and the cause."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an error about an unknown name: the likely one, or else all of them."""
    names = sorted(known)
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f"did you mean {close[0]}?" if close else f"known: {', '.join(names) or 'none'}"
