"""Prove one plant: its witness passes on the clean code, and fails on the planted code."""

import contextlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from uuid import uuid4

from mutationlab import __version__
from mutationlab.bugs import project_copy
from mutationlab.bugs.environment import TRIALS, open_witness_sandbox, variables_for
from mutationlab.bugs.project_copy import Snapshot
from mutationlab.errors import MutationLabError
from mutationlab.languages import PYTHON, language_of
from mutationlab.options import WitnessOptions
from mutationlab.project.files import FACTS_FILE, PATCH_FILE
from mutationlab.store.batches import Files, hashes
from mutationlab.system import process
from mutationlab.system.files import canonical, has, realpath, sha256, write_tree
from mutationlab.system.words import redact, tail

_Run = Callable[..., process.ProcessResult]
_BUILD_SECONDS = 900
_NOT_STARTED = (126, 127)  # What a shell says when it cannot run a command.
_IMPORT = "import importlib, sys\n\nsys.path[0] = {root!r}\nimportlib.import_module({module!r})\n"
_IMPORT_EACH = """\
import importlib, sys

for number, (sys.path[0], module) in enumerate({modules!r}):
    try:
        importlib.import_module(module)
        verdict = "loads"
    except ModuleNotFoundError as error:
        verdict = "lacks " + str(error.name)
    except BaseException:
        verdict = "fails"
    print("\\nmodule", number, verdict, file=sys.__stdout__, flush=True)
"""


@dataclass(frozen=True)
class Witness:
    command: str  # A shell line, in which {here} is a copy of the plant's folder.
    files: Files = field(repr=False)
    executable: frozenset[str] = frozenset()
    check: str = ""  # Another such line, which must pass on the clean and on the planted code.


@dataclass(frozen=True)
class ProofTask:
    """That an edit breaks the project. It needs no disk, so it can travel to a worker."""

    project: Snapshot
    path: str
    planted: bytes = field(repr=False)
    witness: Witness | None
    options: WitnessOptions
    unique: str = field(default_factory=lambda: uuid4().hex)  # Or Dask would answer from its cache.


@dataclass(frozen=True)
class Verdict:
    reason: str  # Why the plant does not hold. It is empty if it does.
    output: str = ""  # Of the run that decided: for a plant that holds, its witness as it failed.


def verdict_on(claim: ProofTask) -> Verdict:
    """With no witness, only the import is checked. Threads may call this side by side."""
    with _runner(claim.project, claim.options) as run:
        if PYTHON.has(claim.path) and (objection := _to_the_import(claim, run)):
            return objection
        verdict = _to_the_witness(claim, claim.witness, run) if claim.witness else Verdict("")
    # A refusal is not kept, since installing a package may cure it.
    if not verdict.reason and (mark := _mark_of(claim)):
        with contextlib.suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
    return verdict


def was_proven(claim: ProofTask) -> bool:
    mark = _mark_of(claim)
    return bool(mark and os.path.exists(mark))


