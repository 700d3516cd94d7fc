"""What the user asked to be planted, and what every step of planting works from."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.origins.packs import DefectClass
from mutationlab.origins.sites import Scan, scan
from mutationlab.project.discover import Selection
from mutationlab.store.secret import Secret
from mutationlab.system.progress import Progress

PLANTS, CONTROLS, CHANGE_SIZE = 100, 2, 100


@dataclass(frozen=True)
class Request:
    sources: Sequence[str | Path]
    out: Path
    plants: int | None = PLANTS  # None is all.
    controls: int = CONTROLS
    classes: Sequence[str] | None = None
    pack: Sequence[str] = ("core",)
    seed: str | None = None
    key: Path | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    root: Path | None = None
    max_file_lines: int | None = None
    mode: str = "files"
    change_size: int = CHANGE_SIZE
    commits: str | None = None
    fixes: str | None = None
    context: bool = False
    verify: str | None = None
    keep: str | None = None
    jobs: int | None = None
    executor: Executor | None = None
    # Off in the API, since a spawned process would run the caller's script again.
    processes: bool = False
    config: Path | None = None  # It may hold the seed, so no reviewer sees it.

    def check(self) -> None:
        for name in ("plants", "controls", "change_size", "jobs", "max_file_lines"):
            value = getattr(self, name)
            if type(value) is not int and (
                value is not None or name in ("controls", "change_size")
            ):
                raise MutationLabError(f"{name} must be a whole number, not {value!r}")
        faults = {
            "--mode is files or pr": self.mode not in ("files", "pr"),
            "--keep is killed or survived": self.keep not in (None, "killed", "survived"),
            "--verify needs a command": self.verify is not None and not self.verify.strip(),
            "--verify labels planted defects, and --plants is 0": self.verify and self.plants == 0,
            "--keep needs --verify COMMAND": self.keep and not self.verify,
            "--commits needs --mode pr": self.commits is not None and self.mode != "pr",
            "--verify tests today's code, so it cannot go with --commits": self.verify
            and self.commits,
            "--plants is 1 or more, or 0 beside --fixes": self.plants is not None
            and self.plants < (0 if self.fixes else 1),
            "--controls is 0 or more": self.controls < 0,
            "--change-size and --jobs are 1 or more": min(self.change_size, self.jobs or 1) < 1,
        }
        for rule, broken in faults.items():
            if broken:
                raise MutationLabError(rule)


@dataclass(frozen=True)
class Job:
    request: Request
    selection: Selection
    classes: Sequence[DefectClass]
    secret: Secret
    progress: Progress

    @property
    def root(self) -> Path:
        return self.selection.root

    def is_config(self, path: str | None) -> bool:
        named = self.request.config
        return bool(
            named
            and path
            and named.name != "pyproject.toml"
            and named.resolve() == self.root / path
        )

    def scan(self, folder: Path, paths: Sequence[str]) -> Scan:
        jobs, longest = None if self.request.processes else 1, self.request.max_file_lines
        return scan(
            folder, paths, self.classes, jobs=jobs, max_file_lines=longest, progress=self.progress
        )
