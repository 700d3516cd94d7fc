"""Guess which files a file uses, and which use it, by their names alone and in any language."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

_NAME = re.compile(r"[A-Za-z_]\w+")
_DEFINED = re.compile(
    r"\b(?:def|class|function|func(?: \([^()\n]*\))?|fn|fun|type|interface|struct|enum|trait"
    r"|module|export const) +(\w+)|^(\w+) *[:=]",
    re.MULTILINE,
)
_IMPORT = re.compile(r"^.{0,200}?\b(?:import|from|require|include|use|using)\b.*", re.MULTILINE)
_STANDS_FOR_ITS_FOLDER = ("__init__", "index", "mod")
_IMPORT_WEIGHT = 5  # As so many shared names.
_COMMON = 2  # A name that more files than this define says nothing.


@dataclass(frozen=True)
class _Vocabulary:
    folder: str
    module: frozenset[str]  # The words by which another file would import it.
    imports: frozenset[str]
    defines: frozenset[str]
    mentions: frozenset[str]


class Neighbours:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._files = {path: _vocabulary(path, text) for path, text in texts.items()}
        definers = Counter(name for file in self._files.values() for name in file.defines)
        self._common = {name for name, files in definers.items() if files > _COMMON}

    def of(self, path: str) -> list[str]:
        """The closest first."""
        here = self._files[path]
        ties = {
            other: self._use(here, there) + self._use(there, here)
            for other, there in self._files.items()
            if other != path
        }
        return sorted((other for other in ties if ties[other]), key=lambda p: (-ties[p], p))

    def _use(self, user: _Vocabulary, used: _Vocabulary) -> int:
        """In Go or Java, files of one folder use each other with no import."""
        is_imported = bool(used.module) and used.module <= user.imports
        if not is_imported and user.folder != used.folder:
            return 0
        shared = len((used.defines & user.mentions) - user.defines - self._common)
        return shared + _IMPORT_WEIGHT if is_imported and shared else shared


def _vocabulary(path: str, text: str) -> _Vocabulary:
    file = PurePosixPath(path)
    is_named_by_folder = file.stem in _STANDS_FOR_ITS_FOLDER or file.suffix == ".go"
    return _Vocabulary(
        str(file.parent),
        frozenset(_NAME.findall(file.parent.name if is_named_by_folder else file.stem)),
        frozenset(_NAME.findall(" ".join([*_IMPORT.findall(text), *_import_blocks(text)]))),
        frozenset(one or other for one, other in _DEFINED.findall(text)),
        frozenset(_NAME.findall(text)),
    )


def _import_blocks(text: str) -> list[str]:
    return re.findall(r"\bimport \(([^()]*)\)", text)
