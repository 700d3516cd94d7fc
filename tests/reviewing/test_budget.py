"""Every request that is sent counts against the cap, and at its true price."""

import json
import signal
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from support.cli import argv, cli, environment
from support.projects import planted, script
from support.server import serving
from support.tools import posix_only, tool

import mutationlab
from mutationlab import pipeline
from mutationlab.errors import MutationLabError
from mutationlab.llm import errors
from mutationlab.llm.budget import Budget
from mutationlab.options import ReviewerOptions, ReviewOptions
from mutationlab.system.words import Progress

DOLLAR = {"cost": 1}
PRICE = {"input_cost_per_token": 1e-3, "output_cost_per_token": 2e-3}
CACHE = {"cache_read_input_token_cost": 1e-4, "cache_creation_input_token_cost": 3e-3}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(errors, "_BACKOFF_SECONDS", 0)


@pytest.fixture
def run(tmp_path):
    return planted(tmp_path, files=3, controls=0)


@pytest.fixture(params=["cli", "api"])
def review(request, run):
    """Review by either way in, and return how many requests the server had."""

    def by_cli(spec, status, **options):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        done = cli("review", run, "--reviewer", f"m={spec}", *flags, status=status)
        return done.stderr

    def by_api(spec, status, **options):
        if status != 2:
            return mutationlab.review(run, spec, name="m", **options)
        with pytest.raises(MutationLabError) as refusal:
            mutationlab.review(run, spec, name="m", **options)
        return str(refusal.value)

    def review(answer, spec="openai:m", status=3, says="", **options):
        with serving(answer) as server:
            way = by_cli if request.param == "cli" else by_api
            assert says in (way(spec, status, base_url=server.url, **options) or "")
        return len(server.requests)

    return review


def figures(run):
    return mutationlab.score(run).reviewers["m"]


def table(run, entries):
    (run.parent / "prices.json").write_text(json.dumps(entries))
    return run.parent / "prices.json"


def cut(call):
    call.reply(b"{", headers={"Content-Length": 100})


@pytest.mark.parametrize(
    "lose",
    [
        cut,
        lambda call: call.reply(b"<html>"),
        lambda call: call.reply({"error": "slow"}, 504),
        lambda call: call.reply({"error": {"code": "server_error", "message": "oops"}}),
    ],
)
def test_lost_requests_count_as_much_as_a_known_one(run, review, lose):
    def answer(call):
        lose(call) if call.number % 3 else call.say(usage=DOLLAR)

    assert review(answer, max_cost=3) == 3
    assert figures(run).cost == 3


def test_timeouts_count_by_the_price_until_a_cost_is_known(run, review):
    prices = {"price_in": 0, "price_out": 1000, "max_tokens": 1000}
    assert review(lambda call: time.sleep(0.5), max_cost=2, timeout=0.1, jobs=4, **prices) == 2
    assert figures(run).cost == 2


@posix_only
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_request_that_ctrl_c_cuts_off_counts(run, jobs):
    all_sent, ended = threading.Event(), threading.Event()

    def answer(call):
        if call.number == 1:
            return call.say(usage=DOLLAR)
        if call.number > jobs:
            all_sent.set()
        return ended.wait(60)

    with serving(answer) as server:
        words = ("review", run, "--reviewer", "m=openai:m", "--base-url", server.url)
        with subprocess.Popen(argv(*words, "--jobs", jobs), env=environment()) as process:
            assert all_sent.wait(60)
            process.send_signal(signal.SIGINT)
        ended.set()
    assert figures(run).cost == len(server.requests) == 1 + jobs


def test_lost_requests_of_unknown_cost_do_not_go_on(review):
    assert review(cut, max_cost=100) == 3


def test_refused_requests_cost_nothing(run, review):
    def answer(call):
        call.reply({"error": "busy"}, 429) if call.number % 2 else call.say(usage=DOLLAR)

    assert review(answer, max_cost=2) == 4
    assert figures(run).cost == 2


