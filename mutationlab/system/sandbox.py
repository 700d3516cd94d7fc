"""Bubblewrap: a program sees the system, its own tools and its folder, and nothing else."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.system import process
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
