"""Choose the jail in which a rubric's shell lines run."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.graders.rubric import Rubric
from mutationlab.system.files import real
from mutationlab.system.jail import Jail, with_tools
from mutationlab.system.sandbox import Sandbox

KINDS = ("auto", "bwrap", "docker", "none")


def open_jail(
    kind: str, image: str | None, rubric: Rubric, shelves: Sequence[Path], expose: Sequence[Path]
) -> Jail:
    """`shelves` are the folders that hold submissions. It starts the sandbox once, to be sure."""
    exposed = tuple(map(real, expose))
    for folder, typed in zip(exposed, expose, strict=True):
        if not folder.exists():
            raise MutationLabError(f"--expose {typed}: no such file or folder")
        if any(secret.is_relative_to(folder) for secret in (real(rubric.path), *shelves)):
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
                chosen = with_tools(chosen, shelves, [real(rubric.path)])
            chosen.probe()
            return chosen
        except MutationLabError as error:
            problem = str(error) if problem.startswith("no sandbox") else f"{problem}; {error}"
    raise MutationLabError(f"{problem}. For code that you trust, give --sandbox none")
