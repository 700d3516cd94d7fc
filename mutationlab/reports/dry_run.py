"""What `--dry-run` prints."""

from collections.abc import Iterator, Sequence

from mutationlab.options import ReviewOptions
from mutationlab.reports.text import escape_controls, money
from mutationlab.reviewing.dry_run import Preview
from mutationlab.scoring.load import total
from mutationlab.system.words import count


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
    if all(each.most_cost for each in prompted):
        yield f"{money(total(each.most_cost for each in prompted))} if every answer runs to the cap"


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
