"""Run plants' witnesses or the project's tests, and log each result so that a run can resume."""

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from mutationlab.bugs import project_copy
from mutationlab.bugs.project_copy import Snapshot, Suite, snapshot, suite_of
from mutationlab.bugs.witness import (
    ProofTask,
    Witness,
    import_suspects,
    run_with,
    verdict_on,
    was_proven,
)
from mutationlab.edit import Site
from mutationlab.errors import MutationLabError
from mutationlab.languages import PYTHON
from mutationlab.options import PlantOptions, WitnessOptions
from mutationlab.project import visible
from mutationlab.project.files import Selection
from mutationlab.store.batches import Files, hashes
from mutationlab.store.key import SuiteLabel
from mutationlab.system import jsonl
from mutationlab.system.files import canonical, scratch_folder, sha256, write_atomic
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.process import ProcessResult
from mutationlab.system.sandbox import SandboxUnavailable
from mutationlab.system.words import Progress, count, redact, tail

PROOF_LOG = "proofs.jsonl"
BASELINE_SECONDS = 3600
SPARE_SECONDS = 5  # For a plant's tests, on top of three times what the untouched copy took.
# It still parses, so only loading it fails, and no `except` can swallow that.
# In other languages it is no valid code, which does as well.
_LOADED = 97
_BROKEN = b"import os\n\nos._exit(%d)\n" % _LOADED
_TESTS = "tests:"  # It opens the name of each result of `--verify` in the log.
Subject = TypeVar("Subject")
Task = TypeVar("Task")
Witnesses = Mapping[Site, Witness | None]


def project_for_witnesses(selection: Selection, sources: Collection[str]) -> Snapshot:
    """The code may import what is excluded, and nothing of these proofs leaves the machine."""
    whole = replace(selection, exclude=(), withheld=set())
    return snapshot(whole.root, sources, lambda path: not visible.may_show(path, selection=whole))


def holds_labels(log: Path) -> bool:
    return any(name.startswith(_TESTS) for name in _read_log(log))


def _read_log(log: Path) -> dict[str, str | None]:
    lines = jsonl.read(log) if log.exists() else ()
    return {name: result for _, line in lines for name, result in line.items()}


