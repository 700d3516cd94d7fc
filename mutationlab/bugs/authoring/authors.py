"""The authors: any program, or a language model.

`write` hands drafts to `submit`, which says what is wrong with each, or raises to end the try.
Else it returns why it gave up. CallFailed ends this try, and MutationLabError ends all.
"""

import itertools
import os
import shlex
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from mutationlab.bugs import imported, project_copy
from mutationlab.bugs.authoring import brief, drafts
from mutationlab.bugs.authoring.drafts import Draft
from mutationlab.bugs.authoring.journal import Attempt
from mutationlab.bugs.imported import ProjectFiles
from mutationlab.bugs.project_copy import Snapshot
from mutationlab.errors import MutationLabError
from mutationlab.llm import client, messages, tool_loop
from mutationlab.llm.messages import Answer, CallFailed, Question, Tool, ToolCall, Usage
from mutationlab.llm.prices import FREE, by_the_million, is_whole
from mutationlab.llm.project_tools import project_tools
from mutationlab.options import AuthorOptions, ReviewerOptions
from mutationlab.project import visible
from mutationlab.project.files import SkipFile
from mutationlab.replies.parse import parse_reply
from mutationlab.reviewers import prompt
from mutationlab.reviewers.command import open_command
from mutationlab.reviewers.identity import body_of
from mutationlab.reviewers.model import ModelBackend
from mutationlab.store.batches import Decoded
from mutationlab.store.journal import JournalSettings, ReviewRecord
from mutationlab.system import process
from mutationlab.system.words import Progress, redact, tail

Submit = Callable[[Callable[[], Draft]], str]  # Making the draft may raise SkipFile.
MOST_TURNS, _AGENT_RUNS = 50, 3  # In one try.
_OUT = "new-plants"


class AgentAuthor:
    def __init__(self, line: str, options: AuthorOptions, files: ProjectFiles, project: Snapshot):
        self._options, self._files, self._project = options, files, project
        shared = {name: getattr(options, name) for name in ("timeout", "sandbox", "sandbox_allow")}
        self.screener = open_command(line, prompt.INSTRUCTIONS, ReviewerOptions(**shared), "pr")
        self.name = redact(f"cmd:{shlex.join(self.screener.words)}")
        self.instructions = brief.for_folders(files.paths, ".", _OUT, "1 plant")
        self.price, self.jobs = by_the_million(options.price_in, options.price_out), 1

    def prepare(self, out: Path, progress: Progress) -> None:
        """Put it out of reach of the real project, and of the plants that are there already."""
        code = {path: self._project.files[path] for path in self._files.paths}
        self.screener = self.screener.isolated(code, [self._files.root, out], progress)

    def write(self, task: str, attempt: Attempt, submit: Submit) -> str:
        def run(step: int, asked: str) -> Draft:
            handed_in.update(attempt.once(f"run {step}", partial(self._run, asked, attempt)))
            if not handed_in:
                raise SkipFile(f"it wrote no plant's folder in {_OUT}")
            return handed_in

        for step in range(_AGENT_RUNS):
            handed_in: dict[str, str] = {}
            verdict = submit(partial(run, step, task))
            shown = "\n".join(f"{name}:\n{text}" for name, text in handed_in.items())[:12_000]
            task += f"\nYou handed this in before:\n{shown}\n\n{verdict}\n"
        return f"its {_AGENT_RUNS} runs are over"

    def _run(self, task: str, attempt: Attempt) -> Draft:
        attempt.meter.check()
        project, timeout = self._project, self._options.timeout
        # A word that names one of the project's files must mean the copy's.
        argv = process.anchor(self.screener.words, set(map(os.path.normpath, project.files)))
        asked = f"{self.instructions}\n## This time\n\n{task}".encode(errors="replace")
        with project_copy.fresh(project, {}) as copy:
            env = process.environment(copy) | {"PYTHONPATH": project.python_path(copy)}
            done = self.screener.sandbox.run(argv, copy, env, stdin=asked, timeout=timeout)
            said = done.out.decode("utf-8-sig", "replace")
            reply = parse_reply(ReviewRecord(raw=said, exit=done.code), JournalSettings(), {})
            attempt.meter.charge(reply.usage, Usage())
            for place in imported.plants_below(copy):  # The copy began with none.
                if place.is_dir() and place != copy:
                    found = imported.files_of(place).items()
                    # It can read the environment, and its files are to be committed.
                    return {n: redact(data.decode(errors="surrogateescape")) for n, data in found}
        if done.timed_out:
            raise CallFailed(f"timeout: no plant within {timeout:g} s")
        if done.code:
            complaint = tail(redact(done.err.decode("utf-8-sig", "replace") or said))
            raise CallFailed(f"exit {done.code}: {complaint}")
        return {}


