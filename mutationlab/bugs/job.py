"""What the user asked to be planted, and what every step of planting works from."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from mutationlab.bugs.earlier import EarlierRun
from mutationlab.bugs.packs import DefectClass
from mutationlab.bugs.scan import Scan, scan
from mutationlab.options import PlantOptions
from mutationlab.project.files import Selection
from mutationlab.store.key import Secret
from mutationlab.system.progress import Progress


@dataclass(frozen=True)
class Request:
    sources: Sequence[str | Path]
    out: Path
    options: PlantOptions
    executor: Executor | None = None
    # Off in the API, since a spawned process would run the caller's script again.
    may_spawn: bool = False
    config: Path | None = None  # It may hold the seed, so no reviewer sees it.


@dataclass(frozen=True)
class Job:
    request: Request
    selection: Selection
    classes: Sequence[DefectClass]
    secret: Secret
    progress: Progress
    earlier: EarlierRun

    @property
    def root(self) -> Path:
        return self.selection.root

    @property
    def options(self) -> PlantOptions:
        return self.request.options

    def withholds(self, path: str) -> bool:
        """Whether no reviewer may see this file."""
        return self._is_config(path) or self.selection.withholds(path)

    def _is_config(self, path: str) -> bool:
        """A pyproject.toml is the project's too, so only our part of it is withheld."""
        config = self.request.config
        if config is None or config.name == "pyproject.toml":
            return False
        return config.resolve() == self.root / path

    def scan(self, folder: Path, paths: Sequence[str]) -> Scan:
        return scan(
            folder,
            paths,
            self.classes,
            jobs=self.options.jobs if self.request.may_spawn else 1,
            max_file_lines=self.options.max_file_lines,
            progress=self.progress,
        )
