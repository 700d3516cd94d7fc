"""Ask a model one question: check its answer, retry, and reword what the server refuses."""

import json
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mutationlab.errors import MutationLabError
from mutationlab.llm import anthropic, errors, http, ollama, openai, prices
from mutationlab.llm.budget import Meter
from mutationlab.llm.errors import HttpError, RequestStyle
from mutationlab.llm.messages import (
    Answer,
    CallFailed,
    Fatal,
    Provider,
    Question,
    Route,
    TooLong,
    Usage,
    estimate_tokens,
    events_in,
    paragraphs,
)
from mutationlab.system import strictjson
from mutationlab.system.pool import POLL_SECONDS, check_stop
from mutationlab.system.words import redact

PROVIDERS: dict[str, Provider] = {"openai": openai, "anthropic": anthropic, "ollama": ollama}
MAX_TOKENS = 25_000  # Reasoning counts against the cap.
TRIES = 4
_MOST_REWORDINGS = 12


@dataclass
class ServerFacts:
    """What earlier calls found out, so that later ones need not find it out again."""

    style: RequestStyle = field(default_factory=RequestStyle)
    has_replied: bool = False
    retries_ran_out: bool = False
    cuts_prompts_at: int | None = None  # In tokens.


@dataclass(frozen=True)
class Model:
    """It holds no key, so that it can be stored, printed or sent to a worker."""

    provider: str
    name: str
    url: str
    max_tokens: int = MAX_TOKENS
    cap_is_given: bool = False
    temperature: float | None = None
    body: Mapping[str, Any] = field(default_factory=dict)
    learned: ServerFacts = field(default_factory=ServerFacts, compare=False)
    meter: Meter = field(default_factory=Meter, compare=False)  # Give each call its own.

    def question(self, system: str, user: str, schema: Mapping[str, Any] | None) -> Question:
        return Question(
            self.name, system, user, schema, self.max_tokens, self.cap_is_given, self.temperature
        )

    @property
    def costs_nothing(self) -> bool:
        """Ollama on this machine may also pass a call on to its cloud."""
        is_local = self.provider == "ollama" and http.is_loopback(self.url)
        return is_local and not self.name.endswith("cloud")

    def listing(self, table: Path | str | None, is_priced: bool) -> prices.Price:
        """Its entry in the table of `--prices`, which must have one unless it `is_priced` apart."""
        needed = not (is_priced or self.costs_nothing)
        return prices.look_up(table, self.provider, self.name, self.url, needed) if table else {}


def open_model(
    spec: str,
    *,
    base_url: str | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    body: Mapping[str, Any] | None = None,
) -> Model:
    """Read `PROVIDER:MODEL` and its address. It calls nothing."""
    kind, _, name = spec.partition(":")
    if kind not in PROVIDERS or not name.strip():
        raise MutationLabError(f"{spec}: expected openai:MODEL, anthropic:MODEL or ollama:MODEL")
    provider = PROVIDERS[kind]
    given = (base_url or os.environ.get(provider.ADDRESS_VARIABLE, "")).strip()
    origin = "--base-url" if base_url else provider.ADDRESS_VARIABLE
    try:
        parts = urlsplit(provider.address(given))
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or re.search(r"[^!-~]", given):
        raise MutationLabError(f"{origin} must be an address that starts with http:// or https://")
    if parts.username or parts.password:
        variable = provider.KEY_VARIABLES[0]
        raise MutationLabError(f"{origin} holds a user or password; put the key in {variable}")
    url = parts._replace(path=parts.path.rstrip("/") + provider.ROUTE.path, fragment="").geturl()
    return Model(
        kind,
        name.strip(),
        url,
        max_tokens=max_tokens or MAX_TOKENS,
        cap_is_given=max_tokens is not None,
        temperature=temperature,
        body=body or {},
    )


def credentials(model: Model) -> dict[str, str]:
    """The request's headers. Raises Fatal when the key is missing or damaged."""
    provider = PROVIDERS[model.provider]
    keys = ((name, os.environ.get(name, "").strip()) for name in provider.KEY_VARIABLES)
    variable, key = next(((n, k) for n, k in keys if k), (provider.KEY_VARIABLES[0], ""))
    if re.search(r"[^!-~]", key):
        raise Fatal(f"{variable} holds a space or a character that no key has; set it again")
    if not key and provider.NEEDS_KEY and not http.is_loopback(model.url):
        raise Fatal(f"{variable} is not set; only a server on loopback can do without it")
    return provider.headers(variable, key)


