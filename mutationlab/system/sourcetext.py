"""Source files as text, with the line numbers that compilers and git give."""

import io
import tokenize


def decode(data: bytes) -> str:
    """The text under the file's own encoding. Bytes that do not fit become U+FFFD."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        return data.decode(encoding, "replace")
    except (SyntaxError, LookupError, ValueError):
        return data.decode("utf-8-sig", "replace")


def lines(text: str) -> list[str]:
    """Without their endings. `str.splitlines` would also split at form feeds and U+2028."""
    found = text.replace("\r\n", "\n").split("\n")
    return found if found[-1] else found[:-1]


def count_lines(data: bytes) -> int:
    breaks = data.count(b"\n")
    return breaks if data.endswith(b"\n") or not data else breaks + 1
