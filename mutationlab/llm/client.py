"""Ask a model one question, with bounded retries."""

import functools
import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from mutationlab.llm import errors, http, openai, responses, style
from mutationlab.llm.messages import (
    Answer,
    CallFailed,
    Fatal,
    Question,
    WireFormat,
    combined,
    paragraphs,
)
from mutationlab.llm.model import PROVIDERS, Model, credentials, open_model
from mutationlab.llm.style import RequestStyle, alternatives, fitted, is_about_size
from mutationlab.system import strictjson
from mutationlab.system.pool import POLL_SECONDS, check_stop
from mutationlab.system.redact import redact

CHECK_ADDRESS = "check --base-url, and that the server is running"

_SMALLER = "plant smaller batches, or use a model that takes more"


def for_run(reason: str, key_variables: Iterable[str]) -> str:
    """`reason` is one of `errors.final_reason`'s."""
    cures = {
        errors.KEY_REFUSED: f"check {' or '.join(key_variables)}",
        errors.QUOTA_SPENT: "add credit, or wait until the quota is renewed",
        errors.UNKNOWN_MODEL: "check the model's name and --base-url",
    }
    return cures[reason]


def for_call(fault: errors.Fault, question: Question, own_fields: Iterable[str]) -> str | None:
    """`own_fields` are the names that the user gave to --body."""
    if fault.status == 403:
        return "a firewall or moderation may block this text, or the key may lack access"
    if fault.status in (400, 416, 422):
        if question.temperature is not None and "temperature" in fault.message.lower():
            return "leave out --temperature, or give a value that this model takes"
        for name in own_fields:
            if name in fault.message:
                return f"change or leave out --body {name}"
    if style.is_about_size(fault):
        if not question.cap_is_given:
            return _SMALLER
        if style.is_about_window(fault):
            return f"lower --max-tokens, or {_SMALLER}"
        return "lower --max-tokens, or leave it out"
    if fault.status == 413 or "prompt is too long" in fault.message:
        return _SMALLER
    if fault.status == 429:
        return "lower --jobs, or try again later"
    return None


@dataclass(frozen=True)
class ModelRequest:
    url: str
    body: bytes
    wire_format: WireFormat


def request_for(model: Model, question: Question, style: RequestStyle) -> ModelRequest:
    question = fitted(question, style)
    if style.responses_api and model.provider == "openai":
        parts = urlsplit(model.url)
        url = parts._replace(path=parts.path.removesuffix(openai.ROUTE) + responses.ROUTE).geturl()
        fields = merged(responses.body(question), responses.translated(model.body))
        return ModelRequest(url, json.dumps(fields).encode(), responses)
    provider = PROVIDERS[model.provider]
    fields = provider.body(question)
    if style.renamed_cap and model.provider == "openai":
        fields["max_completion_tokens"] = fields.pop("max_tokens")
    return ModelRequest(model.url, json.dumps(merged(fields, model.body)).encode(), provider)


def merged(
    ours: Mapping[str, Any], theirs: Mapping[str, Any], keep_nulls: bool = False
) -> dict[str, Any]:
    """The user's fields win. Tables merge, unless they name another type, and null removes."""
    fields = dict(ours)
    for name, value in theirs.items():
        if value is None and not keep_nulls:
            fields.pop(name, None)
        elif isinstance(value, dict) and isinstance(fields.get(name), dict) and "type" not in value:
            fields[name] = merged(fields[name], value, keep_nulls)
        else:
            fields[name] = value
    return fields


TRIES = 4
_MOST_REWORDINGS = 12


def exchange(model: Model, question: Question, deadline: float) -> Answer:
    """Try again after a passing fault."""
    learned, tries = model.learned, 0
    while True:
        tries += 1
        try:
            outcome = _negotiated(model, question, deadline)
        except http.ConnectionFault as error:
            problem = f"{redact(str(error))}; {CHECK_ADDRESS}"
            if learned.retries_ran_out and not learned.has_replied:
                raise CallFailed(problem) from None
            pause = errors.delay({}, tries)
        else:
            if isinstance(outcome, Answer):
                return outcome
            problem = _problem_or_raise(model, question, outcome)
            pause = errors.delay(outcome.headers, tries, outcome.body)
        if tries == TRIES:
            learned.retries_ran_out = True
            raise CallFailed(f"{problem} (tried {TRIES} times)")
        _sleep(pause, deadline, problem)


def _negotiated(model: Model, question: Question, deadline: float) -> Answer | errors.Fault:
    """Reword the request for as long as the server's refusals say how."""
    style = model.learned.style
    outcome = _send(model, request_for(model, question, style), deadline)
    for _ in range(_MOST_REWORDINGS):
        if isinstance(outcome, Answer):
            break
        reworded = _reworded(model, question, style, outcome)
        if reworded is None:
            break
        style = reworded
        outcome = _send(model, request_for(model, question, style), deadline)
        # Only what worked is kept, or one odd batch would change how all the others are asked.
        if isinstance(outcome, Answer):
            model.learned.style = style
    return outcome


