"""Run a program so that it sees only what it may: in bubblewrap, or in Docker."""

import contextvars
import os
import secrets
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from mutationlab.errors import MutationLabError
from mutationlab.system import process
from mutationlab.system.files import native, realpath, scratch_folder, scratch_home
from mutationlab.system.words import tail

SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
MAX_FILE_MB = 256
_TOOL_FOLDERS = ("bin", "sbin", "shims", ".bin")
_INSTALLATION = ("pyvenv.cfg", "conda-meta", "lib/python3*/os.py", "shims", ".bin", "Cellar")
# /etc is visible, and a line that runs as root could read these.
_SYSTEM_SECRETS = ("shadow", "shadow-", "gshadow", "gshadow-", "ssh", "ssl/private")
_WINDOWS_NEEDS = ("SYSTEMROOT", "COMSPEC", "PATHEXT")
_HOME = "home"
# Printed inside, before the program starts. So a broken sandbox never counts as a failed program.
_STARTED = "[sandbox started]"


class SandboxUnavailable(MutationLabError):
    """The sandbox is missing or cannot start, so the program did not run."""


def _search_path() -> list[str]:
    """Our own Python comes last, for a machine whose others are hidden or missing."""
    entries = [*os.get_exec_path(), os.path.dirname(sys.executable)]
    return list(dict.fromkeys(entry for entry in entries if os.path.isabs(entry)))


