"""The one table that says what a language is: its suffixes, its tests and its comments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    name: str
    suffixes: tuple[str, ...]
    tests: str = ""  # A pattern for the paths of its tests, besides those of `_TEST_FOLDERS`.
    line_comments: tuple[str, ...] = ("//",)
    block_comment: tuple[str, str] | None = ("/*", "*/")
    generated: tuple[str, ...] = ()  # The endings of files that a tool writes.

    def has(self, path: str) -> bool:
        return path.endswith(self.suffixes)

    def code_lines(self, lines: Sequence[str]) -> list[int]:
        """The numbers of the lines that are neither blank nor comments.

        A block comment counts only where it opens a line. Elsewhere its mark may be in a string.
        """
        numbers, in_block = [], False
        opening, closing = self.block_comment or ("", "")
        for number, line in enumerate(lines, 1):
            text = line.strip()
            if opening and not in_block and text.startswith(opening):
                in_block, text = True, text.removeprefix(opening)
            if in_block:
                _, closed, text = text.partition(closing)
                in_block, text = not closed, text.strip()
            if text and not text.startswith(self.line_comments):
                numbers.append(number)
        return numbers


PYTHON = Language(
    "Python",
    (".py",),
    tests=r"(^|/)(test_[^/]*|[^/]*_test|tests|conftest)\.py$",
    line_comments=("#",),
    block_comment=None,
    generated=("_pb2.py", "_pb2_grpc.py"),
)
LANGUAGES = (PYTHON,)
PACKAGE_FILE = "__init__.py"  # It makes a folder a Python package, whatever the folder's name.

_TEST_FOLDERS = re.compile(r"(^|/)tests/")


def language_of(path: str) -> Language | None:
    return next((language for language in LANGUAGES if language.has(path)), None)


def is_code(path: str) -> bool:
    return language_of(path) is not None


def is_test(path: str) -> bool:
    language = language_of(path)
    if language and language.tests and re.search(language.tests, path):
        return True
    return bool(_TEST_FOLDERS.search(path))
