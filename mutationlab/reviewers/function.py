"""The user's own function or object as a reviewer. It runs in this process."""

import importlib
import inspect
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any

from mutationlab.batch import Batch, Finding
from mutationlab.errors import MutationLabError, suggest
from mutationlab.languages import PYTHON
from mutationlab.replies import json_formats
from mutationlab.replies.base import MAX_FINDINGS, Unreadable
from mutationlab.reviewers import identity
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, ReviewRecord, StoredFinding
from mutationlab.system.files import describe, load_file
from mutationlab.system.pool import OutOfTime, Stopped, within
from mutationlab.system.words import known_secrets, redact, tail


@dataclass(frozen=True)
class PythonBackend(ReviewerBackend):
    target: object  # A spec, which each worker process loads for itself, or the reviewer itself.
    timeout: float

    kind = "python"
    runs_in_process = True
    is_quick = True

    def identity(self) -> Mapping[str, object]:
        if isinstance(self.target, str):
            return {"spec": self.target}
        owner: Any = self.target if hasattr(self.target, "__qualname__") else type(self.target)
        return {"spec": f"py:{owner.__module__}:{owner.__qualname__}"}

    @property
    def default_name(self) -> str:
        if isinstance(self.target, str):
            return self.target.rpartition(":")[2]
        return getattr(self.target, "__name__", type(self.target).__name__)

    def function(self) -> Callable[[Batch], Any]:
        return _loaded(self.target) if isinstance(self.target, str) else _callable(self.target)

    def call(self, shown: BatchBytes, settings: JournalSettings) -> ReviewRecord:
        function = self.function()

        def review() -> list[StoredFinding]:
            answer = function(shown.batch())
            if inspect.iscoroutine(answer):
                answer = importlib.import_module("asyncio").run(answer)
            return _checked(answer)

        try:
            return ReviewRecord(findings=within(self.timeout, review))
        except OutOfTime:
            return ReviewRecord(error=f"timeout: no answer within {self.timeout:g} s")
        except Unreadable as error:
            return ReviewRecord(error=tail(redact(str(error)), 1000))
        except (KeyboardInterrupt, Stopped):
            raise
        except BaseException as error:  # Such as SystemExit, or a cancelled task.
            return ReviewRecord(error=redact(describe(error))[:1000])

    def inputs(self) -> Mapping[str, str]:
        return identity.inputs_of_function(self.function())


def _callable(target: Any) -> Callable[[Batch], Any]:
    if inspect.isclass(target):
        try:
            target = target()
        except Exception as error:
            raise MutationLabError(f"cannot make {target.__name__}: {describe(error)}") from None
    function: Callable[[Batch], Any] = getattr(target, "review", target)
    if not callable(function):
        kind = type(target).__name__
        raise MutationLabError(f"a reviewer is a function, or has review(batch); this is a {kind}")
    return function


@cache
def _loaded(spec: str) -> Callable[[Batch], Any]:
    where, _, attribute = spec.removeprefix("py:").rpartition(":")
    if not where or not attribute:
        raise MutationLabError(f"{spec}: expected py:MODULE:ATTR or py:FILE.py:ATTR")
    is_file = PYTHON.has(where)
    home = str(Path(where).resolve().parent) if is_file else os.getcwd()
    if home not in sys.path:
        sys.path.append(home)  # Last, so that the project cannot shadow what we import.
    try:
        module = load_file(Path(where)) if is_file else importlib.import_module(where)
    except MutationLabError:
        raise
    except (Exception, SystemExit) as error:
        raise MutationLabError(f"cannot load {where}: {describe(error)}") from None
    try:
        return _callable(reduce(getattr, attribute.split("."), module))
    except AttributeError:
        advice = suggest(attribute, (name for name in vars(module) if not name.startswith("_")))
        raise MutationLabError(f"{where} has no {attribute}; {advice}") from None


def _checked(answer: Any) -> list[StoredFinding]:
    if isinstance(answer, str | bytes) or not isinstance(answer, Iterable):
        raise Unreadable(f"returned {type(answer).__name__}, not a list of findings")
    if not isinstance(answer, dict):
        answer = [
            vars(item) | {"path": os.fspath(item.path)} if isinstance(item, Finding) else item
            for item in itertools.islice(answer, MAX_FINDINGS + 1)  # One too many is refused.
        ]
    secrets, findings = known_secrets(), json_formats.findings(answer, "json")
    return [found._replace(message=redact(found.message, secrets)) for found in findings]
