"""Measure mutationlab beside the floor and its peers, in one run.

    python tests/benchmarks/bench.py DJANGO/django CLICK/src/click [--peers PYTHON] [--only a,b]

PYTHON is an interpreter that has mutmut and cosmic-ray. `--history REPO` adds the mining of a
repository, and `--application REPO` ranks ruff and flake8 on one. It needs Linux or macOS.
"""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from functools import partial
from pathlib import Path
from types import SimpleNamespace

sys.path[:0] = [str(Path(__file__).resolve().parents[n]) for n in (1, 2)]

from support.browser import browser
from support.cli import argv, environment, load
from support.outside import patch, plant_folder
from support.projects import batch_count, git, planted
from support.server import CLEAN, serving
from support.streams import respond

from mutationlab.llm.project_tools import project_tools
from mutationlab.store.batches import BatchReader, Decoded
from mutationlab.store.manifest import read_manifest

PARSE = """\
import ast, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    ast.parse(path.read_bytes())
"""
HASH = """\
import hashlib, os, sys
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        hashlib.sha256(open(os.path.join(folder, name), "rb").read())
"""
MUTMUT = """\
import pathlib, sys
from mutmut.mutation.file_mutation import create_mutations
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    create_mutations(str(path), path.read_text())
"""
# Measures from a small parent, since a child starts with its parent's peak memory.
METER = """\
import contextlib, ctypes, os, resource, subprocess, sys, time
if sys.platform == "linux":  # Adopt what bubblewrap leaves, or its CPU time would not count.
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
with contextlib.suppress(ChildProcessError):
    while os.waitpid(-1, os.WNOHANG)[0]:
        pass
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, megabytes)
"""


def measure(*commands, times=1, cwd=None):
    """The median of each command. They take turns, so that a busy moment hurts them alike."""
    env = {k: v for k, v in environment().items() if not k.startswith(("OPENAI_", "PYTHONDONT"))}
    samples = [[] for _ in commands]
    for _ in range(times):
        for rows, command in zip(samples, commands, strict=True):
            words = [sys.executable, "-S", "-c", METER, *map(str, command)]
            done = subprocess.run(
                words, cwd=cwd, env=env, capture_output=True, text=True, check=False
            )
            if done.returncode:
                sys.exit(done.stderr)
            rows.append(list(map(float, done.stdout.split())))
    medians = (map(statistics.median, zip(*rows, strict=True)) for rows in samples)
    return [SimpleNamespace(wall=wall, cpu=cpu, mb=mb) for wall, cpu, mb in medians]


def python(code, *words):
    return [sys.executable, "-c", code, *words]


def sites_of(folder, pack="core,extended"):
    return argv("sites", folder, "--jobs", "1", "--pack", pack, "--json")


def startup(args, scratch):
    bare, ours = measure(python("pass"), argv("--help"), times=21)
    yield f"--help {1000 * ours.wall:.0f} ms; a bare interpreter {1000 * bare.wall:.0f} ms"


def sites(args, scratch):
    packs = ("core", "core,extended", "all")
    floor, core, both, every = measure(
        python(PARSE, args.large), *(sites_of(args.large, pack) for pack in packs), times=9
    )
    yield f"ast.parse {floor.cpu:.2f} s of CPU"
    for name, each in zip(packs, (core, both, every), strict=True):
        yield f"sites, {name}: {each.cpu:.2f} s, {each.cpu / floor.cpu:.2f} times, {each.mb:.0f} MB"
    for number in range(10):
        shutil.copytree(
            args.large, scratch / f"copy{number}", ignore=shutil.ignore_patterns("__pycache__")
        )
    tenfold, parallel = measure(
        sites_of(scratch), argv("sites", scratch, "--pack", "core,extended")
    )
    yield f"ten times the code: {tenfold.cpu / both.cpu:.1f} times the CPU, {tenfold.mb:.0f} MB"
    yield f"the same on every core: {parallel.wall:.1f} s, against {tenfold.wall:.1f} s on one"


