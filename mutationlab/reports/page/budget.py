"""Keep the page under 10 MB. Nothing is cut while there is room, and then the longest is."""

import bisect
import json
from collections.abc import Sequence

from mutationlab.reports.text import as_written

PAGE_BYTES = 9_500_000
CUT = " [cut]"  # Ends a text that is not whole.
_LONGEST_TEXT = 20_000  # Characters.
_LEAST_ROOM = 40  # Bytes, below which a text says nothing.
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def encoded(value: object) -> str:
    """JSON that cannot end the script element that holds it."""
    return _ENCODER.encode(value).replace("<", "\\u003c")


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def weight(value: object) -> int:
    """The bytes that it adds to a list in the page."""
    return size(encoded(value)) + 1


def fair_rooms(weights: Sequence[int], shares: Sequence[int], room: int) -> list[int]:
    """What each may take. Those that need less than their share leave the rest to the others."""

    def rooms(unit: int) -> list[int]:
        wanted = zip(weights, shares, strict=True)
        return [min(need, max(_LEAST_ROOM, unit * share)) for need, share in wanted]

    if sum(weights) <= room:
        return list(weights)
    too_much = bisect.bisect(range(max(weights, default=0)), room, key=lambda n: sum(rooms(n)))
    return rooms(too_much - 1)


def showable(text: str) -> str:
    is_long = len(text) > _LONGEST_TEXT
    return as_written(text[:_LONGEST_TEXT]) + (CUT if is_long else "")


class TextTable:
    """Holds each text once, under a number. The empty text is number 0."""

    def __init__(self) -> None:
        self._numbers = {"": 0}
        self._shares = [1]

    def add(self, text: str, share: int = 1) -> int:
        """Where room is short, a text with a larger share keeps more."""
        number = self._numbers.setdefault(text, len(self._numbers))
        if number == len(self._shares):
            self._shares.append(share)
        self._shares[number] = max(self._shares[number], share)
        return number

    def fitted(self, room: int) -> list[str]:
        texts = [showable(text) for text in self._numbers]
        weights = [weight(text) for text in texts]
        sized = zip(texts, weights, fair_rooms(weights, self._shares, room), strict=True)
        return [text if need <= given else _cut_to(text, given) for text, need, given in sized]


def _cut_to(text: str, room: int) -> str:
    """A character takes up to six bytes, so the first guess may be too long."""
    length = room - weight(CUT)
    while (taken := weight(text[:length] + CUT)) > room:
        length = length * room // taken
    return text[:length] + CUT
