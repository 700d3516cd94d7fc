"""Get one answer from a server, with bounded retries."""

import json
import time
from dataclasses import replace

from mutationlab.llm import cures, faults, http
from mutationlab.llm.calls import Answer, CallFailed, Fatal, Question
from mutationlab.llm.model import PROVIDERS, Model, credentials
from mutationlab.llm.request import ModelRequest, request_for
from mutationlab.llm.style import RequestStyle, alternatives, is_about_size
from mutationlab.system import strictjson
from mutationlab.system.files import decode_marked
from mutationlab.system.pool import POLL_SECONDS, check_stop
from mutationlab.system.redaction import redact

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
            problem = f"{redact(str(error))}; {cures.CHECK_ADDRESS}"
            if learned.retries_ran_out and not learned.has_replied:
                raise CallFailed(problem) from None
            pause = faults.delay({}, tries)
        else:
            if isinstance(outcome, Answer):
                return outcome
            problem = _problem_or_raise(model, question, outcome)
            pause = faults.delay(outcome.headers, tries, outcome.body)
        if tries == TRIES:
            learned.retries_ran_out = True
            raise CallFailed(f"{problem} (tried {TRIES} times)")
        _sleep(pause, deadline, problem)


def _negotiated(model: Model, question: Question, deadline: float) -> Answer | faults.Fault:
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
    model: Model, question: Question, style: RequestStyle, fault: faults.Fault
) -> RequestStyle | None:
    """A style that changes the request. The user's own flags may rule every change out."""
    refused = request_for(model, question, style)
    for other in alternatives(style, question, fault):
        if request_for(model, question, other) != refused:
            return other
    return None


def _problem_or_raise(model: Model, question: Question, fault: faults.Fault) -> str:
    """The message for a fault that is worth another try. Any other fault is raised."""
    if reason := faults.final_reason(fault, question.user):
        cure = cures.for_run(reason, PROVIDERS[model.provider].KEY_VARIABLES)
        raise Fatal(f"{model.provider}:{model.name}: {reason} ({fault}); {cure}")
    problem = str(fault)
    if advice := cures.for_call(fault, question, model.body):
        problem = f"{problem.rstrip('.')}; {advice}"
    if not fault.passing or is_about_size(fault):
        raise CallFailed(problem)
    return problem


def _send(model: Model, request: ModelRequest, deadline: float) -> Answer | faults.Fault:
    response = http.post(request.url, credentials(model), request.body, deadline)
    model.learned.has_replied = True
    text = redact(decode_marked(response.body, "replace"))
    try:
        # Written out again, since escapes in the JSON can hide an echoed key.
        text = redact(json.dumps(strictjson.loads(text), ensure_ascii=False))
        reply = strictjson.loads(text)
    except ValueError as error:
        if response.status < 300:
            problem = f"the server's reply is not JSON ({error}): {text[:100]}"
            raise CallFailed(f"{problem}; check --base-url") from None
        reply = None
    if fault := faults.fault_in(response.status, response.headers, reply, text):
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
