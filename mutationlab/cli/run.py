"""`mutationlab plant`, `review` and `score`, and `run`, which does all three."""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mutationlab import pipeline
from mutationlab.cli import config
from mutationlab.cli.config import add_config, add_options, add_run, add_sources, read_options
from mutationlab.cli.console import Console, warn
from mutationlab.errors import MutationLabError, suggest
from mutationlab.judging.judge import Judge, JudgeChoice, choose_judge, open_judge
from mutationlab.languages import PYTHON
from mutationlab.llm.budget import Budget
from mutationlab.options import (
    ErrorOptions,
    GateOptions,
    JudgeOptions,
    KeyOptions,
    PlantOptions,
    ReviewerOptions,
    ReviewOptions,
    RuleOptions,
    ScoreOptions,
    VetOptions,
)
from mutationlab.planting.write import Planted
from mutationlab.reports import dry_run, terminal
from mutationlab.reports.drift import recorded_settings
from mutationlab.reports.places import not_covered
from mutationlab.reports.text import escape_controls
from mutationlab.reviewers.builtin import BUNDLED
from mutationlab.reviewers.spec import (
    KINDS,
    NamedReviewer,
    split_name,
)
from mutationlab.reviewing.scheduler import Tally
from mutationlab.scoring import gates
from mutationlab.store.judgments import JUDGMENTS, read_judgments
from mutationlab.store.key import beside_key
from mutationlab.store.manifest import MANIFEST
from mutationlab.store.projects import mode_of
from mutationlab.system.words import as_words, count, redact

_SKIPPED_SHOWN = 10
_PLANT_FLAGS = "pack exclude replay from plants mode context"
_REVIEW_FLAGS = "jobs max-cost base-url"


def add_places(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run folder")


def configure_plant(parser: argparse.ArgumentParser) -> None:
    add_places(parser)
    add_options(parser, PlantOptions, VetOptions, brief=f"{_PLANT_FLAGS} judge verify seed key")


def plant_command(args: argparse.Namespace) -> int:
    settings = config.load_config(args.config)
    who = judge_choice(args, settings, [])
    judge = Judge(who, _budget(args), Console()) if isinstance(who, NamedReviewer) else None
    planted = plant_step(args, settings, settings.options(args, PlantOptions), judge)
    plants = planted.key.plants
    for title, counts in (
        ("Classes", Counter(plant.defect for plant in plants)),
        ("Proof", Counter(plant.proof for plant in plants if plant.proof)),
        ("Tests", Counter(plant.tests for plant in plants if plant.tests)),
    ):
        if counts:
            print(f"{title}: {', '.join(f'{name} {n}' for name, n in sorted(counts.items()))}")
    print(f"Seal: {planted.seal}")
    python = PYTHON.name in planted.key.languages  # The bundled reviewer reads nothing else.
    reviewer = "rules" if python and not args.reuse else "SPEC"
    reuse = f" --reuse {as_words(args.reuse)}" if args.reuse else ""
    command = f"mutationlab review {as_words(args.out)} --reviewer {reviewer}{reuse}"
    if args.judge and judge:
        command += f" --judge {as_words(redact(args.judge))}"
    print(escape_controls(f"Next: {command}"))
    return 0


def judge_choice(
    args: argparse.Namespace, settings: config.Config, reviewers: Sequence[NamedReviewer]
) -> JudgeChoice:
    spec = settings.options(args, JudgeOptions).judge
    entry = spec if spec in settings.reviewers else ""
    spec = settings.reviewers[entry]["spec"] if entry else spec
    return open_judge(spec, settings.options(args, ReviewerOptions, entry or ""), reviewers)


def _budget(args: argparse.Namespace) -> Budget:
    return Budget(args.max_calls, args.max_cost)


def _warn_of_skipped(skipped: Sequence[tuple[str, str]]) -> None:
    """One example of each reason, since a project may have hundreds of migrations."""
    examples: dict[str, str] = {}
    for path, reason in skipped:
        if "--max-file-lines" not in reason:  # The user asked for that.
            examples.setdefault(reason, path)
    shown = list(examples.items())[:_SKIPPED_SHOWN]
    for reason, path in shown:
        warn(f"skipped {path}: {reason}")
    if len(skipped) > len(shown):
        warn(f"skipped {count(len(skipped), 'file')} in all; `sites` lists them")


def plant_step(
    args: argparse.Namespace, settings: config.Config, options: PlantOptions, judge: Judge | None
) -> Planted:
    if settings.path and not args.config and args.sources:
        warn(f"note: also using the settings in {settings.path}")
    planted = pipeline.plant(
        settings.sources(args),
        args.out,
        options,
        Console(),
        config=args.config,
        may_spawn=True,
        judge=judge,
    )
    _warn_of_skipped(planted.skipped)
    plants = planted.key.plants
    print(
        escape_controls(
            f"{'Already planted' if planted.resumed else 'Planted'} {count(len(plants), 'defect')} "
            f"in {count(len({plant.path for plant in plants}), 'file')}: "
            f"{count(len(planted.key.batches), 'batch', 'batches')} to review in {args.out}"
        ),
        flush=True,
    )
    if planted.key.not_covered:
        print(not_covered(planted.key.not_covered, options.replay is not None))
    return planted


REVIEW_GROUPS = (ReviewOptions, ReviewerOptions, JudgeOptions)


def add_reviewers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reviewer",
        action="append",
        metavar="[NAME=]SPEC",
        help=f"{', '.join(KINDS)}, "
        "or a name from the configuration (default: all of those names); repeats",
    )


