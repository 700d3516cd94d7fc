import pytest
from support.cli import cli, load, write
from support.projects import MODULE, commit, figures, git, grep, plants, scored, tree

import mutationlab

START = '''\
"""Sums."""
import os
__version__ = "1.0"


def mean(values: list, log):
    # add up
    total = sum(values[1:])
    log.info("adding up")
    if not values:
        raise ValueError("no value")
    return total / len(values) + 1


def spread(values):
    return max(values) + min(values)
'''
NO_BUGS = [
    ("# add up", "# add them up", "Fix it"),
    ('"""Sums."""', '"""Sums and means."""', "Fix it"),
    ("values: list", "values: tuple", "Fix it"),
    ("no value", "no values", "Fix it"),
    ('"no values"', 'f"no values: {values}"', "Fix it"),
    ("{values}", "{values!r}.", "Fix it"),
    ("total = sum", "total: int = sum", "Fix it"),
    ("adding up", "summing", "Fix it"),
    ('"1.0"', '"1.1"', "Fix it"),
    ("import os", "import sys", "Fix it"),
    ("if not values:", "if (not values):", "Fix it"),
    ("if (not values):", "if len(values) == 0:", "Tidy up"),
    ("if len(values) == 0:", "if len(values) < 1:", "Fix lint"),
    ("max(values) + min(values)", "max(values) - min(values)\n    # the range", "Fix two lines"),
]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    root, text = tmp_path_factory.mktemp("fixes") / "repo", START
    commit(root, {"stats.py": text, "other.py": MODULE.format(n=0), "NEWS": "nothing yet\n"})
    first = ("values[1:]", "values", "Fix the mean, which skipped a value")
    second = ("len(values) + 1", "len(values)", "Fix an offset in the mean")
    for old, new, message in (first, *NO_BUGS, second):
        text = text.replace(old, new)
        telling = {"NEWS": message, "tests/test_stats.py": f"# {message}\n"}
        commit(root, {"stats.py": text} | (telling if "mean" in message else {}), message)
    return root


@pytest.mark.parametrize("mode", ["files", "pr"])
def test_real_bugs_alone(repo, tmp_path, mode):
    before = tree(repo)
    run = mutationlab.plant(
        repo, tmp_path / "run", root=repo, fixes="HEAD", plants=0, mode=mode, context=True
    )
    assert tree(repo) == before
    found = [(p["class"], p["line"], p["after"].strip()) for p in plants(run)]
    assert found == [
        ("real-bug", 8, "total = sum(values[1:])"),
        ("real-bug", 12, "return total / len(values) + 1"),
    ]
    for plant in plants(run):
        assert git(repo, "log", "-1", "--format=%s", plant["commit"]) == plant["subject"]
        context = load(run / "key.json")["context_of"][plant["batch"]]
        seen = [
            *tree(run / "context" / context).values(),
            *tree(run / "batches" / plant["twin"]).values(),
        ]
        assert not any(plant["subject"].encode() in data for data in seen)
    result = scored(run, grep("[1:]", "len(values) + 1"))
    assert (result.real_bugs.net_catch_rate, result.net_catch_rate, result.hits) == (1, 1, 2)
    # The first fix's twin still holds the second bug.
    assert (result.false_alarms, result.spurious, result.right_findings) == (0, 0, 1)


def test_real_bugs_stay_out_of_the_planted_rate(repo, tmp_path):
    run = tmp_path / "run"
    cli("plant", ".", "--fixes", "HEAD", "--classes", "broad-except", "--out", run, cwd=repo)
    mutationlab.review(run, grep("except Exception"), name="it")
    said = cli("score", run).stdout
    assert (
        figures(run, "it")["net_catch_rate"],
        figures(run, "it")["real_bugs"]["net_catch_rate"],
    ) == (1, 0)
    assert list(figures(run, "it")["by_class"]) == ["broad-except"]
    assert "real bugs" in said
    assert "heuristic" in (run / "verdicts.md").read_text("utf-8")
    assert "Fix an offset in the mean" in (run / "verdicts.md").read_text("utf-8")
    write(run, {"rulings.toml": '[[strike]]\npath = "stats.py"\nline = 8\nreason = "unfair"'})
    assert mutationlab.score(run).real_bugs == 1


def test_a_range_with_no_fix(repo, tmp_path):
    words = (
        "plant",
        ".",
        "--fixes",
        "HEAD~5..HEAD~1",
        "--classes",
        "real-bug",
        "--out",
        tmp_path / "run",
    )
    assert "no one-line bug fix" in cli(*words, cwd=repo, status=2).stderr
