"""Prove many plants side by side, and log each result so that an interrupted run goes on."""

import contextlib
from collections.abc import Collection, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from mutationlab.edit import Site
from mutationlab.languages import PYTHON
from mutationlab.options import WitnessOptions
from mutationlab.project import context
from mutationlab.project.discover import Selection
from mutationlab.proving.snapshot import Snapshot, snapshot
from mutationlab.proving.witness import Claim, NoSandbox, Objection, Witness, objection_to
from mutationlab.store.batches import hashes
from mutationlab.system import jsonlines
from mutationlab.system.files import canonical, sha256
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.progress import Progress
from mutationlab.system.words import count, tail


def project_for_witnesses(selection: Selection, sources: Collection[str]) -> Snapshot:
    """Less the files that may hold credentials."""
    return snapshot(
        selection.root, sources, lambda path: selection.withholds(path) or context.is_private(path)
    )


@dataclass(frozen=True)
class Prover:
    project: Snapshot
    options: WitnessOptions
    log: Path
    progress: Progress
    executor: Executor | None = None

    def refuted(self, witnesses: Mapping[Site, Witness | None]) -> dict[Site, str]:
        """The plants that do not hold, each with the reason in one line."""
        code = self.project.code_digest()
        sites = {
            self._name(code, site, witness): site
            for site, witness in witnesses.items()
            if witness or PYTHON.has(site.path)
        }
        with jsonlines.Appender(self.log, private=True) as log:
            known = {n: why for _, line in jsonlines.read(self.log) for n, why in line.items()}
            waiting = {name: site for name, site in sites.items() if name not in known}
            claims = (self._claim(name, site, witnesses[site]) for name, site in waiting.items())
            jobs, done = jobs_for(self.options.jobs, self.executor), len(sites) - len(waiting)
            self.progress.step("proving plants", done, len(sites))
            try:
                with contextlib.closing(run_all(_try, claims, jobs, self.executor)) as results:
                    for (name, _), objection in results:
                        known[name] = objection and in_one_line(objection)
                        log.append({name: known[name]})
                        done += 1
                        self.progress.step("proving plants", done, len(sites))
            except NoSandbox:
                if any(witnesses.values()):
                    raise
                self.progress.note(
                    f"there is no sandbox, so {count(len(waiting), 'planted file')} "
                    "compiled but did not get imported; --trust-witnesses would do that"
                )
        return {site: known[name] for name, site in sites.items() if known.get(name)}

    def _name(self, code: str, site: Site, witness: Witness | None) -> str:
        """Of all that a result depends on."""
        given = witness and [witness.command, hashes(witness.files)]
        limits = [self.options.witness_timeout, list(map(str, self.options.witness_allow))]
        return sha256(canonical([code, site.signature, given, limits]))

    def _claim(self, name: str, site: Site, witness: Witness | None) -> tuple[str, Claim]:
        planted = site.plant(self.project.files[site.path])
        return name, Claim(self.project, site.path, planted, witness, self.options)


def _try(named: tuple[str, Claim]) -> Objection | None:
    return objection_to(named[1])


def in_one_line(objection: Objection) -> str:
    output = tail(objection.output, 200)
    return f"{objection.reason} ({output})" if output else objection.reason
