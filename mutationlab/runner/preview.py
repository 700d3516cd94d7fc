"""What a review would cost, worked out with no call and no write."""

from dataclasses import dataclass
from pathlib import Path

from mutationlab.llm.calls import Usage, estimate_tokens
from mutationlab.reviewers import prompt
from mutationlab.reviewers.model import ModelReviewer
from mutationlab.reviewers.python import InProcess
from mutationlab.reviewers.saved import cost_of
from mutationlab.reviewers.spec import NamedReviewer
from mutationlab.runner import resume
from mutationlab.runner.review import Options
from mutationlab.store.batches import BatchReader
from mutationlab.store.folder import read_manifest


@dataclass(frozen=True)
class Preview:
    name: str
    calls: int
    kept: int
    input_tokens: int | None = None
    least_cost: float | None = None  # For the input alone.
    most_cost: float | None = None  # If every answer ran to the cap.
    prompt: str | None = None  # The shortest real one.


def preview(run: Path, reviewer: NamedReviewer, options: Options) -> Preview:
    manifest, caller = read_manifest(run), reviewer.caller
    standing = resume.standing(
        run, manifest, reviewer, options.shard, options.fresh, options.progress
    )
    calls, kept = standing.left, standing.total - standing.left
    if isinstance(caller, InProcess) or not calls:
        return Preview(reviewer.name, calls, kept)
    reader, tokens, shortest = BatchReader(run, manifest), 0, ""
    for batch, _ in standing.waiting():
        text = prompt.whole(caller.instructions, reader.read(batch).batch())
        tokens += estimate_tokens(text)
        shortest = min(shortest or text, text, key=len)
    least, most = cost_of(Usage(tokens, 0), standing.settings), None
    if isinstance(caller, ModelReviewer):
        most = cost_of(Usage(tokens, calls * caller.model.max_tokens), standing.settings)
    return Preview(reviewer.name, calls, kept, tokens, least, most, shortest)
