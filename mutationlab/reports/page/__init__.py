"""report.html: one file, which asks for nothing and reads whole without its script."""

import base64
import hashlib
from string import Template

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.reports import sentences, tables
from mutationlab.reports.markup import escaped, joined, tag
from mutationlab.reports.page import figures, plants, walkthrough
from mutationlab.reports.svg import asset


def report(result: ScoredRun) -> str:
    script, caveat = asset("report.js"), result.metrics.caveat
    return Template(asset("report.html")).substitute(
        style=asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        summary=escaped(tables.summary(result)),
        seal=escaped(result.metrics.seal),
        caveat=tag("p", caveat, class_="caveat") if caveat else "",
        notes=joined(tag("li", note) for note in sentences.notes(result)),
        ranking=figures.ranking(result),
        plots=figures.plots(result),
        tables=joined(map(figures.table, tables.after_ranking(result)), "\n"),
        **plants.parts(result),
        **walkthrough.parts(result),
    )
