"""All that a reviewer may know: the batch that it gets, and the findings that it gives back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True)
class Batch:
    """The files of one review, by relative path.

    In pull-request mode `diff` is the change, and `files` are its new side. `context` holds the
    rest of the project when the run was planted with it. `sources` are those of `files` that
    are code in the run's languages, since a commit may also change a changelog or a lock file.
    `abridged` says that the prompt shows only part of the files, which are whole here.
    """

    files: Mapping[str, str]
    diff: str | None = None
    context: Mapping[str, str] = field(default_factory=dict)
    sources: Sequence[str] = field(default=(), kw_only=True, compare=False)
    abridged: bool = field(default=False, kw_only=True, compare=False)


@dataclass(frozen=True)
class Finding:
    """One complaint. Lines count from 1, and `rule` is the reviewer's rule id or defect class."""

    path: str
    line: int
    message: str = ""
    end_line: int | None = field(default=None, kw_only=True)
    rule: str = field(default="", kw_only=True)
    severity: str = field(default="", kw_only=True)


class Reviewer(Protocol):
    """An object that reviews. A plain function of the batch does as well."""

    def review(self, batch: Batch) -> Iterable[Finding]: ...
