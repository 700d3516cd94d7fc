"""`mutationlab audit`, `grade` and `serve`."""

import argparse
import contextlib
import ipaddress
import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path

from mutationlab.cli.console import Console, warn
from mutationlab.errors import MutationLabError
from mutationlab.graders.audit import report, run
from mutationlab.graders.audit.plan import prepare
from mutationlab.graders.labels import PASS
from mutationlab.graders.rubric import scorecard
from mutationlab.graders.rubric.grade import KINDS, RubricGrader, open_sandbox
from mutationlab.graders.rubric.load import read_rubric
from mutationlab.graders.server import Server
from mutationlab.graders.submissions import require_folder
from mutationlab.llm.client import open_model
from mutationlab.options import names, positive, seconds, whole
from mutationlab.system.files import pretty
from mutationlab.system.pool import run_all
from mutationlab.system.words import count


def configure_audit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("submission", type=Path, metavar="SUBMISSION", help="a folder that deserves to pass")
    grader = "it grades {submission}, and prints PASS or FAIL:<rule> last; repeat it to compare"
    add("--grader", action="append", required=True, metavar="[NAME=]COMMAND", help=grader)
    add("--exit-status", action="store_true", help="take status 0 for PASS, and 1 for FAIL")
    add("--starter", type=Path, metavar="DIR", help="the same project before the fix")
    add("--labels", type=Path, metavar="FILE", help="`mutant: verdict` in YAML, TOML or JSON")
    add("--mutants", type=Path, action="append", metavar="FILE.py", help="mutants of your own")
    add("--pack", type=names, default="core", metavar="A,B", help="defect packs (default: core)")
    add("--out", type=Path, metavar="DIR", help="write verdicts.md and metrics.json here")
    add("--repeats", type=positive, default=run.REPEATS, metavar="N", help="runs a mutant (2)")
    add("--timeout", type=seconds, default=run.TIMEOUT, metavar="SECONDS", help="a run (300)")
    add("--budget", type=seconds, metavar="SECONDS", help="for all the grader runs together")
    add("--dry-run", action="store_true", help="list the mutants and count the grader runs")


def audit_command(args: argparse.Namespace) -> int:
    graders = run.open_graders(args.grader, by_exit_status=args.exit_status)
    with prepare(
        args.submission,
        starter=args.starter,
        labels=args.labels,
        mutant_files=args.mutants or (),
        packs=args.pack,
        out=args.out,
        tools=[path for grader in graders for path in run.files_in(grader.words)],
    ) as labelled:
        plan = labelled.without_rules() if args.exit_status else labelled
        if plan != labelled:
            warn("an exit status names no rule, so each FAIL:<rule> label counts as FAIL")
        if args.dry_run:
            runs = count(run.count_runs(plan, graders, args.repeats), "grader run")
            each = f"{count(len(plan.mutants), 'mutant')} x {count(args.repeats, 'repeat')}"
            total = f"{runs}: for each grader, the untouched submission twice and {each}"
            print(*report.listing(plan), "", total, sep="\n")
            return 0
        if args.out:
            report.claim(args.out)
        limits = {"repeats": args.repeats, "timeout": args.timeout, "budget": args.budget}
        results = run.audit(plan, graders, **limits, progress=Console())
    if args.out:
        report.write(args.out, plan, results)
    print(*report.terminal(plan, results), sep="\n")
    if any(result.survivors or result.false_fails for result in results):
        return 1
    return 3 if any(result.unfinished for result in results) else 0


