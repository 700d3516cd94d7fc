"""Ollama's own chat route, which can refuse a prompt that is too long instead of cutting it."""

from typing import Any
from urllib.parse import urlsplit

from mutationlab.llm import openai
from mutationlab.llm.messages import (
    Answer,
    CallFailed,
    Question,
    Route,
    add_piece,
    ending_error,
    text_blocks,
    usage_of,
)
from mutationlab.system.strictjson import dig

ADDRESS_VARIABLE = "OLLAMA_HOST"
KEY_VARIABLES: tuple[str, ...] = ("OLLAMA_API_KEY",)
NEEDS_KEY = False
headers = openai.headers

_LEAST_WINDOW = 8192
_DEFAULT_ROOM = 4096


def address(given: str) -> str:
    """Scheme, host and port are each optional. A scheme brings its own default port."""
    if "://" in given:
        return given
    if given == "ollama.com":  # As Ollama's own program reads it.
        return "https://ollama.com"
    parts = urlsplit(f"http://{given}")
    host = parts.netloc if parts.hostname else f"127.0.0.1{parts.netloc}"
    return f"http://{host}{'' if parts.port else ':11434'}{parts.path}"


def body(question: Question) -> dict[str, Any]:
    options: dict[str, float] = {"num_ctx": _window(question), "num_predict": question.max_tokens}
    if question.temperature is not None:
        options["temperature"] = question.temperature
    fields = {
        "model": question.model,
        "messages": openai.chat_messages(question),
        "truncate": False,
        "shift": False,
        "options": options,
    }
    if question.tools and question.may_call:  # This route has no other way to forbid a call.
        return fields | {"tools": openai.chat_tools(question)}
    return fields | ({"format": question.schema} if question.schema else {})


def _window(question: Question) -> int:
    """Ollama takes the memory for the whole window at once, so only a given cap widens it."""
    room = question.max_tokens if question.cap_is_given else _DEFAULT_ROOM
    # Each new size reloads the model, so the size moves in doublings.
    return max(_LEAST_WINDOW, 1 << (question.tokens + room).bit_length())


def answer(reply: Any) -> Answer:
    message, reason = dig(reply, "message"), dig(reply, "done_reason")
    if not isinstance(message, dict):
        raise CallFailed("the reply has no message")
    return Answer(
        text_blocks(message.get("content")),
        usage_of([dig(reply, "prompt_eval_count")], [dig(reply, "eval_count")]),
        truncated=reason == "length" or dig(reply, "done") is False,
        error=ending_error("done_reason", reason, ("stop", "length")),
        reasoning=text_blocks(message.get("thinking")),
        calls=openai.chat_calls(message),
        messages=openai.sent_back(message),
    )


def joined(events: list[dict[str, Any]]) -> Any:
    reply: dict[str, Any] = {}
    for event in events:
        add_piece(reply, event)
    return reply if reply.get("done") else None


ROUTE = Route("/api/chat", body, answer, joined)
