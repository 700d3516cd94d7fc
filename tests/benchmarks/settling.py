"""Measure what `--until-settled` decides, and what it saves, with reviewers of a known skill.

    python tests/benchmarks/settling.py simulate [--runs N]
    python tests/benchmarks/settling.py tokens LINKDING [--seeds N]

Both go through the real scheduler, journals and scorer.
"""

import argparse
import json
import logging
import random
import re
import statistics
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[n]) for n in (1, 2)]

from support.cli import cli, load, write
from support.projects import plants
from support.server import completion, serving
from support.skilled import catches

import mutationlab

FILES = 400
# A's skill, B's, and the plants in a file.
CASES = [
    *[(0.6, 0.6, each) for each in (1, 4)],
    *[(a, b, each) for a, b in ((0.4, 0.8), (0.6, 0.8), (0.7, 0.9)) for each in (1, 2)],
]
FUNCTION = 'def top_{n}(rows, limit):\n    """At most `limit` rows."""\n    return rows[:limit]\n\n'
RECIPES = {
    "the whole run": ["--pack=core,extended", "--plants=160"],
    "the recipe": [
        *("--pack=all", "--plants-per-file=2", "--controls=0"),
        "--until-settled",
    ],
}


def reviewer(name, skill, shares_luck):
    """With `shares_luck`, it catches all the plants of a file or none, which tries a test most."""

    def review(batch):
        return [
            mutationlab.Finding(path, number)
            for path, text in batch.files.items()
            for number, line in enumerate(text.split("\n"), 1)
            if "limit + 1" in line and catches(name, skill, path, 0 if shares_luck else number)
        ]

    return review


def simulate(args, scratch):
    for case, (a, b, each) in enumerate(CASES):
        files = {
            f"m{file}.py": "".join(FUNCTION.format(n=f"{file}_{n}") for n in range(each))
            for file in range(FILES)
        }
        root = write(scratch / f"project{case}", files)
        run = mutationlab.plant(
            root, scratch / f"run{case}", root=root, plants="all", controls=0, seed=case
        )
        results = []
        for seed in range(args.runs):
            pair = {n: reviewer(f"{n}{seed}", skill, a == b) for n, skill in (("a", a), ("b", b))}
            mutationlab.review(run, pair, until_settled=True, fresh=True)
            results.append(json.loads(cli("compare", run, "a", "b", "--json").stdout))
            for old in run.glob("reviews/*.old*"):
                old.unlink()
        winners = [found["winner"] for found in results]
        files = statistics.median(found["files"] for found in results)
        yield (
            f"skills {a} and {b}, {each} a file: A wins {winners.count('a')}, B wins "
            f"{winners.count('b')}, of {args.runs}; a median of {files:g} files"
        )


def stand_in(run, seed):
    """A model server on which the model "0.4" finds that share of this run's plants."""
    answers = {}
    for plant in plants(run):
        text = (run / "batches" / plant["batch"] / plant["path"]).read_text(encoding="utf-8")
        answers[plant["path"], text.rstrip("\n")] = plant

    def script(call):
        prompt, skill = call.body["messages"][1]["content"], call.body["model"]
        findings = []
        for shown in prompt.split("\n\nFile: ")[1:]:
            path, _, numbered = shown.partition("\n")
            plant = answers.get((path, re.sub(r"(?m)^ *\d+ \| ", "", numbered).rstrip("\n")))
            if plant and random.Random(f"{seed} {skill} {plant['batch']}").random() < float(skill):
                findings.append({"path": path, "line": plant["line"], "message": "Wrong."})
        sent = sum(len(message["content"]) for message in call.body["messages"])
        usage = {"prompt_tokens": sent // 3, "completion_tokens": 0}
        call.reply(completion(call.path, json.dumps({"findings": findings}), usage=usage))

    return script


def tokens(args, scratch):
    for title, flags in RECIPES.items():
        spent, winners = [], []
        for seed in range(args.seeds if "--until-settled" in flags else 1):
            run = scratch / f"{title}{seed}"
            planting = [flag for flag in flags if flag != "--until-settled"]
            cli("plant", ".", "--out", run, "--seed", seed, *planting, cwd=args.project)
            with serving(stand_in(run, seed)) as server:
                models = ["--reviewer=a=openai:0.4", "--reviewer=b=openai:0.8"]
                reviewing = [*models, "--base-url", server.url, *flags[len(planting) :]]
                cli("review", run, *reviewing)
            cli("score", run)
            reviewers = load(run / "metrics.json")["reviewers"].values()
            spent.append(sum(each["input_tokens"] for each in reviewers))
            winners.append(json.loads(cli("compare", run, "a", "b", "--json").stdout)["winner"])
        yield (
            f"{title}: B wins {winners.count('b')} of {len(winners)}, for a median of "
            f"{statistics.median(spent):,.0f} input tokens ({min(spent):,} to {max(spent):,})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["simulate", "tokens"])
    parser.add_argument("project", nargs="?", type=lambda text: Path(text).absolute())
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        for line in {"simulate": simulate, "tokens": tokens}[args.part](args, Path(scratch)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
