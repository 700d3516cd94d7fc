"""Run a program so that it sees only what it may: in bubblewrap, or in Docker."""

import contextvars
import os
import secrets
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.system import process
from mutationlab.system.files import native, realpath, scratch_folder
from mutationlab.system.words import tail

SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
_TOOL_FOLDERS = ("bin", "sbin", "shims", ".bin")
_INSTALLATION = ("pyvenv.cfg", "conda-meta", "lib/python3*/os.py", "shims", ".bin", "Cellar")


@dataclass(frozen=True)
class Sandbox:
    """`visible` is shown read-only beside the system. `hidden` is blanked wherever it shows."""

    visible: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    network: bool = False

    def wrap(self, argv: Sequence[str], writable: Path, cwd: Path | None = None) -> list[str]:
        words = [process.find_program("bwrap", "the sandbox")]
        words += ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
        words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        shown = [Path(name) for name in SYSTEM] + list(self.visible)
        if self.network:
            words.append("--share-net")
            shown.append(Path("/etc/resolv.conf").resolve())  # Often a link into /run.
        if len(Path.home().parts) > 1:
            words += ["--dir", str(Path.home())]
        # A link inside a folder that is shown is there already, and nothing can be mounted on it.
        shown = [p for p in shown if not (os.path.islink(p) and set(p.parents) & set(shown))]
        mounts = [(path, ["--ro-bind", str(path), str(path)]) for path in shown if path.exists()]
        for secret in self.hidden:
            for place in _appearances(secret, shown):
                blank = ["--tmpfs"] if secret.is_dir() else ["--ro-bind", os.devnull]
                mounts.append((place, [*blank, str(place)]))
        mounts.append((writable, ["--bind", str(writable), str(writable)]))
        # Parents first, so that the most exact rule for a path wins.
        for _, mount in sorted(mounts, key=lambda mount: len(mount[0].parts)):
            words += mount
        return [*words, "--chdir", str(cwd or writable), "--", *argv]

    def probe(self, folder: Path) -> None:
        """Raise unless the sandbox really starts here."""
        done = process.run(self.wrap(["/bin/sh", "-c", ":"], folder), timeout=30)
        if done.code:
            reason = tail(done.err.decode(errors="replace"))
            raise MutationLabError(f"the sandbox cannot start, so nothing was run: {reason}")


def _appearances(secret: Path, shown: Iterable[Path]) -> set[Path]:
    """Every path under which a mount would show the secret, as /lib and /usr/lib both may."""
    real = secret.resolve()
    if not real.exists():
        return set()
    targets = ((path, path.resolve()) for path in shown)
    return {path / real.relative_to(to) for path, to in targets if real.is_relative_to(to)}


def toolchains(programs: Iterable[str], private: Callable[[Path], bool]) -> tuple[Path, ...]:
    """The installations behind PATH and behind these programs, outside the system's folders.

    A folder for which `private` is true is never shown whole, and nor is the home folder.
    """

    def allowed(folder: Path) -> bool:
        shared = folder in (Path("/tmp"), Path("/var"), Path("/var/tmp"))
        return not (shared or Path.home().is_relative_to(folder) or private(folder))

    folders = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    found: set[Path] = set()
    for program in map(Path, programs):
        folders += [
            p.parent for p in (program, program.resolve()) if p.parent.name in _TOOL_FOLDERS
        ]
        folders += _interpreter_folders(program)
    seen: set[Path] = set()
    for folder in folders:
        if folder in seen or not os.path.isdir(folder):
            continue
        seen.add(folder)
        prefix = folder.parent if folder.name in _TOOL_FOLDERS else folder
        # Any other parent of a bin folder, such as ~/.local, also holds the user's own files.
        whole = allowed(prefix) and any(any(prefix.glob(sign)) for sign in _INSTALLATION)
        parts = [prefix] if whole else [folder, *(prefix / name for name in ("lib", "libexec"))]
        found.update(place for place in parts if os.path.isdir(place) and allowed(place))
        if (prefix / "pyvenv.cfg").is_file():  # Its Python lives elsewhere.
            folders += _link_folders(prefix / "bin" / "python") + _home_of(prefix / "pyvenv.cfg")
    covered = found | {Path(name) for name in SYSTEM}
    return tuple(sorted(p for p in found if str(p) not in SYSTEM and covered.isdisjoint(p.parents)))


def _link_folders(path: Path) -> list[Path]:
    folders: list[Path] = []
    while path.is_symlink() and len(folders) < 10:
        path = Path(os.path.normpath(path.parent / path.readlink()))
        folders.append(path.parent)
    return folders


def _home_of(config: Path) -> list[Path]:
    settings = (line.partition("=") for line in config.read_text("utf-8", "replace").splitlines())
    return [Path(value.strip()) for name, _, value in settings if name.strip() == "home"]


def _interpreter_folders(script: Path) -> list[Path]:
    try:
        with script.open("rb") as file:
            first = file.readline(500).decode(sys.getfilesystemencoding(), "replace")
    except OSError:
        return []
    return [Path(word).parent for word in first[2:].split()[:1] if first.startswith("#!/")]


MAX_FILE_MB = 256
_DOCKER_FAILED = 125
_HOME = "home"
# /etc is visible, and a line that runs as root could read these.
_SYSTEM_SECRETS = ("shadow", "shadow-", "gshadow", "gshadow-", "ssh", "ssl/private")
_WINDOWS_NEEDS = ("SYSTEMROOT", "COMSPEC", "PATHEXT")


