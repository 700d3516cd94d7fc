import json
import os
import re
import time

import pytest
from support.cli import REPO, cli, write
from support.projects import batch_count, figures, planted, tree
from support.server import CLEAN, serving

import mutationlab
from mutationlab.llm import faults
from mutationlab.llm.client import credentials, open_model

KEY = "sk-very-secret-key"
LIVE = os.environ.get("MUTATIONLAB_LIVE_URL"), os.environ.get("MUTATIONLAB_LIVE_MODEL")


@pytest.fixture
def run(tmp_path):
    """Two batches: one plant and its twin."""
    return planted(tmp_path, files=1, classes="broad-except")


def honest(call):
    lines = re.findall(r"(\d+) \| +except Exception", call.body["messages"][-1]["content"])
    call.say(json.dumps({"findings": [{"path": "pkg/mod0.py", "line": int(n)} for n in lines]}))


def reviewed(run, script, *words, kind="openai", status=0, env=None):
    """The server and what was printed. The key must be in no file or output, whatever happens."""
    with serving(script) as server:
        env = {f"{kind.upper()}_API_KEY": f"{KEY}\n", **(env or {})}
        done = cli(
            "review",
            run,
            "--reviewer",
            f"m={kind}:tiny",
            "--base-url",
            server.url,
            *words,
            env=env,
            status=status,
        )
    said = done.stdout + done.stderr
    if status != 2 and "--dry-run" not in words:
        said += cli("score", run, status=status).stdout
    assert KEY not in said
    assert not any(KEY.encode() in data for data in tree(run).values())
    return server, said


@pytest.mark.parametrize(
    ("kind", "route", "schema_in"),
    [
        ("openai", "/chat/completions", "response_format"),
        ("anthropic", "/v1/messages", "output_config"),
        ("ollama", "/api/chat", "format"),
    ],
)
def test_each_protocol(run, kind, route, schema_in):
    with serving() as proxy:
        env = {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
        server, _ = reviewed(
            run, honest, "--price-in", "3", "--price-out", "10", kind=kind, env=env
        )
    request, found = server.requests[0], figures(run, "m")
    assert (request.path, request.headers["Authorization"], proxy.requests) == (
        route,
        f"Bearer {KEY}",
        [],
    )
    assert request.headers["User-Agent"].startswith("mutationlab/")
    assert "additionalProperties" in json.dumps(request.body[schema_in])
    assert not {"temperature", "seed", "store"} & set(request.body)
    assert (found["hits"], found["input_tokens"], found["output_tokens"], found["cost"]) == (
        1,
        200,
        40,
        0.001,
    )
    assert found["median_seconds"] is not None
    if kind == "ollama":
        assert (
            request.body["truncate"],
            request.body["shift"],
            request.body["options"]["num_ctx"],
        ) == (False, False, 8192)
    if kind == "anthropic":
        assert request.headers["x-api-key"] == KEY
    assert not re.search(
        r"(?i)plant|inject|mutat|exactly one|off.by|mutable", json.dumps(request.body)
    )


def first(fault, times=1):
    return lambda call: fault(call) if call.number <= times else honest(call)


def error(status, message="no", headers=None, **fields):
    return lambda call: call.reply(
        {"error": {"message": f"{message} {KEY}", **fields}}, status, headers
    )


def cut(call):
    call.reply(b'{"choices": [', headers={"Content-Length": 500})


def drip(call):
    call.reply(b"", headers={"Content-Length": 10_000})
    for _ in range(600):
        call.wfile.write(b" ")
        time.sleep(0.05)


@pytest.mark.parametrize(
    "fault", [error(500), error(529), error(408), error(200, code=502), cut, lambda call: None]
)
def test_a_passing_fault_is_tried_again(run, fault):
    server, _ = reviewed(run, first(fault))
    assert (len(server.requests), figures(run, "m")["hits"]) == (3, 1)


def test_the_servers_delay_is_honoured(run):
    times = []

    def script(call):
        times.append(time.monotonic())
        first(error(429, headers={"retry-after": 1}))(call)

    reviewed(run, script)
    assert times[1] - times[0] >= 1


def test_delays():
    assert faults.delay({"retry-after-ms": "250", "retry-after": "9"}, 1) == 0.25
    assert faults.delay({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 1) == 0
    assert 0 < faults.delay({"retry-after": "nan"}, 1) <= 0.5


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (error(401), "key was refused"),
        (error(403), "access was refused"),
        (error(404), "unknown model"),
        (error(429, code="insufficient_quota"), "quota is spent"),
        (error(400, "Your credit balance is too low"), "quota is spent"),
        (error(200, code=402), "quota is spent"),
        (
            lambda call: call.reply([{"error": {"message": "API key not valid"}}], 400),
            "key was refused",
        ),
    ],
)
def test_a_hopeless_fault_stops_the_run_at_once(run, fault, said):
    server, output = reviewed(run, fault, status=2)
    assert (len(server.requests), said in output) == (1, True)


