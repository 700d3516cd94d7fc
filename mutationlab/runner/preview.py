"""What a review would cost, worked out with no call and no write."""

from collections.abc import Sequence
from dataclasses import dataclass

from mutationlab.llm.calls import Usage, estimate_tokens
from mutationlab.reviewers.saved import cost_of
from mutationlab.reviewers.spec import NamedReviewer
from mutationlab.runner.review import Sitting


@dataclass(frozen=True)
class Preview:
    name: str
    calls: int
    kept: int
    input_tokens: int | None = None
    least_cost: float | None = None  # For the input alone.
    most_cost: float | None = None  # If every answer ran to the cap.
    prompt: str | None = None  # The shortest real one.
    destination: str | None = None  # The repository that the calls push to.
    pushed: Sequence[str] = ()  # Every file that any of them pushes.


def preview(sitting: Sitting, reviewer: NamedReviewer) -> Preview:
    point = sitting.resume_point(reviewer)
    caller = point.reviewer.caller
    turns = [turn for turn in point.waiting if caller.for_turn(turn.batch, turn.repeat)]
    calls = len(turns)
    if destination := caller.destination():
        batches = (sitting.reader.read(turn.batch) for turn in turns)
        pushed = sorted({path for shown in batches for path in caller.pushed_paths(shown)})
        return Preview(reviewer.name, calls, point.kept, destination=destination, pushed=pushed)
    tokens, shortest = 0, ""
    for turn in turns:
        text = caller.prompt_for(sitting.reader.read(turn.batch).batch())
        if text is None:
            break
        tokens += estimate_tokens(text)
        shortest = min(shortest or text, text, key=len)
    if not tokens:
        return Preview(reviewer.name, calls, point.kept)
    least, most = cost_of(Usage(tokens, 0), point.settings), None
    if cap := caller.longest_answer():
        most = cost_of(Usage(tokens, calls * cap), point.settings)
    return Preview(reviewer.name, calls, point.kept, tokens, least, most, shortest)
