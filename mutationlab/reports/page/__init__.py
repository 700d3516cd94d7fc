"""report.html: one file that asks for nothing.

The result is plain HTML. The long lists are JSON, which the script draws a few rows at a time.
"""

import base64
import hashlib
from string import Template

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.reports import failures, headline, places, sentences
from mutationlab.reports.markup import escaped, joined, tag
from mutationlab.reports.page import budget, data, failed, grids, plots, ranking, walkthrough
from mutationlab.reports.page.in_force import rulings_in_force
from mutationlab.reports.svg import asset

_STYLES = ("base", "result", "lists", "code", "walkthrough")
# They share one scope, and only the last one runs anything.
_SCRIPTS = (
    *("dom", "run", "address", "filters", "paging", "code", "answers", "toml", "drafts"),
    *("rulings", "plants", "compare", "findings", "stages", "replay", "views"),
)


def report(result: ScoredRun) -> str:
    script = "\n".join(['\n"use strict";', *(asset(f"scripts/{name}.js") for name in _SCRIPTS)])
    stated, certainty = headline.result_and_certainty(result)
    caveat, has_failures = result.metrics.caveat, failures.reviewers_with_failures(result)
    parts = {
        "style": "\n".join(asset(f"styles/{name}.css") for name in _STYLES),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "project": escaped(headline.project(result)),
        "stated": escaped(stated),
        "certainty": escaped(certainty),
        "p_explained": escaped(headline.p_explained(result)),
        "subject": escaped(headline.subject(result)),
        "seal": escaped(result.metrics.seal),
        "caveat": tag("p", caveat, class_="caveat") if caveat else "",
        "unjudged": escaped(places.UNJUDGED),
        "ranking": ranking.table(result),
        "next_steps": ranking.next_steps(result),
        "notes": joined(tag("li", note) for note in sentences.notes(result)),
        "plots": plots.plots(result),
        "tables": grids.first_tables(result),
        "folded_tables": grids.folded_tables(result),
        "failed_link": tag("a", "Failed reviews", href="#failed") if has_failures else "",
        "failed": failed.section(result),
        "in_force": rulings_in_force(result),
        **walkthrough.parts(result),
    }
    template = Template(asset("report.html"))
    room = budget.PAGE_BYTES - budget.size(template.substitute(parts, data=""))
    return template.substitute(parts, data=budget.encoded(data.of_run(result, room)))
