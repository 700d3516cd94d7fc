"""Tell when one file is a second copy of another, which a reviewer could diff against it."""

_ALIKE = 0.9
_FEWEST_LINES = 10


def substance(data: bytes) -> frozenset[bytes]:
    return frozenset(map(bytes.strip, data.splitlines())) - {b""}


def is_copy(original: frozenset[bytes], other: frozenset[bytes]) -> bool:
    """Of two `substance`s: equal, or so close that one is an older version of the other."""
    if len(original) < _FEWEST_LINES:
        return bool(original) and original == other
    return len(original & other) >= _ALIKE * max(len(original), len(other))