def add_dry_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="show the calls, tokens, a prompt and what would be pushed; call nothing",
    )


def configure_review(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    add_config(parser)
    add_reviewers(parser)
    add_dry_run(parser)
    brief = f"{_REVIEW_FLAGS} prompt repeats timeout judge until-settled reuse fresh"
    add_options(parser, *REVIEW_GROUPS, ErrorOptions, KeyOptions, brief=brief)


def review_command(args: argparse.Namespace) -> int:
    settings = config.load_config(args.config)
    chosen = open_reviewers(args, settings, mode_of(args.run))
    rule = recorded_settings(args.run, settings.options(args, ScoreOptions))
    judge, sources = judge_choice(args, settings, chosen), settings.settings.get("sources", ())
    tallies = review_step(args, args.run, chosen, sources, rule, judge, _budget(args))
    for tally in tallies:
        _print_tally(tally)
    if any(tally.spared for tally in tallies) and not any(tally.unfinished for tally in tallies):
        print("Settled: the two differ clearly. `mutationlab compare` says by how much.")
    sandboxed = {each.name for each in chosen if each.identity.get("sandbox", "none") != "none"}
    if any(tally.errors and tally.name in sandboxed for tally in tallies):
        warn("if a command missed a file in the sandbox, --sandbox-allow PATH shows it")
    allowed = settings.options(args, ErrorOptions).max_errors
    return 3 if any(tally.unfinished > allowed for tally in tallies) else 0


def open_reviewers(
    args: argparse.Namespace, settings: config.Config, mode: str
) -> list[NamedReviewer]:
    if not args.reviewer and not settings.reviewers:
        raise MutationLabError("no reviewer; give one, such as --reviewer rules")
    specs = []
    for text in args.reviewer or settings.reviewers:
        name, target = split_name(text)
        entry = target if target in settings.reviewers else ""
        if entry:
            name, target = name or entry, settings.reviewers[entry]["spec"]
        elif settings.reviewers and ":" not in target and target not in BUNDLED:
            advice = suggest(target, [*settings.reviewers, *BUNDLED])
            raise MutationLabError(f"unknown reviewer {target!r}; {advice}")
        options = settings.options(args, ReviewerOptions, entry)
        specs.append(pipeline.ReviewerSpec(name, target, options))
    shared_url = None if args.base_url else settings.settings.get("base_url")
    found = pipeline.open_reviewers(specs, mode, read_options(args, ReviewOptions), shared_url)
    if not args.dry_run:
        for reviewer in found:
            reviewer.backend.check_credentials()
    return found


def review_step(
    args: argparse.Namespace,
    run: Path,
    chosen: Sequence[NamedReviewer],
    sources: Sequence[Path],
    rule: RuleOptions,
    judge: JudgeChoice,
    budget: Budget,
) -> list[Tally]:
    options = read_options(args, ReviewOptions)
    if args.dry_run:
        previews = pipeline.preview(run, chosen, options, Console(), key=args.key, judge=judge)
        _print_previews(previews, options)
        return []
    return pipeline.review(
        run,
        chosen,
        options,
        Console(),
        key=args.key,
        rule=rule,
        sources=sources,
        budget=budget,
        judge=judge,
    )


def _print_previews(previews: Sequence[dry_run.Preview], options: ReviewOptions) -> None:
    print(*dry_run.lines(previews, options), sep="\n")
    if problem := next((each.problem for each in previews if each.problem), None):
        raise MutationLabError(problem)


def _print_tally(tally: Tally) -> None:
    counts = {
        "kept from before": tally.kept,
        "reused": tally.reused,
        "failed": tally.errors,
        "not made": tally.unfinished - tally.errors,
        "not needed": tally.spared,
    }
    rest = "".join(f", {number:,} {what}" for what, number in counts.items() if number > 0)
    done = f"{tally.done:,} of {count(tally.total, tally.unit)} done"
    print(escape_controls(f"{tally.name}: {done}{rest}"))
    if tally.first_error and tally.unfinished:
        warn(f"{tally.name}: incomplete; the first error was: {tally.first_error[:600]}")


SCORE_GROUPS = (KeyOptions, ScoreOptions, GateOptions)


def configure_score(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    add_config(parser)
    add_options(parser, *SCORE_GROUPS)


def score_command(args: argparse.Namespace) -> int:
    return score_step(args, config.load_config(args.config), args.run)


def score_step(args: argparse.Namespace, settings: config.Config, run: Path) -> int:
    options, limits = settings.options(args, ScoreOptions), settings.options(args, GateOptions)
    result = pipeline.score(run, options, args.key)
    gated = gates.gated(result.cards, limits)
    pipeline.report(run, result)
    print(terminal.scorecard(result, run), flush=True)
    failed = gates.failures(gated, limits, options.max_errors)
    for reason in failed:
        warn(f"gate failed: {reason}")
    for card in () if failed else gated:
        for doubt in gates.weak_passes(card, limits):
            warn(f"note: {doubt}")
    watched = gated if limits.gate else result.cards
    incomplete = any(card.metrics.failed_reviews > options.max_errors for card in watched)
    if failed:
        return 1
    return 3 if incomplete else 0


def configure_run(parser: argparse.ArgumentParser) -> None:
    add_places(parser)
    add_reviewers(parser)
    add_dry_run(parser)
    brief = f"{_PLANT_FLAGS} {_REVIEW_FLAGS}"
    add_options(parser, PlantOptions, *REVIEW_GROUPS, *SCORE_GROUPS, brief=brief)


def run_command(args: argparse.Namespace) -> int:
    settings = config.load_config(args.config)
    options = settings.options(args, PlantOptions)
    reviewers = open_reviewers(args, settings, options.mode)
    if not options.context and any(each.options.tools for each in reviewers):
        raise MutationLabError("--tools needs --context")
    given, budget, who = judge_choice(args, settings, reviewers), _budget(args), None
    if options.replay is not None and not (args.out / MANIFEST).exists():
        vetted = read_judgments(beside_key(args.out, options.key, JUDGMENTS))
        who = choose_judge(given, reviewers, vetted, is_new=True)
    if who and args.dry_run:
        caps, places = read_options(args, ReviewOptions), settings.sources(args)
        previews = pipeline.preview_unvetted(
            places, args.out, options, reviewers, caps, Console(), config=args.config, judge=who
        )
        _print_previews(previews, caps)
        print("Nothing was planted. A case that the judge drops is not reviewed.")
        if options.most_plants:
            print("Another is then vetted in its place, which takes one more call.")
        return 0
    judge = Judge(who, budget, Console()) if who else None
    rule = settings.options(args, RuleOptions)
    planted = plant_step(args, settings, options, judge)
    review_step(args, args.out, reviewers, [planted.root], rule, given, budget)
    if args.dry_run:
        return 0
    print()
    return score_step(args, settings, args.out)
