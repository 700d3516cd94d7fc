"""`mutationlab rank`."""

import argparse
import sys
from pathlib import Path

from mutationlab.cli import config
from mutationlab.cli.config import add_config, add_options
from mutationlab.cli.console import Console, warn
from mutationlab.cli.run import add_reviewers, judge_choice, open_reviewers
from mutationlab.errors import MutationLabError
from mutationlab.options import JudgeOptions, RankOptions, ReviewerOptions, ScoreOptions
from mutationlab.ranking import Ranking
from mutationlab.reports import terminal
from mutationlab.reports.drift import recorded_settings


def configure_rank(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("projects", nargs="*", metavar="PROJECT", help="a project's folder (default: this one)")
    add_reviewers(parser)
    add(
        "--author",
        metavar="SPEC",
        help="who writes the bugs, or none (default: the first reviewer that is a model)",
    )
    add("--out", type=Path, metavar="DIR", help="where to write (default: .mutationlab)")
    add_config(parser)
    brief = "max-cost plants from judge exclude base-url prices dry-run"
    add_options(parser, RankOptions, ReviewerOptions, JudgeOptions, brief=brief)


def rank_command(args: argparse.Namespace) -> int:
    settings = config.load_config(args.config)
    options, reviewers = settings.options(args, RankOptions), open_reviewers(args, settings, "pr")
    entry = args.author if args.author in settings.reviewers else ""
    spec = settings.reviewers[entry]["spec"] if entry else args.author
    ranking = Ranking(
        [[each] for each in args.projects] or [settings.settings.get("sources", ["."])],
        reviewers,
        (spec, settings.options(args, ReviewerOptions, entry)) if spec else None,
        judge_choice(args, settings, reviewers),
        args.out,
        options,
        Console(),
        config=args.config,
        agree=_ask if options.max_cost is None and sys.stdin and sys.stdin.isatty() else None,
    )
    if options.dry_run:
        print(*terminal.wrapped(ranking.plan(), indent=""), sep="\n")
        return 0
    rule = recorded_settings(ranking.out, settings.options(args, ScoreOptions))
    result = ranking.run(rule)
    remarks = list(ranking.remarks(result))
    print(terminal.scorecard(result, ranking.out, options.max_cost, ranking.budget.cost, remarks))
    return 3 if any(card.metrics.failed_reviews > rule.max_errors for card in result.cards) else 0


def _ask() -> None:
    warn("There is no --max-cost. Go on? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise MutationLabError("stopped; give --max-cost to set a budget")