def ask(
    model: Model, system: str, user: str, schema: Mapping[str, Any] | None, timeout: float
) -> Answer:
    """`timeout` covers every try. Raises CallFailed for this call alone, and Fatal for all."""
    return answer_to(model, model.question(system, user, schema), time.monotonic() + timeout)


def answer_to(model: Model, question: Question, deadline: float) -> Answer:
    answers: list[Answer] = []
    try:
        last = _checked_answer(model, question, deadline, answers)
    except (CallFailed, Fatal) as error:
        if not answers:
            raise
        # The earlier answers are paid for. If the fault is final, the next call meets it too.
        last = replace(answers[-1], error=str(error))
    reasoning = paragraphs(answer.reasoning for answer in answers)
    return replace(last, usage=model.meter.usage, reasoning=reasoning)


def _checked_answer(
    model: Model, question: Question, deadline: float, answers: list[Answer]
) -> Answer:
    """Ask again where an answer gives cause. Each one is added to `answers`, as each is paid."""

    def paid_answer(asked: Question) -> Answer:
        answers.append(_send_with_retries(model, asked, deadline))
        return answers[-1]

    learned = model.learned
    style = learned.style  # Read before the call, since other threads may change it.
    answer = paid_answer(question)
    plain = replace(style, with_schema=False)
    if _is_only_reasoning(answer) and _differ(model, question, style, plain):
        # Under a schema, a model may be unable to end its reasoning, so the answer lands inside.
        learned.style = replace(learned.style, with_schema=False)
        question = replace(question, schema=None)
        answer = paid_answer(question)
    # Ollama's compatible routes drop the head of a long prompt. All that shows is a count that
    # equals the context size, which is a power of two. An honest count grows with the prompt.
    seen = answer.usage.input_tokens or 0
    if 2048 <= seen < question.tokens and seen.bit_count() == 1:
        is_known = seen == learned.cuts_prompts_at
        if is_known or paid_answer(_lengthened(question)).usage.input_tokens == seen:
            learned.cuts_prompts_at = seen
            error = f"the server cut the prompt to {seen} tokens; raise its context size"
            return replace(answer, error=error)
    if _is_only_reasoning(answer):
        return replace(answer, error="the model gave reasoning but no answer")
    return answer


def _lengthened(question: Question) -> Question:
    if not question.turns:
        return replace(question, user=f"{question.user}\nThat is all.")
    *earlier, last = question.turns
    return replace(question, turns=[*earlier, last._replace(remark=f"{last.remark}\nGo on.")])


def _is_only_reasoning(answer: Answer) -> bool:
    if answer.error or answer.truncated or answer.calls:
        return False
    return bool(answer.reasoning.strip()) and not answer.text.strip()


def _send_with_retries(model: Model, question: Question, deadline: float) -> Answer:
    for tries in range(1, TRIES + 1):
        try:
            return _send_with_rewording(model, question, deadline)
        except http.ConnectionFault as error:
            problem = f"{redact(str(error))}; check --base-url, and that the server is running"
            if model.learned.retries_ran_out and not model.learned.has_replied:
                raise CallFailed(problem) from None
            pause = errors.delay({}, tries)
        except HttpError as error:
            if question.tools and not question.turns and errors.refuses_tools(error):
                name = f"{model.provider}:{model.name}"
                advice = "to review with it, add --no-tools"
                raise Fatal(f"{name} cannot call tools ({error}); {advice}") from None
            if reason := errors.final_reason(error, question.user):
                keys = " or ".join(PROVIDERS[model.provider].KEY_VARIABLES)
                hint = f"; check {keys}" if reason == errors.KEY_REFUSED else ""
                raise Fatal(f"{model.provider}:{model.name}: {reason} ({error}){hint}") from None
            problem = str(error)
            if not errors.is_transient(error):
                raise (TooLong if errors.is_too_long(error) else CallFailed)(problem) from None
            pause = errors.delay(error.headers, tries, error.body)
        if tries < TRIES:
            _sleep(pause, deadline, problem)
    model.learned.retries_ran_out = True
    raise CallFailed(f"{problem} (tried {TRIES} times)")


