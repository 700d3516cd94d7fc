"""Run git: on the user's repository only to read, and on our own free of the user's settings."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.system import process
from mutationlab.system.words import tail

_MAX_OUTPUT = 1 << 30
_BLOBS_A_CALL = 500


class GitFailed(MutationLabError):
    """`said` is the first line that git wrote to standard error."""

    def __init__(self, folder: Path, said: str) -> None:
        super().__init__(folder, said)
        self.folder, self.said = folder, said

    def __str__(self) -> str:
        return f"{self.folder}: git failed: {tail(self.said).removeprefix('fatal: ')}"


def isolated(env: Mapping[str, str]) -> dict[str, str]:
    """An environment in which git reads no configuration but the repository's own."""
    kept = {name: value for name, value in env.items() if not name.startswith("GIT_")}
    return kept | {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
    }


def git(
    folder: Path,
    *words: str,
    stdin: bytes = b"",
    own: bool = False,
    ok: Sequence[int] = (0,),
    extra_env: Mapping[str, str] | None = None,
) -> bytes:
    """git's output. `own` is for a repository that we made."""
    env = process.environment(folder)
    env = (isolated(env) if own else env) | {"GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    env.update(extra_env or {})
    argv = [process.find_program("git", "this feature"), *words]
    done = process.run(argv, cwd=folder, env=env, stdin=stdin, limit=_MAX_OUTPUT)
    if done.overflowed:
        raise MutationLabError(f"{folder}: git printed more than the limit of 1 GB")
    if done.code not in ok:
        first = done.err.decode(errors="replace").strip().partition("\n")[0]
        raise GitFailed(folder, first)
    return done.out


def blobs(folder: Path, ids: Sequence[str]) -> Iterator[bytes]:
    """The contents of these objects, in order."""
    for first in range(0, len(ids), _BLOBS_A_CALL):
        asked = ids[first : first + _BLOBS_A_CALL]
        out = git(folder, "cat-file", "--batch", stdin="".join(f"{i}\n" for i in asked).encode())
        at = 0
        for name in asked:
            start = out.index(b"\n", at) + 1
            size = out[at:start].split()[-1]
            if not size.isdigit():
                raise MutationLabError(
                    f"{folder}: git has no object {name}; fetch the full history"
                )
            at = start + int(size) + 1
            yield out[start : at - 1]


def quoted(path: str) -> bytes:
    """A path as git reads it in a patch or an import stream."""
    raw = path.encode()
    escaped = re.sub(rb'[\x00-\x1f\x7f"\\]', lambda match: b"\\%03o" % match[0][0], raw)
    return raw if escaped == raw else b'"%s"' % escaped
