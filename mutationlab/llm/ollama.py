"""Ollama's own chat route, which can refuse a prompt that is too long instead of cutting it."""

from typing import Any
from urllib.parse import urlsplit

from mutationlab.llm.messages import (
    Answer,
    CallFailed,
    Question,
    Route,
    chat,
    text_blocks,
    usage_of,
)
from mutationlab.system.strictjson import dig

ADDRESS_VARIABLE = "OLLAMA_HOST"
KEY_VARIABLES: tuple[str, ...] = ("OLLAMA_API_KEY",)
NEEDS_KEY = False

_LEAST_WINDOW = 8192
_DEFAULT_ROOM = 4096


def address(given: str) -> str:
    """Scheme, host and port are each optional. A scheme brings its own default port."""
    if "://" in given:
        return given
    parts = urlsplit(f"http://{given}")
    host = parts.netloc if parts.hostname else f"127.0.0.1{parts.netloc}"
    return f"http://{host}{'' if parts.port else ':11434'}{parts.path}"


def headers(variable: str, key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def body(question: Question) -> dict[str, Any]:
    options: dict[str, float] = {"num_ctx": _window(question), "num_predict": question.max_tokens}
    if question.temperature is not None:
        options["temperature"] = question.temperature
    fields = {
        "model": question.model,
        "messages": chat(question),
        "stream": False,
        "truncate": False,
        "shift": False,
        "options": options,
    }
    return fields | ({"format": question.schema} if question.schema else {})


def _window(question: Question) -> int:
    """Ollama takes the memory for the whole window at once, so only a given cap widens it."""
    room = question.max_tokens if question.cap_is_given else _DEFAULT_ROOM
    # Each new size reloads the model, so the size moves in doublings.
    return max(_LEAST_WINDOW, 1 << (question.tokens + room).bit_length())


def answer(reply: Any) -> Answer:
    if not isinstance(dig(reply, "message"), dict):
        raise CallFailed("the reply has no message")
    usage = usage_of([dig(reply, "prompt_eval_count")], [dig(reply, "eval_count")])
    truncated = dig(reply, "done_reason") == "length" or dig(reply, "done") is False
    text = text_blocks(dig(reply, "message", "content"))
    return Answer(text, usage, truncated, reasoning=text_blocks(dig(reply, "message", "thinking")))


ROUTE = Route("/api/chat", body, answer)
