"""Run plants' witnesses or the project's tests, and log each result so that a run can resume."""

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from mutationlab.bugs import project_copy
from mutationlab.bugs.project_copy import Snapshot, Suite, snapshot, suite_of
from mutationlab.bugs.witness import ProofFailure, ProofTask, Witness, objection_to
from mutationlab.edit import Site
from mutationlab.errors import MutationLabError
from mutationlab.languages import PYTHON
from mutationlab.options import PlantOptions, WitnessOptions
from mutationlab.project import visible
from mutationlab.project.files import Selection
from mutationlab.store.batches import Files, hashes
from mutationlab.store.key import Secret, SuiteLabel
from mutationlab.store.manifest import FORMAT, check_format
from mutationlab.system import jsonl
from mutationlab.system.files import canonical, sha256
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.progress import Progress
from mutationlab.system.redact import redact
from mutationlab.system.sandbox import SandboxUnavailable
from mutationlab.system.words import count, tail


def project_for_witnesses(selection: Selection, sources: Collection[str]) -> Snapshot:
    """Less the files that may hold credentials."""
    return snapshot(
        selection.root, sources, lambda path: selection.withholds(path) or visible.is_private(path)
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
        with jsonl.Appender(self.log, private=True) as log:
            known = {n: why for _, line in jsonl.read(self.log) for n, why in line.items()}
            waiting = {name: site for name, site in sites.items() if name not in known}
            claims = (self._claim(name, site, witnesses[site]) for name, site in waiting.items())
            jobs, done = jobs_for(self.options.jobs, self.executor), len(sites) - len(waiting)
            self.progress.step("proving plants", done, len(sites))
            try:
                with contextlib.closing(
                    run_all(_try_proof, claims, jobs, self.executor)
                ) as results:
                    for (name, _), objection in results:
                        known[name] = objection and in_one_line(objection)
                        log.append({name: known[name]})
                        done += 1
                        self.progress.step("proving plants", done, len(sites))
            except SandboxUnavailable:
                if any(witnesses.values()):
                    raise
                self.progress.note(
                    f"there is no sandbox, so {count(len(waiting), 'planted file')} "
                    "compiled but did not get imported; --sandbox none would do that"
                )
        return {site: known[name] for name, site in sites.items() if known.get(name)}

    def _name(self, code: str, site: Site, witness: Witness | None) -> str:
        """Of all that a result depends on."""
        given = witness and [witness.command, hashes(witness.files)]
        limits = [self.options.witness_timeout, list(map(str, self.options.sandbox_allow))]
        return sha256(canonical([code, site.signature, given, limits]))

    def _claim(self, name: str, site: Site, witness: Witness | None) -> tuple[str, ProofTask]:
        planted = site.plant(self.project.files[site.path])
        return name, ProofTask(self.project, site.path, planted, witness, self.options)


def _try_proof(named: tuple[str, ProofTask]) -> ProofFailure | None:
    return objection_to(named[1])


def in_one_line(objection: ProofFailure) -> str:
    output = tail(objection.output, 200)
    return f"{objection.reason} ({output})" if output else objection.reason


BASELINE_SECONDS = 3600
# It still parses, so only loading it fails, and no `except` can swallow that.
# In other languages it is no valid code, which does as well.
_LOADED = 97
_BROKEN = b"import os\n\nos._exit(%d)\n" % _LOADED


@dataclass(frozen=True)
class _Trial:
    name: str
    tests: Suite
    changed: Files
    timeout: float
    unique: str = field(default_factory=lambda: uuid4().hex)  # Or Dask would answer from its cache.


@dataclass(frozen=True)
class Verification:
    """What `--verify` works from."""

    selection: Selection
    sources: Sequence[str]
    read: Callable[[str], bytes]  # A source's clean bytes.
    log: Path  # Results are kept here, so that an interrupted run goes on where it was.
    options: PlantOptions
    executor: Executor | None
    secret: Secret
    progress: Progress


@dataclass(frozen=True)
class _TrialResult:
    label: SuiteLabel
    seconds: float
    output: str


def labelled(task: Verification, sites: Iterator[Site]) -> Mapping[Site, SuiteLabel]:
    """The first sites that `--keep` allows, each with its label."""
    wanted, keep = task.options.most_plants, task.options.keep
    project = snapshot(task.selection.root, task.sources, task.selection.withholds)
    tests = suite_of(project, task.options.verify or "")
    kept: dict[Site, SuiteLabel] = {}
    tried: list[SuiteLabel] = []
    with jsonl.Appender(task.log, private=True) as log:
        try:
            tester = _Tester(task, tests, log)
            while wanted is None or len(kept) < wanted:
                size = None if wanted is None else wanted - len(kept)
                if size and keep:  # Each wave ends with a run on untouched code, so none is small.
                    size = max(size, 4 * tester.jobs)
                if not (wave := list(itertools.islice(sites, size))):
                    break
                labels = tester.label(wave)
                tried += labels.values()
                kept |= {site: label for site, label in labels.items() if keep in (None, label)}
        finally:
            project_copy.release(tests.token)
        if set(tried) == {SuiteLabel.NOT_LOADED}:
            log.clear()
            raise MutationLabError(
                "--verify: the tests pass even with each planted file broken, so they never load "
                "the scratch copy; they may import an installed copy, or skip these files"
            )
        if not kept:
            log.clear()
            raise MutationLabError(
                f"--keep {keep}: none of {count(len(tried), 'plant')} is of that kind"
            )
    return dict(itertools.islice(kept.items(), wanted))


def _try(trial: _Trial) -> _TrialResult:
    done = project_copy.run(trial.tests, trial.changed, trial.timeout)
    if done.timed_out or done.overflowed:
        label = SuiteLabel.TIMEOUT
    elif done.code == 0:
        label = SuiteLabel.SURVIVED
    elif not trial.changed or done.code == _LOADED:
        label = SuiteLabel.KILLED
    else:
        again = project_copy.run(trial.tests, trial.changed, trial.timeout)
        label = SuiteLabel.KILLED if again.code else SuiteLabel.FLAKY
    said = tail(redact(done.out[-20_000:].decode(errors="replace")))
    return _TrialResult(label, done.seconds, f"exit {done.code}: {said}")


class _Tester:
    """Runs trials, and logs each result."""

    def __init__(self, task: Verification, tests: Suite, log: jsonl.Appender) -> None:
        self._task, self._tests, self._log = task, tests, log
        self.jobs = jobs_for(task.options.jobs, task.executor)
        self._header = {"format": FORMAT, "project": tests.code_digest()}
        self._known = self._logged()
        # Two at once, which also shows a suite that cannot run beside itself.
        slowest = self._untouched(
            min(self.jobs, 2),
            "the tests fail on the untouched copy, which lacks .git and ignored folders",
        )
        self._timeout = 3 * slowest + 5

    def label(self, sites: Sequence[Site]) -> dict[Site, SuiteLabel]:
        loaded, rank = self._loaded(site.path for site in sites), self._task.secret.rank
        by_name = {rank("tests", *site.signature): site for site in sites if site.path in loaded}

        def planted(name: str) -> Files:
            site = by_name[name]
            return {site.path: site.plant(self._task.read(site.path))}

        self._run("testing plants", list(by_name), planted)
        labels = dict.fromkeys(sites, SuiteLabel.NOT_LOADED)
        labels |= {site: self._known[name] for name, site in by_name.items()}
        if {SuiteLabel.KILLED, SuiteLabel.TIMEOUT} & set(labels.values()):
            self._confirm_kills()
        if flaky := [site for site, label in labels.items() if label is SuiteLabel.FLAKY]:
            self._task.progress.note(
                f"the tests are flaky: {count(len(flaky), 'plant')} failed them only once, "
                "and count as survived"
            )
        return labels | dict.fromkeys(flaky, SuiteLabel.SURVIVED)

    def _logged(self) -> dict[str, SuiteLabel]:
        lines = [fields for _, fields in jsonl.read(self._log.path)]
        if lines:
            check_format(self._log.path, lines[0])
        if lines[:1] != [self._header]:
            self._log.clear()
            return {}
        return {name: SuiteLabel(label) for fields in lines[1:] for name, label in fields.items()}

    def _loaded(self, paths: Iterable[str]) -> set[str]:
        """The files that make the tests fail when they are broken."""
        by_name = {self._task.secret.rank("loads", path): path for path in paths}
        self._run(
            "checking that the tests load each file",
            list(by_name),
            lambda name: {by_name[name]: _BROKEN},
        )
        passed = (SuiteLabel.SURVIVED, SuiteLabel.FLAKY)
        return {path for name, path in by_name.items() if self._known[name] not in passed}

    def _confirm_kills(self) -> None:
        try:
            self._untouched(1, "the tests now fail on the untouched copy too, so no kill counts")
        except MutationLabError:
            self._log.clear()
            raise

    def _untouched(self, times: int, complaint: str) -> float:
        """The seconds that the slowest run took."""
        self._task.progress.note("running the tests on an untouched copy")
        trials = [_Trial("", self._tests, {}, BASELINE_SECONDS) for _ in range(times)]
        results = [result for _, result in run_all(_try, trials, times, self._task.executor)]
        for result in results:
            if result.label is not SuiteLabel.SURVIVED:
                advice = "; if they cannot run side by side, use --jobs 1" if times > 1 else ""
                raise MutationLabError(f"--verify: {complaint}{advice} ({result.output})")
        return max(result.seconds for result in results)

    def _run(self, title: str, names: list[str], changed: Callable[[str], Files]) -> None:
        waiting = [name for name in names if name not in self._known]
        trials = (_Trial(name, self._tests, changed(name), self._timeout) for name in waiting)
        done = len(names) - len(waiting)
        self._task.progress.step(title, done, len(names))
        with contextlib.closing(run_all(_try, trials, self.jobs, self._task.executor)) as results:
            for trial, result in results:
                if not self._known:
                    self._log.append(self._header)
                self._known[trial.name] = result.label
                self._log.append({trial.name: result.label})
                done += 1
                self._task.progress.step(title, done, len(names))
