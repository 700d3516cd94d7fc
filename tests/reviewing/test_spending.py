"""A cap holds or says that it cannot, and a run that cannot work ends early."""

import json

import pytest
from support.cli import cli
from support.projects import FINDER, batch_count, planted, script
from support.server import serving


@pytest.fixture
def run(tmp_path):
    return planted(tmp_path, files=8, controls=0)


def review(run, server, *more, status=3):
    words = ("review", run, "--reviewer", "m=openai:m", "--base-url", server.url)
    done = cli(*words, *more, status=status)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("answer", "cure"),
    [
        (lambda call: call.say(f'{{"findings": [{call.number}', "length"), "raise --max-tokens"),
        (lambda call: call.reply({"error": {"message": f"no {call.number}"}}, 403), "403"),
        (lambda call: call.say(f"{'a' * call.number} is fine"), "--clean-pattern"),
    ],
)
def test_a_reviewer_whose_calls_all_fail_alike_is_stopped(run, answer, cure):
    with serving(answer) as server:
        said = review(run, server, "--reviewer", "silent")
    assert len(server.requests) == 6
    assert cure in said.partition("the last with")[2].partition("\n")[0]
    assert f"silent: {batch_count(run)} of" in said


def test_blocked_batches_never_end_a_run(run):
    def firewall(call):
        blocked = any(f"pkg/mod{n}.py" in str(call.body) for n in range(3))
        call.reply({"error": {"message": "blocked"}}, 403) if blocked else call.say()

    with serving(firewall) as server:
        for _ in range(2):
            assert "15 of 24 reviews done" in review(run, server)
    assert len(server.requests) == 24 + 9


def test_calls_in_flight_do_not_overrun_a_cap(run):
    with serving(lambda call: call.say(usage={"cost": 1})) as server:
        assert "$5.0000 spent" in review(run, server, "--max-cost", "5", "--jobs", "16")
    assert len(server.requests) == 5


def test_a_command_that_states_no_cost_stops_unless_it_is_free(run, tmp_path):
    words = ("review", run, "--reviewer", script(tmp_path, FINDER), "--max-cost", "1")
    assert "1 of 24 reviews done" in cli(*words, "--jobs", "2", status=3).stdout
    cli(*words, "--max-calls", "2", "--price-in", "0", "--price-out", "0", status=3)
    assert len(next((run / "reviews").iterdir()).read_text().split('"findings":[')) == 4


def test_reasoning_is_kept_and_never_scored(run):
    message = {"content": "[]", "reasoning_content": "pkg/mod0.py:7: hm"}
    with serving(lambda call: call.reply({"choices": [{"message": message}]})) as server:
        review(run, server, status=0)
    record = json.loads((run / "reviews/m.jsonl").read_text().splitlines()[-1])
    assert (record["reasoning"], record["findings"]) == (message["reasoning_content"], [])


def test_one_good_call_does_not_excuse_all_later_failures(tmp_path):
    def tiring(call):
        call.say("[]") if len(server.requests) == 1 else call.say('{"findings": [', "length")

    with serving(tiring) as server:
        assert "20 calls in a row" in review(planted(tmp_path, 10), server)
    assert len(server.requests) == 21
