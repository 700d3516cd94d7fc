"""report.html: one file that asks for nothing.

The result is plain HTML. The long lists are JSON, which the script draws a few rows at a time.
"""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from string import Template

from mutationlab.reports import places, sections
from mutationlab.reports.html import data, plots, tables
from mutationlab.reports.html.data import PAGE_BYTES, encoded, numbers, size
from mutationlab.reports.html.tables import rulings_in_force
from mutationlab.reports.svg import asset
from mutationlab.reports.text import Markup, escaped, joined, tag
from mutationlab.scoring.compare import ScoredRun
from mutationlab.store.key import Plant
from mutationlab.system.words import count


def walkthrough_parts(result: ScoredRun) -> dict[str, Markup]:
    run, number_of = result.run, numbers(result)
    example = run.plants[run.headline[0]]
    is_change = run.key.mode == "pr"
    others = " is changed too, with no plant" if is_change else " is untouched"
    files = [
        tag("li", tag("code", path), " holds the plant" if path == example.path else others)
        for path in run.key.batches[example.batch].files
    ]
    texts = {
        "bug_count": sections.bugs_text(run.plants),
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


# report.html: one file that asks for nothing.
#
# The result is plain HTML. The long lists are JSON, which the script draws a few rows at a time.

_STYLES = ("base", "result", "lists", "code", "walkthrough")
# They share one scope, and only the last one runs anything.
_SCRIPTS = (
    *("dom", "run", "address", "filters", "paging", "code", "answers", "toml", "drafts"),
    *("rulings", "plants", "compare", "findings", "stages", "replay", "views"),
)


def report(result: ScoredRun) -> str:
    script = "\n".join(['\n"use strict";', *(asset(f"scripts/{name}.js") for name in _SCRIPTS)])
    stated, certainty = sections.result_and_certainty(result)
    caveat, has_failures = result.metrics.caveat, sections.reviewers_with_failures(result)
    parts = {
        "style": "\n".join(asset(f"styles/{name}.css") for name in _STYLES),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "project": escaped(sections.project(result)),
        "stated": escaped(stated),
        "certainty": escaped(certainty),
        "p_explained": escaped(sections.p_explained(result)),
        "subject": escaped(sections.subject(result)),
        "seal": escaped(result.metrics.seal),
        "caveat": tag("p", caveat, class_="caveat") if caveat else "",
        "unjudged": escaped(places.UNJUDGED),
        "ranking": tables.table(result),
        "next_steps": tables.next_steps(result),
        "notes": joined(tag("li", note) for note in sections.notes(result)),
        "plots": plots.plots(result),
        "tables": tables.first_tables(result),
        "folded_tables": tables.folded_tables(result),
        "failed_link": tag("a", "Failed reviews", href="#failed") if has_failures else "",
        "failed": tables.section(result),
        "in_force": rulings_in_force(result),
        **walkthrough_parts(result),
    }
    template = Template(asset("report.html"))
    room = PAGE_BYTES - size(template.substitute(parts, data=""))
    return template.substitute(parts, data=encoded(data.of_run(result, room)))
