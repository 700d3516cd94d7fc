"""`mutationlab review`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from mutationlab import reviewing
from mutationlab.cli import config, flags
from mutationlab.cli.console import Console, warn
from mutationlab.errors import MutationLabError, suggest
from mutationlab.options import (
    ErrorOptions,
    KeyOptions,
    ReviewerOptions,
    ReviewOptions,
    RuleOptions,
)
from mutationlab.reports import dry_run
from mutationlab.reports.files import recorded_settings
from mutationlab.reviewers.bundled import BUNDLED
from mutationlab.reviewers.spec import (
    NamedReviewer,
    check_forge_addresses,
    check_names_differ,
    open_reviewer,
    split_name,
)
from mutationlab.reviewing import ReviewRequest
from mutationlab.runner.feed import Tally
from mutationlab.store.folder import read_manifest
from mutationlab.system.words import count

GROUPS = (ReviewOptions, ReviewerOptions)


def add_reviewers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reviewer",
        action="append",
        metavar="[NAME=]SPEC",
        help="rules, silent, flag-all, py:MODULE:ATTR, cmd:COMMAND, openai:MODEL, anthropic:MODEL, "
        "ollama:MODEL, github:OWNER/REPO, gitlab:GROUP/PROJECT, gitea:OWNER/REPO, answers:DIR, "
        "or a name from the configuration (default: all of those names); repeats",
    )
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="show the calls, tokens, a prompt and what would be pushed; call nothing",
    )


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_run(parser)
    flags.add_config(parser)
    add_reviewers(parser)
    flags.add(parser, *GROUPS, ErrorOptions, KeyOptions)


def main(args: argparse.Namespace) -> int:
    settings = config.load(args.config)
    chosen = reviewers(args, settings, read_manifest(args.run).mode)
    rule = recorded_settings(args.run) if args.until_settled else RuleOptions()
    tallies = carry_out(args, args.run, chosen, rule, sources=settings.settings.get("sources", ()))
    for tally in tallies:
        _print_tally(tally)
    if any(tally.spared for tally in tallies) and not any(tally.unfinished for tally in tallies):
        print("Settled: the two differ clearly. `mutationlab compare` says by how much.")
    sandboxed = {each.name for each in chosen if each.options.sandbox != "none"}
    if any(tally.errors and tally.name in sandboxed for tally in tallies):
        warn("if a command missed a file in the sandbox, --sandbox-allow PATH shows it")
    allowed = flags.read(args, ErrorOptions).max_errors
    return 3 if any(tally.unfinished > allowed for tally in tallies) else 0


def reviewers(args: argparse.Namespace, settings: config.Config, mode: str) -> list[NamedReviewer]:
    if not args.reviewer and not settings.reviewers:
        raise MutationLabError("no reviewer; give one, such as --reviewer rules")
    found = []
    for text in args.reviewer or settings.reviewers:
        name, target = split_name(text)
        entry = target if target in settings.reviewers else ""
        if entry:
            name, target = name or entry, settings.reviewers[entry]["spec"]
        elif settings.reviewers and ":" not in target and target not in BUNDLED:
            advice = suggest(target, [*settings.reviewers, *BUNDLED])
            raise MutationLabError(f"unknown reviewer {target!r}; {advice}")
        options = settings.options(args, ReviewerOptions, entry)
        found.append(open_reviewer(target, name, options, mode))
    check_names_differ(found)
    reviewing.check_sides(found, flags.read(args, ReviewOptions))
    check_forge_addresses(found, None if args.base_url else settings.settings.get("base_url"))
    if not args.dry_run:
        for reviewer in found:
            reviewer.caller.check_credentials()
    return found


def carry_out(
    args: argparse.Namespace,
    run: Path,
    chosen: Sequence[NamedReviewer],
    rule: RuleOptions,
    secrets: Sequence[Path] = (),
    sources: Sequence[Path] = (),
) -> list[Tally]:
    options = flags.read(args, ReviewOptions)
    request = ReviewRequest(run, chosen, options, args.key, Console(), None, secrets, sources)
    if args.dry_run:
        print(*dry_run.lines(reviewing.preview(request), options), sep="\n")
        return []
    return reviewing.review(request, rule)


def _print_tally(tally: Tally) -> None:
    counts = {
        "kept from before": tally.kept,
        "reused": tally.reused,
        "failed": tally.errors,
        "not made": tally.unfinished - tally.errors,
        "not needed": tally.spared,
    }
    rest = "".join(f", {number:,} {what}" for what, number in counts.items() if number > 0)
    print(f"{tally.name}: {tally.done:,} of {count(tally.total, 'review')} done{rest}")
    if tally.first_error and tally.unfinished:
        warn(f"{tally.name}: incomplete; the first error was: {tally.first_error[:600]}")