class Prover:
    """The log names each result by a hash of all that it depends on, so none goes stale."""

    def __init__(
        self,
        selection: Selection,
        options: WitnessOptions,
        log: Path,
        progress: Progress,
        executor: Executor | None = None,
    ) -> None:
        self._selection, self._options, self._log = selection, options, log
        self._progress, self._executor = progress, executor
        self._jobs = jobs_for(options.jobs, executor)

    def refute(
        self, project: Snapshot, witnesses: Mapping[Site, Witness | None]
    ) -> dict[Site, str]:
        """The plants that do not hold, each with the reason in one line."""
        code, options = project.code_digest(), self._options
        limits = [options.witness_timeout, list(map(str, options.sandbox_allow))]
        sites = {}
        for site, witness in witnesses.items():
            if witness or PYTHON.has(site.path):
                given = witness and [witness.command, hashes(witness.files)]
                sites[sha256(canonical([code, site.signature, given, limits]))] = site

        def task(site: Site) -> ProofTask:
            planted = site.plant(project.files[site.path])
            return ProofTask(project, site.path, planted, witnesses[site], options)

        try:
            cleared = self._cleared(project, [s for s in sites.values() if not witnesses[s]])
            sites = {name: site for name, site in sites.items() if site not in cleared}
            reasons = self._run("proving plants", sites, task, _try_proof)
        except SandboxUnavailable:
            if any(witnesses.values()):
                raise
            self._progress.note(
                f"there is no sandbox, so {count(len(sites), 'planted file')} "
                "compiled but did not get imported; --sandbox none would do that"
            )
            return {}
        return {site: reason for site, reason in reasons.items() if reason}

    def of_two_sides(self, sources: Collection[str]) -> Callable[[Witnesses, Witnesses], bool]:
        """A test of a mirrored pair: every witness fails on its own finished tree alone."""
        copy = cache(lambda: project_for_witnesses(self._selection, sources))

        def holds(*sides: Witnesses) -> bool:
            witnesses = {site: each for side in sides for site, each in side.items() if each}
            if not witnesses:
                return True
            project = copy()
            trees = [{s.path: s.plant(project.files[s.path]) for s in side} for side in sides]
            code = [project.code_digest(), list(map(hashes, trees))]
            runs = {
                sha256(canonical([code, at, each.command, hashes(each.files), site.path])): (
                    site,
                    at,
                )
                for site, each in witnesses.items()
                for at in (0, 1)
            }

            def task(run: tuple[Site, int]) -> tuple[ProofTask, Files]:
                site, at = run
                return ProofTask(project, site.path, b"", witnesses[site], self._options), trees[at]

            failed = self._run("proving a pair", runs, task, _try_tree)
            return all(bool(failed[site, at]) == (site in sides[at]) for site, at in failed)

        return holds

    def label(
        self, sources: Collection[str], sites: Iterator[Site], options: PlantOptions
    ) -> dict[Site, SuiteLabel]:
        """The first sites that `--keep` allows, each labelled by the tests of `--verify`."""
        if (first := next(sites, None)) is None:
            return {}
        sites = itertools.chain([first], sites)
        wanted, keep = options.most_plants, options.keep
        # The user's own tests may need private files, and no one else sees their copy.
        project = snapshot(self._selection.root, sources, self._selection.withholds)
        tests = suite_of(project, options.verify or "")
        kept: dict[Site, SuiteLabel] = {}
        tried: list[SuiteLabel] = []
        try:
            # Two at once, which also shows a suite that cannot run beside itself.
            slowest = self._run_untouched(
                tests,
                min(self._jobs, 2),
                "the tests fail on the untouched copy, which lacks .git and ignored folders",
            )
            while wanted is None or len(kept) < wanted:
                size = None if wanted is None else wanted - len(kept)
                if size and keep:  # Each wave ends with a run on untouched code, so none is small.
                    size = max(size, 4 * self._jobs)
                if not (wave := list(itertools.islice(sites, size))):
                    break
                labels = self._label_wave(tests, wave, timeout=3 * slowest + SPARE_SECONDS)
                tried += labels.values()
                kept |= {site: label for site, label in labels.items() if keep in (None, label)}
        finally:
            project_copy.release(tests.token)
        if set(tried) == {SuiteLabel.NOT_LOADED}:
            self._log.unlink()
            raise MutationLabError(
                "--verify: the tests pass even with each planted file broken, so they never load "
                "the scratch copy; they may import an installed copy, or skip these files"
            )
        if not kept:
            self._log.unlink()
            raise MutationLabError(
                f"--keep {keep}: none of {count(len(tried), 'plant')} is of that kind"
            )
        return dict(itertools.islice(kept.items(), wanted))

    def _label_wave(
        self, tests: Suite, sites: Sequence[Site], timeout: float
    ) -> dict[Site, SuiteLabel]:
        code = tests.code_digest()

        def name(*parts: object) -> str:
            return _TESTS + sha256(canonical([code, *parts]))

        def broken(path: str) -> _Trial:
            return _Trial(tests, {path: _BROKEN}, timeout)

        def planted(site: Site) -> _Trial:
            return _Trial(tests, {site.path: site.plant(tests.files[site.path])}, timeout)

        paths = {name(site.path): site.path for site in sites}
        if_broken = self._run("checking that the tests load each file", paths, broken, _try_tests)
        passed = (SuiteLabel.SURVIVED, SuiteLabel.FLAKY)
        loaded = {name(s.signature): s for s in sites if if_broken[s.path] not in passed}
        results = self._run("testing plants", loaded, planted, _try_tests)
        labels = {site: SuiteLabel(results.get(site) or SuiteLabel.NOT_LOADED) for site in sites}
        if {SuiteLabel.KILLED, SuiteLabel.TIMEOUT} & set(labels.values()):
            try:
                self._run_untouched(
                    tests, 1, "the tests now fail on the untouched copy too, so no kill counts"
                )
            except MutationLabError:
                self._log.unlink()
                raise
        if flaky := [site for site, label in labels.items() if label is SuiteLabel.FLAKY]:
            self._progress.note(
                f"the tests are flaky: {count(len(flaky), 'plant')} failed them only once, "
                "and count as survived"
            )
        return labels | dict.fromkeys(flaky, SuiteLabel.SURVIVED)

    def _run_untouched(self, tests: Suite, times: int, complaint: str) -> float:
        """The seconds that the slowest run took."""
        self._progress.note("running the tests on an untouched copy")
        trials = [_Trial(tests, {}, BASELINE_SECONDS) for _ in range(times)]
        runs = [done for _, done in run_all(_run_tests, trials, times, self._executor)]
        for done in runs:
            if done.code or done.timed_out or done.overflowed:
                advice = "; if they cannot run side by side, use --jobs 1" if times > 1 else ""
                said = tail(redact(done.out[-20_000:].decode(errors="replace")))
                raise MutationLabError(f"--verify: {complaint}{advice} (exit {done.code}: {said})")
        return max(done.seconds for done in runs)

    def _cleared(self, project: Snapshot, bare: Sequence[Site]) -> set[Site]:
        """Plants with no witness are imported together, one in each file, as copies are dear."""
        cleared: set[Site] = set()
        while bare and self._executor is None:
            group = {site.path: site for site in bare}
            planted = {path: site.plant(project.files[path]) for path, site in group.items()}
            suspects = import_suspects(project, planted, self._options)
            cleared.update(site for path, site in group.items() if path not in suspects)
            bare = [site for site in bare if group[site.path] is not site]
        return cleared

    def _run(
        self,
        title: str,
        subjects: Mapping[str, Subject],
        task_of: Callable[[Subject], Task],
        work: Callable[[Task], str | None],
    ) -> dict[Subject, str | None]:
        """Each subject's result: from the log by its name, or else worked out and logged."""
        with jsonl.Appender(self._log, private=True) as log:
            known = _read_log(self._log)
            waiting = [name for name in subjects if name not in known]
            tasks = ((name, task_of(subjects[name])) for name in waiting)
            results = run_all(partial(_unnamed, work), tasks, self._jobs, self._executor)
            logged = len(subjects) - len(waiting)
            self._progress.step(title, logged, len(subjects))
            with contextlib.closing(results):
                for done, ((name, _), result) in enumerate(results, logged + 1):
                    known[name] = result
                    log.append({name: result})
                    self._progress.step(title, done, len(subjects))
        return {subject: known[name] for name, subject in subjects.items()}


