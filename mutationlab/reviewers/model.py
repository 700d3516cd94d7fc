"""A language model as a reviewer."""

import time
from dataclasses import dataclass

from mutationlab.batch import Batch
from mutationlab.llm import client
from mutationlab.llm.calls import CallFailed
from mutationlab.reviewers import prompt
from mutationlab.store.journal import Record


@dataclass(frozen=True)
class ModelReviewer:
    model: client.Model
    instructions: str
    timeout: float

    def call(self, batch: Batch) -> Record:
        """The raw reply, not yet read."""
        started = time.monotonic()
        system, user = prompt.system(self.instructions), prompt.user(batch)
        try:
            answer = client.ask(self.model, system, user, prompt.SCHEMA, self.timeout)
        except CallFailed as error:
            return Record(error=str(error), aborted=True)
        return Record(
            error=answer.error and answer.error[:1000],
            raw=answer.text,
            aborted=answer.error is not None,
            truncated=answer.truncated,
            seconds=round(time.monotonic() - started, 3),
            usage=answer.usage,
        )