def peers(args, scratch):
    copy = shutil.copytree(args.small, scratch / "src" / args.small.name)
    lines = sum(path.read_bytes().count(b"\n") for path in copy.rglob("*.py"))
    found = {pack: measure(sites_of(copy, pack), times=9)[0] for pack in ("core", "core,extended")}
    if args.peers:
        (scratch / "cr.toml").write_text(
            f"[cosmic-ray]\nmodule-path = {json.dumps(str(copy))}\ntimeout = 1\n"
            "test-command = 'true'\nexcluded-modules = []\ndistributor.name = 'local'\n"
        )
        init = [args.peers.with_name("cosmic-ray"), "init", "cr.toml", "session.sqlite"]
        listing = [args.peers, "-c", MUTMUT, copy]
        found["mutmut"], found["cosmic-ray"] = measure(listing, init, cwd=scratch)
    for name, each in found.items():
        yield f"{name}: {lines / each.wall:,.0f} lines a second, start-up included"


def harness(args, scratch):
    few, many = (planted(scratch / str(files), files) for files in (134, 1340))
    small, large = (measure(argv("review", run, "--reviewer", "silent"))[0] for run in (few, many))
    each = (large.wall - small.wall) / (batch_count(many) - batch_count(few))
    yield f"silent: {1000 * each:.2f} ms a batch, on small files"
    yield f"{small.mb:.0f} MB at {batch_count(few)} batches, {large.mb:.0f} MB at ten times that"
    run = planted(scratch / "model", 200, classes="broad-except")
    with serving(lambda call: (time.sleep(0.2), call.say())) as server:
        (took,) = measure(
            argv("review", run, "--reviewer", "openai:m", "--base-url", server.url, "--jobs", "16")
        )
    ideal = batch_count(run) * 0.2 / 16
    yield f"{batch_count(run)} calls of 0.2 s, 16 at once: {took.wall:.2f} s; ideal {ideal:.2f} s"


def tools(args, scratch):
    run, root = scratch / "run", args.large.parent
    measure(argv("plant", args.large, "--root", root, "--context", "--plants", "8", "--out", run))
    reader = BatchReader(run, read_manifest(run))
    shown = reader.read(reader.manifest.batches[0])
    size = sum(map(len, shown.context.values())) / 1e6
    yield f"the context has {len(shown.context):,} files, and {size:.0f} MB"
    search = project_tools(Decoded(shown.project()))[1]
    contrived = "|".join(f"{letter}.*" * 15 + "#.*(" for letter in "etaoinsrlc")
    for pattern in ("no such text", "self.*return.*import", contrived):
        took = min(
            timeit.repeat(partial(search.run, pattern=pattern), timer=time.process_time, number=1)
        )
        yield f"search for {pattern[:30]!r}: {took:.2f} s of CPU"
    for jobs in (1, 16):
        together = threading.Barrier(jobs, timeout=120)

        def script(call, together=together):
            together.wait()
            is_first = len(call.body["messages"]) == 2
            respond(call, CLEAN, *[("search", {"pattern": "no such text"})] * is_first)

        with serving(script) as server:
            words = "--reviewer", f"m{jobs}=openai:m", "--base-url", server.url, "--jobs", jobs
            (took,) = measure(argv("review", run, *words))
        yield f"16 reviews that search, {jobs} at once: {took.mb:.0f} MB"


def reports(args, scratch):
    run = scratch / "run"
    measure(argv("plant", args.large, "--pack", "core,extended", "--plants", "2000", "--out", run))
    silent, _, _ = measure(
        *(argv("review", run, "--reviewer", n) for n in ("silent", "rules", "flag-all"))
    )
    yield f"silent: {1000 * silent.wall / batch_count(run):.2f} ms a batch, start-up included"
    floor, score = measure(python(HASH, run), argv("score", run), times=3)
    size = (run / "report.html").stat().st_size / 1e6
    yield (
        f"score, {load(run / 'metrics.json')['planted']} plants, 3 reviewers: {score.wall:.2f} s; "
        f"reading and hashing {floor.wall:.2f} s; the page is {size:.1f} MB"
    )
    with (
        browser(scratch / "profile")
        if shutil.which("chromium")
        else contextlib.nullcontext() as page
    ):
        if page:
            started = time.perf_counter()
            page.open(run / "report.html")
            opened = time.perf_counter()
            page.go("#plants")
            page.choose("verdict", "HIT")
            page.value("document.body.offsetHeight")
            filtered = time.perf_counter() - opened
            yield f"the page opens in {opened - started:.2f} s, and filters in {filtered:.2f} s"


