"""`mutationlab compare`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from mutationlab.analysis.compare import Comparison, compare
from mutationlab.analysis.ranking import CAVEAT, with_panels
from mutationlab.analysis.scorecard import card_for
from mutationlab.cli import flags
from mutationlab.cli.console import warn
from mutationlab.options import ErrorOptions, KeyOptions, RuleOptions
from mutationlab.reports import sentences, terminal
from mutationlab.reports.files import recorded_settings
from mutationlab.scoring import evidence, panels
from mutationlab.scoring.rule import Rule
from mutationlab.store.key import Plant
from mutationlab.system.files import pretty


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_run(parser)
    parser.add_argument("a", metavar="A", help="a reviewer, or a panel such as union:ruff,model")
    parser.add_argument("b", metavar="B", help="the other; the difference is B less A")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--fail-if-worse", action="store_true", help="exit 1 if B is clearly worse")
    flags.add(parser, KeyOptions, RuleOptions, ErrorOptions)
    parser.epilog = "The hit rule is that of the last `score`, unless flags change it."


def main(args: argparse.Namespace) -> int:
    run, saved = evidence.load(args.run, args.key)
    settings = replace(recorded_settings(args.run), **flags.given(args, RuleOptions))
    rule, max_errors = Rule.of(settings), flags.read(args, ErrorOptions).max_errors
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
