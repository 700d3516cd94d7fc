"""The commands that only read a run: `check`, `compare`, `summary` and `export`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mutationlab import pipeline
from mutationlab.cli import config
from mutationlab.cli.console import warn
from mutationlab.errors import MutationLabError
from mutationlab.options import CompareOptions, ErrorOptions, KeyOptions, RuleOptions, ScoreOptions
from mutationlab.reports import terminal
from mutationlab.reports.drift import drift, recorded_settings
from mutationlab.reports.text import escape_controls
from mutationlab.reviewers.human import export
from mutationlab.scoring import gates, pooling
from mutationlab.store.key import read_key
from mutationlab.store.manifest import read_manifest
from mutationlab.system.files import pretty, realpath
from mutationlab.system.words import as_words, count

_SHOWN = 200


def configure_check(parser: argparse.ArgumentParser) -> None:
    config.add_run(parser)
    config.add_options(parser, KeyOptions)


def check_command(args: argparse.Namespace) -> int:
    result = pipeline.score(args.run, recorded_settings(args.run), args.key)
    if found := drift(args.run, result):
        return report_drift(found)
    print("No drift: the seal holds, and the reports follow from the saved reviews.")
    for card in result.cards:
        if not card.metrics.complete:
            print(f"{card.name} is incomplete, as the reports say.")
    return 0


def report_drift(found: Sequence[str]) -> int:
    for line in found[:_SHOWN]:
        print(escape_controls(f"drift: {line}"))
    if len(found) > _SHOWN:
        print(f"drift: and {len(found) - _SHOWN:,} more")
    return 1


def configure_compare(parser: argparse.ArgumentParser) -> None:
    config.add_run(parser)
    parser.add_argument("a", metavar="A", help="a reviewer, or a panel such as union:ruff,model")
    parser.add_argument("b", metavar="B", help="the other; the difference is B less A")
    parser.add_argument("--json", action="store_true", help="print JSON")
    config.add_config(parser)
    config.add_options(parser, CompareOptions, KeyOptions, RuleOptions, ErrorOptions)
    parser.epilog = "The hit rule is that of the last `score`, unless flags change it."


def compare_command(args: argparse.Namespace) -> int:
    configured = config.Config(args).options(ScoreOptions)
    recorded = recorded_settings(args.run, configured)
    given = config.given_options(args, RuleOptions)
    settings = replace(recorded, **given, max_errors=configured.max_errors)
    limits = CompareOptions(**config.given_options(args, CompareOptions))
    found, real, gate = pipeline.compare(args.run, (args.a, args.b), settings, limits, args.key)
    if args.json:
        print(pretty(terminal.comparison_json(found, real, gate)), end="", flush=True)
    else:
        print(terminal.comparison(found, real), flush=True)
    if gate:
        status, reason = gate
        warn(f"gate {gates.WORDS[status]}: {reason}")
        return status
    return 3 if found.incomplete else 0


def configure_summary(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="oldest first")
    add("--json", action="store_true", help="print JSON")
    add(
        "--key",
        action="append",
        type=Path,
        metavar="PATH",
        help="one kept outside its run; repeats",
    )
    parser.epilog = "Each run keeps the hit rule of its last `score`. Nothing is written."


def summary_command(args: argparse.Namespace) -> int:
    distinct, scored = {realpath(run): run for run in args.runs}.values(), {}
    keys = {run: key for key in args.key or () for run in distinct if _fits(key, run)}
    for key in args.key or ():
        if not any(_fits(key, run) for run in keys):
            raise MutationLabError(f"{key}: is not the key of any of these runs")
    for run in distinct:
        scored[run] = pipeline.score(run, replace(recorded_settings(run), panels=()), keys.get(run))
    entries = pooling.appearances(scored)
    pooled = pooling.pooled(entries)
    if args.json:
        print(pretty(terminal.summary_json(entries, pooled)), end="")
    else:
        print(terminal.summary(entries, pooled))
    return 0


def _fits(key: Path, run: Path) -> bool:
    try:
        read_key(run, read_manifest(run), key)
    except MutationLabError:
        return False
    return True


def configure_export(parser: argparse.ArgumentParser) -> None:
    config.add_run(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder for the readers")
    add("--prompts", action="store_true", help="also write each batch as one text, to paste")


def export_command(args: argparse.Namespace) -> int:
    folders = export(args.run, args.out, args.prompts)
    for folder, batches in folders.items():
        print(escape_controls(f"{folder}: {count(batches, 'batch', 'batches')}"))
    print("Give each folder to another reader. One who sees two can find the plants by comparing.")
    if len(folders) > 2:
        print(
            f"This run needs {len(folders):,} readers. "
            "Planting with --plants-per-file 1 --controls 0 brings that down to two."
        )
    words = as_words(args.run, "--reviewer", f"answers:{args.out}")
    print(escape_controls(f"Then: mutationlab review {words}"))
    return 0
