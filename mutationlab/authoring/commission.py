"""All that `author` works from, checked before anything is called or written."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mutationlab.authoring.agent import AgentAuthor
from mutationlab.authoring.attempts import Attempt, Author
from mutationlab.authoring.model import ModelAuthor
from mutationlab.errors import MutationLabError
from mutationlab.languages import language_of
from mutationlab.llm import client
from mutationlab.llm.calls import estimate_tokens
from mutationlab.options import AuthorOptions, ReviewerOptions
from mutationlab.origins.imported import folders
from mutationlab.origins.imported.draft import ImportedPlant
from mutationlab.origins.imported.gather import gather
from mutationlab.origins.imported.sources import ProjectFiles
from mutationlab.project import discover
from mutationlab.project.limits import Unusable
from mutationlab.project.neighbours import Neighbours
from mutationlab.project.plant_folders import AUTHOR_JOURNAL
from mutationlab.proving.proofs import project_for_witnesses
from mutationlab.proving.snapshot import Snapshot
from mutationlab.reviewers.identity import body_of
from mutationlab.store.folder import is_run
from mutationlab.system import process, sourcetext
from mutationlab.system.files import real, sha256
from mutationlab.system.progress import Progress
from mutationlab.system.words import count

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
    selection = discover.select(sources, options.root, options.include, options.exclude)
    files = ProjectFiles(selection, discover.find(selection, progress), options.max_file_lines)
    has_plants = out.is_dir() and any(folders.plants_below(out))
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
    place = real(out)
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
        except Unusable:
            continue
    return texts


def _has_code(path: str, text: str) -> bool:
    language = language_of(path)
    lines = language.code_lines(sourcetext.lines(text)) if language else []
    return len(lines) >= _FEWEST_CODE_LINES
