"""`mutationlab run`."""

import argparse

from mutationlab.cli import config, plant, review, score
from mutationlab.planting.plan import beside_key


def configure(parser: argparse.ArgumentParser) -> None:
    plant.configure(parser)
    review.add_flags(parser)
    score.add_flags(parser)


def main(args: argparse.Namespace) -> int:
    settings = config.load(args.config)
    request = plant.request(args, settings)
    # Checked first, so that a slip in a reviewer costs no planting.
    reviewers = review.reviewers(args, settings, request.mode)
    planted = plant.carry_out(request)
    secrets = [planted.root, *([args.key, beside_key(request, "plan.json")] if args.key else [])]
    review.carry_out(args, args.out, reviewers, secrets)
    if args.dry_run:
        return 0
    print()
    return score.carry_out(args, args.out)
