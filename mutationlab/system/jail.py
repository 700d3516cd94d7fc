"""Run a shell line on a stranger's code, with limits: in bubblewrap, in Docker, or bare."""

import contextvars
import os
import secrets
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.system import process
from mutationlab.system.files import native, real, scratch_folder
from mutationlab.system.sandbox import SYSTEM, Sandbox, toolchains
from mutationlab.system.words import tail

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

    def run(self, line: str, copy: Path, timeout: float) -> process.Done:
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

    def _run(self, line: str, copy: Path, timeout: float) -> process.Done:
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

    def _docker(self, argv: list[str], scratch: Path, timeout: float) -> process.Done:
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
    home = real(Path.home())

    def private(folder: Path) -> bool:
        """Tools in the home folder lie beside their credentials, so only Pythons show there."""
        place = real(folder)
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