@pytest.mark.parametrize(
    ("fault", "calls", "said"),
    [
        (error(503, headers={"retry-after-ms": 1}), 4, "tried 4 times"),
        (error(429, headers={"retry-after": 9999}), 1, "would pass the timeout"),
        (error(400, "too long"), 1, "too long"),
        (lambda call: call.reply(b'{"error": "\\u0073%s"}' % KEY[1:].encode(), 400), 1, "redacted"),
        (error(200, "upstream broke"), 1, "upstream broke"),
        (
            lambda call: call.reply(b"", 302, {"Location": f"{call.server.url}/elsewhere"}),
            1,
            "redirect",
        ),
        (drip, 1, "timeout"),
        (lambda call: call.reply(b"<html>"), 1, "not JSON"),
        (lambda call: call.reply(b" " * (17 << 20)), 1, "16 MB"),
        (lambda call: call.reply({"choices": []}), 1, "no choices"),
        (lambda call: call.say(None), 1, "empty"),
        (lambda call: call.say(CLEAN, "content_filter"), 1, "content_filter"),
        (lambda call: call.say('{"findings": [{"pa', "length"), 1, "--max-tokens"),
        (
            lambda call: call.reply({"choices": [{"message": {"refusal": "I will not"}}]}),
            1,
            "I will not",
        ),
    ],
)
def test_a_failed_call_is_an_error_and_the_run_goes_on(run, fault, calls, said):
    server, output = reviewed(
        run, first(fault, calls), "--timeout", "2" if fault is drip else "60", status=3
    )
    assert (len(server.requests), figures(run, "m")["errors"]) == (calls + 1, 1)
    assert said in output
    assert len(reviewed(run, honest)[0].requests) == 1
    assert figures(run, "m")["hits"] == 1


@pytest.mark.parametrize(
    "reason", ["refusal", "model_context_window_exceeded", "schema_enforcement_failed"]
)
def test_anthropic_stop_reasons(run, reason):
    assert (
        reason in reviewed(run, lambda call: call.say(CLEAN, reason), kind="anthropic", status=3)[1]
    )


def test_whole_json_at_the_cap_is_usable_and_usage_may_be_absent(run):
    reviewed(run, lambda call: call.say(CLEAN, "length", usage=None))
    assert (figures(run, "m")["misses"], figures(run, "m")["input_tokens"]) == (1, None)


def test_a_silently_cut_prompt_is_an_error(tmp_path):
    write(tmp_path / "project", {"pkg/long.py": "X = 1\n" * 2000})
    run = planted(tmp_path, files=1, plants=1)
    assert (
        "cut the prompt"
        in reviewed(run, lambda call: call.say(usage={"prompt_tokens": 4096}), status=3)[1]
    )


def test_an_honest_count_that_is_a_power_of_two_is_no_cut(tmp_path):
    write(tmp_path / "project", {"pkg/long.py": "X = 1\n" * 2000})
    run = planted(tmp_path, files=1, plants=1)
    reviewed(run, lambda call: call.say(usage={"prompt_tokens": 4095 + call.number}))
    assert figures(run, "m")["input_tokens"] == 4096 + 4097 + 4098


def test_the_request_adapts_once_to_what_the_server_refuses(run):
    def picky(call):
        if "max_tokens" in call.body:
            return error(400, "Use 'max_completion_tokens' instead")(call)
        return (
            error(400, "response_format is unsupported")
            if "response_format" in call.body
            else honest
        )(call)

    server, _ = reviewed(run, picky)
    assert (len(server.requests), server.requests[-1].body["max_completion_tokens"]) == (4, 4096)


