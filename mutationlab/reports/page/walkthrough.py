"""This run's facts for the walkthrough, whose words are in the page's template."""

from collections.abc import Iterator, Mapping

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.reports import places, sentences
from mutationlab.reports.markup import Markup, escaped, joined, tag
from mutationlab.reports.page.plants import numbers
from mutationlab.store.key import Plant
from mutationlab.system.words import count


def parts(result: ScoredRun) -> dict[str, Markup]:
    run, number_of = result.run, numbers(result)
    example = run.plants[run.headline[0]]
    is_change = run.key.mode == "pr"
    others = " is changed too, with no plant" if is_change else " is untouched"
    files = [
        tag("li", tag("code", path), " holds the plant" if path == example.path else others)
        for path in run.key.batches[example.batch].files
    ]
    texts = {
        "bug_count": sentences.bugs(run.plants),
        "example_class": example.defect,
        "example_place": places.place(example),
        "example_batch": example.batch,
        "example_twin": example.twin,
        "batch_kind": "a pull request" if is_change else "a few whole files",
        "batch_count": count(len(run.key.batches), "batch", "batches"),
        "reviewer_names": ", ".join(card.name for card in result.cards),
    }
    return {name: escaped(text) for name, text in texts.items()} | {
        "example_edit": _edit(example, number_of),
        "example_files": joined(files),
        "classes": joined(_classes(result, number_of), "\n"),
    }


def _edit(plant: Plant, number_of: Mapping[Plant, int]) -> Markup:
    """The script fills it in."""
    return tag("div", data_edit=number_of[plant])


def _classes(result: ScoredRun, number_of: Mapping[Plant, int]) -> Iterator[Markup]:
    examples = {plant.defect: plant for plant in reversed(result.run.plants)}
    for name, plant in sorted(examples.items()):
        story = result.run.key.classes[name]
        blind = [card.name for card in result.cards if name in card.blind_spots]
        who = ", ".join(blind) if len(blind) <= 3 else f"{len(blind)} reviewers"
        mark = tag("b", f"blind spot of {who}", class_="verdict miss") if blind else ""
        summary = tag("summary", tag("code", name), tag("small", story.title), mark)
        where = tag("p", tag("code", places.place(plant)), class_="dim")
        shown = (summary, tag("p", story.story), where, _edit(plant, number_of))
        yield tag("details", *shown, class_="class")
