"""What a witness finds in its sandbox: the project's packages, its toolchain and their caches."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mutationlab.bugs.project_copy import BUILD_CACHE, MEMORY_MB, Snapshot
from mutationlab.options import WitnessOptions
from mutationlab.system.files import realpath
from mutationlab.system.sandbox import Sandbox, SandboxUnavailable, allowed_paths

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
TRIALS = {  # By language: the file at a package's top, and a line that passes if its code can run.
    "Go": ("go.mod", "go build ./..."),
    "Rust": ("Cargo.toml", "cargo build"),
    "Java": ("pom.xml", "mvn -o -B -q compile"),
    "JavaScript": ("package.json", _HAS_PACKAGES),
    "TypeScript": ("package.json", _HAS_PACKAGES),
}


def open_witness_sandbox(options: WitnessOptions, project: Snapshot) -> Sandbox:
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


def variables_for(project: Snapshot, copy: Path, sandbox: Sandbox) -> dict[str, str]:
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
