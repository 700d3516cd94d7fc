"""Put questions to a model or a command, and keep each answer as it comes."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.llm import client, tool_loop
from mutationlab.llm.budget import Budget, Meter, OverBudget, total_cost
from mutationlab.llm.messages import Answer, CallFailed, Usage
from mutationlab.llm.prices import FREE, by_the_million
from mutationlab.llm.project_tools import project_tools
from mutationlab.options import ReviewerOptions
from mutationlab.replies import agent_output, reasoning
from mutationlab.replies.base import Unreadable, sample
from mutationlab.replies.parse import find_answers
from mutationlab.reviewers import identity
from mutationlab.reviewers.command import CommandBackend
from mutationlab.reviewers.isolation import sandbox_for
from mutationlab.reviewers.model import ModelBackend
from mutationlab.reviewers.spec import NamedReviewer, check_forge_addresses, open_reviewer
from mutationlab.reviewing.limits import FailureWatch
from mutationlab.store.batches import Decoded, Files
from mutationlab.store.journal import CODE, ReviewRecord
from mutationlab.store.judgments import JUDGMENTS, NO_JUDGE, Judgments, read_judgments
from mutationlab.system import process
from mutationlab.system.files import canonical, scratch_folder, sha256, write_tree
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.words import Progress, redact, tail


@dataclass(frozen=True)
class Question:
    id: str
    system: str
    user: str
    schema: Mapping[str, Any]
    fits: Callable[[Mapping[str, Any]], bool]  # Whether an answer can be used.
    project: Callable[[], Files] | None = None  # What the judge may read.

    @property
    def text(self) -> str:
        return f"{self.system}\n\n{self.user}"


# What the user asked for: a judge, NO_JUDGE, or None for the default.
JudgeChoice = NamedReviewer | str | None


def open_judge(
    spec: str | None, options: ReviewerOptions, reviewers: Sequence[NamedReviewer] = ()
) -> JudgeChoice:
    """`spec` may also be the name of one of the reviewers."""
    if spec in (None, NO_JUDGE):
        return spec
    who = next((each for each in reviewers if each.name == spec), None)
    if who is None and str(spec).partition(":")[0] in ("cmd", *client.PROVIDERS):
        who = open_reviewer(spec, "judge", options, "pr")
        check_forge_addresses([*reviewers, who], None)
    if who is None or not isinstance(who.backend, ModelBackend | CommandBackend):
        known = ", ".join(f"{provider}:MODEL" for provider in client.PROVIDERS)
        raise MutationLabError(f"--judge takes {known}, cmd:COMMAND or none")
    return who


def choose_judge(
    given: JudgeChoice, reviewers: Sequence[NamedReviewer], stored: Judgments, is_new: bool
) -> NamedReviewer | None:
    """A run keeps its judge. That is never started from the run's files, which may be anyone's."""
    if given is not None:
        return None if isinstance(given, str) else given
    models = filter(is_model, reviewers)
    if not stored.judge_id:
        return next(models, None) if is_new and stored.judge != NO_JUDGE else None
    if same := next((each for each in models if id_of(each) == stored.judge_id), None):
        return same
    raise MutationLabError(
        f"this run's real bugs are judged by {stored.judge}; give that as --judge, "
        "or another judge, or --judge none"
    )


def name_of(who: NamedReviewer) -> str:
    """For reports, which name no place on this machine."""
    words = who.identity.get("command", ())
    return who.identity.get("model") or "cmd:" + " ".join(re.sub(r".*[/\\]", "", w) for w in words)


def id_of(who: NamedReviewer) -> str:
    """It changes with whatever would change the judge's answers."""
    settings = [who.options.temperature, identity.body_of(who.options)] if is_model(who) else []
    code = who.backend.inputs().get(CODE)
    return sha256(canonical([who.backend.identity(), settings, code]))[:16]


def is_model(who: NamedReviewer) -> bool:
    return isinstance(who.backend, ModelBackend)


