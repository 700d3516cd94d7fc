"""Source files as text, with the line numbers that compilers and git give."""

import ast
import contextlib
import gc
import io
import threading
import tokenize
import warnings
from collections.abc import Iterator

_PARSING = threading.Lock()


def decode(data: bytes) -> str:
    """The text under the file's own encoding. Bytes that do not fit become U+FFFD."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        return data.decode(encoding, "replace")
    except (SyntaxError, LookupError, ValueError):
        return data.decode("utf-8-sig", "replace")


def with_lf(text: str) -> str:
    """It looks for one character first, which is many times quicker."""
    return text.replace("\r\n", "\n") if "\r" in text else text


def lines(text: str) -> list[str]:
    """Without their endings. `str.splitlines` would also split at form feeds and U+2028."""
    found = with_lf(text).split("\n")
    return found if found[-1] else found[:-1]


def count_lines(data: bytes) -> int:
    breaks = data.count(b"\n")
    return breaks if data.endswith(b"\n") or not data else breaks + 1


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Trees hold no cycles, so the collector would walk them again and again for nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def parse_quietly(code: str | bytes) -> ast.Module:
    """Safe among threads: Python 3.11's parser fails if a collection lets another one parse."""
    with _PARSING, collector_paused(), warnings.catch_warnings(action="ignore"):
        return ast.parse(code)
