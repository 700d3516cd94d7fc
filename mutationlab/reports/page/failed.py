"""The page's view of failed reviews."""

from collections.abc import Iterator

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Failure, Scorecard
from mutationlab.reports import failures
from mutationlab.reports.markup import Markup, joined, tag, with_code, written
from mutationlab.reports.text import plain
from mutationlab.system.words import count

_LISTED = 200  # Reviews of one reason.
_LONGEST_REASON = 4000


def section(result: ScoredRun) -> Markup:
    cards = failures.reviewers_with_failures(result)
    if not cards:
        return Markup()
    return tag(
        "section",
        tag("h2", "Failed reviews", tabindex=-1),
        tag("p", "A failed review never counts as finding nothing. ", with_code(failures.RETRY)),
        *(part for card in cards for part in _of_reviewer(card, result)),
        id="failed",
        class_="view",
    )


def _of_reviewer(card: Scorecard, result: ScoredRun) -> Iterator[Markup]:
    yield tag("h3", f"{card.name}: {count(len(card.failures), 'review')} failed")
    for group in failures.groups(card, result):
        items = [_item(failure, card, result) for failure in group.failures[:_LISTED]]
        if rest := len(group.failures) - len(items):
            items.append(tag("li", f"And {rest:,} more, which are in the reviewer's journal."))
        summary = tag(
            "summary", f"{count(len(group.failures), 'review')} failed like this. See the files"
        )
        yield tag(
            "div",
            tag("p", written(group.title[:_LONGEST_REASON]), class_="words"),
            tag("details", summary, tag("ul", joined(items, "\n"))),
            class_="failure",
        )


def _item(failure: Failure, card: Scorecard, result: ScoredRun) -> Markup:
    paths = failures.listed(sorted(result.run.key.batches[failure.batch].files), 4)
    repeat = f", repeat {failure.repeat + 1}" if card.metrics.repeats > 1 else ""
    where = tag("small", f" batch {failure.batch}{repeat}")
    return tag("li", tag("code", plain(paths, 300)), where)
