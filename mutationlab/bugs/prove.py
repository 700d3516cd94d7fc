"""Run plants' witnesses or the project's tests, and log each result so that a run can resume."""

import contextlib
import itertools
import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from mutationlab.bugs import project_copy
from mutationlab.bugs.project_copy import Snapshot, Suite, snapshot, suite_of
from mutationlab.bugs.witness import Witness, failure_of, import_suspects, mark_of_proof, verdict_on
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
Work = Callable[[], Any]  # It needs no disk, so it can travel to a worker.
Witnesses = Mapping[Site, Witness | None]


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

    def copy_for_witnesses(self, sources: Collection[str]) -> Snapshot:
        """The code may import what is excluded, and nothing of these proofs leaves the machine."""
        whole = replace(self._selection, exclude=(), withheld=set())
        return snapshot(whole.root, sources, lambda p: not visible.may_show(p, selection=whole))

    def refute(self, project: Snapshot, witnesses: Witnesses) -> dict[Site, str]:
        """The plants that do not hold, each with the reason in one line."""
        options = self._options
        basis = [project.code_digest, options.witness_timeout, *map(str, options.sandbox_allow)]
        sites = {site: each for site, each in witnesses.items() if each or PYTHON.has(site.path)}
        try:
            cleared = self._cleared(project, [site for site in sites if not sites[site]])
            proofs = {
                site: (
                    _name(basis, site.signature, witness and witness.identity),
                    partial(_try_proof, project, site, witness, options),
                )
                for site, witness in sites.items()
                if site not in cleared
            }
            reasons = self._run("proving plants", proofs)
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
        copy = cache(lambda: self.copy_for_witnesses(sources))

        def holds(*sides: Witnesses) -> bool:
            witnesses = {site: each for side in sides for site, each in side.items() if each}
            if not witnesses:
                return True
            project = copy()
            trees = [{s.path: s.plant(project.files[s.path]) for s in side} for side in sides]
            runs = {
                (site, at): (
                    _name(project.code_digest, hashes(tree), witness.identity),
                    partial(_try_tree, project, tree, witness, self._options),
                )
                for site, witness in witnesses.items()
                for at, tree in enumerate(trees)
            }
            failed = self._run("proving a pair", runs)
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
        def trial(path: str, site: Site | None = None) -> tuple[str, Work]:
            name = _TESTS + _name(tests.code_digest, path, site and site.signature)
            return name, partial(_try_tests, tests, path, site, timeout)

        broken = {site.path: trial(site.path) for site in sites}
        if_broken = self._run("checking that the tests load each file", broken)
        passed = (SuiteLabel.SURVIVED, SuiteLabel.FLAKY)
        loaded = [site for site in sites if if_broken[site.path] not in passed]
        results = self._run("testing plants", {site: trial(site.path, site) for site in loaded})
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
        work = partial(project_copy.run, tests, {}, BASELINE_SECONDS)
        runs: list[ProcessResult] = [done for _, done in self._side_by_side([("", work)] * times)]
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

    def _run(self, title: str, tasks: Mapping[Subject, tuple[str, Work]]) -> dict[Subject, Any]:
        """Each subject's result: from the log by its name, or else worked out and logged."""
        with jsonl.Appender(self._log, private=True) as log:
            known = _read_log(self._log)
            waiting = {name: work for name, work in tasks.values() if name not in known}
            logged = len(tasks) - len(waiting)
            self._progress.step(title, logged, len(tasks))
            with contextlib.closing(self._side_by_side(waiting.items())) as results:
                for done, ((name, *_), result) in enumerate(results, logged + 1):
                    known[name] = result
                    log.append({name: result})
                    self._progress.step(title, done, len(tasks))
        return {subject: known[name] for subject, (name, _) in tasks.items()}

    def _side_by_side(self, named: Iterable[tuple[str, Work]]) -> Generator[Any, None, None]:
        """Each task is made unique, or Dask would answer from its cache."""
        tasks = ((name, work, uuid4().hex) for name, work in named)
        return run_all(_carry_out, tasks, self._jobs, self._executor)


def _carry_out(task: tuple[str, Work, str]) -> Any:
    return task[1]()


def _name(*basis: object) -> str:
    return sha256(canonical(basis))


def _try_tree(project: Snapshot, tree: Files, witness: Witness, options: WitnessOptions) -> str:
    return failure_of(project, tree, witness, options).reason


def _try_proof(
    project: Snapshot, site: Site, witness: Witness | None, options: WitnessOptions
) -> str | None:
    mark = witness and mark_of_proof(project, site, witness, options)
    if mark and os.path.exists(mark):
        return None
    verdict = verdict_on(project, site, witness, options)
    if not verdict.reason or not verdict.output:
        return verdict.reason or None
    with scratch_folder() as folder:  # Beside it, the file is private and outlasts the command.
        whole = folder.with_name(f"output-{sha256(verdict.output.encode())[:12]}.txt")
        write_atomic(whole, verdict.output + "\n")
    return f"{verdict.reason} (all output: {whole}): {tail(verdict.output, 200)}"


def _try_tests(tests: Suite, path: str, site: Site | None, timeout: float) -> SuiteLabel:
    changed = {path: site.plant(tests.files[path]) if site else _BROKEN}
    done = project_copy.run(tests, changed, timeout)
    if done.timed_out or done.overflowed:
        return SuiteLabel.TIMEOUT
    if done.code == 0:
        return SuiteLabel.SURVIVED
    is_steady = done.code == _LOADED or project_copy.run(tests, changed, timeout).code
    return SuiteLabel.KILLED if is_steady else SuiteLabel.FLAKY
