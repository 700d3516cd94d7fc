"""This run's facts for the walkthrough, whose words are in the page's template."""

from collections.abc import Iterator

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.reports import tables
from mutationlab.reports.markup import Markup, escaped, joined, tag
from mutationlab.reports.page.plants import diff
from mutationlab.system.words import count


def parts(result: ScoredRun) -> dict[str, Markup]:
    run, best = result.run, result.cards[0]
    example, outcome = run.plants[0], best.by_plant[0][0]
    files = [
        tag(
            "li", tag("code", path), " holds the plant" if path == example.path else " is untouched"
        )
        for path in run.key.batches[example.batch].files
    ]
    texts = {
        "plant_count": count(len(run.plants), "defect"),
        "class_count": count(len(best.class_verdicts), "class", "classes"),
        "example_class": example.defect,
        "example_place": tables.place(example),
        "example_batch": example.batch,
        "example_twin": example.twin,
        "batch_count": count(len(run.key.batches), "batch", "batches"),
        "reviewer_names": ", ".join(card.name for card in result.cards),
        "best_name": best.name,
        "best_verdict": outcome.word,
        "best_rate": tables.rate(best.rate),
        "best_alarms": count(best.metrics.false_alarms, "false alarm"),
    }
    return {name: escaped(text) for name, text in texts.items()} | {
        "example_diff": diff(result, example),
        "example_files": joined(files),
        "classes": joined(_classes(result), "\n"),
    }


def _classes(result: ScoredRun) -> Iterator[Markup]:
    examples = {plant.defect: plant for plant in reversed(result.run.plants)}
    for name, plant in sorted(examples.items()):
        story = result.run.key.classes[name]
        blind = [card.name for card in result.cards if name in card.blind_spots]
        mark = tag("b", f"blind spot of {', '.join(blind)}", class_="miss") if blind else ""
        summary = tag("summary", tag("code", name), tag("em", story.title), mark)
        where = tag("p", tag("code", tables.place(plant)), class_="dim")
        yield tag(
            "details", summary, tag("p", story.story), where, diff(result, plant), class_="class"
        )
