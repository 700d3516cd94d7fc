"""Prove one plant: its witness passes on the clean code, and fails on the planted code."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from uuid import uuid4

from mutationlab.bugs import project_copy
from mutationlab.bugs.project_copy import MEMORY_MB, NODE_PACKAGES, Snapshot
from mutationlab.languages import PYTHON
from mutationlab.options import WitnessOptions
from mutationlab.store.batches import Files
from mutationlab.system import process
from mutationlab.system.files import write_tree
from mutationlab.system.sandbox import Sandbox, SandboxUnavailable, allowed_paths
from mutationlab.system.words import redact

_OUTPUT_KEPT = 3000
_NOT_STARTED = (126, 127)  # What a shell says when it cannot run a command.
_IMPORT = "import importlib, sys\n\nsys.path[0] = {root!r}\nimportlib.import_module({module!r})\n"
_IMPORT_EACH = """\
import contextlib, importlib, sys

for number, (sys.path[0], module) in enumerate({modules!r}):
    verdict = "fails"
    with contextlib.suppress(BaseException):
        importlib.import_module(module)
        verdict = "loads"
    print("\\nmodule", number, verdict, file=sys.__stdout__, flush=True)
"""


@dataclass(frozen=True)
class Witness:
    command: str  # A shell line, in which {here} is a copy of the plant's folder.
    files: Files = field(repr=False)
    executable: frozenset[str] = frozenset()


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
class ProofFailure:
    """Why a claim does not hold."""

    reason: str
    output: str = ""


def open_witness_sandbox(options: WitnessOptions, root: Path) -> Sandbox:
    """Bubblewrap wherever it starts, since `--sandbox none` may be meant for the reviewers."""
    shown = (*allowed_paths(options.sandbox_allow), *filter(Path.is_dir, [root / NODE_PACKAGES]))
    bare = Sandbox("none", shown, memory_mb=MEMORY_MB, limits_reserved_memory=False)
    try:
        return replace(bare, kind="bwrap").with_tools([root]).probed()
    except SandboxUnavailable as error:
        if options.sandbox == "none":
            return bare
        raise SandboxUnavailable(
            f"a witness is code, and there is no sandbox to run it in ({error}); "
            "install bubblewrap, or for witnesses that you trust give --sandbox none"
        ) from None


def objection_to(claim: ProofTask) -> ProofFailure | None:
    """With no witness, only the import is checked."""
    sandbox = open_witness_sandbox(claim.options, Path(claim.project.root))
    if PYTHON.has(claim.path) and (objection := _to_the_import(claim, sandbox)):
        return objection
    return _to_the_witness(claim, claim.witness, sandbox) if claim.witness else None


def passes_with(claim: ProofTask, changed: Files) -> bool:
    """Whether its witness passes with these files in the project."""
    assert claim.witness
    sandbox = open_witness_sandbox(claim.options, Path(claim.project.root))
    return _passed(_run(claim, claim.witness, sandbox, changed))


def _to_the_import(claim: ProofTask, sandbox: Sandbox) -> ProofFailure | None:
    """Any witness would fail on a file that cannot be loaded."""
    root, module = _module_of(claim.path, claim.project.import_roots)
    script = _IMPORT.format(root=root, module=module).encode()
    importer = Witness("python {here}/load.py", {"load.py": script})
    planted = _run(claim, importer, sandbox, {claim.path: claim.planted})
    if _passed(planted) or not _passed(_run(claim, importer, sandbox, {})):
        return None
    return ProofFailure("the clean file imports, and the planted one does not", _output(planted))


def import_suspects(project: Snapshot, planted: Files, options: WitnessOptions) -> set[str]:
    """Those of the planted files that need an import of their own. One copy clears the others."""
    sandbox = open_witness_sandbox(options, Path(project.root))

    def unless(verdict: str, paths: Sequence[str], changed: Files) -> list[str]:
        script = _IMPORT_EACH.format(modules=[_module_of(p, project.import_roots) for p in paths])
        importer = Witness("python {here}/load.py", {"load.py": script.encode()})
        done = _run(ProofTask(project, "", b"", importer, options), importer, sandbox, changed)
        said = set(done.out.decode(errors="replace").splitlines())
        return [path for n, path in enumerate(paths) if f"module {n} {verdict}" not in said]

    failing = unless("loads", list(planted), planted)
    return set(failing and unless("fails", failing, {}))


def _module_of(path: str, import_roots: Sequence[str]) -> tuple[str, str]:
    file = PurePosixPath(path)
    root = max((each for each in import_roots if file.is_relative_to(each)), key=len, default=".")
    return root, ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _to_the_witness(claim: ProofTask, witness: Witness, sandbox: Sandbox) -> ProofFailure | None:
    """The sides take turns, so that a witness that fails from some moment on proves nothing."""
    slowest = 0.0
    for again in ("", " the second time"):
        clean = _run(claim, witness, sandbox, {})
        if not _passed(clean):
            return ProofFailure(
                f"its witness {_how(clean)} on the clean code{again}", _output(clean)
            )
        slowest = max(slowest, clean.seconds)
        planted = _run(claim, witness, sandbox, {claim.path: claim.planted})
        if _passed(planted):
            return ProofFailure(f"its witness passes on the planted code{again}", _output(planted))
        if planted.timed_out and 3 * slowest > claim.options.witness_timeout:
            return ProofFailure("its witness is too slow to tell a hang; raise --witness-timeout")
    padded = _run(claim, witness, sandbox, {claim.path: _padded(claim.project.files[claim.path])})
    if not _passed(padded):
        reason = f"its witness {_how(padded)} when the clean file only gains a blank line"
        return ProofFailure(reason, _output(padded))
    return None


def _padded(data: bytes) -> bytes:
    ending = b"\r\n" if b"\r\n" in data else b"\n"
    return data + ending if data.endswith(b"\n") else data + ending + ending


def _run(
    claim: ProofTask, witness: Witness, sandbox: Sandbox, changed: Files
) -> process.ProcessResult:
    project = claim.project
    with project_copy.fresh(project, changed) as copy:
        here = copy.with_name("here")
        here.mkdir()
        write_tree(here, witness.files)
        for name in witness.executable:
            (here / name).chmod(0o755)
        line = witness.command.replace("{here}", _quoted(str(here)))
        if re.match(r"python3?\s", line) and not shutil.which(line.split()[0], path=sandbox.path):
            line = f"{_quoted(sys.executable)} {line.split(maxsplit=1)[1]}"
        variables = {"PYTHONPATH": project.python_path(copy), "PYTHONUTF8": "1"}
        done = sandbox.run_line(line, copy, claim.options.witness_timeout, **variables)
    # Without the scratch folder's name, the same failure always reads the same.
    return replace(done, out=done.out.replace(os.fsencode(copy.parent) + os.sep.encode(), b""))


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
    return redact(done.out[-10 * _OUTPUT_KEPT :].decode(errors="replace"))[-_OUTPUT_KEPT:].strip()
