"""Label each plant with what the project's own tests make of it."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from uuid import uuid4

from mutationlab.errors import MutationLabError
from mutationlab.origins.job import Job
from mutationlab.origins.sites import Site, apply
from mutationlab.planting import plan
from mutationlab.project.languages import is_code
from mutationlab.proving import scratch_copy
from mutationlab.proving.snapshot import Suite, snapshot
from mutationlab.store.batches import Files, hashes
from mutationlab.store.folder import FORMAT, check_format
from mutationlab.system import jsonlines
from mutationlab.system.files import canonical, sha256
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.redaction import redact
from mutationlab.system.words import count, tail

BASELINE_SECONDS = 3600
# It still parses, so only loading it fails, and no `except` can swallow that.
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
class _Result:
    label: str  # killed, survived, timeout, or flaky for a failure that did not come again.
    seconds: float
    output: str


def _try(trial: _Trial) -> _Result:
    done = scratch_copy.run(trial.tests, trial.changed, trial.timeout)
    label = (
        "timeout" if done.timed_out or done.overflowed else "killed" if done.code else "survived"
    )
    in_doubt = label == "killed" and trial.changed and done.code != _LOADED
    if in_doubt and not scratch_copy.run(trial.tests, trial.changed, trial.timeout).code:
        label = "flaky"
    said = tail(redact(done.out[-20_000:].decode(errors="replace")))
    return _Result(label, done.seconds, f"exit {done.code}: {said}")


def labelled(
    job: Job, sites: Iterator[Site], read: Callable[[str], bytes], paths: Sequence[str]
) -> Mapping[Site, str]:
    """The first sites that `--keep` allows, each with its label. `paths` are all the sources."""
    request = job.request
    tests = snapshot(job.root, request.verify or "", paths)
    kept: dict[Site, str] = {}
    tried: list[str] = []
    with jsonlines.Appender(plan.beside_key(request, "verify.jsonl"), private=True) as log:
        try:
            bench = _Bench(job, tests, log)
            while request.plants is None or len(kept) < request.plants:
                missing = request.plants and request.plants - len(kept)
                # Each wave ends with a run on untouched code, so small waves would be wasteful.
                size = max(missing, 4 * bench.jobs) if missing and request.keep else missing
                if not (wave := list(itertools.islice(sites, size))):
                    break
                labels = bench.label(wave, read)
                tried += labels.values()
                kept |= {
                    site: label for site, label in labels.items() if request.keep in (None, label)
                }
        finally:
            scratch_copy.release(tests.token)
        if set(tried) == {"not-loaded"}:
            log.clear()
            raise MutationLabError(
                "--verify: the tests pass even with each planted file broken, so they never load "
                "the scratch copy; they may import an installed copy, or skip these files"
            )
        if not kept:
            log.clear()
            raise MutationLabError(
                f"--keep {request.keep}: none of {count(len(tried), 'plant')} is of that kind"
            )
    return dict(itertools.islice(kept.items(), request.plants))


class _Bench:
    """Runs trials, and logs each result so that an interrupted run goes on where it was."""

    def __init__(self, job: Job, tests: Suite, log: jsonlines.Appender) -> None:
        self._job, self._tests, self._log = job, tests, log
        self.jobs = jobs_for(job.request.jobs, job.request.executor)
        # Results hold while the code and its tests are the same.
        code = {path: data for path, data in tests.files.items() if is_code(path)}
        self._header = {"format": FORMAT, "project": sha256(canonical(hashes(code)))}
        lines = [fields for _, fields in jsonlines.read(log.path)]
        if lines:
            check_format(log.path, lines[0])
        self._known: dict[str, str] = {}
        if lines[:1] == [self._header]:
            self._known = {name: label for fields in lines[1:] for name, label in fields.items()}
        else:
            log.clear()
        # Two at once, which also shows a suite that cannot run beside itself.
        slowest = self._untouched(
            min(self.jobs, 2),
            "the tests fail on the untouched copy, which lacks .git and ignored folders",
        )
        self._timeout = 3 * slowest + 5

    def label(self, sites: Sequence[Site], read: Callable[[str], bytes]) -> dict[Site, str]:
        rank = self._job.secret.rank
        files = {rank("loads", site.path): site.path for site in sites}
        self._run(
            "checking that the tests load each file", list(files), lambda n: {files[n]: _BROKEN}
        )
        loaded = {
            path for name, path in files.items() if self._known[name] not in ("survived", "flaky")
        }
        names = {rank("tests", s.path, s.line, s.after): s for s in sites if s.path in loaded}

        def planted(name: str) -> Files:
            return {names[name].path: apply(names[name], read(names[name].path))}

        self._run("testing plants", list(names), planted)
        found = {site: self._known[name] for name, site in names.items()}
        if {"killed", "timeout"} & set(found.values()):
            try:
                self._untouched(
                    1, "the tests now fail on the untouched copy too, so no kill counts"
                )
            except MutationLabError:
                self._log.clear()
                raise
        if flaky := list(found.values()).count("flaky"):
            self._job.progress.note(
                f"the tests are flaky: {count(flaky, 'plant')} failed them only once, "
                "and count as survived"
            )
        return {site: found.get(site, "not-loaded").replace("flaky", "survived") for site in sites}

    def _untouched(self, times: int, complaint: str) -> float:
        self._job.progress.note("running the tests on an untouched copy")
        trials = [_Trial("", self._tests, {}, BASELINE_SECONDS) for _ in range(times)]
        results = [result for _, result in run_all(_try, trials, times, self._job.request.executor)]
        for result in results:
            if result.label != "survived":
                advice = "; if they cannot run side by side, use --jobs 1" * (times > 1)
                raise MutationLabError(f"--verify: {complaint}{advice} ({result.output})")
        return max(result.seconds for result in results)

    def _run(self, label: str, names: list[str], changed: Callable[[str], Files]) -> None:
        waiting = [name for name in names if name not in self._known]
        trials = (_Trial(name, self._tests, changed(name), self._timeout) for name in waiting)
        done = len(names) - len(waiting)
        self._job.progress.step(label, done, len(names))
        with contextlib.closing(
            run_all(_try, trials, self.jobs, self._job.request.executor)
        ) as results:
            for trial, result in results:
                if not self._known:
                    self._log.append(self._header)
                self._known[trial.name] = result.label
                self._log.append({trial.name: result.label})
                done += 1
                self._job.progress.step(label, done, len(names))
