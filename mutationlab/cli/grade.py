"""`mutationlab grade`: grade submissions by a rubric, in a sandbox."""

import argparse
import contextlib
from collections.abc import Sequence
from pathlib import Path

from mutationlab.cli.console import Console, warn
from mutationlab.errors import MutationLabError
from mutationlab.graders import jail, scorecard
from mutationlab.graders.grade import Marker
from mutationlab.graders.labels import PASS
from mutationlab.graders.rubric import read_rubric
from mutationlab.graders.submissions import require_folder
from mutationlab.llm.client import open_model
from mutationlab.system.files import pretty
from mutationlab.system.pool import run_all
from mutationlab.system.values import positive


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("submissions", nargs="+", type=Path, metavar="SUBMISSION", help="a folder")
    parser.add_argument("--json", action="store_true", help="print the scorecards as JSON")
    add_rubric_flags(parser)


def add_rubric_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rubric", type=Path, required=True, metavar="FILE", help="the checks, as JSON")
    add("--sandbox", choices=jail.KINDS, default="auto", help="auto takes bwrap, else docker")
    add("--image", help="the local image for the docker sandbox")
    add(
        "--expose",
        type=Path,
        action="append",
        metavar="PATH",
        help="show this to commands too, read-only: a toolchain, or tests of your own",
    )
    add("--model", metavar="SPEC", help="openai:MODEL, anthropic:MODEL or ollama:MODEL")
    add("--base-url", metavar="URL", help="the model server's address")
    add("--jobs", type=positive, default=1, metavar="N", help="submissions at a time (default: 1)")


def open_marker(args: argparse.Namespace, shelves: Sequence[Path]) -> Marker:
    rubric = read_rubric(args.rubric)
    model = open_model(args.model, base_url=args.base_url) if args.model else None
    if not any(check.kind == "command" for check in rubric.checks):
        return Marker(rubric, None, model)
    chosen = jail.open_jail(args.sandbox, args.image, rubric, shelves, args.expose or ())
    if args.image and chosen.kind != "docker":
        warn(f"--image is not used, since the sandbox is {chosen.kind}; see --sandbox docker")
    return Marker(rubric, chosen, model)


def main(args: argparse.Namespace) -> int:
    paths: list[Path] = list(dict.fromkeys(args.submissions))
    for stray in [path for path in paths if path.is_file()] if any(map(Path.is_dir, paths)) else ():
        warn(f"{stray}: a file, and so no submission")
        paths.remove(stray)
    marker = open_marker(args, sorted({require_folder(path).parent for path in paths}))
    if len(paths) == 1:
        card = marker.grade(paths[0], paths[0].as_posix())
        print(pretty(card).rstrip() if args.json else "\n".join(scorecard.one(card)))
        return 0 if card["verdict"] == PASS else 1

    def grade(path: Path) -> scorecard.GradeSheet:
        try:
            return marker.grade(path, path.as_posix())
        except (MutationLabError, OSError) as error:  # The others still deserve their grades.
            return scorecard.ungraded(marker.rubric, path.as_posix(), str(error))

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
