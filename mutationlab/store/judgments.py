"""judgments.jsonl: which judge a run has, and each answer that any judge gave.

An answer is kept under a hash of its question. So it serves whoever says the same of the same bug,
in this run or a later one, and it names no reviewer and no side.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.store.manifest import FORMAT, check_format
from mutationlab.system import jsonl

JUDGMENTS = "judgments.jsonl"
NO_JUDGE = "none"


@dataclass
class Judgments:
    path: Path = Path(JUDGMENTS)
    judge: str | None = None  # Its name. NO_JUDGE is the user's word that the run has none.
    judge_id: str = ""  # Empty where there is none.
    cost: float | None = None
    # Both by a judge's id and a question's.
    answers: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)
    errors: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def note(self, line: dict[str, Any]) -> None:
        match line:
            case {"judge": str(name), "id": str(judge)}:
                self.judge, self.judge_id = name, judge
            case {
                "id": str(judge),
                "question": str(question),
                "answer": {"matches": list()} | {"verdict": str(), "story": str()},
            }:
                self.answers.setdefault((judge, question), line["answer"])
            case {"id": str(judge), "question": str(question), "error": str(error)}:
                self.errors.setdefault((judge, question), []).append(error)
            case {"cut_short": True}:
                pass
            case _:
                raise TypeError
        if "dollars" in line:
            self.cost = round((self.cost or 0) + line["dollars"], 9)

    def append(self, line: dict[str, Any]) -> None:
        """The lock is brief, so that several commands can review one run at once."""
        with jsonl.Appender(self.path, patience=30) as log:
            log.append(line)
        self.note(line)

    def name_judge(self, name: str, judge_id: str = "") -> None:
        """From here on, the run is scored by this judge's answers."""
        if (self.judge, self.judge_id) != (name, judge_id):
            self.append({"format": FORMAT, "judge": name, "id": judge_id})


def read_judgments(path: Path) -> Judgments:
    judgments = Judgments(path)
    for number, line in jsonl.read(path) if path.exists() else ():
        if "judge" in line:
            check_format(path, line)
        try:
            judgments.note(line)
        except TypeError:
            raise MutationLabError(f"{path}:{number}: damaged line; remove it to go on") from None
    return judgments