_TEXT = {"type": "string"}
_GIVING_UP = messages.closed_object({"gave_up_because": _TEXT})
_TRY_PLANT = (
    "Hand in a draft: it is proven, reviewed blind, and kept if it is good. In the file at `path`, "
    "`old` is exact text that stands there once, and `new` takes its place. `script` is the "
    "witness's whole text, saved in {here} as `script_name`, which starts with witness."
)
_DRAFT = messages.closed_object(
    {"evidence": {"type": "array", "items": _TEXT}}  # In the order in which to think them out.
    | dict.fromkeys(("story", "class", "path", "old", "new"), _TEXT)
    | dict.fromkeys(("script_name", "script", "witness", "check"), _TEXT)
)


class ModelAuthor:
    def __init__(self, spec: str, options: AuthorOptions, files: ProjectFiles, project: Snapshot):
        self._options, self._files = options, files
        self._model = model = client.open_model(
            spec,
            base_url=options.base_url,
            max_tokens=options.max_tokens,
            temperature=options.temperature,
            body=body_of(ReviewerOptions(body=options.body)),
        )
        shown = {path: visible.without_settings(path, data) for path, data in project.files.items()}
        self._tools = project_tools(Decoded(shown))
        self.screener = ModelBackend(model, prompt.INSTRUCTIONS, options.timeout)
        self.name = f"{model.provider}:{model.name}"
        self.instructions = brief.for_models(files.paths)
        self.price, self.jobs = by_the_million(options.price_in, options.price_out), 4
        if is_whole(listing := model.listing(options.prices, is_priced=bool(self.price))):
            self.price = listing
        elif model.costs_nothing:
            self.price = self.price or FREE

    def prepare(self, out: Path, progress: Progress) -> None:
        client.credentials(self._model)

    def write(self, task: str, attempt: Attempt, submit: Submit) -> str:
        failures: dict[int, CallFailed] = {}  # By turn. The loop would take one for an answer.
        numbers = itertools.count()

        def ask(model: client.Model, question: Question, _: float) -> Answer:
            turn, deadline = len(question.turns), time.monotonic() + self._options.timeout
            try:
                said = attempt.once(
                    f"turn {turn}", lambda: asdict(client.answer_to(model, question, deadline))
                )
            except CallFailed as error:
                failures[turn] = error
                raise
            failures.pop(turn, None)
            calls = [ToolCall(*call) for call in said["calls"]]
            return Answer(**said | {"usage": Usage(), "calls": calls})

        def try_plant(**fields: object) -> str:
            verdict = submit(partial(drafts.from_edit, self._files, fields))
            # A replay must read as it did, for the server's cache and its signed reasoning.
            return str(attempt.once(f"draft {next(numbers)}", lambda: verdict))

        last = tool_loop.converse(
            replace(self._model, meter=attempt.meter),
            self.instructions,
            task,
            _GIVING_UP,
            self._options.timeout,
            [*self._tools, Tool("try_plant", _TRY_PLANT, _DRAFT, try_plant)],
            lambda answer: None if "gave_up" in answer.text else "drafts go to try_plant",
            most_turns=MOST_TURNS,
            most_added=self._options.code_tokens,
            ask=ask,
        )
        for error in failures.values():
            raise error
        return last.error or last.text


def open_author(
    spec: str, options: AuthorOptions, files: ProjectFiles, project: Snapshot
) -> AgentAuthor | ModelAuthor:
    kind, _, rest = spec.partition(":")
    if kind == "cmd":
        return AgentAuthor(rest, options, files, project)
    if kind not in client.PROVIDERS:
        known = ", ".join(f"{provider}:MODEL" for provider in client.PROVIDERS)
        raise MutationLabError(f"unknown author {kind!r}; expected {known} or cmd:COMMAND")
    return ModelAuthor(spec, options, files, project)