def test_body_fields_merge_and_remove(run):
    words = (
        "--body",
        "options.num_ctx=99",
        "--body",
        '{"format": null, "think": false}',
        "--temperature",
        "0",
    )
    body = reviewed(run, honest, *words, kind="ollama")[0].requests[0].body
    assert (body["options"], body["think"], "format" in body) == (
        {"num_ctx": 99, "num_predict": 4096, "temperature": 0},
        False,
        False,
    )


def test_a_dry_run_calls_nothing_and_writes_nothing(run):
    before = tree(run)
    server, said = reviewed(
        run, honest, "--dry-run", "--repeats", "3", "--price-in", "1", "--price-out", "1"
    )
    assert (server.requests, tree(run)) == ([], before)
    assert all(part in said for part in ("6 calls", "input tokens", "$", "   4 | def price_0"))


def test_cost_adds_up_over_a_stop_and_a_resume(tmp_path):
    run = planted(tmp_path, files=2, classes="broad-except", controls=0)
    assert batch_count(run) == 4

    def dime(call):
        call.say(usage={"cost": 0.1})

    server, said = reviewed(run, dime, "--max-cost", "0.3", status=3)
    assert (len(server.requests), "--max-cost" in said) == (3, True)
    assert "$0.40" in reviewed(run, dime, "--max-cost", "0.3")[1]


def test_max_cost_does_not_run_on_blind(run):
    server, said = reviewed(run, honest, "--max-cost", "5", status=3)
    assert (len(server.requests), "--price-in" in said) == (1, True)


@pytest.mark.parametrize(
    ("variable", "value", "url"),
    [
        ("OLLAMA_HOST", "", "http://127.0.0.1:11434/api/chat"),
        ("OLLAMA_HOST", ":9", "http://127.0.0.1:9/api/chat"),
        ("OLLAMA_HOST", "box.example/x/", "http://box.example:11434/x/api/chat"),
        ("OLLAMA_HOST", "[::1]", "http://[::1]:11434/api/chat"),
        ("OLLAMA_HOST", "https://box.example", "https://box.example/api/chat"),
        (
            "OPENAI_BASE_URL",
            "http://localhost:1/v1/?v=2",
            "http://localhost:1/v1/chat/completions?v=2",
        ),
        ("ANTHROPIC_BASE_URL", "http://localhost:1/", "http://localhost:1/v1/messages"),
    ],
)
def test_addresses(monkeypatch, variable, value, url):
    monkeypatch.setenv(variable, value)
    assert open_model(f"{variable.split('_')[0].lower()}:m").url == url


@pytest.mark.parametrize(
    "url", ["file:///etc/passwd", "localhost:1", "http://u:hush@localhost/", "http://localhost:x"]
)
def test_bad_addresses(url):
    with pytest.raises(mutationlab.MutationLabError, match="--base-url") as caught:
        open_model("openai:m", base_url=url)
    assert "hush" not in str(caught.value)


def test_keys(monkeypatch):
    assert credentials(open_model("openai:m", base_url="http://127.0.0.1:1")) == {}
    remote = open_model("openai:m", base_url="https://models.example")
    with pytest.raises(mutationlab.MutationLabError, match="OPENAI_API_KEY is not set"):
        credentials(remote)
    monkeypatch.setenv("OPENAI_API_KEY", "hush\nhush")
    with pytest.raises(mutationlab.MutationLabError) as caught:
        credentials(remote)
    assert "hush" not in str(caught.value)


@pytest.mark.skipif(not all(LIVE), reason="set MUTATIONLAB_LIVE_URL and MUTATIONLAB_LIVE_MODEL")
@pytest.mark.parametrize(("kind", "route"), [("openai", "/v1"), ("anthropic", ""), ("ollama", "")])
def test_a_live_model_reviews_the_sample(tmp_path, monkeypatch, kind, route):
    monkeypatch.setenv(f"{kind.upper()}_API_KEY", os.environ.get("MUTATIONLAB_LIVE_KEY", ""))
    run = mutationlab.plant(REPO / "defects/sample/app", tmp_path / "run", plants=1, controls=0)
    mutationlab.review(
        run, f"live={kind}:{LIVE[1]}", base_url=LIVE[0].rstrip("/") + route, max_tokens=300
    )
    _, *records = map(json.loads, (run / "reviews/live.jsonl").read_text().splitlines())
    assert [bool(record.get("raw") and record.get("input_tokens")) for record in records] == [
        True,
        True,
    ]
    assert len(mutationlab.score(run).reviewers["live"].verdicts) == 1
