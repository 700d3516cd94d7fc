"""`mutationlab plant`, `review` and `score`, `run`, which does all three, and `rank`."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mutationlab import pipeline
from mutationlab.cli.config import Config, add_config, add_options, add_run, add_sources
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
    RankOptions,
    ReviewerOptions,
    ReviewOptions,
    ScoreOptions,
    VetOptions,
)
from mutationlab.ranking import Ranking
from mutationlab.reports import dry_run, terminal
from mutationlab.reports.drift import recorded_settings, write_reports
from mutationlab.reports.text import escape_controls, not_covered
from mutationlab.reviewers.builtin import BUNDLED
from mutationlab.reviewers.spec import KINDS, NamedReviewer, split_name
from mutationlab.reviewing.scheduler import Tally
from mutationlab.scoring import gates
from mutationlab.store.judgments import JUDGMENTS, read_judgments
from mutationlab.store.key import beside_key
from mutationlab.store.manifest import MANIFEST
from mutationlab.store.projects import mode_of
from mutationlab.system.words import as_words, count, redact

_SKIPPED_SHOWN = 10
_PLANT_FLAGS, _REVIEW_FLAGS = (
    "pack exclude replay from plants mode context",
    "jobs max-cost base-url",
)
_REVIEW_GROUPS = (ReviewOptions, ReviewerOptions, JudgeOptions)
_SCORE_GROUPS = (KeyOptions, ScoreOptions, GateOptions)
_DRY_RUN = "show the calls, tokens, a prompt and what would be pushed; call nothing"


def _add_places(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run folder")


def _add_reviewers(parser: argparse.ArgumentParser) -> None:
    kinds = f"{', '.join(KINDS)}, or a name from the configuration (default: all of those names)"
    parser.add_argument(
        "--reviewer", action="append", metavar="[NAME=]SPEC", help=f"{kinds}; repeats"
    )


def _open_reviewers(config: Config, mode: str) -> list[NamedReviewer]:
    args, named, specs = config.args, config.reviewers, []
    if not args.reviewer and not named:
        raise MutationLabError("no reviewer; give one, such as --reviewer rules")
    for name, target in map(split_name, args.reviewer or named):
        if named and ":" not in target and target not in (*named, *BUNDLED):
            advice = suggest(target, [*named, *BUNDLED])
            raise MutationLabError(f"unknown reviewer {target!r}; {advice}")
        called = name or (target if target in named else None)
        specs.append((called, *config.resolve(target, ReviewerOptions)))
    shared_url = None if args.base_url else config.settings.get("base_url")
    found = pipeline.open_reviewers(specs, mode, config.flags(ReviewOptions), shared_url)
    for reviewer in () if args.dry_run else found:
        reviewer.backend.check_credentials()
    return found


def _open_judge(config: Config, reviewers: Sequence[NamedReviewer] = ()) -> JudgeChoice:
    text = config.options(JudgeOptions).judge
    return None if text is None else open_judge(*config.resolve(text, ReviewerOptions), reviewers)


def configure_plant(parser: argparse.ArgumentParser) -> None:
    _add_places(parser)
    add_options(parser, PlantOptions, VetOptions, brief=f"{_PLANT_FLAGS} judge verify seed key")


def plant_command(args: argparse.Namespace) -> int:
    config, budget = Config(args), Budget(args.max_calls, args.max_cost)
    who = _open_judge(config)
    judge = Judge(who, budget, Console()) if isinstance(who, NamedReviewer) else None
    planted = _plant(config, judge)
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
    words = [args.out, "--reviewer", "rules" if python and not args.reuse else "SPEC"]
    words += ["--reuse", args.reuse] if args.reuse else []
    words += ["--judge", redact(args.judge)] if args.judge and judge else []
    print(escape_controls(f"Next: mutationlab review {as_words(*words)}"))
    return 0


def _plant(config: Config, judge: Judge | None) -> pipeline.Planted:
    args, options = config.args, config.options(PlantOptions)
    if config.settings and not args.config and args.sources:
        warn(f"note: also using the settings in {config.path}")
    planted = pipeline.plant(
        config.sources,
        args.out,
        options,
        Console(),
        config=args.config,
        may_spawn=True,
        judge=judge,
    )
    _warn_of_skipped(planted.skipped)
    key, verb = planted.key, "Already planted" if planted.resumed else "Planted"
    files = count(len({plant.path for plant in key.plants}), "file")
    due = f"{count(len(key.batches), 'batch', 'batches')} to review in {args.out}"
    print(
        escape_controls(f"{verb} {count(len(key.plants), 'defect')} in {files}: {due}"), flush=True
    )
    if key.not_covered:
        print(not_covered(key.not_covered, options.replay is not None))
    return planted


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


def configure_review(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    add_config(parser)
    _add_reviewers(parser)
    parser.add_argument("--dry-run", action="store_true", help=_DRY_RUN)
    brief = f"{_REVIEW_FLAGS} prompt repeats timeout judge until-settled reuse fresh"
    add_options(parser, *_REVIEW_GROUPS, ErrorOptions, KeyOptions, brief=brief)


def review_command(args: argparse.Namespace) -> int:
    config = Config(args)
    chosen, options = _open_reviewers(config, mode_of(args.run)), config.flags(ReviewOptions)
    settings, judge = config.options(ScoreOptions), _open_judge(config, chosen)
    given = args.run, chosen, options, Console()
    if args.dry_run:
        return _print_previews(pipeline.preview(*given, key=args.key, judge=judge), options)
    rule = recorded_settings(args.run, settings)
    tallies = pipeline.review(*given, key=args.key, rule=rule, sources=config.sources, judge=judge)
    for tally in tallies:
        _print_tally(tally)
    if any(tally.spared for tally in tallies) and not any(tally.unfinished for tally in tallies):
        print("Settled: the two differ clearly. `mutationlab compare` says by how much.")
    sandboxed = {each.name for each in chosen if each.identity.get("sandbox", "none") != "none"}
    if any(tally.errors and tally.name in sandboxed for tally in tallies):
        warn("if a command missed a file in the sandbox, --sandbox-allow PATH shows it")
    return 3 if any(tally.unfinished > settings.max_errors for tally in tallies) else 0


def _print_previews(previews: Sequence[dry_run.Preview], options: ReviewOptions) -> int:
    print(*dry_run.lines(previews, options), sep="\n")
    if problem := next((each.problem for each in previews if each.problem), None):
        raise MutationLabError(problem)
    return 0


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


def configure_score(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    add_config(parser)
    add_options(parser, *_SCORE_GROUPS)


def score_command(args: argparse.Namespace) -> int:
    return _score(Config(args), args.run)


def _score(config: Config, run: Path) -> int:
    options, limits = config.options(ScoreOptions), config.options(GateOptions)
    result = pipeline.score(run, options, config.args.key)
    gated = gates.gated(result.cards, limits)
    write_reports(run, result)
    print(terminal.scorecard(result, run), flush=True)
    if failed := gates.failures(gated, limits, options.max_errors):
        for reason in failed:
            warn(f"gate failed: {reason}")
        return 1
    for card in gated:
        for doubt in gates.weak_passes(card, limits):
            warn(f"note: {doubt}")
    watched = gated if limits.gate else result.cards
    return 3 if any(card.metrics.failed_reviews > options.max_errors for card in watched) else 0


def configure_run(parser: argparse.ArgumentParser) -> None:
    _add_places(parser)
    _add_reviewers(parser)
    parser.add_argument("--dry-run", action="store_true", help=_DRY_RUN)
    brief = f"{_PLANT_FLAGS} {_REVIEW_FLAGS}"
    add_options(parser, PlantOptions, *_REVIEW_GROUPS, *_SCORE_GROUPS, brief=brief)


def run_command(args: argparse.Namespace) -> int:
    config, budget, vetter = Config(args), Budget(args.max_calls, args.max_cost), None
    planting, options = config.options(PlantOptions), config.flags(ReviewOptions)
    reviewers, rule = _open_reviewers(config, planting.mode), config.options(ScoreOptions)
    if not planting.context and any(each.options.tools for each in reviewers):
        raise MutationLabError("--tools needs --context")
    judge, given = _open_judge(config, reviewers), (args.out, reviewers, options, Console())
    if planting.replay is not None and not (args.out / MANIFEST).exists():
        vetted = read_judgments(beside_key(args.out, args.key, JUDGMENTS))
        vetter = choose_judge(judge, reviewers, vetted, is_new=True)
    if vetter and args.dry_run:
        previews = pipeline.preview_unvetted(*given, config.sources, planting, args.config, vetter)
        _print_previews(previews, options)
        print("Nothing was planted. A case that the judge drops is not reviewed.")
        if planting.most_plants:
            print("Another is then vetted in its place, which takes one more call.")
        return 0
    root = _plant(config, Judge(vetter, budget, Console()) if vetter else None).root
    if args.dry_run:
        return _print_previews(pipeline.preview(*given, key=args.key, judge=judge), options)
    pipeline.review(*given, key=args.key, rule=rule, sources=[root], budget=budget, judge=judge)
    print()
    return _score(config, args.out)


def configure_rank(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("projects", nargs="*", metavar="PROJECT", help="a project's folder (default: this one)")
    _add_reviewers(parser)
    writer = "who writes the bugs, or none (default: the first reviewer that is a model)"
    add("--author", metavar="SPEC", help=writer)
    add("--out", type=Path, metavar="DIR", help="where to write (default: .mutationlab)")
    add_config(parser)
    brief = "max-cost plants from judge exclude base-url prices dry-run"
    add_options(parser, RankOptions, ReviewerOptions, JudgeOptions, brief=brief)


def rank_command(args: argparse.Namespace) -> int:
    config = Config(args)
    options, reviewers = config.options(RankOptions), _open_reviewers(config, "pr")
    ranking = Ranking(
        args.projects or [config.sources or "."],
        reviewers,
        config.resolve(args.author, ReviewerOptions) if args.author else None,
        _open_judge(config, reviewers),
        args.out,
        options,
        Console(),
        config=args.config,
        agree=_ask if options.max_cost is None and sys.stdin and sys.stdin.isatty() else None,
    )
    if options.dry_run:
        print(*terminal.wrapped(ranking.plan(), indent=""), sep="\n")
        return 0
    rule = recorded_settings(ranking.out, config.options(ScoreOptions))
    result = ranking.run(rule)
    remarks = list(ranking.remarks(result))
    print(terminal.scorecard(result, ranking.out, options.max_cost, ranking.budget.cost, remarks))
    return 3 if any(card.metrics.failed_reviews > rule.max_errors for card in result.cards) else 0


def _ask() -> None:
    warn("There is no --max-cost. Go on? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise MutationLabError("stopped; give --max-cost to set a budget")
