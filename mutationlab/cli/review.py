"""`mutationlab review`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from mutationlab.cli import config, flags
from mutationlab.cli.console import Console, warn
from mutationlab.errors import MutationLabError, suggest
from mutationlab.options import ErrorOptions, KeyOptions, ReviewerOptions, ReviewOptions
from mutationlab.reports.tables import money
from mutationlab.reports.text import plain
from mutationlab.reviewers.bundled import BUNDLED
from mutationlab.reviewers.spec import (
    NamedReviewer,
    check_forge_addresses,
    check_names_differ,
    open_reviewer,
    split_name,
)
from mutationlab.runner.feed import Tally
from mutationlab.runner.preview import Preview, preview
from mutationlab.runner.review import Sitting, review
from mutationlab.runner.schedule import in_id_order
from mutationlab.store.folder import read_manifest
from mutationlab.store.wanted import wanted_batches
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
    tallies = carry_out(args, args.run, chosen, sources=settings.settings.get("sources", ()))
    for tally in tallies:
        _print_tally(tally)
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
    check_forge_addresses(found, None if args.base_url else settings.settings.get("base_url"))
    if not args.dry_run:
        for reviewer in found:
            reviewer.caller.check_credentials()
    return found


def carry_out(
    args: argparse.Namespace,
    run: Path,
    chosen: Sequence[NamedReviewer],
    secrets: Sequence[Path] = (),
    sources: Sequence[Path] = (),
) -> list[Tally]:
    options, manifest = flags.read(args, ReviewOptions), read_manifest(run)
    schedule = in_id_order(manifest, options.shard, wanted_batches(run, manifest, args.key))
    sitting = Sitting(
        run, manifest, schedule, options, secrets=secrets, progress=Console(), sources=sources
    )
    if not args.dry_run:
        return review(sitting, chosen)
    _print_previews([preview(sitting, reviewer) for reviewer in chosen])
    return []


def _print_tally(tally: Tally) -> None:
    counts = {
        "kept from before": tally.kept,
        "failed": tally.errors,
        "not made": tally.unfinished - tally.errors,
    }
    rest = "".join(f", {number:,} {what}" for what, number in counts.items() if number)
    done = tally.kept + tally.made
    print(f"{tally.name}: {done:,} of {count(tally.total, 'review')} done{rest}")
    if tally.first_error:
        warn(f"{tally.name}: incomplete; the first error was: {tally.first_error[:600]}")


def _print_previews(previews: Sequence[Preview]) -> None:
    if sample := next((each for each in previews if each.prompt), None):
        print(f"The shortest prompt for {sample.name}:\n")
        print(*map(plain, (sample.prompt or "").split("\n")), sep="\n")
    for each in previews:
        facts = [f"{each.name}: {count(each.calls, 'call')} to make"]
        if each.kept:
            facts.append(f"{each.kept:,} done before")
        if each.input_tokens:
            facts.append(f"about {each.input_tokens:,} input tokens")
        if each.least_cost is not None:
            facts.append(f"{money(each.least_cost)} for the input")
        if each.most_cost:
            facts.append(f"{money(each.most_cost)} if every answer runs to the cap")
        print(", ".join(facts))
        if each.destination and each.pushed:
            print(f"Each call pushes two branches to {each.destination}, and opens a request.")
            print(f"Between them they upload {count(len(each.pushed), 'file')}:")
            print(*(f"  {plain(path)}" for path in each.pushed), sep="\n")
    print("Dry run: nothing was called.")
