"""The address and body of one request, with the user's own fields."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from mutationlab.llm import openai, responses
from mutationlab.llm.calls import Question
from mutationlab.llm.model import PROVIDERS, Model
from mutationlab.llm.protocols import WireFormat
from mutationlab.llm.style import RequestStyle, fitted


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
