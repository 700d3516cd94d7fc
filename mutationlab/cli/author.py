"""`mutationlab author`."""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mutationlab import pipeline
from mutationlab.bugs.authoring import brief
from mutationlab.bugs.authoring.write import TRIES_PER_PLANT, PlantWriter
from mutationlab.cli.config import Config, add_options, add_sources
from mutationlab.cli.console import Console
from mutationlab.errors import MutationLabError
from mutationlab.llm import prices
from mutationlab.llm.messages import estimate_tokens
from mutationlab.options import AuthorOptions
from mutationlab.project import files
from mutationlab.reports.places import too_obvious
from mutationlab.reports.text import escape_controls, money
from mutationlab.system.words import as_words, count, goes_on

_REASONS_SHOWN = 5
_USUAL_TURNS, _USUAL_READING, _USUAL_ANSWER = 8, 30_000, 5_000  # A guess at one try.


def configure_author(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add = parser.add_argument
    kinds = "openai:MODEL, anthropic:MODEL, ollama:MODEL, cmd:COMMAND"
    add("--author", metavar="SPEC", help=f"{kinds}, or a reviewer's name from the configuration")
    add("--out", type=Path, metavar="DIR", help="the folder of plants")
    add("--brief", action="store_true", help="print instructions for any agent or person, and stop")
    common = "plants include exclude verify screen jobs max-cost base-url dry-run"
    add_options(parser, AuthorOptions, brief=common)


def author_command(args: argparse.Namespace) -> int:
    config = Config(args)
    sources, (spec, options) = config.sources, config.resolve(args.author, AuthorOptions)
    if args.brief:
        sources = sources or ["."]
        tree = files.find(files.select(sources, options.root, options.include, options.exclude))
        out, plants = as_words(args.out or "plants"), count(options.wanted, "plant")
        print(brief.for_folders([*tree.python, *tree.other], as_words(*sources), out, plants))
        return 0
    if not args.author or not args.out:
        raise MutationLabError("author needs --author SPEC and --out DIR, or --brief")
    writer = pipeline.author(sources, spec, args.out, options, Console())
    if options.dry_run:
        _print_preview(writer)
        return 0
    print(*map(escape_controls, _summary(writer)), sep="\n")
    if writer.plants:
        words = f"{as_words(*sources)} --from {as_words(args.out)}"
        print(escape_controls(f"Next: mutationlab run {words} --context --out RUN --reviewer SPEC"))
    if options.screen:
        return 0 if all(plant.facts.screen for plant in writer.plants) else 3
    return 3 if writer.missing and (writer.stopped or writer.failed_calls) else 0


def _print_preview(writer: PlantWriter) -> None:
    tasks = [task for _, task in writer.open_tries()] if writer.missing else []
    if tasks:
        prompt = f"{writer.author.instructions}\n{tasks[0]}"
        print(*map(escape_controls, prompt.split("\n")), sep="\n")
        tries = f"{count(writer.missing, 'try', 'tries')} if each gives a plant"
        print(escape_controls(f"{writer.author.name}: {tries}, and {len(tasks):,} at most."))
        usual = estimate_tokens(prompt), _USUAL_ANSWER, _USUAL_TURNS, _USUAL_READING
        if cost := prices.estimate(writer.author.price, *usual):
            print(f"A try that reads {_USUAL_READING:,} tokens costs about {money(cost)}.")
    print("Dry run: nothing was called.")


def _summary(writer: PlantWriter) -> Iterator[str]:
    plants, budget = writer.plants, writer.budget
    cost = f" and {money(budget.cost)}" if budget.cost else ""
    yield f"Proved {count(writer.new, 'new plant')}, with {count(budget.calls, 'call')}{cost}."
    screens = [plant.facts.screen for plant in plants]
    kinds = [f"{n:,} {screen or 'not screened'}" for screen, n in Counter(screens).most_common()]
    spread = f", in {count(len({p.site.path for p in plants}), 'file')}: {', '.join(kinds)}"
    asked = "" if writer.options.screen else f" of the {writer.options.wanted:,} asked for"
    yield f"{writer.out} holds {len(plants):,}{asked}{spread if plants else ''}."
    own = sum(plant.facts.author == writer.author.name for plant in plants)
    if own and (tokens := writer.journal.tokens.total()):
        yield f"All tries so far took {tokens:,} tokens, or {tokens // own:,} for each kept plant."
    if caution := too_obvious(screens):
        yield caution
    if None in screens:
        yield "To screen the rest, run the same command with --screen."
    if writer.refused:
        yield f"Refused {count(len(writer.refused), 'draft')}, most often since:"
    for reason, times in Counter(writer.refused).most_common(_REASONS_SHOWN):
        yield f"{times:>5,}  {reason[:200]}"
    if writer.missing and (writer.stopped or writer.failed_calls):
        why = writer.stopped or f"{count(writer.failed_calls, 'call')} failed"
        yield f"Stopped: {why}; {goes_on(False)}."
    elif writer.missing:
        yield (
            f"The author has had its {TRIES_PER_PLANT} tries for each plant; "
            "try a stronger one, or raise --plants."
        )