def test_a_review_that_the_cap_ends_is_paid_for_and_is_no_error(run, review):
    assert review(lambda c: c.say(usage=DOLLAR) if c.number == 1 else cut(c), max_cost=3) == 3
    assert figures(run).cost == 3
    assert "Failed reviews" not in (run / "report.html").read_text(encoding="utf-8")
    assert review(lambda call: call.say(usage=DOLLAR), status=0) == 8
    assert figures(run).cost == 11


UPSTREAM = {"cost_details": {"upstream_inference_cost": 0.75}}
TOKENS = {"prompt_tokens": 1000, "completion_tokens": 100}
READ_AND_WRITTEN = {"cache_read_input_tokens": 500, "cache_creation_input_tokens": 400}
CACHED = {"input_tokens": 100, "output_tokens": 100, **READ_AND_WRITTEN}
TIERS = [{"range": [0, 999], **PRICE}, {"range": [999.0, 9000], "input_cost_per_token": 5e-3}]


@pytest.mark.parametrize(
    ("kind", "usage", "price", "dollars"),
    [
        ("openai", {"cost": 0.25, "is_byok": True, **UPSTREAM}, PRICE, 1),
        ("openai", {"cost": 0, "is_byok": True, **UPSTREAM}, PRICE, 0.75),
        ("openai", {"cost": 0.8, "is_byok": False, **UPSTREAM}, PRICE, 0.8),
        ("openai", {"cost": 0, "is_byok": True, **TOKENS}, PRICE, 1.2),
        ("openai", {"cost": {"total_cost": 0.13}, **TOKENS}, PRICE, 0.13),
        ("openai", TOKENS | {"prompt_tokens_details": {"cached_tokens": 900}}, PRICE | CACHE, 0.39),
        ("anthropic", CACHED, PRICE | CACHE, 1.55),
        ("anthropic", CACHED, PRICE, 1.3),
        ("openai", TOKENS, PRICE | {"input_cost_per_token_above_1k_tokens": 5e-3}, 1.2),
        ("openai", TOKENS, PRICE | {"input_cost_per_token_above_999_tokens": 5e-3}, 5.2),
        ("openai", TOKENS, {"tiered_pricing": TIERS}, 5.2),
    ],
)
def test_what_a_reply_costs(run, review, kind, usage, price, dollars):
    prices = table(run, {"m": {"alias_of": "m-1"}, "m-1": price})
    assert review(lambda c: c.say(usage=usage), f"{kind}:m", max_cost=0.1, prices=prices) == 1
    assert figures(run).cost == pytest.approx(dollars)


@pytest.mark.parametrize("status", [400, 422, 429])
def test_a_gateways_spent_budget_stops_the_run(review, status):
    spent = {"error": {"message": "No more", "type": "budget_exceeded"}}
    assert review(lambda call: call.reply(spent, status), status=2, says="quota is spent") == 1


@pytest.mark.parametrize(
    "refuse",
    [
        lambda call: call.reply({"error": {"message": "held"}}, 402, {"Retry-After": 0}),
        lambda call: call.reply({"status": "failed", "error": {"code": "server_error"}}),
    ],
)
def test_passing_faults_are_tried_again(run, review, refuse):
    assert review(lambda call: refuse(call) if call.number == 1 else call.say(), status=0) == 10
    assert figures(run).errors == 0


def test_failures_of_two_kinds_by_turns_stop_a_command(run, review, tmp_path):
    log = tmp_path / "calls"
    source = f"""\
log = open({str(log)!r}, "a")
print("nonsense") if log.tell() % 2 else print("worse", file=__import__("sys").stderr)
log.write("x")
raise SystemExit(log.tell() % 2 * 2)
"""
    review(None, script(tmp_path, source), sandbox="none")
    assert log.read_text() == "x" * 6


@pytest.mark.parametrize(
    ("failure", "calls"),
    [
        ("sys.exit(2)", 3),
        ("print(json.dumps(result | {'is_error': True}))", 3),
        ("print(json.dumps(result | {'is_error': True, 'total_cost_usd': 0}))", 5),
    ],
)
def test_an_agents_failure_counts_unless_it_says_otherwise(run, review, tmp_path, failure, calls):
    log = tmp_path / "calls"
    source = f"""\
import json, sys
log, result = open({str(log)!r}, "a"), {{"type": "result", "result": "[]"}}
log.write("x")
print(json.dumps(result | {{"total_cost_usd": 1}})) if log.tell() % 2 else {failure}
"""
    review(None, script(tmp_path, source), sandbox="none", max_cost=3)
    assert (len(log.read_text()), figures(run).cost) == (calls, 3)


