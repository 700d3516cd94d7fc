"""The words of a command that name files, for a command that will run in another folder."""

import os
from collections.abc import Collection, Sequence

from mutationlab.system import process


def anchor(words: Sequence[str], keep: Collection[str] = ()) -> list[str]:
    """Make the program, and each word that names a file here and is not in `keep`, absolute."""
    files = named_files(words)
    rest = (word if os.path.normpath(word) in keep else files.get(word, word) for word in words[1:])
    return [process.find_program(words[0]), *rest]


def value_of(word: str) -> str:
    """`FILE` for `--config=FILE`. A word that is no long option stands for itself."""
    return word.partition("=")[2] if word.startswith("--") else word


def named_files(words: Sequence[str]) -> dict[str, str]:
    """The words that name a regular file, alone or as in `--config=FILE`, made absolute."""
    found = {}
    for word in words[1:]:
        if os.path.isfile(value := value_of(word)):
            found[word] = word.removesuffix(value) + os.path.abspath(value)
    return found