def _search_path() -> list[str]:
    """Our own Python comes last, for a machine whose others are hidden or missing."""
    entries = [*os.get_exec_path(), os.path.dirname(sys.executable)]
    return list(dict.fromkeys(entry for entry in entries if os.path.isabs(entry)))


@dataclass(frozen=True)
class Jail:
    kind: str  # bwrap, docker or none.
    memory_mb: int
    path: str = field(default_factory=lambda: os.pathsep.join(_search_path()))
    view: Sandbox = field(default_factory=Sandbox)
    image: str = ""
    # Node and Java reserve far more memory than they use. If false, only what is writable counts.
    limits_reserved_memory: bool = True
    variables: Mapping[str, str] = field(default_factory=dict)  # Not for Docker.

    def run(self, line: str, copy: Path, timeout: float) -> process.ProcessResult:
        """Run a line in a copy, whose parent is a scratch folder. A broken sandbox is an error."""
        done = self._run(native(line), copy, timeout)
        if done.out.startswith(b"bwrap: ") or (self.kind, done.code) == ("docker", _DOCKER_FAILED):
            self.probe()  # The code can say the same, so ask again without it.
        return done

    def probe(self) -> None:
        with scratch_folder() as scratch:
            (scratch / "empty").mkdir()
            done = self._run("exit 0", scratch / "empty", 60)
        if done.code:
            reason = tail(done.out.decode(errors="replace")) or f"exit status {done.code}"
            raise MutationLabError(f"the sandbox ({self.kind}) cannot start: {reason}")

    def _run(self, line: str, copy: Path, timeout: float) -> process.ProcessResult:
        scratch = copy.parent
        home = scratch / _HOME
        if not os.path.lexists(home):
            home.mkdir()
        env = {"PATH": self.path, "HOME": str(home), "LANG": "C.UTF-8", **self.variables}
        memory = "-v" if self.limits_reserved_memory else "-d"
        # The file limit counts blocks of 512 bytes. ulimit fails where a limit is lower already.
        limits = (f"{memory} {int(self.memory_mb) * 1024}", f"-f {MAX_FILE_MB * 2048}", "-c 0")
        script = "".join(f"ulimit {limit} 2>/dev/null; " for limit in limits)
        argv = ["/bin/sh", "-c", f'{script}cd {copy.name} && exec /bin/sh -c "$1"', "sh", line]
        if self.kind == "docker":
            return self._docker(argv, scratch, timeout)
        if self.kind == "bwrap":
            argv = self.view.wrap(argv, scratch)
        elif sys.platform == "win32":
            # Through a variable, since cmd does not read quotes as they are passed to it.
            env |= {name: os.environ.get(name, "") for name in _WINDOWS_NEEDS}
            env |= dict.fromkeys(("USERPROFILE", "TEMP", "TMP"), str(home))
            env["CHECK"] = f"cd {copy.name} && {line}"
            argv = [env["COMSPEC"] or "cmd", "/d", "/c", "%CHECK%"]
        return process.run(argv, cwd=scratch, env=env, timeout=timeout, merge=True)

    def _docker(self, argv: list[str], scratch: Path, timeout: float) -> process.ProcessResult:
        docker, name = process.find_program("docker", "the sandbox"), secrets.token_hex(12)
        memory = f"{int(self.memory_mb)}m"
        words = [docker, "run", "--rm", "--name", name, "--pull", "never", "--network", "none"]
        words += ["--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--read-only"]
        words += ["--memory", memory, "--memory-swap", memory, "--pids-limit", "512"]
        words += ["--tmpfs", "/tmp:exec", "--volume", f"{scratch}:/work", "--workdir", "/work"]
        words += ["--env", f"HOME=/work/{_HOME}", "--env", "LANG=C.UTF-8"]
        if sys.platform != "win32":
            words += ["--user", f"{os.getuid()}:{os.getgid()}"]
        for folder in self.view.visible:
            words += ["--volume", f"{folder}:{folder}:ro"]
        try:
            words += ["--entrypoint", argv[0], self.image, *argv[1:]]
            return process.run(words, timeout=timeout, merge=True)
        finally:
            # Killing the client leaves the container running. A stopping pool must not cut this.
            contextvars.Context().run(process.run, [docker, "rm", "--force", name], timeout=30)


def with_tools(jail: Jail, folders: Sequence[Path], files: Sequence[Path] = ()) -> Jail:
    """Show the tools on PATH, and hide the home folder and these folders and files."""
    home = realpath(Path.home())

    def private(folder: Path) -> bool:
        """Tools in the home folder lie beside their credentials, so only Pythons show there."""
        place = realpath(folder)
        python = (place / "pyvenv.cfg").exists() or any(place.glob("lib/python3*/os.py"))
        guarded = [top for top in (home, *folders) if len(top.parts) > 1]
        holds = any(secret.is_relative_to(place) for secret in (*files, *folders))
        return holds or (not python and any(map(place.is_relative_to, guarded)))

    visible = (*toolchains([sys.executable], private), *jail.view.visible)
    system = [Path(name) for name in SYSTEM]
    hidden = [*files, *(top for top in (home, *folders) if top not in system)]
    hidden += [Path("/etc", name) for name in _SYSTEM_SECRETS if os.path.exists(f"/etc/{name}")]
    shown = [*visible, *system]
    entries = [e for e in _search_path() if any(map(Path(e).is_relative_to, shown))]
    return replace(jail, path=os.pathsep.join(entries), view=Sandbox(visible, tuple(hidden)))
