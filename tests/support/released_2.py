"""The folders in tests/released/format-2, and the commands that made them.

They come from commit 6c0b1d0, and are never made again. The recipe shows how to pin a later
release. It was run in tests/, as:

    python -m support.released_2 CHECKOUT released/format-2
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support import released
from support.cli import argv, environment, load, write
from support.forges import forge_serving
from support.outside import SAMPLE, WITNESS, checkout
from support.projects import FINDER, TWO_CLASSES, commit
from support.server import serving

PAGES = """\
export function page(items, size) {
  const count = Math.floor(items.length / size)
  const last = items.slice(count * size)
  return { count, last }
}
"""
# It logs its calls beside itself, so that a test can count them.
COUNTED = FINDER + 'open(pathlib.Path(__file__).with_name("calls.log"), "a").write("x")\n'
ROUNDING = """\
from mutationlab import Finding


def rounding(batch):
    return [
        Finding(path, number, "rounds down")
        for path, text in batch.files.items()
        for number, line in enumerate(text.split("\\n"), 1)
        if "floor" in line or "lower()" in line
    ]
"""
DRAFT = {
    "evidence": ["checkout/coupons.py"],
    "story": "Codes are kept in capitals.",
    "class": "wrong-key",
    "old": "upper()",
    "new": "lower()",
    "script_name": "witness.py",
    "script": WITNESS,
    "command": "python {here}/witness.py",
}
PACKS = ("plant", "pkg", "--seed", "pinned", "--classes", TWO_CLASSES)
SMALL = (*PACKS, "--controls", "0")
PLANTS = {
    "packs": (*PACKS, "--controls", "1"),
    "replay": ("plant", "web", "--seed", "pinned", "--replay", "HEAD", "--context"),
    "from": ("plant", "checkout", "--seed", "pinned", "--from", "plants", "--controls", "0"),
    "half-command": SMALL,
    "half-model": SMALL,
    "forge": (*SMALL, "--plants-per-file", "1", "--mode", "pr"),
    "answers": (*SMALL, "--plants-per-file", "1"),
}
ROUNDS = ("--reviewer", "py:rounding.py:rounding")
LOCAL = {"packs": released.LOCAL, "replay": ROUNDS, "from": ROUNDS}
SCORES = {"packs": ("--panel", "vote=majority:rules,slices,finder", "--max-range", "2")}
COMMAND = ("--reviewer", "counted=cmd:python counted.py", "--jobs", "1")
AUTHOR = ("author", "checkout/orders.py", "--plants", "1", "--author", "openai:tiny")


def model(server):
    return ("--reviewer", "openai:tiny", "--base-url", server.url)


def sources(folder):
    """The project of every pinned run. Its commits have the same ids each time."""
    checkout(released.sources(folder))
    shutil.copytree(SAMPLE / "plants", folder / "plants", dirs_exist_ok=True)
    write(folder, {"counted.py": COUNTED, "rounding.py": ROUNDING, ".git/info/exclude": "*.log\n"})
    commit(folder, {"web/list.js": "export const one = 1\n"}, "Add a checkout")
    commit(folder, {"web/list.js": "export const one = 1\n\n" + PAGES}, "Add pages")
    fixed = "export const one = 1\n\n" + PAGES.replace("floor", "ceil")
    commit(folder, {"web/list.js": fixed}, "Fix the lost last page")
    return folder


def make(release, out):
    with tempfile.TemporaryDirectory() as scratch:
        root = sources(Path(scratch, "project"))
        runs = {name: Path(scratch, name) for name in (*PLANTS, "reading", "authored")}

        def run(*words, env=None, status=0):
            env = environment({"PYTHONPATH": str(release), "PATH": released.PATH, **(env or {})})
            done = subprocess.run(argv(*words), cwd=root, env=env, check=False)
            assert done.returncode == status, words

        for name, words in PLANTS.items():
            run(*words, "--out", runs[name])
        for name, reviewers in LOCAL.items():
            run("review", runs[name], *reviewers)
        write(runs["packs"], {"rulings.toml": released.RULINGS})
        run("review", runs["half-command"], *COMMAND, "--max-calls", "3", status=3)
        with serving(released.find_excepts) as server:
            prices = ("--price-in", "2", "--price-out", "8")
            run("review", runs["half-model"], *model(server), *prices, "--max-calls", 3, status=3)
        with forge_serving(Path(scratch, "host"), "github") as forge:
            run("review", runs["forge"], *forge.flags, "--max-calls", 2, env=forge.env, status=3)
        run("export", runs["answers"], "--out", runs["reading"])
        for plant in load(runs["answers"] / "key.json")["plants"]:
            found = f"{Path(plant['path']).name} line {plant['line']}: this is wrong\n"
            for batch, text in ((plant["batch"], found), (plant["twin"], "none\n")):
                next(runs["reading"].glob(f"*/{batch}.answer")).write_text(text, "utf-8")
        run("review", runs["answers"], "--reviewer", f"team=answers:{runs['reading']}")
        for name in PLANTS:
            is_half = name in ("half-command", "half-model", "forge")
            run("score", runs[name], *SCORES.get(name, ()), status=3 if is_half else 0)
        with serving(lambda call: call.say(json.dumps(DRAFT))) as server:
            run(*AUTHOR, "--base-url", server.url, "--out", runs["authored"])
        for name, folder in runs.items():
            shutil.copytree(folder, out / name)


if __name__ == "__main__":
    make(*(Path(word).resolve() for word in sys.argv[1:]))