@pytest.mark.parametrize(
    ("spec", "status", "calls"), [("openai:m", 3, 1), ("ollama:m-cloud", 3, 1), ("ollama:m", 0, 9)]
)
def test_an_unpriced_model_is_stopped_unless_it_is_local(review, spec, status, calls):
    assert review(lambda call: call.say(), spec, status, max_cost=1, jobs=4) == calls


def test_a_linter_is_known_to_be_free(run, review):
    spec = f"cmd:'{tool('ruff')}' check --no-fix {{files}}"
    review(None, spec, status=0, max_cost=1, sandbox="none")
    assert figures(run).errors == 0


def test_one_budget_serves_several_runs(tmp_path):
    budget, options = Budget(max_cost=12), ReviewOptions()
    with serving(lambda call: call.say(usage=DOLLAR)) as server:
        spec = ("m", "openai:m", ReviewerOptions(jobs=8, base_url=server.url))
        for name in "abc":
            reviewers = pipeline.open_reviewers([spec], "files", options)
            run = planted(tmp_path / name, files=3, controls=0)
            pipeline.review(run, reviewers, options, Progress(), budget=budget)
    assert len(server.requests) == budget.cost == 12


def test_the_cap_holds_over_other_processes(run):
    with (
        serving(lambda c: cut(c) if c.number == 1 else c.say(usage=DOLLAR)) as server,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        mutationlab.review(run, "openai:m", base_url=server.url, max_cost=4, executor=pool)
    assert len(server.requests) == figures(run).cost == 4


def test_a_prompt_that_is_too_large_is_found_before_any_call(run, review):
    prices = table(run, {"m": PRICE | {"max_input_tokens": 100}})
    assert review(None, status=2, says="9 prompts would be too large", prices=prices) == 0
    words = ("review", run, "--reviewer", "openai:m", "--prices", prices, "--dry-run")
    assert "too large" in cli(*words, status=2).stderr


def test_the_dry_run_gives_dollars_for_each_reviewer(run):
    output = {"input_cost_per_token": 0, "output_cost_per_token": 1e-3}
    entries = {"a": output, "b": PRICE, "localhost/b": output | {"max_output_tokens": 1000}}
    words = ("--reviewer", "openai:a", "--reviewer", "openai:b", "--base-url", "http://localhost:1")
    out = cli("review", run, *words, "--prices", table(run, entries), "--dry-run").stdout
    lines = {line.partition(":")[0]: line for line in out.splitlines()}
    assert "$225.00 if" in lines["a"]
    assert "$9.00 if" in lines["b"]
    assert "$234.00 if" in lines["Total"]


def test_prices_come_from_an_address_and_are_remembered(run, review, monkeypatch):
    with serving() as shop:
        serve = lambda call: call.reply({"m": PRICE})  # noqa: E731
        monkeypatch.setattr(shop.RequestHandlerClass, "do_GET", serve, raising=False)
        review(lambda call: call.say(), max_calls=1, price_in=0, price_out=0)
        review(lambda call: call.say(), max_calls=1, prices=shop.url)
    assert review(lambda call: call.say(), max_cost=0.2) == 2
    assert figures(run).cost == pytest.approx(4 * 0.14)


@pytest.mark.parametrize(
    ("entries", "says"),
    [
        ([], "one object"),
        ({"other": PRICE}, "output_cost_per_token for m"),
        ({"m": {"input_cost_per_token": 1e-6}}, "output_cost_per_token for m"),
        ({"m": PRICE | {"input_cost_per_token": "1e-6"}}, "must be a number"),
        ({"m": PRICE | {"input_cost_per_token": 3}}, "for one token"),
    ],
)
def test_a_bad_table_is_refused(run, review, entries, says):
    assert review(None, status=2, says=says, prices=table(run, entries)) == 0
