"""Have a plant reviewed blind, from its diff alone."""

from dataclasses import replace

from mutationlab.bugs.authoring.journal import Attempt
from mutationlab.edit import Site
from mutationlab.languages import language_name
from mutationlab.llm.messages import CallFailed, Usage
from mutationlab.options import PlantOptions
from mutationlab.planting.pairs import Planter, in_change
from mutationlab.planting.pull_request import all_new
from mutationlab.planting.select import EarlierRun
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.store.journal import JournalSettings, StoredFinding
from mutationlab.store.key import new_secret

_NEAR = 2  # A reviewer that points so few lines away has seen the bug, and may hit it next time.


def remarks_on(site: Site, clean: bytes, reviewer: ReviewerBackend, attempt: Attempt) -> list[str]:
    """What it says of the plant, in its place of a mirrored pair. Raises CallFailed."""
    planter = Planter(PlantOptions(mode="pr", plants_per_batch=2), new_secret(""), EarlierRun())
    files = {site.path: clean}
    bug = planter.place(site, files, 1) or in_change(site, all_new(files))
    shown = replace(bug.planted().shown, languages=[language_name(site.path) or ""])

    def is_near(found: StoredFinding) -> bool:
        last = found.end_line or found.line
        return any(found.line - _NEAR <= line <= last + _NEAR for line in site.edit.lines)

    def review() -> list[str]:
        attempt.meter.check()
        record = reviewer.metered(attempt.meter).call(shown, JournalSettings())
        if not reviewer.is_metered:
            attempt.meter.charge(record.usage, Usage())
        if record.findings is None or not (record.raw or "").strip():
            raise CallFailed(record.error or "it gave no review")
        return [f"line {f.line}: {f.message[:600]}" for f in record.findings if is_near(f)]

    # By what is shown, so that handing in the same edit again is no second throw of the dice.
    return list(attempt.once(f"screen {shown.hashes().digest}", review))
