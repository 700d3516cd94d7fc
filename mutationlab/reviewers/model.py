"""A language model as a reviewer."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from mutationlab.batch import Batch
from mutationlab.llm import client, tool_loop
from mutationlab.llm.budget import Meter
from mutationlab.llm.messages import Answer
from mutationlab.llm.project_tools import project_tools
from mutationlab.options import ReviewerOptions
from mutationlab.replies.parse import parse_reply
from mutationlab.reviewers import prompt
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.reviewers.prompt import Prompt
from mutationlab.store.batches import BatchBytes, Decoded
from mutationlab.store.journal import JournalSettings, ReviewRecord
from mutationlab.system.files import sha256


@dataclass(frozen=True)
class ModelBackend(ReviewerBackend):
    model: client.Model
    instructions: str
    timeout: float
    has_tools: bool = False

    kind = "model"
    is_metered = True

    def identity(self) -> Mapping[str, object]:
        return {"model": f"{self.model.provider}:{self.model.name}"}

    def call(self, shown: BatchBytes, settings: JournalSettings) -> ReviewRecord:
        def check(reply: ReviewRecord) -> str | None:
            error = parse_reply(reply, settings, shown.files).error
            return error and "it is not the JSON object that was asked for"

        system, user = prompt.system(self.instructions, self.has_tools), prompt.user(shown.batch())
        asked = Prompt(system, user, prompt.SCHEMA, shown.project if self.has_tools else None)
        return parse_reply(self.ask(asked, check), settings, shown.files)

    def ask(self, asked: Prompt, check: Callable[[ReviewRecord], str | None]) -> ReviewRecord:
        """The raw reply. A model with tools hears once what `check` finds wrong with it."""
        started = time.monotonic()

        def reply(answer: Answer) -> ReviewRecord:
            return ReviewRecord(
                error=answer.error and answer.error[:1000],
                raw=answer.text,
                reasoning=answer.reasoning,
                aborted=answer.error is not None,
                truncated=answer.truncated,
                seconds=round(time.monotonic() - started, 3),
                model=answer.model,
                turns=answer.turns,
                read=answer.read,
            )

        question = self.model, asked.system, asked.user, asked.schema, self.timeout
        if not asked.project:
            return reply(client.ask(*question))
        tools = project_tools(Decoded(asked.project()))
        return reply(tool_loop.converse(*question, tools, lambda answer: check(reply(answer))))

    def metered(self, meter: Meter) -> Self:
        return replace(self, model=replace(self.model, meter=meter))

    def costs_nothing(self) -> bool:
        return self.model.costs_nothing

    def server(self) -> str:
        return sha256(self.model.url.encode())[:16]

    def input_of(self, shown: BatchBytes) -> str:
        """Without tools, a model sees no context."""
        asked = sha256(prompt.user(shown.batch()).encode(errors="surrogatepass"))
        return f"{asked} {shown.hashes().digest}" if self.has_tools else asked

    def check_credentials(self) -> None:
        client.credentials(self.model)

    def configured(self, options: ReviewerOptions, instructions: str) -> Self:
        return replace(self, instructions=instructions, has_tools=bool(options.tools))

    def prompt_for(self, batch: Batch) -> str:
        system = prompt.system(self.instructions, self.has_tools)
        system = tool_loop.with_form(system, prompt.SCHEMA) if self.has_tools else system
        return f"{system}\n\n{prompt.user(batch)}"

    def longest_loop(self) -> tuple[int, int]:
        return (tool_loop.MOST_TURNS, tool_loop.MOST_TOKENS) if self.has_tools else (1, 0)

    def longest_answer(self) -> int:
        return self.model.max_tokens
