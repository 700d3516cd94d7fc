"""Read and compile Python files, or say why that cannot be done."""

import ast
import contextlib
import io
import tokenize
import warnings
from collections.abc import Iterator

from mutationlab.project.limits import Unusable, check_lines
from mutationlab.python.source import Source


def parse(path: str, data: bytes) -> Source:
    with _compiler("does not parse"):
        code, encoding = _decode(data)
        tree = ast.parse(code)
    return Source(path, code, tree, encoding)


def parse_code(code: str) -> ast.Module:
    with _compiler("does not parse"):
        return ast.parse(code)


def compile_warnings(data: bytes) -> int:
    """How many warnings the compiler gives. Code can parse and yet not compile."""
    with _compiler("does not compile") as caught:
        compile(data, "<source>", "exec", dont_inherit=True, optimize=0)
    return len(caught)


def compiles(data: bytes) -> bool:
    try:
        compile_warnings(data)
    except Unusable:
        return False
    return True


def _decode(data: bytes) -> tuple[str, str]:
    check_lines(data)
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    except SyntaxError:
        raise Unusable("not UTF-8, or its coding line names no usable encoding") from None
    try:
        code = data.decode(encoding)
    except (ValueError, LookupError):
        raise Unusable(f"cannot be decoded as {encoding}") from None
    if "\r" in code:
        code = code.replace("\r\n", "\n")
    if encoding != "utf-8" and ("\r" in code or code.count("\n") != data.count(b"\n")):
        raise Unusable(f"its encoding, {encoding}, hides line ends")
    return code, encoding


@contextlib.contextmanager
def _compiler(failure: str) -> Iterator[list[warnings.WarningMessage]]:
    """Collect warnings, and word failures ourselves: Python's words change with its version."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield caught
    except SyntaxError as error:
        place = f" at line {error.lineno}" if error.lineno else ""
        raise Unusable(f"{failure}{place}: a syntax error, or another Python's syntax") from None
    except (RecursionError, MemoryError):
        raise Unusable(f"{failure}: nested too deeply") from None
    except ValueError:
        raise Unusable(f"{failure}: it holds characters that Python refuses") from None