def replay(args, scratch):
    if not args.history:
        return
    commits = git(args.history, "rev-list", "--first-parent", "HEAD").split()
    for share in (4, 2, 1):  # The oldest quarter, the oldest half, and all.
        newest = commits[-(len(commits) // share)]
        floor, ours = measure(
            ["git", "log", "-p", newest],
            argv("sites", ".", "--replay", newest),
            times=3,
            cwd=args.history,
        )
        yield (
            f"{git(args.history, 'rev-list', '--count', newest)} commits: {ours.cpu:.1f} s, "
            f"{ours.cpu / floor.cpu:.1f} times git log -p, {ours.mb:.0f} MB"
        )


def proofs(args, scratch):
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    small = ("click/utils.py", "safecall(int)(1) == 1", "return func(*args, **kwargs)")
    yield from prove(shutil.copytree(args.small.parent, scratch / "small"), 12, *small)
    large = ("django/utils/http.py", "int_to_base36(1) == '1'", "return char_set[i]")
    yield from prove(shutil.copytree(args.large.parent, scratch / "large"), 24, *large)


def prove(root, plants, path, fact, line):
    check = f"import {path.removesuffix('.py').replace('/', '.')} as m"
    lines = {"witness": f'python -c "{check}; assert m.{fact}"', "check": f'python -c "{check}"'}
    for number in range(plants):
        edit = patch(line, f"return 'x{number}'", (root / path).read_text("utf-8"), (path, path))
        plant_folder(root, str(number), edit, **lines)
    # A proof is five runs of the witness, and two of the check.
    bare = ["sh", "-ec", "; ".join(([lines["witness"]] * 5 + [lines["check"]] * 2) * plants)]
    ours = argv("sites", path.partition("/")[0], "--from", "plants", "--prove", "--jobs", "1")
    floor, first, again = measure(bare, ours, ours, cwd=root)
    yield (
        f"{plants} plants in {path}: {first.cpu:.1f} s of CPU, {first.cpu / floor.cpu:.2f} times "
        f"their bare witnesses and checks ({floor.cpu:.1f} s); again, {again.cpu:.1f} s"
    )


def rank(args, scratch):
    if not args.application:
        return
    git(scratch, "clone", "-q", str(args.application), "app")
    linters = ("ruff check --no-fix --select B,BLE,F,S", "flake8 --select B,F")
    words = argv("rank", *(f"--reviewer=cmd:{linter} {{files}}" for linter in linters))
    for title, took in zip(
        ("two linters", "again"), measure(words, words, cwd=scratch / "app"), strict=True
    ):
        yield f"{title}: {took.wall:.1f} s, {took.cpu:.1f} s of CPU, {took.mb:.0f} MB"


def main():
    parts = {
        part.__name__: part
        for part in (startup, sites, peers, harness, tools, reports, replay, proofs, rank)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("large", type=lambda text: Path(text).absolute())
    parser.add_argument("small", type=lambda text: Path(text).absolute())
    parser.add_argument("--peers", type=lambda text: Path(text).absolute())
    parser.add_argument("--history", type=lambda text: Path(text).absolute())
    parser.add_argument("--application", type=lambda text: Path(text).absolute())
    parser.add_argument("--only", default=",".join(parts))
    args = parser.parse_args()
    print(f"Python {sys.version.split()[0]}, {sys.platform}, {os.cpu_count()} cores")
    for name in args.only.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            for line in parts[name](args, Path(scratch)):
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
