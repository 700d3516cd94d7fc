"""Prove one plant: its witness passes on the clean code, and fails on the planted code."""

import contextlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath

from mutationlab import __version__
from mutationlab.bugs.project_copy import BUILD_CACHE, MEMORY_MB, Copy, Snapshot, borrowed
from mutationlab.edit import Site
from mutationlab.errors import MutationLabError
from mutationlab.languages import PYTHON, language_of
from mutationlab.options import WitnessOptions
from mutationlab.project.files import FACTS_FILE, PATCH_FILE
from mutationlab.store.batches import Files, hashes
from mutationlab.system import process
from mutationlab.system.files import canonical, has, realpath, sha256, write_tree
from mutationlab.system.sandbox import Sandbox, SandboxUnavailable, allowed_paths
from mutationlab.system.words import redact, tail

_Run = Callable[..., process.ProcessResult]
_BUILD_SECONDS = 900
_NOT_STARTED = (126, 127)  # What a shell says when it cannot run a command.
# What each needs of its installation. Never all, since credentials lie there too, as in ~/.cargo.
_TOOLS = {
    "node": ("lib",),
    "go": ("lib", "src", "pkg", "go.env", "VERSION"),
    "cargo": ("lib",),
    "java": ("lib", "conf"),
    "mvn": ("lib", "boot", "conf/logging"),
}
_HAS_PACKAGES = (
    "node -e \"for (const name in require('./package.json').dependencies)"
    " if (!module.paths.some(top => fs.existsSync(top + '/' + name))) throw 'it lacks ' + name\""
)
_TRIALS = {  # By language: the file at a package's top, and a line that passes if its code can run.
    "Go": ("go.mod", "go build ./..."),
    "Rust": ("Cargo.toml", "cargo build"),
    "Java": ("pom.xml", "mvn -o -B -q compile"),
    "JavaScript": ("package.json", _HAS_PACKAGES),
    "TypeScript": ("package.json", _HAS_PACKAGES),
}
_IMPORT_EACH = """\
import importlib, sys

for number, (sys.path[0], module) in enumerate({modules!r}):
    try:
        importlib.import_module(module)
        verdict = "loads"
    except ModuleNotFoundError as error:
        verdict = "lacks " + str(error.name)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        verdict = "fails"
    print("\\nmodule", number, verdict, file=sys.__stdout__, flush=True)
"""


@dataclass(frozen=True)
class Witness:
    command: str  # A shell line, in which {here} is a copy of the plant's folder.
    files: Files = field(repr=False)
    executable: frozenset[str] = frozenset()
    check: str = ""  # Another such line, which must pass on the clean and on the planted code.

    @property
    def identity(self) -> list[object]:
        scripts = {n: data for n, data in self.files.items() if n not in (FACTS_FILE, PATCH_FILE)}
        return [self.command, self.check, hashes(scripts), sorted(self.executable)]


@dataclass(frozen=True)
class Verdict:
    reason: str  # Why the plant does not hold. It is empty if it does.
    output: str = ""  # Of the run that decided: for a plant that holds, its witness as it failed.


def verdict_on(
    project: Snapshot, site: Site, witness: Witness | None, options: WitnessOptions
) -> Verdict:
    """With no witness, only the import is checked. Threads may call this side by side."""
    with borrowed(project) as copy:
        prove = partial(_try_plant, _runner(copy, options, quickly=True), project, site, witness)
        verdict = prove(options.witness_timeout)
        if copy.has_strayed():  # What one run left may have decided another.
            verdict = prove(options.witness_timeout)
    # A refusal is not kept, since installing a package may cure it.
    if witness and not verdict.reason and (mark := mark_of_proof(project, site, witness, options)):
        with contextlib.suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
    return verdict