def _sleep(seconds: float, deadline: float, problem: str) -> None:
    until = time.monotonic() + seconds
    if until > deadline:
        raise CallFailed(f"{problem} (waiting {seconds:.0f} s more would pass the timeout)")
    while (left := until - time.monotonic()) > 0:
        check_stop()
        time.sleep(min(left, POLL_SECONDS))


def _send_with_rewording(model: Model, question: Question, deadline: float) -> Answer:
    """Reword the request for as long as the server's refusals say how."""
    style, rewordings = model.learned.style, 0
    while True:
        try:
            answer = _send_metered(model, question, style, deadline)
        except HttpError as error:
            others = errors.rewordings(style, question, error)
            other = next((each for each in others if _differ(model, question, style, each)), None)
            if other is None or rewordings == _MOST_REWORDINGS:
                raise
            style, rewordings = other, rewordings + 1
        else:
            # Only what worked is kept, or one odd batch would change how all the others are asked.
            if rewordings:
                model.learned.style = style
            return answer


def _differ(model: Model, question: Question, one: RequestStyle, other: RequestStyle) -> bool:
    """The user's own flags may leave two styles with the same request."""
    return _request(model, question, one) != _request(model, question, other)


def _send_metered(model: Model, question: Question, style: RequestStyle, deadline: float) -> Answer:
    """Every request comes through here. It counts unless it is known to cost nothing."""
    model.meter.check()
    at_most = Usage(question.tokens, style.cap(question))
    try:
        answer = _send(model, question, style, deadline)
    except (Fatal, http.NotSent):
        raise
    except BaseException as error:  # Also Ctrl-C, after which the server works on.
        if not isinstance(error, HttpError) or error.may_be_billed:
            model.meter.charge(Usage(), at_most)
        raise
    written = estimate_tokens(answer.text + answer.reasoning)
    model.meter.charge(answer.usage, Usage(question.tokens, written))
    return answer


def _send(model: Model, question: Question, style: RequestStyle, deadline: float) -> Answer:
    route, fields = _request(model, question, style)
    parts, usual = urlsplit(model.url), PROVIDERS[model.provider].ROUTE
    base = parts.path.removesuffix(usual.path)
    if route is openai.RESPONSES and (deployment := openai.AZURE_DEPLOYMENT.search(base)):
        base, fields["model"] = base[: deployment.start()], deployment[1]
    url = parts._replace(path=base + route.path).geturl()
    response = http.send("POST", url, credentials(model), json.dumps(fields).encode(), deadline)
    model.learned.has_replied = True
    text = redact(response.body.decode("utf-8-sig", "replace"))
    try:
        # Written out again, since escapes in the JSON can hide an echoed key.
        text = redact(json.dumps(_whole_reply(route, text), ensure_ascii=False))
        reply = strictjson.loads(text)
    except ValueError as error:
        if response.status < 300:
            raise CallFailed(f"the server's reply is not JSON ({error}): {text[:100]}") from None
        reply = None
    errors.raise_for_error(response.status, response.headers, reply, text)
    answer, version = route.answer(reply), strictjson.dig(reply, "model")  # All name it so.
    return replace(answer, model=version[:200]) if isinstance(version, str) else answer


def _whole_reply(route: Route, text: str) -> Any:
    """A server may stream or not, whatever it was asked. Raises ValueError."""
    try:
        return strictjson.loads(text)
    except ValueError:
        if not (events := events_in(text)):
            raise
    for event in events:
        if event.get("error") or event.get("type") == "error":
            return {"error": event.get("error") or event}
    if (reply := route.joined(events)) is None:
        raise http.ConnectionFault("the stream ended before the answer did")
    return reply


def _request(model: Model, question: Question, style: RequestStyle) -> tuple[Route, dict[str, Any]]:
    schema = question.schema if style.with_schema else None
    question = replace(question, schema=schema, max_tokens=style.cap(question))
    route, extra = PROVIDERS[model.provider].ROUTE, model.body
    if style.responses_api and route is openai.ROUTE:
        route, extra = openai.RESPONSES, openai.renamed_for_responses(extra)
    fields = {name: value for name, value in route.body(question).items() if value is not None}
    if style.renamed_cap and route is openai.ROUTE:
        fields["max_completion_tokens"] = fields.pop("max_tokens")
    fields["stream"] = style.streams
    if route is openai.ROUTE and extra.get("stream", style.streams):
        fields["stream_options"] = {"include_usage": True}
    if not style.marks_cache:
        fields.pop("cache_control", None)
    return route, merged(fields, extra)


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
