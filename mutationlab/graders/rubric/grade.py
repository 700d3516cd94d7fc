"""Grade one submission by a rubric."""

import contextlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.graders.rubric import checks, forbid
from mutationlab.graders.rubric.checks import judge
from mutationlab.graders.rubric.load import Rubric
from mutationlab.graders.rubric.scorecard import GradeSheet, scorecard
from mutationlab.graders.submissions import fresh_copy, require_folder, scan
from mutationlab.llm.client import Model
from mutationlab.system.files import realpath
from mutationlab.system.sandbox import Jail, Sandbox, with_tools

KINDS = ("auto", "bwrap", "docker", "none")


def open_jail(
    kind: str, image: str | None, rubric: Rubric, shelves: Sequence[Path], expose: Sequence[Path]
) -> Jail:
    """`shelves` are the folders that hold submissions. It starts the sandbox once, to be sure."""
    exposed = tuple(map(realpath, expose))
    for folder, typed in zip(exposed, expose, strict=True):
        if not folder.exists():
            raise MutationLabError(f"--expose {typed}: no such file or folder")
        if any(secret.is_relative_to(folder) for secret in (realpath(rubric.path), *shelves)):
            raise MutationLabError(f"--expose {typed}: it holds the rubric or the submissions")
    jail = Jail(kind, rubric.memory_mb, view=Sandbox(exposed), image=image or "")
    if kind == "none":
        return jail
    problem = "no sandbox: neither bwrap nor docker is on PATH"
    for choice in [k for k in ("bwrap", "docker") if shutil.which(k)] if kind == "auto" else [kind]:
        try:
            if choice == "docker" and (not image or image.startswith("-")):
                raise MutationLabError("the docker sandbox needs --image, such as python:3.12")
            chosen = replace(jail, kind=choice)
            if choice == "bwrap":
                chosen = with_tools(chosen, shelves, [realpath(rubric.path)])
            chosen.probe()
            return chosen
        except MutationLabError as error:
            problem = str(error) if problem.startswith("no sandbox") else f"{problem}; {error}"
    raise MutationLabError(f"{problem}. For code that you trust, give --sandbox none")


@dataclass(frozen=True)
class RubricGrader:
    """A rubric, with all that its checks need. Only a rubric with commands has a jail."""

    rubric: Rubric
    jail: Jail | None
    model: Model | None

    def grade(self, folder: Path, name: str) -> GradeSheet:
        rubric, budget = self.rubric, self.rubric.budget_seconds
        # A rubric that lies in the submission must not travel into the sandbox with it.
        listing = scan(require_folder(folder), skip=[rubric.path.resolve()])
        found = []
        with fresh_copy(listing) if self.jail else contextlib.nullcontext(folder) as copy:
            for check in rubric.checks:
                # These two read the original, which no command has had a chance to tidy.
                if check.kind == "forbid":
                    found.append(forbid.search(listing, check.pattern, budget))
                elif check.kind == "model":
                    found.append(judge(listing, check, self.model, budget))
                else:
                    assert self.jail is not None
                    found.append(checks.run(self.jail, check, copy, budget))
        sandbox = self.jail.kind if self.jail else None
        return scorecard(rubric, name, sandbox, found, listing.left_out)
