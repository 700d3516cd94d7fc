"""Run git: on the user's repository only to read, and on our own free of the user's settings."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.system import process
from mutationlab.system.files import scratch_folder
from mutationlab.system.words import tail

_MAX_OUTPUT = 1 << 30
_BLOBS_A_CALL = 500
NO_FILE = "/dev/null"  # Git for Windows knows it too, and stops at `nul`.
# git says these of a stray .git, and of a folder that the user named inside an ignored one.
_NOTHING_TO_LIST = ("not a git repository", "directory entry not superset")


class GitFailed(MutationLabError):
    """`said` is what git wrote to standard error."""

    def __init__(self, folder: Path, said: str) -> None:
        super().__init__(folder, said)
        self.folder, self.said = folder, said

    def __str__(self) -> str:
        first = self.said.partition("\n")[0]
        return f"{self.folder}: git failed: {tail(first).removeprefix('fatal: ')}"


def isolated(env: Mapping[str, str]) -> dict[str, str]:
    """An environment in which git reads no configuration but the repository's own."""
    kept = {name: value for name, value in env.items() if not name.startswith("GIT_")}
    return kept | {
        "GIT_CONFIG_GLOBAL": NO_FILE,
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
    if own:
        env = isolated(env) | {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
        words = ("-c", f"core.attributesFile={NO_FILE}", *words)
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1", "LC_ALL": "C"}
    env.update(extra_env or {})
    argv = [process.find_program("git", "reading a repository"), *words]
    done = process.run(argv, cwd=folder, env=env, stdin=stdin, limit=_MAX_OUTPUT)
    if done.overflowed:
        raise MutationLabError(f"{folder}: git printed more than the limit of 1 GB")
    if done.code not in ok:
        raise GitFailed(folder, done.err.decode(errors="replace").strip())
    return done.out


def on_objects(folder: Path, *words: str, stdin: bytes = b"", ok: Sequence[int] = (0,)) -> bytes:
    """As `git`, for full ids. It runs in an empty repository that borrows the user's objects, so
    no setting or attribute of theirs can change a diff or a search.
    """
    asked = ("--show-object-format", "--git-path", "objects", "--git-path", "shallow")
    facts = os.fsdecode(git(folder, "rev-parse", *asked, "--show-prefix")).split("\n")
    hashing, objects, shallow, prefix = facts[:4]
    with scratch_folder() as top:
        git(top, "init", "-q", "--template=", f"--object-format={hashing}", own=True)
        (top / prefix).mkdir(parents=True, exist_ok=True)
        places = {"GIT_OBJECT_DIRECTORY": folder / objects, "GIT_SHALLOW_FILE": folder / shallow}
        env = {name: str(place.absolute()) for name, place in places.items()}
        env["GIT_CEILING_DIRECTORIES"] = str(top.parent)
        try:
            return git(top / prefix, *words, stdin=stdin, own=True, ok=ok, extra_env=env)
        except GitFailed as failure:
            raise GitFailed(folder, failure.said) from None


def listed_files(folder: Path, *flags: str, borrowed: Path | None = None) -> set[str]:
    """By `ls-files`. `borrowed` is a .git of ours, for a folder that has none."""
    lent = (f"--git-dir={borrowed}", "--work-tree=.") if borrowed else ()
    try:
        out = git(folder, *lent, "ls-files", "-z", *flags, own=bool(borrowed))
    except GitFailed as failure:
        if any(words in failure.said for words in _NOTHING_TO_LIST):
            return set()
        raise
    return set(map(os.fsdecode, out.split(b"\0")[:-1]))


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
