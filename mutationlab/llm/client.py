"""Ask a model one question, with bounded retries."""

import json
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from mutationlab.errors import MutationLabError
from mutationlab.llm import anthropic, faults, http, ollama, openai
from mutationlab.llm.calls import Answer, CallFailed, Fatal, Question, Usage
from mutationlab.system import strictjson
from mutationlab.system.files import decode_marked
from mutationlab.system.pool import POLL_SECONDS, check_stop
from mutationlab.system.redaction import redact

PROVIDERS: dict[str, ModuleType] = {"openai": openai, "anthropic": anthropic, "ollama": ollama}
MAX_TOKENS = 4096
TRIES = 4
_ABOUT_SCHEMA = re.compile(r"schema|response_format|output_config|structured|\bformat\b|grammar")


@dataclass(frozen=True)
class Model:
    """It holds no key, so that it can be stored, printed or sent to a worker."""

    provider: str
    name: str
    url: str
    max_tokens: int = MAX_TOKENS
    temperature: float | None = None
    body: Mapping[str, Any] = field(default_factory=dict)
    # What the server has taught us, so that later calls do not repeat a refused request.
    learned: set[str] = field(default_factory=set, compare=False)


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
    url = parts._replace(path=parts.path.rstrip("/") + provider.ROUTE, fragment="").geturl()
    return Model(kind, name.strip(), url, max_tokens or MAX_TOKENS, temperature, body or {})


def credentials(model: Model) -> dict[str, str]:
    """The request's headers. Raises Fatal when the key is missing or damaged."""
    provider = PROVIDERS[model.provider]
    keys = ((name, os.environ.get(name, "").strip()) for name in provider.KEY_VARIABLES)
    variable, key = next(((n, k) for n, k in keys if k), (provider.KEY_VARIABLES[0], ""))
    if re.search(r"[^!-~]", key):
        raise Fatal(f"{variable} holds a space or a character that no key has; set it again")
    if not key and provider.NEEDS_KEY and not http.is_loopback(model.url):
        raise Fatal(f"{variable} is not set; only a server on loopback can do without it")
    return dict(provider.headers(variable, key))


def ask(
    model: Model, system: str, user: str, schema: Mapping[str, Any] | None, timeout: float
) -> Answer:
    """`timeout` covers every try. Raises CallFailed for this call alone, and Fatal for all."""
    deadline = time.monotonic() + timeout
    question = Question(model.name, system, user, schema, model.max_tokens)
    answer = _answer(model, question, deadline)
    # Ollama's compatible routes drop the head of a long prompt. All that shows is a count that
    # equals the context size, a power of two, and that does not grow with the prompt.
    seen = answer.usage.input_tokens or 0
    if not (2048 <= seen < question.tokens and seen.bit_count() == 1):
        return answer
    if f"cuts at {seen}" not in model.learned:
        again = _answer(model, replace(question, user=f"{user}\nThat is all."), deadline)
        both = [vars(each.usage).values() for each in (answer, again)]
        spent = Usage(*(a if b is None else b + (a or 0) for a, b in zip(*both, strict=True)))
        answer = replace(again, usage=spent)
        if again.usage.input_tokens != seen:
            return answer
        model.learned.add(f"cuts at {seen}")
    cut = f"the server cut the prompt to {seen} tokens; raise its context size, or use ollama:"
    return replace(answer, error=cut)


def _answer(model: Model, question: Question, deadline: float) -> Answer:
    headers, tries = credentials(model), 0
    while True:
        known = frozenset(model.learned)
        pause: Mapping[str, str] = {}
        try:
            response = http.post(model.url, headers, _body(model, question, known), deadline)
        except http.ConnectionFault as error:
            problem = redact(str(error))
            if "unreachable" in known and "reached" not in known:
                raise CallFailed(problem) from None
        else:
            model.learned.add("reached")
            outcome = _read(model, response)
            if isinstance(outcome, Answer):
                return outcome
            problem, pause = str(outcome), response.headers
            if outcome.final:
                raise Fatal(f"{model.provider}:{model.name}: {outcome.final} ({problem})")
            if lesson := _lesson(outcome, question, known):
                model.learned.add(lesson)
                continue
            if not outcome.passing or pause.get("x-should-retry") == "false":
                raise CallFailed(problem)
        tries += 1
        if tries == TRIES:
            model.learned.add("unreachable")
            raise CallFailed(f"{problem} (tried {TRIES} times)")
        _sleep(faults.delay(pause, tries), deadline, problem)


def _lesson(fault: faults.Fault, question: Question, known: frozenset[str]) -> str | None:
    """A change to the request that this refusal asks for, and that we have not yet made."""
    if fault.status not in (400, 422, 500, 501):
        return None
    if "max_completion_tokens" in fault.body and "renamed cap" not in known:
        return "renamed cap"
    if question.schema and "no schema" not in known and _ABOUT_SCHEMA.search(fault.body.lower()):
        return "no schema"
    return None


def _body(model: Model, question: Question, known: frozenset[str]) -> bytes:
    if "no schema" in known:
        question = replace(question, schema=None)
    fields = PROVIDERS[model.provider].body(question, model.temperature)
    if "renamed cap" in known and "max_tokens" in fields:
        fields["max_completion_tokens"] = fields.pop("max_tokens")
    return json.dumps(merged(fields, model.body)).encode()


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


def _read(model: Model, response: http.Response) -> Answer | faults.Fault:
    text = redact(decode_marked(response.body, "replace"))
    try:
        # Written out again, since escapes in the JSON can hide an echoed key.
        text = redact(json.dumps(strictjson.loads(text), ensure_ascii=False))
        reply = strictjson.loads(text)
    except ValueError as error:
        if response.status < 300:
            raise CallFailed(f"the server's reply is not JSON ({error}): {text[:100]}") from None
        reply = None
    if fault := faults.fault_in(response.status, reply, text):
        return fault
    answer: Answer = PROVIDERS[model.provider].answer(reply)
    return answer


def _sleep(seconds: float, deadline: float, problem: str) -> None:
    until = time.monotonic() + seconds
    if until > deadline:
        raise CallFailed(f"{problem} (waiting {seconds:.0f} s more would pass the timeout)")
    while (left := until - time.monotonic()) > 0:
        check_stop()
        time.sleep(min(left, POLL_SECONDS))