def _mark_of(claim: ProofTask) -> Path | None:
    """The empty file that records this proof. None in the checkout, where a commit could put it."""
    cache = realpath(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    witness, root = claim.witness, Path(claim.project.root)
    tops = (top for top in root.parents if has(top, ".git") and top != Path.home())
    if not witness or any(map(cache.is_relative_to, (root, *tops))):
        return None
    scripts = {n: data for n, data in witness.files.items() if n not in (FACTS_FILE, PATCH_FILE)}
    lines = [witness.command, witness.check, hashes(scripts), sorted(witness.executable)]
    plant = [__version__, claim.project.digest, claim.path, sha256(claim.planted), lines]
    name = sha256(canonical([plant, claim.options.witness_timeout]))
    return cache / "mutationlab/proofs" / name


def runnable(project: Snapshot, sources: Collection[str], options: WitnessOptions) -> list[str]:
    """Those of the sources whose code can run here. If none can, the error says why."""
    paths = [path for path in sorted(sources) if project.files[path].strip()]
    python = list(filter(PYTHON.has, paths))
    said, output = _import_each(project, python, {}, options) if python else ({}, "")
    stuck = {path: output for path in python if said.get(path) == "lacks"}
    trials = {path: line for path in paths if (line := _trial_line(project, path))}
    with _runner(project, options) as run:
        for line in dict.fromkeys(trials.values()):
            if not _passed(done := run(Witness(line, {}), {}, _BUILD_SECONDS)):
                stuck |= {path: _output(done) for path in trials if trials[path] == line}
    if stuck and len(stuck) == len(paths):
        raise MutationLabError(
            f"the project's code cannot run here ({tail(stuck[paths[0]], 400)}); "
            "install what it needs, or show that to witnesses with --sandbox-allow"
        )
    return [path for path in paths if path not in stuck]


def _trial_line(project: Snapshot, path: str) -> str | None:
    language = language_of(path)
    manifest, line = TRIALS.get(language.name if language else "", ("", ""))
    homes = [p for p in PurePosixPath(path).parents if str(p / manifest) in project.files]
    if not homes or not line:
        return None
    home = homes[-1 if manifest == "pom.xml" else 0]  # Maven finds sibling modules from the top.
    return f"cd {_quoted(str(home))} && {line}"


def run_with(claim: ProofTask, changed: Files) -> Verdict:
    """One run of its witness, with these files in the project. The reason is empty if it passes."""
    assert claim.witness
    with _runner(claim.project, claim.options) as run:
        done = run(claim.witness, changed)
    return Verdict("" if _passed(done) else _how(done), _output(done))


def _to_the_import(claim: ProofTask, run: _Run) -> Verdict | None:
    """Any witness would fail on a file that cannot be loaded."""
    root, module = _module_of(claim.path, claim.project.import_roots)
    script = _IMPORT.format(root=root, module=module).encode()
    importer = Witness("python {here}/load.py", {"load.py": script})
    planted = run(importer, {claim.path: claim.planted})
    if _passed(planted) or not _passed(run(importer, {})):
        return None
    return Verdict("the clean file imports, and the planted one does not", _output(planted))


def import_suspects(project: Snapshot, planted: Files, options: WitnessOptions) -> set[str]:
    """Those of the planted files that need an import of their own. One copy clears the others."""
    said, _ = _import_each(project, list(planted), planted, options)
    failing = [path for path in planted if said.get(path) != "loads"]
    said, _ = _import_each(project, failing, {}, options) if failing else ({}, "")
    return {path for path in failing if said.get(path, "loads") == "loads"}


def _import_each(
    project: Snapshot, paths: Sequence[str], changed: Files, options: WitnessOptions
) -> tuple[dict[str, str], str]:
    """What became of each file that was reached, and the output."""
    script = _IMPORT_EACH.format(modules=[_module_of(p, project.import_roots) for p in paths])
    importer = Witness("python {here}/load.py", {"load.py": script.encode()})
    with _runner(project, options) as run:
        output = _output(run(importer, changed))
    said = re.findall(r"(?m)^module (\d+) (\w+)", output)
    return {paths[int(number)]: verdict for number, verdict in said}, output


def _module_of(path: str, import_roots: Sequence[str]) -> tuple[str, str]:
    file = PurePosixPath(path)
    root = max((each for each in import_roots if file.is_relative_to(each)), key=len, default=".")
    return root, ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _to_the_witness(claim: ProofTask, witness: Witness, run: _Run) -> Verdict:
    """The sides take turns, so that a witness that fails from some moment on proves nothing."""
    check = replace(witness, command=witness.check)
    sides = {"clean": {}, "planted": {claim.path: claim.planted}} if witness.check else {}
    for side, changed in sides.items():
        if not _passed(done := run(check, changed)):
            return Verdict(f"its check {_how(done)} on the {side} code", _output(done))
    limit = claim.options.witness_timeout
    for again in ("", " the second time"):
        clean = run(witness, {})
        if not _passed(clean):
            return Verdict(f"its witness {_how(clean)} on the clean code{again}", _output(clean))
        planted = run(witness, {claim.path: claim.planted}, limit)
        if _passed(planted):
            return Verdict(f"its witness passes on the planted code{again}", _output(planted))
        if again and planted.timed_out and 3 * clean.seconds > limit:
            return Verdict("its witness is too slow to tell a hang; raise --witness-timeout")
    padded = run(witness, {claim.path: _padded(claim.project.files[claim.path])})
    if not _passed(padded):
        reason = f"its witness {_how(padded)} when the clean file only gains a blank line"
        return Verdict(reason, _output(padded))
    return Verdict("", _output(planted))


def _padded(data: bytes) -> bytes:
    ending = b"\r\n" if b"\r\n" in data else b"\n"
    return data + ending if data.endswith(b"\n") else data + ending + ending


@contextlib.contextmanager
def _runner(project: Snapshot, options: WitnessOptions) -> Iterator[_Run]:
    """All its runs share one copy, so that no side of a proof meets a colder build cache."""
    sandbox = open_witness_sandbox(options, project)
    # An empty cache makes Go and Rust build every dependency first.
    builds = any(path.endswith(("go.mod", "Cargo.toml")) for path in project.files)
    usual = options.witness_timeout * (5 if builds else 1)

    def run(witness: Witness, changed: Files, timeout: float = usual) -> process.ProcessResult:
        copy = held.prepare(changed)
        here = copy.with_name("here")
        here.mkdir()
        write_tree(here, witness.files)
        for name in witness.executable:
            (here / name).chmod(0o755)
        line = witness.command.replace("{here}", _quoted(str(here)))
        env = variables_for(project, copy, sandbox)
        if re.match(r"python3?\s", line) and not shutil.which(line.split()[0], path=env["PATH"]):
            line = f"{_quoted(sys.executable)} {line.split(maxsplit=1)[1]}"
        done = sandbox.run_line(line, copy, timeout, **env)
        # Without the scratch folder's name, the same failure always reads the same.
        return replace(done, out=done.out.replace(os.fsencode(copy.parent) + os.sep.encode(), b""))

    with project_copy.borrowed(project) as held:
        yield run


def _quoted(path: str) -> str:
    if sys.platform == "win32":
        return f'"{path}"' if " " in path else path
    return shlex.quote(path)


def _passed(done: process.ProcessResult) -> bool:
    return done.code == 0 and not done.timed_out and not done.overflowed


def _how(done: process.ProcessResult) -> str:
    if done.timed_out:
        return "runs past --witness-timeout"
    if done.overflowed:
        return "prints without end"
    return "cannot start" if done.code in _NOT_STARTED else "fails"


def _output(done: process.ProcessResult) -> str:
    out = done.out[-3000:] if done.overflowed else done.out
    return redact(out.decode(errors="replace")).strip()
