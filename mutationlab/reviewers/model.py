"""A language model as a reviewer."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from mutationlab.batch import Batch
from mutationlab.llm import client, tool_loop
from mutationlab.llm.budget import Meter
from mutationlab.llm.messages import Answer, CallFailed
from mutationlab.llm.project_tools import project_tools
from mutationlab.options import ReviewerOptions
from mutationlab.reviewers import prompt
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.reviewers.reply import parse_reply
from mutationlab.store.batches import BatchBytes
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
        started, batch = time.monotonic(), shown.batch()

        def review_in(answer: Answer) -> ReviewRecord:
            reply = ReviewRecord(
                error=answer.error and answer.error[:1000],
                raw=answer.text,
                reasoning=answer.reasoning,
                aborted=answer.error is not None,
                truncated=answer.truncated,
                seconds=round(time.monotonic() - started, 3),
                usage=answer.usage,
                model=answer.model,
                turns=answer.turns,
                read=answer.read,
            )
            return parse_reply(reply, settings, shown.files)

        def check(answer: Answer) -> str | None:
            return review_in(answer).error and "it is not the JSON object that was asked for"

        system, user = prompt.system(self.instructions, self.has_tools), prompt.user(batch)
        question = self.model, system, user, prompt.SCHEMA, self.timeout
        try:
            if not self.has_tools:
                return review_in(client.ask(*question))
            tools = project_tools(shown.project())
            return review_in(tool_loop.converse(*question, tools, check))
        except CallFailed as error:
            return ReviewRecord(error=str(error), aborted=True)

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

    def with_instructions(self, instructions: str) -> Self:
        return replace(self, instructions=instructions)

    def with_options(self, options: ReviewerOptions) -> Self:
        return replace(self, has_tools=bool(options.tools))

    def prompt_for(self, batch: Batch) -> str:
        system = prompt.system(self.instructions, self.has_tools)
        system = tool_loop.with_form(system, prompt.SCHEMA) if self.has_tools else system
        return f"{system}\n\n{prompt.user(batch)}"

    def longest_loop(self) -> tuple[int, int]:
        return (tool_loop.MOST_TURNS, tool_loop.MOST_TOKENS) if self.has_tools else (1, 0)

    def longest_answer(self) -> int:
        return self.model.max_tokens
