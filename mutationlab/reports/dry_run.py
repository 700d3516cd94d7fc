"""`--dry-run`: what reviewing would send and cost, worked out with no call and no write."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mutationlab.batch import Batch
from mutationlab.judging.judge import Judge, Question
from mutationlab.llm import tool_loop
from mutationlab.llm.messages import estimate_tokens
from mutationlab.llm.prices import LONGEST_ANSWER, Price, estimate
from mutationlab.options import ReviewOptions
from mutationlab.reports.text import escape_controls, money
from mutationlab.reviewing.resume import too_large
from mutationlab.reviewing.scheduler import ReviewQueue
from mutationlab.scoring.load import total
from mutationlab.store.batches import BatchReader
from mutationlab.store.key import Key
from mutationlab.system.words import count


@dataclass(frozen=True)
class Preview:
    name: str
    calls: int
    kept: int
    reused: int
    input_tokens: int | None = None
    control_tokens: int = 0  # The part of those that the controls take, where that is known.
    least_cost: float | None = None  # For the first prompts alone.
    most_cost: float | None = None  # If every answer ran to the cap.
    uses_tools: bool = False
    problem: str | None = None  # Why a real run would be refused.
    prompt: str | None = None  # The shortest real one.
    destination: str | None = None  # The repository that the calls push to.
    pushed: Sequence[str] = ()  # Every file that any of them pushes.


def preview(queue: ReviewQueue, reader: BatchReader, key: Key | None) -> Preview:
    backend, tally = queue.reviewer.backend, queue.tally
    batches = [review.batch for review in queue.waiting if backend.for_review(*review)]
    counted = Preview(tally.name, len(batches), tally.kept, tally.reused)
    if destination := backend.destination():
        pushed = {path for name in batches for path in backend.pushed_paths(reader.read(name))}
        return replace(counted, destination=destination, pushed=sorted(pushed))
    if backend.costs_nothing() and not backend.longest_answer():
        return counted  # A linter reads no prompt.
    planted = _planted_paths(key)
    sizes, without_controls, shortest = list[int](), 0, ""
    for name in batches:
        batch = reader.read(name).batch()
        text = backend.prompt_for(batch)
        if text is None:
            break
        sizes.append(estimate_tokens(text))
        trimmed = _only(batch, planted[name]) if name in planted else batch
        without_controls += estimate_tokens(backend.prompt_for(trimmed) or "")
        shortest = min(shortest or text, text, key=len)
    if not sizes:
        return counted
    priced = _priced(counted, sizes, queue.price, backend.longest_answer(), backend.longest_loop())
    control_tokens, problem = sum(sizes) - without_controls, too_large(queue, reader)
    return replace(priced, control_tokens=control_tokens, problem=problem, prompt=shortest)


def _priced(
    counted: Preview, sizes: Sequence[int], price: Price, longest: int | None, loop: tuple[int, int]
) -> Preview:
    """`loop` is the most turns that a call takes, and the most tokens that its tools add."""
    cap = min(longest or 0, int(price.get(LONGEST_ANSWER) or sys.maxsize))
    return replace(
        counted,
        input_tokens=sum(sizes),
        least_cost=total(estimate(price, size, 0) for size in sizes),
        most_cost=total(estimate(price, size, cap, *loop) for size in sizes) if cap else None,
        uses_tools=loop[0] > 1,
    )


def of_judge(judge: Judge, task: str, foreseen: Sequence[Question] = ()) -> Preview:
    """`foreseen` are the questions that reviews may bring. One with no finding brings none."""
    questions = [*judge.unasked.values(), *foreseen]
    sizes = [estimate_tokens(f"{question.system}\n\n{question.user}") for question in questions]
    uses_tools = any(question.project for question in questions)
    loop = (tool_loop.MOST_TURNS, tool_loop.MOST_TOKENS) if uses_tools else (1, 0)
    name = escape_controls(f"the judge {judge.name}, {task}{', at most' if foreseen else ''}")
    counted = Preview(name, len(questions), kept=0, reused=0)
    return _priced(counted, sizes, judge.price, judge.who.backend.longest_answer(), loop)


def _planted_paths(key: Key | None) -> dict[str, set[str]]:
    """By batch, where the other files are controls. A commit's other files are none."""
    planted: dict[str, set[str]] = {}
    for plant in key.plants if key else ():
        if not (plant.pair or plant.introduced or (plant.commit and not plant.real)):
            for batch in (plant.batch, plant.twin):
                planted.setdefault(batch, set()).add(plant.path)
    return planted


def _only(batch: Batch, paths: set[str]) -> Batch:
    """The diff stays, since a made-up change keeps its size in the one file."""
    files = {path: text for path, text in batch.files.items() if path in paths}
    return replace(batch, files=files, sources=[path for path in batch.sources if path in paths])


def lines(previews: Sequence[Preview], options: ReviewOptions) -> Iterator[str]:
    if sample := next((each for each in previews if each.prompt), None):
        yield f"The shortest prompt for {sample.name}:\n"
        yield from map(escape_controls, (sample.prompt or "").split("\n"))
    for each in previews:
        yield from _of_one(each)
    yield "Dry run: nothing was called."
    yield from _total(previews, options)


def _of_one(preview: Preview) -> Iterator[str]:
    facts = [f"{preview.name}: {count(preview.calls, 'call')} to make"]
    if preview.kept:
        facts.append(f"{preview.kept:,} done before")
    if preview.reused:
        facts.append(f"{preview.reused:,} to reuse")
    yield ", ".join([*facts, *_amounts([preview])])
    if preview.destination and preview.pushed:
        yield f"Each call pushes two branches to {preview.destination}, and opens a request."
        yield f"Between them they upload {count(len(preview.pushed), 'file')}:"
        yield from (f"  {escape_controls(path)}" for path in preview.pushed)


def _amounts(previews: Sequence[Preview]) -> Iterator[str]:
    """A sum of money is given only if every reviewer that is sent a prompt has its part in it."""
    prompted = [each for each in previews if each.input_tokens]
    if not prompted:
        return
    yield f"about {sum(each.input_tokens or 0 for each in prompted):,} input tokens"
    if all(each.least_cost is not None for each in prompted):
        yield f"{money(total(each.least_cost for each in prompted))} for the input"
    if all(each.most_cost is not None for each in prompted):
        most = total(each.most_cost for each in prompted)
        turns = " after all its turns with tools" if any(e.uses_tools for e in prompted) else ""
        if most:
            yield f"{money(most)} if every answer runs to the cap{turns}"


def _total(previews: Sequence[Preview], options: ReviewOptions) -> Iterator[str]:
    calls = count(sum(each.calls for each in previews), "call")
    may_stop = options.until_settled or {options.max_calls, options.max_cost} != {None}
    title = "Total, unless it stops early" if may_stop else "Total"
    yield f"{title}: {', '.join([calls, *_amounts(previews)])}."
    if saved := sum(each.control_tokens for each in previews):
        share = saved / sum(each.input_tokens or 0 for each in previews)
        yield (
            f"Planting with --controls 0 would save about {saved:,} of those tokens ({share:.0%}), "
            "but a reviewer then has fewer files to search."
        )
