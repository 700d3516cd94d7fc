"""All that `author` works from, checked before anything is called or written."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mutationlab.bugs import imported
from mutationlab.bugs.authoring.authors import AgentAuthor, ModelAuthor
from mutationlab.bugs.authoring.brief import Attempt, Author
from mutationlab.bugs.imported import ImportedPlant, ProjectFiles, gather
from mutationlab.bugs.project_copy import Snapshot
from mutationlab.bugs.prove import project_for_witnesses
from mutationlab.errors import MutationLabError
from mutationlab.languages import language_of
from mutationlab.llm import client
from mutationlab.llm.messages import estimate_tokens
from mutationlab.options import AuthorOptions, ReviewerOptions
from mutationlab.project.files import AUTHOR_JOURNAL, SkipFile, find, select
from mutationlab.reviewers.identity import body_of
from mutationlab.store.manifest import is_run
from mutationlab.system import process, sourcetext
from mutationlab.system.files import realpath, sha256
from mutationlab.system.progress import Progress
from mutationlab.system.words import count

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


TURNS_PER_PLANT = 3  # After so many for each plant that is wanted, the author has had its chance.
_FEWEST_CODE_LINES = 2


@dataclass(frozen=True)
class Commission:
    author: Author
    out: Path
    options: AuthorOptions
    files: ProjectFiles
    project: Snapshot
    targets: Sequence[str]  # The files to plant in.
    neighbours: Neighbours
    held: Sequence[ImportedPlant]  # What the folder holds already.

    def turns(self) -> Iterator[Attempt]:
        """Every file has a turn before any has two. The order is the same each time."""
        rounds = (attempt for visit in itertools.count() for attempt in self._round(visit))
        return itertools.islice(rounds, TURNS_PER_PLANT * self.options.wanted)

    def _round(self, visit: int) -> Iterator[Attempt]:
        """A file with no neighbour comes last, since its plants cannot need another file."""
        lonely = []
        for path in sorted(self.targets, key=lambda path: sha256(path.encode())):
            attempt = Attempt(path, visit, self.neighbours.of(path))
            if attempt.neighbours:
                yield attempt
            else:
                lonely.append(attempt)
        yield from lonely


def commission(
    sources: Sequence[str | Path], spec: str, out: Path, options: AuthorOptions, progress: Progress
) -> Commission:
    if (options.price_in is None) != (options.price_out is None):
        raise MutationLabError("give both --price-in and --price-out, or neither")
    selection = select(sources, options.root, options.include, options.exclude)
    files = ProjectFiles(selection, find(selection, progress), options.max_file_lines)
    has_plants = out.is_dir() and any(imported.plants_below(out))
    _check_out(out, files, has_plants)
    project = project_for_witnesses(selection, files.paths)
    author, texts = _author(spec, options, files, project), _texts(files)
    targets = [path for path, text in texts.items() if _has_code(path, text)]
    if isinstance(author, ModelAuthor):
        fitting = [path for path in targets if estimate_tokens(texts[path]) <= options.code_tokens]
        if too_long := len(targets) - len(fitting):
            progress.note(f"left out {count(too_long, 'file')} longer than --code-tokens")
        targets = fitting
    if not targets:
        raise MutationLabError(f"no file to plant in, among {count(len(files.paths), 'source')}")
    imports = gather([out] if has_plants else [], files)
    for name, reason in imports.skipped:
        progress.note(f"{name} does not count: {reason}")
    held = [plant for plant in imports.plants if plant.facts.witness]
    return Commission(author, out, options, files, project, targets, Neighbours(texts), held)


def _check_out(out: Path, files: ProjectFiles, has_plants: bool) -> None:
    """A folder of plants is hidden from reviewers, so it must hold nothing else."""
    if out.exists() and not out.is_dir():
        raise MutationLabError(f"{out}: is a file; --out must be a folder")
    place = realpath(out)
    if is_run(out) or any((files.root / path).is_relative_to(place) for path in files.paths):
        raise MutationLabError(f"{out}: holds sources or a run; give plants a folder of their own")
    is_in_use = out.exists() and any(not name.startswith(".") for name in os.listdir(out))
    if is_in_use and not has_plants and not (out / AUTHOR_JOURNAL).exists():
        raise MutationLabError(f"{out}: holds other files; give plants a folder of their own")


def _author(spec: str, options: AuthorOptions, files: ProjectFiles, project: Snapshot) -> Author:
    kind, _, rest = spec.partition(":")
    if kind == "cmd":
        return AgentAuthor(tuple(process.split(rest)), project, options.timeout)
    if kind not in client.PROVIDERS:
        known = ", ".join(f"{provider}:MODEL" for provider in client.PROVIDERS)
        raise MutationLabError(f"unknown author {kind!r}; expected {known} or cmd:COMMAND")
    model = client.open_model(
        spec,
        base_url=options.base_url,
        max_tokens=options.max_tokens,
        temperature=options.temperature,
        body=body_of(ReviewerOptions(body=options.body)),
    )
    return ModelAuthor(model, files, options.code_tokens, options.timeout)


def _texts(files: ProjectFiles) -> Mapping[str, str]:
    texts = {}
    for path in sorted(files.paths):
        try:
            texts[path] = sourcetext.decode(files.source(path))
        except SkipFile:
            continue
    return texts


def _has_code(path: str, text: str) -> bool:
    language = language_of(path)
    lines = language.code_lines(sourcetext.lines(text)) if language else []
    return len(lines) >= _FEWEST_CODE_LINES
