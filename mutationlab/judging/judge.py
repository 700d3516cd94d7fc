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
from mutationlab.llm import client
from mutationlab.llm.budget import Budget, Meter, total_cost
from mutationlab.options import ReviewerOptions
from mutationlab.replies import agent_output, reasoning
from mutationlab.replies.base import Unreadable, sample
from mutationlab.replies.parse import find_answers
from mutationlab.reviewers import identity
from mutationlab.reviewers.backend import paid_call
from mutationlab.reviewers.command import CommandBackend
from mutationlab.reviewers.model import ModelBackend
from mutationlab.reviewers.prompt import Prompt
from mutationlab.reviewers.spec import NamedReviewer, check_forge_addresses, open_reviewer
from mutationlab.reviewing.limits import FailureWatch
from mutationlab.store.batches import Files
from mutationlab.store.journal import CODE, ReviewRecord
from mutationlab.store.judgments import JUDGMENTS, NO_JUDGE, Judgments, read_judgments
from mutationlab.system.files import canonical, sha256
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.words import Progress, redact, tail


@dataclass(frozen=True, kw_only=True)
class Question(Prompt):
    id: str
    fits: Callable[[Mapping[str, Any]], bool]  # Whether an answer can be used.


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
        self.who, self.id, self.is_dry = who, id_of(who), is_dry
        # Reports name no place on this machine.
        words = (re.sub(r".*[/\\]", "", word) for word in who.identity.get("command", ()))
        self.name: str = who.identity.get("model") or f"cmd:{' '.join(words)}"
        self.budget, self.progress, self._executor = budget, progress, executor
        self.price = who.price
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
        backend = self.who.backend
        if self._executor is None and not self.is_dry:
            backend.check_credentials()
        if isinstance(backend, CommandBackend) and not self.is_dry:
            isolated = backend.isolated(sources(), private, self.progress)
            self.who = replace(self.who, backend=isolated)

    def ask(self, questions: Iterable[Question], title: str = "", total: int = 0) -> None:
        """Those that have no answer yet, as far as the budget goes. A failure is kept as such."""
        if self.is_dry:
            self.unasked |= {each.id: each for each in questions if not self.answer_to(each.id)}
            return
        running, payer = dict[Meter, Question](), f"the judge {self.name}"

        def tasks() -> Iterator[tuple[Question, Meter] | None]:
            for question in (q for q in questions if (self.id, q.id) not in self.kept.answers):
                if answer := self._reusable.get((self.id, question.id)):
                    self._keep(question, answer=answer, reused=True)
                    continue
                while running and not self.budget.has_room:
                    yield None
                self.stopped = self.stopped or self.budget.refusal(payer)
                if not self.stopped:
                    meter = self.budget.start(payer, self.price)
                    running[meter] = question
                    yield question, meter

        self.kept.name_judge(self.name, self.id)
        jobs = jobs_for(self.who.options.jobs, self._executor)
        results = run_all(partial(_call, self.who.backend), tasks(), jobs, self._executor)
        try:
            with contextlib.closing(results):
                for done, ((_, meter), record) in enumerate(results, 1):
                    self._finish(running.pop(meter), meter, record)
                    if title:
                        self.progress.step(title, done, total)
        finally:
            for meter, question in running.items():  # Their turns are paid for.
                dropped = ReviewRecord(error="interrupted", cut_short=True, usage=meter.usage)
                self._finish(question, meter, dropped)

    def _finish(self, question: Question, meter: Meter, record: ReviewRecord) -> None:
        self.budget.end(meter, record.usage, answered=record.error is None)
        fields = {**vars(record.usage), "dollars": total_cost([record.usage], self.price)}
        error = redact(record.error or "")[:1000]
        if record.cut_short:
            fields |= {"cut_short": True, "reason": error}
            self.stopped = self.stopped or error
        else:
            fields |= {"error": error} if error else {"answer": json.loads(record.raw or "")}
            self._failures.see(record)
        if self._failures.keeps_failing:
            self.stopped = self.stopped or f"its calls keep failing, the last with: {error}"
        self._keep(question, **{name: each for name, each in fields.items() if each is not None})

    def _keep(self, question: Question, **fields: Any) -> None:
        self.kept.append({"id": self.id, "question": question.id, **fields})


def _call(backend: Any, task: tuple[Question, Meter]) -> ReviewRecord:
    question, meter = task

    def ask(judge: ModelBackend | CommandBackend) -> ReviewRecord:
        return _read(question, judge.ask(question, lambda reply: _read(question, reply).error))

    return paid_call(backend, meter, ask)


def _read(question: Question, reply: ReviewRecord) -> ReviewRecord:
    """The reply with an error, or with nothing but its answer as `raw`."""
    text, fields = reply.raw or "", question.schema["required"]
    try:
        if reply.error or reply.truncated:
            raise Unreadable(
                reply.error or "the answer was cut at the token cap; raise --max-tokens"
            )
        agent = None if reply.exit is None else agent_output.opened(text, "auto")
        reply = replace(reply, usage=agent.usage) if agent else reply
        if (failure := agent and agent.error) or reply.exit:
            raise Unreadable(f"exit {reply.exit}: {tail(failure or reply.stderr or text)}")
        text = agent.text if agent else text
        # Only the last answer counts, since the judge may quote a finding that holds one.
        split = reasoning.split(reasoning.without_reasoning(text))
        found = find_answers(split, lambda value: isinstance(value, dict) and fields[0] in value)
        last = split.pieces[found[-1]] if found else None
        if not last or not last.starts_line or not question.fits(last.value):
            raise Unreadable(f"not the JSON object that was asked for: {sample(text)}")
    except Unreadable as error:
        return replace(reply, error=str(error))
    return replace(reply, raw=json.dumps({name: last.value.get(name) for name in fields}))
