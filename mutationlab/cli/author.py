"""`mutationlab author`."""

import argparse
import itertools
import shlex
from collections.abc import Sequence
from pathlib import Path

from mutationlab.bugs.authoring import brief
from mutationlab.bugs.authoring.commission import TURNS_PER_PLANT, Commission, commission
from mutationlab.bugs.authoring.work import AuthorJournal, AuthorTally, open_turns, write_plants
from mutationlab.cli import config
from mutationlab.cli.config import add_options, add_sources
from mutationlab.cli.console import Console
from mutationlab.errors import MutationLabError
from mutationlab.llm.messages import Usage, estimate_tokens
from mutationlab.options import AuthorOptions
from mutationlab.project.files import AUTHOR_JOURNAL
from mutationlab.reports.text import escape_controls, money
from mutationlab.reviewers.saved import cost_of
from mutationlab.store.journal import JournalSettings
from mutationlab.system.words import count, goes_on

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
    add_options(parser, AuthorOptions)


def author_command(args: argparse.Namespace) -> int:
    settings = config.load_config(args.config)
    entry = args.author if args.author in settings.reviewers else ""
    options, sources = settings.options(args, AuthorOptions, entry), settings.sources(args)
    if args.brief:
        out, plants = _as_words([args.out or "plants"]), count(options.wanted, "plant")
        print(brief.for_folders(_as_words(sources or ["."]), out, plants), end="")
        return 0
    if not args.author or not args.out:
        raise MutationLabError("author needs --author SPEC and --out DIR, or --brief")
    spec = settings.reviewers[entry]["spec"] if entry else args.author
    order = commission(sources, spec, args.out, options, Console())
    if args.dry_run:
        _print_preview(order)
        return 0
    tally = write_plants(order, Console())
    _print_tally(tally, order)
    if tally.plants:
        words = f"{_as_words(sources)} --from {_as_words([args.out])}"
        print(escape_controls(f"Next: mutationlab run {words} --context --out RUN --reviewer SPEC"))
    is_short = len(tally.plants) < options.wanted
    return 3 if is_short and (tally.stopped or tally.failed_calls) else 0


def _as_words(paths: Sequence[str | Path]) -> str:
    return shlex.join(Path(path).as_posix() for path in paths)


def _print_preview(order: Commission) -> None:
    options = order.options
    journal = AuthorJournal(order.out / AUTHOR_JOURNAL, order.author.name)
    turns = list(open_turns(order, journal)) if len(order.held) < options.wanted else []
    first = itertools.islice(turns, max(0, options.wanted - len(order.held)))
    prompts = [order.author.prompt_for(attempt) for attempt in first]
    if prompts:
        print(
            "The shortest prompt:\n",
            *map(escape_controls, min(prompts, key=len).split("\n")),
            sep="\n",
        )
    tokens = sum(map(estimate_tokens, prompts))
    facts = [f"{count(len(prompts), 'call')} if every plant holds at once"]
    facts.append(f"about {tokens:,} input tokens")
    prices = JournalSettings(price_in=options.price_in, price_out=options.price_out)
    if (cost := cost_of(Usage(tokens, 0), prices)) is not None:
        facts.append(f"{money(cost)} for the input")
    print(
        escape_controls(
            f"{order.author.name}: {', '.join(facts)}; {2 * len(turns):,} calls at most."
        )
    )
    print("Dry run: nothing was called.")


def _print_tally(tally: AuthorTally, order: Commission) -> None:
    wanted, plants, budget = order.options.wanted, tally.plants, tally.budget
    facts = [count(budget.calls, "call")]
    if tally.input_tokens:
        facts.append(f"{tally.input_tokens:,} tokens in and {tally.output_tokens:,} out")
    if budget.cost:
        facts.append(money(budget.cost))
    print(f"Proved {count(tally.new, 'new plant')}, with {', '.join(facts)}.")
    spanning = sum(bool(plant.facts.evidence) for plant in plants)
    files = count(len({plant.site.path for plant in plants}), "file")
    spread = f", in {files}; another file is evidence for {spanning:,}" if plants else ""
    print(
        escape_controls(f"{order.out} holds {len(plants):,} of the {wanted:,} asked for{spread}.")
    )
    if tally.rejected:
        print(f"Rejected {tally.rejected.total():,}, most often since:")
    for reason, times in tally.rejected.most_common(_REASONS_SHOWN):
        print(escape_controls(f"{times:>5,}  {reason}", 200))
    if len(plants) >= wanted:
        return
    if tally.stopped or tally.failed_calls:
        why = tally.stopped or f"{count(tally.failed_calls, 'call')} failed"
        print(f"Stopped: {why}; {goes_on(False)}.")
    else:
        print(
            f"The author has had its {TURNS_PER_PLANT} turns for each plant; "
            "try a stronger one, or raise --plants."
        )
