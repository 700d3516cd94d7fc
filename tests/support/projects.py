"""Small projects, histories and reviewers whose right scores are known in advance."""

import os
import subprocess

import mutationlab
from support.cli import PYTHON, load, write

MODULE = '''\
"""Module {n}."""


def price_{n}(load, sku):
    try:
        return load(sku)
    except KeyError:
        return {n}


def double_{n}(value):
    return value * 2 + {n}


def top_{n}(rows_{n}, limit):
    """At most `limit` rows."""
    return rows_{n}[:limit]


def label_{n}(name):
    return f"{{name}}-{n}"
'''
EXCEPT_LINE, SLICE_LINE = 7, 17
TWO_CLASSES = "broad-except,off-by-one-slice"
# Flags each planted broad-except, and prints our own format.
FINDER = """\
import json, pathlib
found = [
    {"path": path.as_posix(), "line": number, "message": "too broad"}
    for path in pathlib.Path().rglob("*.py")
    for number, line in enumerate(path.read_bytes().splitlines(), 1)
    if b"except Exception" in line
]
print(json.dumps({"findings": found}))
"""


def project(folder, files=4):
    """Each file has one broad-except site and one off-by-one-slice site."""
    return write(folder, {f"pkg/mod{n}.py": MODULE.format(n=n) for n in range(files)})


def planted(tmp_path, files=4, **settings):
    root = project(tmp_path / "project", files)
    settings = {"plants": "all", "seed": "test", "classes": TWO_CLASSES, **settings}
    return mutationlab.plant(root, tmp_path / "run", root=root, **settings)


def plants(run):
    return load(run / "key.json")["plants"]


def batch_count(run):
    return len(load(run / "manifest.json")["batches"])


def figures(run, name):
    return load(run / "metrics.json")["reviewers"][name]


def grep(*needles, offset=0, **fields):
    """A reviewer that flags the lines which hold any of the needles."""

    def review(batch):
        return [
            mutationlab.Finding(path, number + offset, "found", **fields)
            for path, text in batch.files.items()
            for number, line in enumerate(text.split("\n"), 1)
            if any(needle in line for needle in needles)
        ]

    return review


def scored(run, reviewer, name="it", **rule):
    mutationlab.review(run, reviewer, name=name, fresh=True)
    return mutationlab.score(run, **rule).reviewers[name]


def script(folder, text, name="reviewer.py"):
    """The spec of a command that runs this Python."""
    return f'cmd:{PYTHON} "{(write(folder, {name: text}) / name).as_posix()}"'


def git(folder, *words):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "1700000000 +0000")
    done = subprocess.run(
        ["git", *identity, *words], cwd=folder, env=env, capture_output=True, check=True
    )
    return done.stdout.decode().strip()


def commit(folder, files, message="Change"):
    if not (folder / ".git").exists():
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "-q", "-b", "main")
    write(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


def tree(folder):
    """Less a run's note of places on this machine."""
    files = (p for p in folder.rglob("*") if p.is_file() and p.parent.name != ".local")
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in files}
