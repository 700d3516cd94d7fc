"""`mutationlab run`."""

import argparse

from mutationlab.cli import config, flags, plant, review, score
from mutationlab.options import PlantOptions, RuleOptions
from mutationlab.planting.plan import beside_key


def configure(parser: argparse.ArgumentParser) -> None:
    plant.add_places(parser)
    review.add_reviewers(parser)
    flags.add(parser, PlantOptions, *review.GROUPS, *score.GROUPS)


def main(args: argparse.Namespace) -> int:
    settings = config.load(args.config)
    request = plant.request(args, settings)
    # Checked first, so that a slip in a reviewer costs no planting.
    reviewers = review.reviewers(args, settings, request.options.mode)
    planted = plant.carry_out(request)
    secrets = [planted.root, *([args.key, beside_key(request, "plan.json")] if args.key else [])]
    rule = flags.read(args, RuleOptions)
    review.carry_out(args, args.out, reviewers, rule, secrets, [planted.root])
    if args.dry_run:
        return 0
    print()
    return score.carry_out(args, args.out)
