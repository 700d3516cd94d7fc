"""`mutationlab author`."""

import argparse
from pathlib import Path

from mutationlab.bugs.authoring import brief
from mutationlab.bugs.authoring.write import TURNS_PER_PLANT, PlantWriter
from mutationlab.cli import config
from mutationlab.cli.config import add_options, add_sources
from mutationlab.cli.console import Console
from mutationlab.errors import MutationLabError
from mutationlab.llm.messages import Usage, estimate_tokens
from mutationlab.llm.prices import cost_of
from mutationlab.options import AuthorOptions
from mutationlab.project.files import select
from mutationlab.reports.text import escape_controls, money
from mutationlab.system.words import as_words, count, goes_on

_REASONS_SHOWN = 5


def configure_author(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add = parser.add_argument
    add(
        "--author",
        metavar="SPEC",
        help="openai:MODEL, anthropic:MODEL, ollama:MODEL, cmd:COMMAND, "
        "or a reviewer's name from the configuration",
    )
    add("--out", type=Path, metavar="DIR", help="the folder of plants")
    add("--brief", action="store_true", help="print instructions for any agent or person, and stop")
    add("--dry-run", action="store_true", help="show the calls, tokens and a prompt; call nothing")
    add_options(parser, AuthorOptions, brief="plants include exclude jobs max-cost base-url")


def author_command(args: argparse.Namespace) -> int:
    settings = config.load_config(args.config)
    entry = args.author if args.author in settings.reviewers else ""
    options, sources = settings.options(args, AuthorOptions, entry), settings.sources(args)
    if args.brief:
        out, plants = as_words(args.out or "plants"), count(options.wanted, "plant")
        print(brief.for_folders(as_words(*sources or ["."]), out, plants), end="")
        return 0
    if not args.author or not args.out:
        raise MutationLabError("author needs --author SPEC and --out DIR, or --brief")
    spec = settings.reviewers[entry]["spec"] if entry else args.author
    if (options.price_in is None) != (options.price_out is None):
        raise MutationLabError("give both --price-in and --price-out, or neither")
    selection = select(sources, options.root, options.include, options.exclude)
    writer = PlantWriter(selection, spec, args.out, options, Console())
    if args.dry_run:
        _print_preview(writer)
        return 0
    writer.run()
    _print_summary(writer)
    if writer.plants:
        words = f"{as_words(*sources)} --from {as_words(args.out)}"
        print(escape_controls(f"Next: mutationlab run {words} --context --out RUN --reviewer SPEC"))
    return 3 if writer.missing and (writer.stopped or writer.failed_calls) else 0


def _print_preview(writer: PlantWriter) -> None:
    turns = list(writer.open_turns()) if writer.missing else []
    prompts = [writer.author.prompt_for(attempt) for attempt in turns[: writer.missing]]
    if prompts:
        print("The shortest prompt:\n")
        print(*map(escape_controls, min(prompts, key=len).split("\n")), sep="\n")
    tokens = sum(map(estimate_tokens, prompts))
    facts = [f"{count(len(prompts), 'call')} if every plant holds at once"]
    facts.append(f"about {tokens:,} input tokens")
    if (cost := cost_of(Usage(tokens, 0, requests=len(prompts)), writer.price)) is not None:
        facts.append(f"{money(cost)} for the input")
    most = f"{2 * len(turns):,} calls at most"
    print(escape_controls(f"{writer.author.name}: {', '.join(facts)}; {most}."))
    print("Dry run: nothing was called.")


def _print_summary(writer: PlantWriter) -> None:
    wanted, plants, budget = writer.options.wanted, writer.plants, writer.budget
    facts = [count(budget.calls, "call")]
    if writer.input_tokens:
        facts.append(f"{writer.input_tokens:,} tokens in and {writer.output_tokens:,} out")
    if budget.cost:
        facts.append(money(budget.cost))
    print(f"Proved {count(writer.new, 'new plant')}, with {', '.join(facts)}.")
    spanning = sum(bool(plant.facts.evidence) for plant in plants)
    files = count(len({plant.site.path for plant in plants}), "file")
    spread = f", in {files}; another file is evidence for {spanning:,}" if plants else ""
    print(
        escape_controls(f"{writer.out} holds {len(plants):,} of the {wanted:,} asked for{spread}.")
    )
    if writer.rejected:
        print(f"Rejected {writer.rejected.total():,}, most often since:")
    for reason, times in writer.rejected.most_common(_REASONS_SHOWN):
        print(escape_controls(f"{times:>5,}  {reason}", 200))
    if not writer.missing:
        return
    if writer.stopped or writer.failed_calls:
        why = writer.stopped or f"{count(writer.failed_calls, 'call')} failed"
        print(f"Stopped: {why}; {goes_on(False)}.")
    else:
        print(
            f"The author has had its {TURNS_PER_PLANT} turns for each plant; "
            "try a stronger one, or raise --plants."
        )
