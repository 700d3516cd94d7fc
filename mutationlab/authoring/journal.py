"""What `author` has paid for and decided, kept beside the plants so that it can resume."""

from dataclasses import asdict
from pathlib import Path, PureWindowsPath
from typing import Any

from mutationlab.authoring.attempts import Attempt, Handover, Rejection
from mutationlab.errors import MutationLabError
from mutationlab.llm.calls import Usage
from mutationlab.store.folder import FORMAT, check_format
from mutationlab.system import jsonlines


class AuthorJournal:
    """One author's part of the file. A reply is logged before it is judged, since it cost money."""

    def __init__(self, path: Path, author: str) -> None:
        self.path, self._author = path, author
        self.handovers: dict[str, Handover] = {}
        self.verdicts: dict[str, Rejection | None] = {}  # None is a plant that was kept.
        for number, line in jsonlines.read(path) if path.exists() else ():
            check_format(path, line)
            try:
                if line["author"] == author:
                    self._take_in(line)
            except (KeyError, TypeError, AttributeError, ValueError):
                raise MutationLabError(
                    f"{path}:{number}: damaged line; remove it to go on"
                ) from None

    def _take_in(self, line: dict[str, Any]) -> None:
        if "rejection" in line:
            self.verdicts[line["attempt"]] = line["rejection"] and Rejection(**line["rejection"])
            return
        folders = {
            name: {path: text.encode(errors="surrogateescape") for path, text in files.items()}
            for name, files in line["folders"].items()
        }
        for path in (PureWindowsPath(path) for files in folders.values() for path in files):
            if path.anchor or ".." in path.parts:  # The journal may come from another's commit.
                raise ValueError(path)
        usage = Usage(**line["usage"])
        self.handovers[line["attempt"]] = Handover(folders, line["text"], line["problem"], usage)

    def add_handover(self, log: jsonlines.Appender, attempt: Attempt, handover: Handover) -> None:
        folders = {
            name: {path: data.decode(errors="surrogateescape") for path, data in files.items()}
            for name, files in handover.folders.items()
        }
        self._add(log, attempt, asdict(handover) | {"folders": folders})

    def add_verdict(
        self, log: jsonlines.Appender, attempt: Attempt, rejection: Rejection | None
    ) -> None:
        self._add(log, attempt, {"rejection": rejection and asdict(rejection)})

    def _add(self, log: jsonlines.Appender, attempt: Attempt, fields: dict[str, Any]) -> None:
        line = {"format": FORMAT, "author": self._author, "attempt": attempt.name, **fields}
        log.append(line)
        self._take_in(line)
