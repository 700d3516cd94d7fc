"""Measure mirrored pairs, through the real planter, scheduler, journals and scorer.

python tests/benchmarks/mirroring.py honesty [--runs N]
python tests/benchmarks/mirroring.py blind PROJECT
python tests/benchmarks/mirroring.py cost PROJECT [--runs N]
"""

import argparse
import logging
import random
import statistics
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[n]) for n in (1, 2)]

from support.cli import load
from support.mirrored import ATTENTION, attentive, contest, mirrored
from support.projects import plants, scored

import mutationlab
from mutationlab.reviewers import prompt
from mutationlab.store.batches import BatchReader
from mutationlab.store.manifest import read_manifest

# The plants in a batch, the pairs, the true rate, and the two reviewers' kinds of attention.
EQUALS = [
    (4, 12, 0.6, "varying", "varying"),
    (4, 12, 0.2, "all or nothing", "all or nothing"),
    (4, 12, 0.9, "steady", "all or nothing"),
    (8, 6, 0.8, "varying", "all or nothing"),
    (2, 24, 0.5, "varying", "all or nothing"),
]


def honesty(args, scratch):
    for case, (per_batch, pairs, skill, *kinds) in enumerate(EQUALS):
        run = mirrored(scratch / str(case), per_batch=per_batch, plants=2 * per_batch * pairs)
        covered = parted = stopped = 0
        for seed in range(args.runs):
            a, b = (attentive(skill, kind, f"{n} {seed}") for n, kind in enumerate(kinds))
            found = contest(run, a, b).lead
            covered += sum(each.interval[0] <= skill <= each.interval[1] for each in found.scores)
            parted += found.winner is not None
            stopped += contest(run, a, b, until_settled=True).lead.winner is not None
        yield (
            f"N = {per_batch}, {pairs} pairs, {skill}, {' and '.join(kinds)}: {covered} of "
            f"{2 * args.runs} intervals cover; parted {parted} times, and {stopped} with stopping"
        )


def real_run(project, out, per_batch, count):
    settings = {"pack": "all", "mode": "pr", "seed": "mirror", "plants_per_batch": per_batch}
    return mutationlab.plant(project, out, root=project, plants=count, **settings)


def knowing(run, luck_of):
    """It knows the planted texts. `luck_of(batch)` says of plant after plant if it is seen."""
    lines = {
        (run / "batches" / plant["batch"] / plant["path"]).read_text("utf-8"): plant["line"]
        for plant in plants(run)
    }

    def review(batch):
        sees = luck_of(batch)
        return [
            mutationlab.Finding(path, lines[text])
            for path, text in batch.files.items()
            if text in lines and sees()
        ]

    return review


def added_lines(batch):
    """By file, from the diff."""
    found, path, number = {}, None, 0
    for row in batch.diff.split("\n"):
        if row.startswith("+++ b/"):
            path = row[6:]
        elif row.startswith("@@"):
            number = int(row.split()[2].split(",")[0])
        elif row[:1] in ("+", " "):
            found.setdefault(path, []).extend([number] if row[0] == "+" else [])
            number += 1
    return found


def blind(args, scratch):
    run, luck = real_run(args.project, scratch / "run", 4, 96), random.Random(0)
    added = load(run / "key.json")["changes"]
    sizes = [sum(b - a + 1 for a, b in added[p["batch"]]["added"][p["path"]]) for p in plants(run)]
    yield f"{len(added)} batches; the quartiles of a place's lines: {statistics.quantiles(sizes)}"

    def flagging(choose, files=None):
        def review(batch):
            largest = sorted(added_lines(batch).items(), key=lambda file: -len(file[1]))[:files]
            return [mutationlab.Finding(path, n) for path, lines in largest for n in choose(lines)]

        return review

    reviewers = {
        "everything": flagging(list),
        "every eighth line": flagging(lambda lines: lines[::8]),
        "random lines": flagging(lambda lines: [n for n in lines if luck.random() < 0.05]),
        "the largest hunks": flagging(list, 4),
        "ten lines of the largest hunks": flagging(lambda lines: lines[-10:], 4),
        "knows the bugs": knowing(run, lambda batch: lambda: True),
    }
    for name, reviewer in reviewers.items():
        found = [scored(run, reviewer) for _ in range(20 if name == "random lines" else 1)]
        rates = [each.net_catch_rate for each in found]
        yield (
            f"{name}: nets {statistics.mean(rates):.3f} ({min(rates)} to {max(rates)}), "
            f"with {found[0].stray_per_review} stray comments a review"
        )


def cost(args, scratch):
    for per_batch in (1, 2, 4, 8):
        run = real_run(args.project, scratch / str(per_batch), per_batch, 384)
        reader = BatchReader(run, read_manifest(run))
        tokens = {
            name: len(prompt.whole(prompt.INSTRUCTIONS, reader.read(name).batch())) // 3
            for name in reader.manifest.batches
        }

        def skilled(skill, seed, run=run):
            def luck_of(batch):
                luck = random.Random(f"{skill} {seed} {batch.diff}")
                chance = ATTENTION["varying"](luck, skill)
                return lambda: luck.random() < chance

            return knowing(run, luck_of)

        for weak in (0.4, 0.6):
            spent, wins = [], 0
            for seed in range(args.runs):
                found = contest(run, skilled(weak, seed), skilled(0.8, seed), until_settled=True)
                wins += found.lead.winner is not None and found.lead.winner.name == "b"
                made = [name for name, _ in found.cards[0].reviews.made]
                spent.append((len(made), sum(map(tokens.get, made))))
            reviews, sent = map(statistics.median, zip(*spent, strict=True))
            yield (
                f"N = {per_batch}, {weak} against 0.8: settled {wins} of {args.runs}, in a median "
                f"of {reviews:g} reviews and {sent:,.0f} input tokens for each reviewer"
            )


def main():
    parts = {"honesty": honesty, "blind": blind, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("project", nargs="?", type=lambda text: Path(text).absolute())
    parser.add_argument("--runs", type=int, default=200)
    args = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        for line in parts[args.part](args, Path(scratch)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
