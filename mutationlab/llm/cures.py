"""What the user can do about a refusal that the client cannot get around."""

from collections.abc import Iterable

from mutationlab.llm import faults, style
from mutationlab.llm.calls import Question

CHECK_ADDRESS = "check --base-url, and that the server is running"

_SMALLER = "plant smaller batches, or use a model that takes more"


def for_run(reason: str, key_variables: Iterable[str]) -> str:
    """`reason` is one of `faults.final_reason`'s."""
    cures = {
        faults.KEY_REFUSED: f"check {' or '.join(key_variables)}",
        faults.QUOTA_SPENT: "add credit, or wait until the quota is renewed",
        faults.UNKNOWN_MODEL: "check the model's name and --base-url",
    }
    return cures[reason]


def for_call(fault: faults.Fault, question: Question, own_fields: Iterable[str]) -> str | None:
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
