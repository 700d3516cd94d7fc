"""A score belongs to the reviewer that earned it."""

import shutil

import pytest
from support.cli import cli, write
from support.projects import FINDER, grep, planted, script

import mutationlab
from mutationlab.reviewers.builtin import BundledBackend
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings


@pytest.fixture
def run(tmp_path):
    return planted(tmp_path, files=2, classes="broad-except")


def hits(run):
    return mutationlab.score(run).reviewers["m"].hits


@pytest.mark.parametrize(
    ("data", "use"),
    [
        ("WORDS = ['@']", "WORDS"),
        ("WORDS = {'a': ('@',)}", "WORDS['a']"),
        ("WORDS = set()\nWORDS.add('@')", "WORDS"),
        ("import re\nWORDS = re.compile('@')", "[WORDS.pattern]"),
        ("WORDS = open('words.txt').read().split()", "WORDS"),
        ("from functools import cache\nwords = cache(lambda: '@')", "words()"),
        ("import helpers", "helpers.WORDS"),
        ("from helpers import words", "words()"),
        ("class Words:\n    ALL = open('words.txt').read().split()", "Words.ALL"),
    ],
)
def test_a_python_reviewer_changes_with_its_data(run, tmp_path, data, use):
    text = f"{data}\ndef mine(batch):\n    return [] * len({use})\n"
    for word, status in (("a", 0), ("a", 0), ("longer", 2)):
        helpers = f"WORDS = [{word!r}]\ndef words():\n    return {word!r}\n"
        write(
            tmp_path, {"own.py": text.replace("@", word), "words.txt": word, "helpers.py": helpers}
        )
        said = cli("review", run, "--reviewer", "py:own.py:mine", cwd=tmp_path, status=status)
    assert "code or settings changed" in said.stderr


def test_a_closure_changes_with_its_data_but_not_with_its_log(run):
    log = []

    def logging(words):
        return lambda batch: log.append(len(log)) or grep(*words)(batch)

    mutationlab.review(run, logging(["except Exception"]), name="m", max_calls=1)
    log.clear()
    mutationlab.review(run, logging(["except Exception"]), name="m")
    assert hits(run) == 2
    with pytest.raises(mutationlab.MutationLabError, match=r"changed \(words\)"):
        mutationlab.review(run, logging(["other"]), name="m")


def test_a_command_changes_with_a_file_that_it_reads_but_not_with_its_log(run, tmp_path):
    text = f"import sys\nprint(1, file=open(sys.argv[2], 'a'))\n{FINDER}"
    words = ("review", run, "--reviewer", f"m={script(tmp_path, text)} words.txt calls.txt")
    write(tmp_path, {"words.txt": "a", "calls.txt": ""})
    cli(*words, "--max-calls", "1", cwd=tmp_path, status=3)
    for _ in range(2):
        cli(*words, cwd=tmp_path)
    assert "(words.txt)" in cli(*words, cwd=write(tmp_path, {"words.txt": "b"}), status=2).stderr


@pytest.mark.parametrize("second", [{"fresh": True}, {}])
def test_fresh_shards_replace_the_whole_journal(run, second):
    mutationlab.review(run, grep("nothing"), name="m")
    mutationlab.review(run, grep("except Exception"), name="m", fresh=True, shard=(1, 2))
    mutationlab.review(run, grep("except Exception"), name="m", shard=(2, 2), **second)
    assert hits(run) == 2


def test_so_they_do_when_they_are_gathered_from_other_machines(run, tmp_path):
    mutationlab.review(run, grep("nothing"), name="m")
    for shard in (1, 2):
        copy = shutil.copytree(run, tmp_path / str(shard))
        mutationlab.review(copy, grep("except Exception"), name="m", fresh=True, shard=(shard, 2))
    for journal in tmp_path.glob("[12]/reviews/*.jsonl"):
        shutil.copy(journal, run / "reviews")
    assert hits(run) == 2
    mutationlab.review(run, grep("except Exception"), name="m", max_calls=0)
    assert hits(run) == 2


@pytest.mark.parametrize(
    ("other", "status"), [(grep("except Exception"), 0), (grep("else"), 2), ("rules", 2)]
)
def test_joined_shards_must_be_one_reviewers(run, other, status):
    mutationlab.review(run, grep("except Exception"), name="a", shard=(1, 2))
    mutationlab.review(run, other, name="b", shard=(2, 2))
    shards = sorted(run.glob("reviews/*"))
    write(run, {"reviews/m.jsonl": b"".join(path.read_bytes() for path in shards)})
    for path in shards:
        path.unlink()
    said = cli("score", run, status=status).stderr
    assert ("another reviewer's journal" in said) == bool(status)


def test_rules_fails_on_what_it_cannot_parse():
    record = BundledBackend("rules").call(BatchBytes({"a.py": b"a = b ?? c\n"}), JournalSettings())
    assert (record.findings, record.error[:30]) == (None, "a.py: this Python cannot parse")