@dataclass(frozen=True)
class Sandbox:
    kind: str = "none"  # Or bwrap, docker, or auto, which shows all that is not hidden.
    visible: tuple[Path, ...] = ()  # Shown read-only, beside the system.
    hidden: tuple[Path, ...] = ()  # Blanked wherever it shows.
    isolates: bool = True  # False where it is known to leave an answer in sight.
    network: bool = False
    image: str = ""
    memory_mb: int = 2048
    # Node and Java reserve far more memory than they use. If false, only what is writable counts.
    limits_reserved_memory: bool = True
    path: str = field(default_factory=lambda: os.pathsep.join(_search_path()))

    def run(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        *,
        writable: Path | None = None,
        **how: Any,
    ) -> process.ProcessResult:
        """As `process.run`. A sandboxed program can write only in `writable`, by default `cwd`."""
        if self.kind == "none":
            return process.run(argv, cwd=cwd, env=env, **how)
        argv = ["/bin/sh", "-c", f'printf "{_STARTED}"; exec "$@"', "sh", *argv]
        if self.kind == "docker":
            done = self._run_in_docker(argv, cwd, how)
        else:
            mounts = self._open_mounts if self.kind == "auto" else self._strict_mounts
            words = [_find("bwrap"), "--die-with-parent", "--cap-drop", "ALL"]
            words += [*mounts(writable or cwd), "--chdir", str(cwd), "--", *argv]
            done = process.run(words, cwd=cwd, env=env, **how)
        _, started, out = done.out.partition(_STARTED.encode())
        if not started and not done.timed_out:
            raise self._unavailable(done)
        return replace(done, out=out, isolated=self.isolates)

    def run_line(
        self, line: str, copy: Path, timeout: float, **variables: str
    ) -> process.ProcessResult:
        """Run untrusted code's shell line, with limits and none of our environment.

        The parent of `copy` is a scratch folder. Docker does not get the `variables`.
        """
        home = copy.parent / _HOME
        if not os.path.lexists(home):
            home.mkdir()
        env = {"PATH": self.path, "HOME": str(home), "LANG": "C.UTF-8", **variables}
        memory = "-v" if self.limits_reserved_memory else "-d"
        # The file limit counts blocks of 512 bytes. ulimit fails where a limit is lower already.
        limits = (f"{memory} {self.memory_mb * 1024}", f"-f {MAX_FILE_MB * 2048}", "-c 0")
        script = "".join(f"ulimit {limit} 2>/dev/null; " for limit in limits)
        script += f'cd {copy.name} && exec /bin/sh -c "$1"'
        argv = ["/bin/sh", "-c", script, "sh", native(line)]
        if sys.platform == "win32" and self.kind == "none":
            # Through a variable, since cmd does not read quotes as they are passed to it.
            env |= {name: os.environ.get(name, "") for name in _WINDOWS_NEEDS}
            env |= dict.fromkeys(("USERPROFILE", "TEMP", "TMP"), str(home))
            env["CHECK"] = f"cd {copy.name} && {line}"
            argv = [env["COMSPEC"] or "cmd", "/d", "/c", "%CHECK%"]
        return self.run(argv, copy.parent, env, timeout=timeout, merge=True)

    def probed(self) -> Self:
        """Start it once, so that a command is refused before any work."""
        with scratch_folder() as folder:
            done = self.run(["/bin/sh", "-c", ":"], folder, {}, timeout=60)
        if done.code:
            raise self._unavailable(done)
        return self

    def with_tools(
        self, folders: Sequence[Path], files: Sequence[Path] = (), programs: Sequence[str] = ()
    ) -> Self:
        """Show the tools on PATH, and hide the home folder and these folders and files."""
        tops = (realpath(Path.home()), *folders)

        def private(folder: Path) -> bool:
            """Tools in the home folder lie beside their credentials, so only Pythons show there."""
            place = realpath(folder)
            python = (place / "pyvenv.cfg").exists() or any(place.glob("lib/python3*/os.py"))
            guarded = [top for top in tops if len(top.parts) > 1]
            holds = any(secret.is_relative_to(place) for secret in (*files, *folders))
            return holds or (not python and any(map(place.is_relative_to, guarded)))

        visible = (*toolchains([sys.executable, *programs], private), *self.visible)
        system = [Path(name) for name in SYSTEM]
        hidden = [*files, *(top for top in tops if top not in system)]
        hidden += filter(os.path.exists, (Path("/etc", name) for name in _SYSTEM_SECRETS))
        shown = [*visible, *system]
        entries = [each for each in _search_path() if any(map(Path(each).is_relative_to, shown))]
        return replace(self, visible=visible, hidden=tuple(hidden), path=os.pathsep.join(entries))

    def _unavailable(self, done: process.ProcessResult) -> SandboxUnavailable:
        reason = tail((done.err or done.out).decode(errors="replace")) or f"exit status {done.code}"
        return SandboxUnavailable(f"the sandbox ({self.kind}) cannot start: {reason}")

    def _open_mounts(self, top: Path) -> list[str]:
        hidden = {realpath(place) for place in self.hidden if os.path.exists(place)}
        shown = {realpath(place.parent) / place.name for place in self.visible}
        shown |= set(map(realpath, shown))
        words = ["--unshare-pid", "--dev-bind", "/", "/", "--proc", "/proc"]
        if sys.platform != "win32" and os.getuid() == 0:  # In CI, its home may be another user's.
            words += ["--cap-add", "CAP_DAC_OVERRIDE"]
        blanked: list[Path] = []
        # Parents first, so that the most exact rule for a path wins.
        for place in sorted(filter(os.path.exists, hidden | shown)):
            rule = next((p for p in place.parents if p in hidden or p in shown), None)
            is_unseen = rule in hidden
            if place in hidden and not is_unseen:
                words += _blank(place, place)
                blanked.append(place)
            elif place not in hidden and is_unseen:
                how = "--symlink" if place.is_symlink() else "--ro-bind"
                words += [how, str(realpath(place)), str(place)]
        # Another call's scratch folder may hold this batch's twin.
        words += ["--tmpfs", str(scratch_home()), "--bind", str(top), str(top)]
        return words + [word for place in blanked for word in ("--remount-ro", str(place))]

    def _strict_mounts(self, top: Path) -> list[str]:
        words = ["--unshare-all", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        words += ["--setenv", "TMPDIR", "/tmp"]
        shown = [Path(name) for name in SYSTEM] + list(self.visible)
        if self.network:
            words.append("--share-net")
            shown.append(Path("/etc/resolv.conf").resolve())  # Often a link into /run.
        if len(Path.home().parts) > 1:
            words += ["--dir", str(Path.home())]
        # A link inside a folder that is shown is there already, and nothing can be mounted on it.
        shown = [p for p in shown if not (os.path.islink(p) and set(p.parents) & set(shown))]
        targets = {path: realpath(path) for path in shown if path.exists()}
        mounts = [(path, ["--ro-bind", str(path), str(path)]) for path in targets]
        for secret in self.hidden:
            mounts += ((place, _blank(secret, place)) for place in _appearances(secret, targets))
        mounts.append((top, ["--bind", str(top), str(top)]))
        # Parents first, so that the most exact rule for a path wins.
        for _, mount in sorted(mounts, key=lambda mount: len(mount[0].parts)):
            words += mount
        return words

    def _run_in_docker(
        self, argv: Sequence[str], top: Path, how: Mapping[str, Any]
    ) -> process.ProcessResult:
        if not self.image or self.image.startswith("-"):
            raise SandboxUnavailable("the docker sandbox needs --image, such as python:3.12")
        docker, name, memory = _find("docker"), secrets.token_hex(12), f"{self.memory_mb}m"
        words = [docker, "run", "--rm", "--name", name, "--pull", "never", "--network", "none"]
        words += ["--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--read-only"]
        words += ["--memory", memory, "--memory-swap", memory, "--pids-limit", "512"]
        words += ["--tmpfs", "/tmp:exec", "--volume", f"{top}:/work", "--workdir", "/work"]
        words += ["--env", f"HOME=/work/{_HOME}", "--env", "LANG=C.UTF-8"]
        if sys.platform != "win32":
            words += ["--user", f"{os.getuid()}:{os.getgid()}"]
        for folder in self.visible:
            words += ["--volume", f"{folder}:{folder}:ro"]
        try:
            words += ["--entrypoint", argv[0], self.image, *argv[1:]]
            return process.run(words, **how)
        finally:
            # Killing the client leaves the container running. A stopping pool must not cut this.
            contextvars.Context().run(process.run, [docker, "rm", "--force", name], timeout=30)


def _blank(secret: Path, place: Path) -> list[str]:
    return ["--tmpfs", str(place)] if secret.is_dir() else ["--ro-bind", os.devnull, str(place)]


def _find(program: str) -> str:
    try:
        return process.find_program(program, "the sandbox")
    except MutationLabError as error:
        raise SandboxUnavailable(str(error)) from None


def allowed_paths(typed: Sequence[Path]) -> tuple[Path, ...]:
    """The real paths of what `--sandbox-allow` names."""
    for path in typed:
        if not path.exists():
            raise MutationLabError(f"--sandbox-allow {path}: no such file or folder")
    return tuple(map(realpath, typed))


def _appearances(secret: Path, targets: Mapping[Path, Path]) -> set[Path]:
    """Every path under which a mount would show the secret, as /lib and /usr/lib both may."""
    real = secret.resolve()
    if not real.exists():
        return set()
    above = {real, *real.parents}
    return {path / real.relative_to(to) for path, to in targets.items() if to in above}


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
        places = program.parent, program.resolve().parent
        folders += [place for place in places if place.name in _TOOL_FOLDERS]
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
        if os.path.isfile(prefix / "pyvenv.cfg"):  # Its Python lives elsewhere.
            folders += _link_folders(prefix / "bin" / "python") + _home_of(prefix / "pyvenv.cfg")
    covered = found | {Path(name) for name in SYSTEM}
    return tuple(sorted(p for p in found if str(p) not in SYSTEM and covered.isdisjoint(p.parents)))


def _link_folders(path: Path) -> list[Path]:
    folders: list[Path] = []
    while os.path.islink(path) and len(folders) < 10:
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
