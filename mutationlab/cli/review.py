"""`mutationlab review`."""

import argparse
import re
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

from mutationlab.cli import config, flags
from mutationlab.cli.console import Console, warn
from mutationlab.cli.options import amount, whole
from mutationlab.errors import MutationLabError, suggest
from mutationlab.llm.client import merged
from mutationlab.reports.tables import money
from mutationlab.reports.text import plain
from mutationlab.reviewers.python import BUNDLED
from mutationlab.reviewers.spec import NamedReviewer, Spec, ready, split_name
from mutationlab.runner import review
from mutationlab.runner.budget import Budget
from mutationlab.runner.preview import preview
from mutationlab.store.folder import read_manifest
from mutationlab.system.words import count


def _shard(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d{1,6})/(\d{1,6})", text):
        return int(match[1]), int(match[2])
    raise argparse.ArgumentTypeError(f"expected I/N, such as 1/3, not {text!r}")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reviewing").add_argument
    add(
        "--reviewer",
        action="append",
        metavar="[NAME=]SPEC",
        help="rules, silent, flag-all, py:MODULE:ATTR, cmd:COMMAND, openai:MODEL, anthropic:MODEL, "
        "ollama:MODEL, or a name from the configuration (default: all of those names); repeats",
    )
    add("--dry-run", action="store_true", help="show the calls, tokens and a prompt; call nothing")
    add("--max-calls", type=whole, metavar="N", help="stop after this many calls")
    add("--max-cost", type=amount, metavar="USD", help="stop once this command has spent this")
    add("--fresh", action="store_true", help="set these reviewers' old reviews aside")
    add("--shard", type=_shard, metavar="I/N", help="review only this part of the run")
    flags.add(parser, "each reviewer", flags.REVIEWING)


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_run(parser)
    flags.add_config(parser)
    add_flags(parser)
    flags.add(parser, "speed", flags.JOBS)
    flags.add_max_errors(parser)


def main(args: argparse.Namespace) -> int:
    chosen = reviewers(args, config.load(args.config), read_manifest(args.run).mode)
    tallies = carry_out(args, args.run, chosen)
    for tally in tallies:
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
    if any(t.errors and r.spec.sandbox != "none" for t, r in zip(tallies, chosen, strict=False)):
        warn("if a command missed a file in the sandbox, --sandbox-allow PATH shows it")
    return 3 if any(tally.unfinished > args.max_errors for tally in tallies) else 0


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
        chosen = settings.chosen(args, (*flags.REVIEWING, *flags.JOBS), entry)
        layers = (settings.settings, settings.reviewers.get(entry, {}), chosen)
        bodies = (fields for layer in layers for fields in layer.get("body", ()))
        chosen["body"] = reduce(
            lambda a, b: merged(a, b, keep_nulls=True), bodies, dict[str, object]()
        )
        found.append(ready(Spec(target, name, **chosen), mode))
    review.check_reviewers(found, calling=not args.dry_run)
    return found


def carry_out(
    args: argparse.Namespace,
    run: Path,
    chosen: Sequence[NamedReviewer],
    secrets: Sequence[Path] = (),
) -> list[review.Tally]:
    budget = Budget(args.max_calls, args.max_cost)
    options = review.Options(args.shard, args.fresh, budget, secrets=secrets, progress=Console())
    if not args.dry_run:
        return review.review(run, chosen, options)
    previews = [preview(run, reviewer, options) for reviewer in chosen]
    if sample := next((each for each in previews if each.prompt), None):
        print(f"The shortest prompt for {sample.name}:\n")
        print(*map(plain, (sample.prompt or "").split("\n")), sep="\n")
    for each in previews:
        facts = [f"{each.name}: {count(each.calls, 'call')} to make"]
        facts += [f"{each.kept:,} done before"] * bool(each.kept)
        facts += [f"about {each.input_tokens or 0:,} input tokens"] * bool(each.input_tokens)
        facts += [f"{money(each.least_cost)} for the input"] * (each.least_cost is not None)
        facts += [f"{money(each.most_cost)} if every answer runs to the cap"] * bool(each.most_cost)
        print(", ".join(facts))
    print("Dry run: nothing was called.")
    return []
