"""Grade one submission by a rubric."""

import contextlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.graders.rubric import checks, forbid
from mutationlab.graders.rubric.checks import judge
from mutationlab.graders.rubric.load import Rubric
from mutationlab.graders.rubric.scorecard import GradeSheet, scorecard
from mutationlab.graders.submissions import fresh_copy, require_folder, scan
from mutationlab.llm.client import Model
from mutationlab.system.files import realpath
from mutationlab.system.sandbox import Sandbox, SandboxUnavailable, allowed_paths

KINDS = ("auto", "bwrap", "docker", "none")


def open_sandbox(
    kind: str, image: str, rubric: Rubric, shelves: Sequence[Path], allow: Sequence[Path]
) -> Sandbox:
    """`shelves` are the folders that hold submissions."""
    shown, rubric_file = allowed_paths(allow), realpath(rubric.path)
    for folder, typed in zip(shown, allow, strict=True):
        if any(secret.is_relative_to(folder) for secret in (rubric_file, *shelves)):
            raise MutationLabError(
                f"--sandbox-allow {typed}: it holds the rubric or the submissions"
            )
    problems = []
    for choice in filter(shutil.which, ("bwrap", "docker")) if kind == "auto" else [kind]:
        sandbox = Sandbox(choice, shown, image=image, memory_mb=int(rubric.memory_mb))
        if choice == "bwrap":
            sandbox = sandbox.with_tools(shelves, [rubric_file])
        try:
            return sandbox if choice == "none" else sandbox.probed()
        except SandboxUnavailable as error:
            problems.append(str(error))
    problem = "; ".join(problems) or "no sandbox: neither bwrap nor docker is on PATH"
    raise SandboxUnavailable(f"{problem}. For code that you trust, give --sandbox none")


@dataclass(frozen=True)
class RubricGrader:
    """A rubric, with all that its checks need. Only a rubric with commands has a sandbox."""

    rubric: Rubric
    sandbox: Sandbox | None
    model: Model | None

    def grade(self, folder: Path, name: str) -> GradeSheet:
        rubric, budget = self.rubric, self.rubric.budget_seconds
        # A rubric that lies in the submission must not travel into the sandbox with it.
        listing = scan(require_folder(folder), skip=[rubric.path.resolve()])
        found = []
        with fresh_copy(listing) if self.sandbox else contextlib.nullcontext(folder) as copy:
            for check in rubric.checks:
                # These two read the original, which no command has had a chance to tidy.
                if check.kind == "forbid":
                    found.append(forbid.search(listing, check.pattern, budget))
                elif check.kind == "model":
                    found.append(judge(listing, check, self.model, budget))
                else:
                    assert self.sandbox is not None
                    found.append(checks.run(self.sandbox, check, copy, budget))
        sandbox = self.sandbox.kind if self.sandbox else None
        return scorecard(rubric, name, sandbox, found, listing.left_out)