def _unnamed(work: Callable[[Task], str | None], named: tuple[str, Task]) -> str | None:
    return work(named[1])


def _try_tree(task: tuple[ProofTask, Files]) -> str | None:
    return run_with(*task).reason or None


def _try_proof(task: ProofTask) -> str | None:
    if was_proven(task):
        return None
    verdict = verdict_on(task)
    if not verdict.reason or not verdict.output:
        return verdict.reason or None
    with scratch_folder() as folder:  # Beside it, the file is private and outlasts the command.
        whole = folder.with_name(f"output-{sha256(verdict.output.encode())[:12]}.txt")
        write_atomic(whole, verdict.output + "\n")
    return f"{verdict.reason} (all output: {whole}): {tail(verdict.output, 200)}"


@dataclass(frozen=True)
class _Trial:
    tests: Suite
    changed: Files
    timeout: float
    unique: str = field(default_factory=lambda: uuid4().hex)  # Or Dask would answer from its cache.


def _run_tests(trial: _Trial) -> ProcessResult:
    return project_copy.run(trial.tests, trial.changed, trial.timeout)


def _try_tests(trial: _Trial) -> SuiteLabel:
    done = _run_tests(trial)
    if done.timed_out or done.overflowed:
        return SuiteLabel.TIMEOUT
    if done.code == 0:
        return SuiteLabel.SURVIVED
    return SuiteLabel.KILLED if done.code == _LOADED or _run_tests(trial).code else SuiteLabel.FLAKY