def _reworded(
    model: Model, question: Question, style: RequestStyle, fault: errors.Fault
) -> RequestStyle | None:
    """A style that changes the request. The user's own flags may rule every change out."""
    refused = request_for(model, question, style)
    for other in alternatives(style, question, fault):
        if request_for(model, question, other) != refused:
            return other
    return None


def _problem_or_raise(model: Model, question: Question, fault: errors.Fault) -> str:
    """The message for a fault that is worth another try. Any other fault is raised."""
    if reason := errors.final_reason(fault, question.user):
        cure = for_run(reason, PROVIDERS[model.provider].KEY_VARIABLES)
        raise Fatal(f"{model.provider}:{model.name}: {reason} ({fault}); {cure}")
    problem = str(fault)
    if advice := for_call(fault, question, model.body):
        problem = f"{problem.rstrip('.')}; {advice}"
    if not fault.passing or is_about_size(fault):
        raise CallFailed(problem)
    return problem


def _send(model: Model, request: ModelRequest, deadline: float) -> Answer | errors.Fault:
    response = http.post(request.url, credentials(model), request.body, deadline)
    model.learned.has_replied = True
    text = redact(response.body.decode("utf-8-sig", "replace"))
    try:
        # Written out again, since escapes in the JSON can hide an echoed key.
        text = redact(json.dumps(strictjson.loads(text), ensure_ascii=False))
        reply = strictjson.loads(text)
    except ValueError as error:
        if response.status < 300:
            problem = f"the server's reply is not JSON ({error}): {text[:100]}"
            raise CallFailed(f"{problem}; check --base-url") from None
        reply = None
    if fault := errors.fault_in(response.status, response.headers, reply, text):
        return fault
    version = strictjson.dig(reply, "model")  # All the protocols name it so.
    answer = request.wire_format.answer(reply)
    return replace(answer, model=version[:200]) if isinstance(version, str) else answer


def _sleep(seconds: float, deadline: float, problem: str) -> None:
    until = time.monotonic() + seconds
    if until > deadline:
        raise CallFailed(f"{problem} (waiting {seconds:.0f} s more would pass the timeout)")
    while (left := until - time.monotonic()) > 0:
        check_stop()
        time.sleep(min(left, POLL_SECONDS))


__all__ = ["PROVIDERS", "Model", "ask", "credentials", "merged", "open_model"]


def ask(
    model: Model, system: str, user: str, schema: Mapping[str, Any] | None, timeout: float
) -> Answer:
    """`timeout` covers every try. Raises CallFailed for this call alone, and Fatal for all."""
    deadline = time.monotonic() + timeout
    question = Question(
        model.name, system, user, schema, model.max_tokens, model.cap_is_given, model.temperature
    )
    answers: list[Answer] = []
    try:
        last = _trusted_answer(model, question, deadline, answers)
    except (CallFailed, Fatal) as error:
        if not answers:
            raise
        # The earlier answers are paid for. If the fault is final, the next call meets it too.
        last = replace(answers[-1], error=str(error))
    usage = functools.reduce(combined, (answer.usage for answer in answers))
    return replace(last, usage=usage, reasoning=paragraphs(answer.reasoning for answer in answers))


def _trusted_answer(
    model: Model, question: Question, deadline: float, answers: list[Answer]
) -> Answer:
    """Ask again where an answer gives cause. Each one is added to `answers`, as each is paid."""

    def paid_answer(asked: Question) -> Answer:
        answers.append(exchange(model, asked, deadline))
        return answers[-1]

    learned = model.learned
    style = learned.style  # Read before the call, since other threads may change it.
    answer = paid_answer(question)
    if _is_only_reasoning(answer) and _sends_our_schema(model, question, style):
        # Under a schema, a model may be unable to end its reasoning, so the answer lands inside.
        learned.style = replace(learned.style, with_schema=False)
        question = replace(question, schema=None)
        answer = paid_answer(question)
    if _prompt_may_be_cut(question, answer):
        seen = answer.usage.input_tokens
        if seen != learned.cuts_prompts_at:
            # An honest count grows with the prompt.
            answer = paid_answer(replace(question, user=f"{question.user}\nThat is all."))
        if answer.usage.input_tokens == seen:
            learned.cuts_prompts_at = seen
            cure = "raise its context size, or use ollama:"
            return replace(answer, error=f"the server cut the prompt to {seen} tokens; {cure}")
    if _is_only_reasoning(answer):
        cure = "turn its reasoning down with --body, or check the server's reasoning parser"
        return replace(answer, error=f"the model gave reasoning but no answer; {cure}")
    return answer


def _is_only_reasoning(answer: Answer) -> bool:
    if answer.error or answer.truncated:
        return False
    return bool(answer.reasoning.strip()) and not answer.text.strip()


def _sends_our_schema(model: Model, question: Question, style: RequestStyle) -> bool:
    without = replace(style, with_schema=False)
    return request_for(model, question, style) != request_for(model, question, without)


def _prompt_may_be_cut(question: Question, answer: Answer) -> bool:
    """Ollama's compatible routes drop the head of a long prompt.

    All that shows is a count that equals the context size, which is a power of two.
    """
    seen = answer.usage.input_tokens or 0
    return 2048 <= seen < question.tokens and seen.bit_count() == 1
