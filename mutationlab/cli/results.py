"""The commands that only read a run: `check`, `compare`, `summary` and `export`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mutationlab import pipeline
from mutationlab.cli import config
from mutationlab.cli.console import warn
from mutationlab.errors import MutationLabError
from mutationlab.options import ErrorOptions, KeyOptions, RuleOptions, ScoreOptions
from mutationlab.reports import sentences, terminal
from mutationlab.reports.drift import drift, recorded_settings
from mutationlab.reports.text import escape_controls
from mutationlab.reviewers.human import export
from mutationlab.scoring import load, panels, pooling
from mutationlab.scoring.compare import (
    CAVEAT,
    Comparison,
    ScoredRun,
    compare,
    with_panels,
)
from mutationlab.scoring.hit_rule import Rule
from mutationlab.scoring.metrics import card_for
from mutationlab.store.key import Plant, read_key
from mutationlab.store.manifest import read_manifest
from mutationlab.system.files import pretty, realpath
from mutationlab.system.words import count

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
    parser.add_argument("--fail-if-worse", action="store_true", help="exit 1 if B is clearly worse")
    config.add_config(parser)
    config.add_options(parser, KeyOptions, RuleOptions, ErrorOptions)
    parser.epilog = "The hit rule is that of the last `score`, unless flags change it."


def compare_command(args: argparse.Namespace) -> int:
    run, saved = load.load(args.run, args.key)
    configured = config.load_config(args.config).options(args, ScoreOptions)
    recorded = recorded_settings(args.run, configured)
    settings = replace(recorded, **config.given_options(args, RuleOptions))
    rule, max_errors = Rule.of(settings), configured.max_errors
    known = saved if {args.a, args.b} <= saved.keys() else with_panels(run, saved, settings)
    a, b = (
        card_for(
            run,
            panels.panel(n, run, saved, rule) if ":" in n else panels.named(known, n),
            rule,
        )
        for n in (args.a, args.b)
    )
    found = compare(run, a, b, run.headline, max_errors)
    aside = sorted(set(range(len(run.plants))) - set(run.headline))
    real = compare(run, a, b, aside, max_errors) if aside else None
    if args.json:
        print(pretty(_as_json(found) | {"real_bugs": real and _as_json(real)}), end="")
    else:
        print(terminal.comparison(found, real), flush=True)
    if args.fail_if_worse and (found.incomplete or found.winner is a):
        reason = f"{b.name} is worse than {a.name}"
        if found.incomplete:
            has_failures = any(card.failures for card in found.incomplete)
            reason = "too many reviews failed" if has_failures else "the run was cut short"
        warn(f"gate failed: {reason}")
        return 1
    return 3 if found.incomplete else 0


def _as_json(found: Comparison) -> dict[str, object]:
    def listed(plants: Sequence[Plant]) -> list[dict[str, object]]:
        return [{"class": p.defect, "path": p.path, "line": p.line} for p in plants]

    sides = (found.a, found.b)
    same = (
        "difference",
        "interval",
        "p_value",
        "plants",
        "unasked",
        "files",
        "differing_files",
        "plants_needed",
    )
    return {name: getattr(found, name) for name in same} | {
        "a": found.a.name,
        "b": found.b.name,
        "winner": found.winner and found.winner.name,
        "leader": found.leader and found.leader.name,
        "test": "sequential" if found.is_sequential else "sign-flip",
        "stopped_early": found.stopped_early,
        "cost_per_catch": {c.name: c.per_catch(c.reviews.spend.whole_cost) for c in sides},
        "tokens_per_catch": {c.name: c.per_catch(c.reviews.spend.whole_tokens) for c in sides},
        "noisier_winner": found.noisier_winner,
        "incomplete": [card.name for card in found.incomplete],
        "only_a": listed(found.only_a),
        "only_b": listed(found.only_b),
        "sentence": sentences.comparison(found),
        "caveat": CAVEAT if found.a.is_bundled or found.b.is_bundled else None,
    }


def configure_summary(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="oldest first")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--key",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="a key that is kept outside its run; repeats",
    )
    parser.epilog = "Each run keeps the hit rule of its last `score`. Nothing is written."


def summary_command(args: argparse.Namespace) -> int:
    distinct = {realpath(run): run for run in args.runs}.values()
    for key in args.key:
        if not any(_fits(key, run) for run in distinct):
            raise MutationLabError(f"{key}: is not the key of any of these runs")
    entries = pooling.appearances({run: _scored(run, args.key) for run in distinct})
    pooled = pooling.pooled(entries)
    if args.json:
        print(pretty(terminal.summary_json(entries, pooled)), end="")
    else:
        print(terminal.summary(entries, pooled))
    return 0


def _scored(run: Path, keys: Sequence[Path]) -> ScoredRun:
    key = next((key for key in keys if _fits(key, run)), None)
    return pipeline.score(run, replace(recorded_settings(run), panels=()), key)


def _fits(key: Path, run: Path) -> bool:
    try:
        read_key(run, read_manifest(run), key)
    except MutationLabError:
        return False
    return True


def configure_export(parser: argparse.ArgumentParser) -> None:
    config.add_run(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder for the readers"
    )
    parser.add_argument(
        "--prompts", action="store_true", help="also write each batch as one text, to paste"
    )


def export_command(args: argparse.Namespace) -> int:
    folders = export(args.run, args.out, args.prompts)
    for folder, batches in folders.items():
        print(f"{folder}: {count(batches, 'batch', 'batches')}")
    print("Give each folder to another reader. One who sees two can find the plants by comparing.")
    if len(folders) > 2:
        print(
            f"This run needs {len(folders):,} readers. "
            "Planting with --plants-per-file 1 --controls 0 brings that down to two."
        )
    print(f"Then: mutationlab review {args.run} --reviewer answers:{args.out}")
    return 0
