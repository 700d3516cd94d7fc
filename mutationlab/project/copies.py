"""Tell when one file is a second copy of another, which a reviewer could diff against it."""

_ALIKE = 0.9
_FEWEST_LINES = 10


def substance(data: bytes) -> frozenset[bytes]:
    return frozenset(map(bytes.strip, data.splitlines())) - {b""}


def is_copy(original: frozenset[bytes], other: frozenset[bytes], share: float = _ALIKE) -> bool:
    """Of two `substance`s: whether `other` holds that share of the original, as a backup does."""
    if len(original) < _FEWEST_LINES:  # Any file may hold a few lines by chance.
        return bool(original) and original == other
    return len(original & other) >= share * len(original)
