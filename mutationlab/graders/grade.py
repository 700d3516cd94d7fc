"""Grade one submission by a rubric."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from mutationlab.graders import command_check, forbid
from mutationlab.graders.judge import judge
from mutationlab.graders.rubric import Rubric
from mutationlab.graders.scorecard import GradeSheet, scorecard
from mutationlab.graders.submissions import fresh_copy, require_folder, scan
from mutationlab.llm.client import Model
from mutationlab.system.jail import Jail


@dataclass(frozen=True)
class Marker:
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
                    found.append(command_check.run(self.jail, check, copy, budget))
        sandbox = self.jail.kind if self.jail else None
        return scorecard(rubric, name, sandbox, found, listing.left_out)