def configure_grade(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("submissions", nargs="+", type=Path, metavar="SUBMISSION", help="a folder")
    parser.add_argument("--json", action="store_true", help="print the scorecards as JSON")
    add_rubric_flags(parser)


def add_rubric_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rubric", type=Path, required=True, metavar="FILE", help="the checks, as JSON")
    add("--sandbox", choices=KINDS, default="auto", help="auto takes bwrap, else docker")
    add("--image", default="", help="the local image for the docker sandbox")
    shown = "show this to commands too, read-only: a toolchain, or tests of your own"
    add("--sandbox-allow", type=Path, action="append", metavar="PATH", help=shown)
    add("--model", metavar="SPEC", help="openai:MODEL, anthropic:MODEL or ollama:MODEL")
    add("--base-url", metavar="URL", help="the model server's address")
    add("--jobs", type=positive, default=1, metavar="N", help="submissions at a time (default: 1)")


def open_grader(args: argparse.Namespace, shelves: Sequence[Path]) -> RubricGrader:
    rubric = read_rubric(args.rubric)
    model = open_model(args.model, base_url=args.base_url) if args.model else None
    if not any(check.kind == "command" for check in rubric.checks):
        return RubricGrader(rubric, None, model)
    chosen = open_sandbox(args.sandbox, args.image, rubric, shelves, args.sandbox_allow or ())
    if args.image and chosen.kind != "docker":
        warn(f"--image is not used, since the sandbox is {chosen.kind}; see --sandbox docker")
    return RubricGrader(rubric, chosen, model)


def grade_command(args: argparse.Namespace) -> int:
    paths: list[Path] = list(dict.fromkeys(args.submissions))
    for stray in [path for path in paths if path.is_file()] if any(map(Path.is_dir, paths)) else ():
        warn(f"{stray}: a file, and so no submission")
        paths.remove(stray)
    grader = open_grader(args, sorted({require_folder(path).parent for path in paths}))
    if len(paths) == 1:
        card = grader.grade(paths[0], paths[0].as_posix())
        print(pretty(card).rstrip() if args.json else "\n".join(scorecard.one(card)))
        return 0 if card["verdict"] == PASS else 1

    def grade(path: Path) -> scorecard.GradeSheet:
        try:
            return grader.grade(path, path.as_posix())
        except (MutationLabError, OSError) as error:  # The others still deserve their grades.
            return scorecard.ungraded(grader.rubric, path.as_posix(), str(error))

    cards, errors, console = [], 0, Console()
    with contextlib.closing(run_all(grade, paths, args.jobs)) as graded:
        for _, card in graded:
            cards.append(card)
            if "error" in card:
                errors += 1
            console.step("grading", len(cards), len(paths), errors)
    cards = scorecard.ranked(cards)
    print(pretty(cards).rstrip() if args.json else "\n".join(scorecard.several(cards)))
    return 3 if errors else 0


_VARIABLE = "MUTATIONLAB_TOKEN"
_MAX_JOBS = 256


def configure_serve(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--root", type=Path, required=True, metavar="SUBMISSIONS", help="holds a folder for each")
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    add("--port", type=whole, default=8765, metavar="N", help="0 takes any (default: 8765)")
    add("--queue", type=whole, default=16, metavar="N", help="requests that may wait (default: 16)")
    add_rubric_flags(parser)


def serve_command(args: argparse.Namespace) -> int:
    given = os.environ.get(_VARIABLE, "").strip()
    if re.search(r"[^!-~]", given):
        raise MutationLabError(f"{_VARIABLE} holds a space or a character that no header can carry")
    if args.jobs > _MAX_JOBS:
        raise MutationLabError(f"--jobs: {_MAX_JOBS} is the most")
    token, root = given or secrets.token_urlsafe(32), require_folder(args.root)
    grader, address = open_grader(args, [root]), (args.host, args.port)
    with Server(
        address, grader, root, token=token, jobs=args.jobs, waiting=args.queue, log=Console()
    ) as server:
        host, port = server.socket.getsockname()[:2]
        if not ipaddress.ip_address(host).is_loopback:
            warn("not on loopback: the token travels in clear text, unless a TLS proxy guards it")
        try:
            print(f"Listening on http://{f'[{host}]' if ':' in host else host}:{port}/grade")
            print(f"Token: {f'from {_VARIABLE}' if given else token}", flush=True)
            server.run()
        except KeyboardInterrupt:
            warn("mutationlab: stopped")
    return 130
