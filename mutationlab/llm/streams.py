"""Read a streamed reply, whose pieces each route joins into the reply that it would send whole."""

import re
from collections.abc import Mapping
from typing import Any

from mutationlab.system import strictjson

# The texts that come a few characters at a time. Any other field comes whole.
_IN_PIECES = {
    *("content", "text", "refusal", "arguments", "partial_json"),
    *("reasoning", "reasoning_content", "thinking", "summary"),
}


def events_in(text: str) -> list[dict[str, Any]]:
    """From server-sent events, or from Ollama's one object a line. Raises ValueError."""
    lines = re.split(r"[\r\n]+", text)
    if not text.lstrip().startswith("{"):
        lines = [line.removeprefix("data:") for line in lines if line.startswith("data:")]
    events = (strictjson.loads(line) for line in lines if line.strip() not in ("", "[DONE]"))
    return [event for event in events if isinstance(event, dict)]


def add_piece(whole: dict[str, Any], piece: Mapping[str, Any]) -> None:
    """Fields that we do not know are kept too, since a server may need them back."""
    for name, value in piece.items():
        old = whole.get(name)
        if isinstance(old, dict) and isinstance(value, dict):
            add_piece(old, value)
        elif isinstance(old, str) and isinstance(value, str) and name in _IN_PIECES:
            whole[name] += value
        elif value and (isinstance(old, list) or isinstance(value, list)):
            whole[name] = _as_list(old)
            for item in _as_list(value):
                _add_item(whole[name], item)
        elif value or old is None:
            whole[name] = value


def _as_list(value: Any) -> list[Any]:
    """Mistral streams blocks of thinking, and then plain text, under one name."""
    if isinstance(value, list):
        return value
    return [{"type": "text", "text": value}] if value else []


def _add_item(items: list[Any], item: Any) -> None:
    """An item goes on with the last one of its index. Some servers give all calls one index."""
    if isinstance(item, dict) and "index" in item:
        names = ["index", *(name for name in ("id", "type") if item.get(name))]
        for old in reversed(items):
            if isinstance(old, dict) and all(old.get(each) in (None, item[each]) for each in names):
                add_piece(old, item)
                return
    items.append(item)