class Judge:
    def __init__(
        self,
        who: NamedReviewer,
        budget: Budget,
        progress: Progress,
        executor: Executor | None = None,
        is_dry: bool = False,
    ) -> None:
        """A dry judge calls and writes nothing, and only lists its questions in `unasked`."""
        self.who, self.name, self.id, self.is_dry = who, name_of(who), id_of(who), is_dry
        self.budget, self.progress, self._executor = budget, progress, executor
        price = by_the_million(who.options.price_in, who.options.price_out) or who.listing
        self.price = price or (FREE if who.backend.costs_nothing() else {})
        self.unasked: dict[str, Question] = {}
        self.stopped: str | None = None  # Why it has left questions unasked.
        self._failures = FailureWatch()

    def open(self, kept: Judgments, reused: Path | None) -> None:
        """Its answers go to `kept`. `reused` is an earlier run."""
        self.kept = kept
        self._reusable = read_judgments(reused / JUDGMENTS).answers if reused else {}

    def answer_to(self, question: str) -> dict[str, Any] | None:
        return self.kept.answers.get((self.id, question), self._reusable.get((self.id, question)))

    def isolate(self, sources: Callable[[], Files], private: Sequence[Path]) -> None:
        backend, options = self.who.backend, self.who.options
        if self._executor is None and not self.is_dry:
            backend.check_credentials()
        if isinstance(backend, CommandBackend) and not self.is_dry:
            argv, allowed = backend.absolute_words(), options.sandbox_allow
            sandbox = sandbox_for(options.sandbox, argv, sources(), private, allowed, self.progress)
            self.who = replace(self.who, backend=replace(backend, sandbox=sandbox))

    def ask(self, questions: Iterable[Question], title: str = "", total: int = 0) -> None:
        """Those that have no answer yet, as far as the budget goes. A failure is kept as such."""
        if self.is_dry:
            self.unasked |= {each.id: each for each in questions if not self.answer_to(each.id)}
            return
        running: set[Meter] = set()

        def tasks() -> Iterator[tuple[Question, Meter] | None]:
            for question in (q for q in questions if (self.id, q.id) not in self.kept.answers):
                if answer := self._reusable.get((self.id, question.id)):
                    self._keep(question, answer=answer, reused=True)
                    continue
                while running and not self.budget.has_room:
                    yield None
                self.stopped = self.stopped or self.budget.refusal(f"the judge {self.name}")
                if not self.stopped:
                    meter = self.budget.start(f"the judge {self.name}", self.price)
                    running.add(meter)
                    yield question, meter

        self.kept.name_judge(self.name, self.id)
        jobs = jobs_for(self.who.options.jobs, self._executor)
        results = run_all(partial(_call, self.who), tasks(), jobs, self._executor)
        with contextlib.closing(results):
            for done, ((question, meter), (result, usage)) in enumerate(results, 1):
                running.remove(meter)
                self._finish(question, meter, result, usage)
                if title:
                    self.progress.step(title, done, total)

    def _finish(
        self, question: Question, meter: Meter, result: dict[str, Any], usage: Usage
    ) -> None:
        self.budget.end(meter, usage, answered="answer" in result)
        spent = {**vars(usage), "dollars": total_cost([usage], self.price)}
        known = {name: value for name, value in spent.items() if value is not None}
        self._keep(question, **result, **known)
        self._failures.see(ReviewRecord(error=result.get("error")))
        if self._failures.keeps_failing:
            self.stopped = f"its calls keep failing, the last with: {self._failures.error}"
        self.stopped = self.stopped or result.get("reason")

    def _keep(self, question: Question, **fields: Any) -> None:
        self.kept.append({"id": self.id, "question": question.id, **fields})


def _call(who: NamedReviewer, task: tuple[Question, Meter]) -> tuple[dict[str, Any], Usage]:
    """A reason to stop is returned and not raised, so that the calls in flight are still kept."""
    question, meter = task
    result: dict[str, Any]
    try:
        text = (_ask_model if is_model(who) else _ask_command)(who, question, meter)
        result = {"answer": _answer_in(text, question)}
    except (CallFailed, Unreadable) as error:
        result = {"error": redact(str(error))[:1000]}
    except (OverBudget, MutationLabError) as reason:
        result = {"cut_short": True, "reason": redact(str(reason))}
    return result, meter.usage


def _ask_model(who: NamedReviewer, question: Question, meter: Meter) -> str:
    def check(answer: Answer) -> str | None:
        try:
            _answer_in(answer.text, question)
        except Unreadable as error:
            return str(error)
        return None

    assert isinstance(who.backend, ModelBackend)
    model = replace(who.backend.model, meter=meter)
    asked = model, question.system, question.user, question.schema, who.options.timeout
    if question.project:
        answer = tool_loop.converse(*asked, project_tools(Decoded(question.project())), check)
    else:
        answer = client.ask(*asked)
    if answer.error or answer.truncated:
        raise CallFailed(answer.error or "the answer was cut at the token cap; raise --max-tokens")
    return answer.text


def _ask_command(who: NamedReviewer, question: Question, meter: Meter) -> str:
    assert isinstance(who.backend, CommandBackend)
    form = f"Answer with JSON that fits this schema.\n{json.dumps(question.schema)}"
    prompt = f"{question.system}\n\n{form}\n\n{question.user}".encode(errors="replace")
    with scratch_folder() as folder:
        write_tree(folder, question.project() if question.project else {})
        argv, env = who.backend.absolute_words(), process.environment(folder)
        done = who.backend.sandbox.run(argv, folder, env, stdin=prompt, timeout=who.options.timeout)
    out, err = (redact(data.decode("utf-8-sig", "replace")) for data in (done.out, done.err))
    pieces = reasoning.split(reasoning.without_reasoning(out)).pieces
    agent = agent_output.opened([each.value for each in pieces if not each.lead], "auto")
    failed = done.timed_out or done.code or (agent and agent.error)
    meter.usage = agent.usage if agent else Usage(lost_requests=1 if failed else None)
    if done.timed_out:
        raise CallFailed(f"timeout: no answer within {who.options.timeout:g} s")
    if failed:
        raise CallFailed(f"exit {done.code}: {tail((agent and agent.error) or err or out)}")
    return agent.text if agent else out


def _answer_in(text: str, question: Question) -> dict[str, Any]:
    """The reply's last answer. Only its end counts, since it may quote a finding that has one."""
    fields = question.schema["required"]
    reply = reasoning.split(reasoning.without_reasoning(text))
    found = find_answers(reply, lambda value: isinstance(value, dict) and fields[0] in value)
    last = reply.pieces[found[-1]] if found else None
    if not last or not last.starts_line or not question.fits(last.value):
        raise Unreadable(f"not the JSON object that was asked for: {sample(text)}")
    return {name: last.value.get(name) for name in fields}
