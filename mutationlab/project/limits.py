"""Which of the user's files we cannot work with."""

MAX_BYTES = 2_000_000
TOO_LARGE = "larger than 2 MB"


class Unusable(Exception):
    """A file that cannot be planted in or shown. The text is the reason."""
