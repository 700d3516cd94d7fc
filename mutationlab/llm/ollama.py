"""Ollama's own chat route, which can refuse a prompt that is too long instead of cutting it."""

from typing import Any
from urllib.parse import urlsplit

from mutationlab.llm.calls import Answer, CallFailed, Question, chat, text_blocks, usage_of
from mutationlab.system.strictjson import dig

ADDRESS_VARIABLE = "OLLAMA_HOST"
KEY_VARIABLES = ("OLLAMA_API_KEY",)
NEEDS_KEY = False
ROUTE = "/api/chat"


def address(given: str) -> str:
    """Scheme, host and port are each optional. A scheme brings its own default port."""
    if "://" in given:
        return given
    parts = urlsplit(f"http://{given}")
    host = parts.netloc if parts.hostname else f"127.0.0.1{parts.netloc}"
    return f"http://{host}{'' if parts.port else ':11434'}{parts.path}"


def headers(variable: str, key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def body(question: Question, temperature: float | None) -> dict[str, Any]:
    # Each new context size reloads the model, so the size moves in doublings.
    context = max(8192, 1 << (question.tokens + question.max_tokens).bit_length())
    options: dict[str, float] = {"num_ctx": context, "num_predict": question.max_tokens}
    if temperature is not None:
        options["temperature"] = temperature
    fields = {
        "model": question.model,
        "messages": chat(question),
        "stream": False,
        "truncate": False,
        "shift": False,
        "options": options,
    }
    return fields | ({"format": question.schema} if question.schema else {})


def answer(reply: Any) -> Answer:
    if not isinstance(dig(reply, "message"), dict):
        raise CallFailed("the reply has no message")
    usage = usage_of([dig(reply, "prompt_eval_count")], [dig(reply, "eval_count")])
    truncated = dig(reply, "done_reason") == "length" or dig(reply, "done") is False
    return Answer(text_blocks(dig(reply, "message", "content")), usage, truncated)
