"""What a review would cost, worked out with no call and no write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mutationlab.batch import Batch
from mutationlab.llm.messages import Usage, estimate_tokens
from mutationlab.reviewers.saved import cost_of
from mutationlab.reviewers.spec import NamedReviewer
from mutationlab.reviewing.resume import ResumePoint, ReviewId
from mutationlab.reviewing.reuse import ReusableReviews
from mutationlab.reviewing.scheduler import Sitting

Trim = Callable[[str, Batch], Batch]  # From its id and its files, a batch less its controls.


@dataclass(frozen=True)
class Preview:
    name: str
    calls: int
    kept: int
    reused: int
    input_tokens: int | None = None
    control_tokens: int = 0  # The part of those that the controls take, where that is known.
    least_cost: float | None = None  # For the input alone.
    most_cost: float | None = None  # If every answer ran to the cap.
    prompt: str | None = None  # The shortest real one.
    destination: str | None = None  # The repository that the calls push to.
    pushed: Sequence[str] = ()  # Every file that any of them pushes.


def previews(sitting: Sitting, reviewers: Sequence[NamedReviewer], trim: Trim) -> list[Preview]:
    points = [sitting.resume_point(reviewer) for reviewer in reviewers]
    donors = sitting.donors(points)
    return [_preview(sitting, point, donors.get(point.reviewer.name), trim) for point in points]


def _preview(
    sitting: Sitting, point: ResumePoint, donor: ReusableReviews | None, trim: Trim
) -> Preview:
    point = donor.adopted_by(point) if donor else point
    backend, reader = point.reviewer.backend, sitting.reader
    reviews = donor.reviews_for(point, reader) if donor else ()
    reused = {ReviewId(record.batch, record.repeat) for record in reviews if record.error is None}
    turns = [t for t in point.waiting if t not in reused and backend.for_review(t.batch, t.repeat)]
    counted = Preview(point.reviewer.name, len(turns), point.kept, len(reused))
    if destination := backend.destination():
        batches = (reader.read(turn.batch) for turn in turns)
        pushed = sorted({path for shown in batches for path in backend.pushed_paths(shown)})
        return replace(counted, destination=destination, pushed=pushed)
    tokens, without_controls, shortest = 0, 0, ""
    for turn in turns:
        batch = reader.read(turn.batch).batch()
        text = backend.prompt_for(batch)
        if text is None:
            break
        tokens += estimate_tokens(text)
        without_controls += estimate_tokens(backend.prompt_for(trim(turn.batch, batch)) or "")
        shortest = min(shortest or text, text, key=len)
    if not tokens:
        return counted
    cap = backend.longest_answer()
    return replace(
        counted,
        input_tokens=tokens,
        control_tokens=tokens - without_controls,
        least_cost=cost_of(Usage(tokens, 0), point.settings),
        most_cost=cost_of(Usage(tokens, len(turns) * cap), point.settings) if cap else None,
        prompt=shortest,
    )