def mark_of_proof(
    project: Snapshot, site: Site, witness: Witness, options: WitnessOptions
) -> Path | None:
    """The empty file that records this proof. None in the checkout, where a commit could put it."""
    cache = realpath(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(project.root)
    tops = (top for top in root.parents if has(top, ".git") and top != Path.home())
    if any(map(cache.is_relative_to, (root, *tops))):
        return None
    planted = sha256(site.plant(project.files[site.path]))
    proof = [__version__, project.digest, site.path, planted, witness.identity]
    return cache / "mutationlab/proofs" / sha256(canonical([proof, options.witness_timeout]))


def runnable(project: Snapshot, sources: Collection[str], options: WitnessOptions) -> list[str]:
    """Those of the sources whose code can run here. If none can, the error says why."""
    paths = [path for path in sorted(sources) if project.files[path].strip()]
    python = list(filter(PYTHON.has, paths))
    trials = {path: line for path in paths if (line := _trial_line(project, path))}
    with borrowed(project) as copy:
        run = _runner(copy, options)
        said, output = _import_each(run, project, python, {})
        stuck = {path: output for path in python if said.get(path) == "lacks"}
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
    manifest, line = _TRIALS.get(language.name if language else "", ("", ""))
    homes = [p for p in PurePosixPath(path).parents if str(p / manifest) in project.files]
    if not homes or not line:
        return None
    home = homes[-1 if manifest == "pom.xml" else 0]  # Maven finds sibling modules from the top.
    return f"cd {_quoted(str(home))} && {line}"


def failure_of(
    project: Snapshot, changed: Files, witness: Witness, options: WitnessOptions
) -> Verdict:
    """One run, with these files in the project. The reason is empty if it passes."""
    with borrowed(project) as copy:
        done = _runner(copy, options)(witness, changed)
    return Verdict("" if _passed(done) else _how(done), _output(done))


def import_suspects(project: Snapshot, planted: Files, options: WitnessOptions) -> set[str]:
    """Those of the planted files that need an import of their own. One run clears the others."""
    with borrowed(project) as copy:
        run = _runner(copy, options)
        said, _ = _import_each(run, project, planted, planted)
        failing = [path for path in planted if said.get(path) != "loads"]
        said, _ = _import_each(run, project, failing, {})
    return {path for path in failing if said.get(path, "loads") == "loads"}


def _import_each(
    run: _Run, project: Snapshot, paths: Collection[str], changed: Files
) -> tuple[dict[str, str], str]:
    """What became of each file that was reached, and the output."""
    if not paths:
        return {}, ""
    script = _IMPORT_EACH.format(modules=[_module_of(p, project.import_roots) for p in paths])
    output = _output(run(Witness("python {here}/load.py", {"load.py": script.encode()}), changed))
    said = dict(re.findall(r"(?m)^module (\d+) (\w+)", output))
    return {path: said[str(n)] for n, path in enumerate(paths) if str(n) in said}, output


def _module_of(path: str, import_roots: Sequence[str]) -> tuple[str, str]:
    file = PurePosixPath(path)
    root = max((each for each in import_roots if file.is_relative_to(each)), key=len, default=".")
    return root, ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _try_plant(
    run: _Run, project: Snapshot, site: Site, witness: Witness | None, limit: float
) -> Verdict:
    """The sides take turns, so that a witness that fails from some moment on proves nothing."""
    data = project.files[site.path]
    planted, loads = {site.path: site.plant(data)}, {site.path: "loads"}
    if PYTHON.has(site.path):  # Any witness would fail on a file that cannot be loaded.
        said, output = _import_each(run, project, planted, planted)
        if said != loads and _import_each(run, project, planted, {})[0] == loads:
            return Verdict("the clean file imports, and the planted one does not", output)
    if not witness:
        return Verdict("")
    for side, changed in (("clean", {}), ("planted", planted)) if witness.check else ():
        if not _passed(done := run(replace(witness, command=witness.check), changed)):
            return Verdict(f"its check {_how(done)} on the {side} code", _output(done))
    for again in ("", " the second time"):
        if not _passed(clean := run(witness, {})):
            return Verdict(f"its witness {_how(clean)} on the clean code{again}", _output(clean))
        if _passed(broken := run(witness, planted, limit)):
            return Verdict(f"its witness passes on the planted code{again}", _output(broken))
        if again and broken.timed_out and 3 * clean.seconds > limit:
            return Verdict("its witness is too slow to tell a hang; raise --witness-timeout")
    if not _passed(done := run(witness, {site.path: _padded(data)})):
        reason = f"its witness {_how(done)} when the clean file only gains a blank line"
        return Verdict(reason, _output(done))
    return Verdict("", _output(broken))


def _padded(data: bytes) -> bytes:
    ending = b"\r\n" if b"\r\n" in data else b"\n"
    return data + ending if data.endswith(b"\n") else data + ending + ending


def _runner(held: Copy, options: WitnessOptions, quickly: bool = False) -> _Run:
    """All its runs share one copy, so that no side of a proof meets a colder build cache."""
    project = held.project
    sandbox = held.sandbox = held.sandbox or _open_sandbox(options, project)
    env = _variables(project, held.folder, sandbox)
    # An empty cache makes Go and Rust build every dependency first.
    builds = any(path.endswith(("go.mod", "Cargo.toml")) for path in project.files)
    usual = options.witness_timeout * (5 if builds else 1)

    def run(witness: Witness, changed: Files, timeout: float = usual) -> process.ProcessResult:
        copy = held.prepare(changed, quickly)
        here = copy.with_name("here")
        here.mkdir()
        write_tree(here, witness.files)
        for name in witness.executable:
            (here / name).chmod(0o755)
        line = witness.command.replace("{here}", _quoted(str(here)))
        if re.match(r"python3?\s", line) and not shutil.which(line.split()[0], path=env["PATH"]):
            line = f"{_quoted(sys.executable)} {line.split(maxsplit=1)[1]}"
        done = sandbox.run_line(line, copy, timeout, **env)
        # Without the scratch folder's name, the same failure always reads the same.
        return replace(done, out=done.out.replace(os.fsencode(copy.parent) + os.sep.encode(), b""))

    return run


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


# What a witness finds in its sandbox: the project's packages, its toolchain and their caches.


def _open_sandbox(options: WitnessOptions, project: Snapshot) -> Sandbox:
    """Bubblewrap wherever it starts, since `--sandbox none` may be meant for the reviewers."""
    packages = list(map(Path, project.packages))
    tools = (place for place in _toolchains() if not Path.home().is_relative_to(place))
    shown = (*allowed_paths(options.sandbox_allow), *packages, *tools)
    secrets = [file for folder in packages for file in folder.glob(".env*")]
    bare = Sandbox("none", shown, memory_mb=MEMORY_MB, limits_reserved_memory=False)
    try:
        python = [project.python] if project.python else []
        strict = replace(bare, kind="bwrap")
        return strict.with_tools([Path(project.root)], secrets, python).probed()
    except SandboxUnavailable as error:
        if options.sandbox == "none":
            return bare
        raise SandboxUnavailable(
            f"a witness is code, and there is no sandbox to run it in ({error}); "
            "install bubblewrap, or for witnesses that you trust give --sandbox none"
        ) from None


def _homes() -> dict[str, Path]:
    go = os.environ.get("GOPATH", "").split(os.pathsep)[0] or "~/go"
    usual = {"CARGO_HOME": "~/.cargo", "RUSTUP_HOME": "~/.rustup", "GOMODCACHE": f"{go}/pkg/mod"}
    return {name: Path(os.environ.get(name) or usual[name]).expanduser() for name in usual}


def _toolchains() -> Iterator[Path]:
    for name, parts in _TOOLS.items():
        if program := shutil.which(name):
            real = realpath(program).parent
            yield from (Path(program).absolute().parent, real, *(real.parent / p for p in parts))
    cargo, *others = _homes().values()
    yield from (*others, cargo / "registry", cargo / "git", Path.home() / ".m2/repository")
    # It may name the mirror under which the crates are filed.
    settings = cargo / "config.toml"
    if os.path.isfile(settings) and not re.search(
        rb"(?i)token|secret|key|@", settings.read_bytes()
    ):
        yield settings


def _variables(project: Snapshot, copy: Path, sandbox: Sandbox) -> dict[str, str]:
    """Package managers are told that there is no network, or they would wait for it."""
    bins = sorted((name for name in project.folders if name.endswith("/.bin")), key=len)
    first = [os.path.dirname(project.python)] if project.python else []
    first += (os.path.normpath(copy / name) for name in bins)
    return {name: str(place) for name, place in _homes().items()} | {
        "PATH": os.pathsep.join([*first, sandbox.path]),
        "PYTHONPATH": project.python_path(copy),
        "PYTHONUTF8": "1",
        "npm_config_offline": "true",
        "CARGO_NET_OFFLINE": "true",
        "GOPROXY": "off",
        "GOFLAGS": "-count=1",  # Or a test that passed would not run again.
        "GOCACHE": str(copy.with_name(BUILD_CACHE)),
        # Without its settings, Maven would disown what it once fetched through a mirror.
        "MAVEN_OPTS": "-Daether.enhancedLocalRepository.trackingFilename=none -Djansi.strip=true",
    }
