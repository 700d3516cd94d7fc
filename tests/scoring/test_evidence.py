"""What scoring takes from the journals."""

import json

from support.cli import cli
from support.projects import batch_count, grep, planted

import mutationlab


def test_a_run_with_no_review_has_no_score(tmp_path):
    run = planted(tmp_path)
    assert "no reviews yet" in cli("score", run, status=2).stderr
    assert not (run / "metrics.json").exists()


def test_a_failed_review_hides_no_other_reviews_noise(tmp_path):
    run, calls = planted(tmp_path, controls=0), []

    def fails_first(batch):
        calls.append(batch)
        return grep("value * 2")(batch) if calls[1:] else None

    mutationlab.review(run, fails_first, name="it")
    mutationlab.review(run, grep("value * 2"), name="whole")
    scores, made = mutationlab.score(run).reviewers, batch_count(run) - 1
    assert scores["it"].lines_reviewed == scores["whole"].lines_reviewed * made / (made + 1)


def test_the_cost_covers_failed_calls_and_the_last_prices_hold(tmp_path):
    run = planted(tmp_path)
    mutationlab.review(run, grep("except Exception"), name="it")
    journal = run / "reviews" / "it.jsonl"
    header, first, *rest = map(json.loads, journal.read_text("utf-8").splitlines())
    failed = first | {"error": "cut off", "input_tokens": 3_000_000}
    del failed["findings"]
    repriced = {"settings": header["settings"] | {"price_in": 2}}
    lines = [header, failed, first | {"input_tokens": 1_000_000}, *rest, repriced]
    journal.write_text("".join(json.dumps(line) + "\n" for line in lines), "utf-8")
    result = mutationlab.score(run).reviewers["it"]
    assert (result.complete, result.input_tokens, result.cost) == (True, 4_000_000, 8)


def test_each_shard_has_a_journal_of_its_own(tmp_path):
    run = planted(tmp_path)
    for index in (1, 2):
        mutationlab.review(run, "silent", shard=(index, 2))
    names = sorted(path.name for path in (run / "reviews").glob("*.jsonl"))
    assert names == ["silent@1of2.jsonl", "silent@2of2.jsonl"]
