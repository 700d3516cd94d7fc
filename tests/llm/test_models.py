import json
import os
import re
import time

import pytest
from support.cli import REPO, cli, write
from support.projects import batch_count, figures, planted, tree
from support.server import CLEAN, serving
from support.streams import respond

import mutationlab
from mutationlab.llm import errors
from mutationlab.llm.client import ask, credentials, open_model

KEY = "sk-very-secret-key"
LIVE = os.environ.get("MUTATIONLAB_LIVE_URL"), os.environ.get("MUTATIONLAB_LIVE_MODEL")


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    """Only a delay that the server asks for is waited for."""
    monkeypatch.setattr(errors, "_BACKOFF_SECONDS", 0.001)


@pytest.fixture
def run(tmp_path):
    """Two batches: one plant and its twin."""
    return planted(tmp_path, files=1, classes="broad-except")


def honest(call):
    lines = re.findall(r"(\d+) \| +except Exception", call.body["messages"][-1]["content"])
    call.say(json.dumps({"findings": [{"path": "pkg/mod0.py", "line": int(n)} for n in lines]}))


def reviewed(run, script, *words, kind="openai", status=0, env=None, command=cli):
    """The server and what was printed. The key must be in no file or output, whatever happens."""
    with serving(script) as server:
        env = {f"{kind.upper()}_API_KEY": f"{KEY}\n", **(env or {})}
        done = command(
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
            run, honest, "--price-in", "3", "--price-out", "10", kind=kind, env=env, command=cli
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
        first(error(429, headers={"retry-after": 0.2}))(call)

    reviewed(run, script)
    assert times[1] - times[0] >= 0.2


def test_delays(monkeypatch):
    monkeypatch.undo()
    assert errors.delay({"retry-after-ms": "250", "retry-after": "9"}, 1) == 0.25
    assert errors.delay({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 1) == 0
    assert 0 < errors.delay({"retry-after": "nan"}, 1) <= 0.5


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (error(401), "key was refused"),
        (error(403, "Your API key was reported as leaked."), "check OPENAI_API_KEY"),
        (error(400, "Incorrect API key provided:"), "key was refused"),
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
def test_a_fatal_fault_stops_the_run_at_once(run, fault, said):
    server, output = reviewed(run, fault, status=2)
    assert (len(server.requests), said in output) == (1, True)


@pytest.mark.parametrize(
    ("fault", "calls", "said"),
    [
        (error(503, headers={"retry-after-ms": 1}), 4, "tried 4 times"),
        (error(429, headers={"retry-after": 9999}), 1, "would pass the timeout"),
        (error(400, "too long"), 1, "too long"),
        (error(403, "Your input was flagged"), 1, "HTTP 403: Your input was flagged"),
        (
            lambda call: call.reply(b"<html>Blocked: invalid model</html>", 403),
            1,
            "Blocked: invalid model",
        ),
        (error(429, "Slow down", {"retry-after-ms": 1}), 4, "HTTP 429: Slow down"),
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
        (lambda call: call.say(CLEAN, "abort"), 1, "abort"),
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
        run, first(fault, calls), "--timeout", "1" if fault is drip else "60", status=3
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
    assert (len(server.requests), server.requests[-1].body["max_completion_tokens"]) == (4, 25_000)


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
        {"num_ctx": 99, "num_predict": 25_000, "temperature": 0},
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
        ("OLLAMA_HOST", "ollama.com", "https://ollama.com/api/chat"),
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


@pytest.mark.parametrize(
    ("usage", "counted"),
    [
        ({"prompt_tokens": 300, "completion_tokens": 20, "total_tokens": 4320}, (600, 8040)),
        ({"prompt_tokens": 300, "total_tokens": 4320}, (600, 8040)),
        ({"prompt_tokens": 300, "completion_tokens": 20, "total_tokens": 310}, (600, 40)),
        ({"prompt_tokens": 300, "completion_tokens": 20, "total_tokens": "many"}, (600, 40)),
        (
            {
                "prompt_tokens": 300,
                "completion_tokens": 20,
                "completion_tokens_details": {"reasoning_tokens": 4000},
            },
            (600, 8040),
        ),
    ],
)
def test_reasoning_that_the_completion_leaves_out_is_paid_for(run, usage, counted):
    reviewed(run, lambda call: call.say(usage=usage), "--price-in", "0", "--price-out", "100")
    found = figures(run, "m")
    assert (found["input_tokens"], found["output_tokens"]) == counted
    assert found["cost"] == pytest.approx(counted[1] / 10_000)


@pytest.mark.parametrize(
    ("kind", "zeros"),
    [
        ("openai", {"usage": {"prompt_tokens": 0, "completion_tokens": 0, "cost": 0}}),
        ("anthropic", {"usage": {"input_tokens": 0, "output_tokens": 0}}),
        ("ollama", {"prompt_eval_count": 0, "eval_count": 0}),
    ],
)
def test_usage_that_is_all_zero_is_unknown(run, kind, zeros):
    reviewed(run, lambda call: call.say(**zeros), "--price-in", "1", "--price-out", "1", kind=kind)
    assert figures(run, "m")["input_tokens"] is None
    assert 0 < figures(run, "m")["cost"] < 0.01  # Estimated from the length of the text.


def test_a_model_that_counts_tokens_may_be_free(run):
    reviewed(run, lambda call: call.say(usage={"prompt_tokens": 9, "cost": 0}))
    assert figures(run, "m")["cost"] == 0


@pytest.mark.parametrize("status", [400, 403])
def test_a_refusal_that_quotes_the_code_does_not_stop_the_run(tmp_path, status):
    write(tmp_path / "project", {"pkg/auth.py": 'PROBLEM = "Invalid API key"\n'})
    run = planted(tmp_path, files=1, plants=1)
    server, _ = reviewed(run, first(error(status, 'Flagged: "Invalid API key"')), status=3)
    assert (len(server.requests), figures(run, "m")["errors"]) == (2, 1)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("temperature: Extra inputs are not permitted", ("--temperature", "0")),
        ("top_k: Extra inputs are not permitted", ("--body", "top_k=3")),
        ("prompt is too long: 9000 tokens > 8000 maximum", ()),
    ],
)
def test_a_refusal_is_given_in_the_servers_words(run, message, words):
    server, said = reviewed(run, first(error(400, message)), *words, kind="anthropic", status=3)
    assert (len(server.requests), message in said) == (2, True)


def gemini_limit(period, delay):
    details = [
        {"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    message = "You exceeded your current quota, please check your plan and billing details."
    return lambda call: call.reply([{"error": {"message": message, "details": details}}], 429)


def test_a_delay_in_the_body_is_waited_for_within_the_timeout(run):
    said = reviewed(run, first(gemini_limit("Minute", "38s")), "--timeout", "30", status=3)[1]
    assert "waiting 38 s more" in said
    reviewed(run, first(gemini_limit("Minute", "0.1s")))
    assert figures(run, "m")["hits"] == 1


def test_a_days_quota_stops_the_run_and_a_minutes_does_not(run):
    assert "quota is spent" in reviewed(run, gemini_limit("Day", "38s"), status=2)[1]
    reviewed(run, first(error(429, "Over the tokens per minute", code="insufficient_quota")))
    assert figures(run, "m")["hits"] == 1


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ('{"retryDelay": "36s"}', 36),
        (json.dumps({"message": '{"retryDelay": "36s"}'}), 36),
        ('{"message": "Please retry in 36.5s.", "retryDelay": "36s"}', 36.5),
        ("Please retry after 20 seconds.", 20),
    ],
)
def test_delays_in_a_body(body, seconds):
    assert errors.delay({}, 1, body) == seconds


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("401 Unauthorized: Incorrect API key provided: sk-...", errors.KEY_REFUSED),
        ("API key not valid. Please pass a valid API key.", errors.KEY_REFUSED),
        ("API key expired. Please renew the API key.", errors.KEY_REFUSED),
        ("Rate limit reached on tokens per min. Raise your spend limit.", None),
    ],
)
def test_what_an_agents_error_means(message, reason):
    assert errors.fatal_reason(message) == reason


def cap_of(request):
    return request.body.get("max_tokens") or request.body["max_completion_tokens"]


def capped_at(limit, message, status=400):
    def script(call):
        if cap_of(call) > limit:
            return error(status, message.format(cap_of(call)))(call)
        return honest(call)

    return script


@pytest.mark.parametrize(
    ("kind", "limit", "message", "caps"),
    [
        (
            "openai",
            16384,
            "max_tokens is too large: {}. This model supports at most 16,384 completion tokens.",
            [25_000, 16384, 16384],
        ),
        (
            "anthropic",
            8192,
            "max_tokens: {} > 8192, which is the maximum for claude-3-5-haiku-20241022",
            [25_000, 8192, 8192],
        ),
        ("openai", 8192, "The valid range of max_tokens is [1, 8192]", [25_000, 8192, 8192]),
        ("openai", 7000, "max_tokens is too large", [25_000, 12_500, 6250, 6250]),
    ],
)
def test_the_default_cap_is_lowered_once_to_what_the_model_takes(run, kind, limit, message, caps):
    server, _ = reviewed(run, capped_at(limit, message), kind=kind)
    assert list(map(cap_of, server.requests)) == caps
    assert figures(run, "m")["hits"] == 1


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "This model's maximum context length is 8192 tokens. However, you requested {}."),
        (400, "'max_tokens' or 'max_completion_tokens' is too large. Its context length is 8192"),
        (400, "input length and `max_tokens` exceed context limit: 200 + {} > 8192"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 200 and {}"),
        (429, "Request too large for m on tokens per min (TPM): Limit 8192, Requested {}."),
    ],
)
def test_the_default_cap_is_fitted_to_the_context(run, status, message):
    server, _ = reviewed(run, capped_at(8192 - 200, message, status))
    _, *accepted = server.requests
    assert [7000 < request.body["max_tokens"] < 8000 for request in accepted] == [True, True]


def test_a_batch_that_cannot_fit_lowers_no_other_batchs_cap(run):
    def script(call):
        if call.body["messages"] == call.server.requests[0].body["messages"]:
            return error(400, "Too long", code="context_length_exceeded")(call)
        return honest(call)

    server, said = reviewed(run, script, status=3)
    assert (cap_of(server.requests[-1]), figures(run, "m")["errors"]) == (25_000, 1)
    assert "HTTP 400: Too long" in said


@pytest.mark.parametrize("words", [("--max-tokens", "25000"), ("--body", "max_tokens=25000")])
def test_a_given_cap_is_never_lowered(run, words):
    server, said = reviewed(run, capped_at(8192, "max_tokens: {} > 8192"), *words, status=3)
    assert list(map(cap_of, server.requests)) == [25_000, 25_000]
    assert "max_tokens: 25000 > 8192" in said


@pytest.mark.parametrize(("words", "window"), [((), 8192), (("--max-tokens", "25000"), 32768)])
def test_only_a_given_cap_widens_ollamas_window(run, words, window):
    options = reviewed(run, honest, *words, kind="ollama")[0].requests[0].body["options"]
    assert options == {"num_predict": 25_000, "num_ctx": window}


def output_message(text, **fields):
    return {"type": "message", "content": [{"type": "output_text", "text": text}], **fields}


def responses_only(message="This model is only supported in v1/responses.", **fields):
    def script(call):
        if call.path != "/responses":
            return error(404, message)(call)
        lines = re.findall(r"(\d+) \| +except Exception", call.body["input"][-1]["content"])
        findings = [{"path": "pkg/mod0.py", "line": int(line)} for line in lines]
        output = [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]},
            output_message("I will look at pkg/mod0.py:1 first.", phase="commentary"),
            output_message(json.dumps({"findings": findings})),
        ]
        usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
        reply = {"status": "completed", "error": None, "output": output, "usage": usage}
        return call.reply(reply | fields)

    return script


@pytest.mark.parametrize(
    "message",
    [
        "This model is only supported in v1/responses and not in v1/chat/completions.",
        "This is not a chat model and thus not supported in the v1/chat/completions endpoint.",
    ],
)
def test_a_model_that_only_the_responses_api_serves(run, message):
    server, _ = reviewed(run, responses_only(message), "--body", "reasoning_effort=low")
    assert [r.path for r in server.requests] == ["/chat/completions", "/responses", "/responses"]
    body, found = server.requests[-1].body, figures(run, "m")
    assert (body["max_output_tokens"], body["store"]) == (25_000, False)
    assert (body["reasoning"], body["text"]["format"]["type"]) == ({"effort": "low"}, "json_schema")
    assert (found["hits"], found["input_tokens"], found["output_tokens"]) == (1, 200, 40)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"incomplete_details": {"reason": "max_output_tokens"}, "output": []}, "--max-tokens"),
        ({"incomplete_details": {"reason": "content_filter"}}, "content_filter"),
        ({"status": "queued"}, "queued"),
        ({"output": [{"type": "message", "content": [{"type": "refusal"}]}]}, "refused"),
        ({"output": None}, "no list of output"),
    ],
)
def test_an_unfinished_response_is_an_error(run, fields, said):
    assert said in reviewed(run, responses_only(**fields), status=3)[1]


def only_reasoning(call):
    if call.path.endswith("/messages"):
        call.say(content=[{"type": "thinking", "thinking": CLEAN}])
    elif call.path.endswith("/api/chat"):
        call.say(message={"content": "", "thinking": CLEAN})
    else:
        call.say(choices=[{"message": {"content": None, "reasoning_content": CLEAN}}])


def has_schema(request):
    return bool({"response_format", "output_config", "format"} & set(request.body))


@pytest.mark.parametrize("kind", ["openai", "anthropic", "ollama"])
def test_an_answer_lost_in_reasoning_is_asked_for_without_the_schema(run, kind):
    def script(call):
        return only_reasoning(call) if has_schema(call) else honest(call)

    server, _ = reviewed(run, script, kind=kind)
    assert list(map(has_schema, server.requests)) == [True, False, False]
    assert (figures(run, "m")["hits"], figures(run, "m")["input_tokens"]) == (1, 300)


def test_reasoning_is_never_taken_for_the_answer(run):
    server, said = reviewed(run, only_reasoning, status=3)
    assert (len(server.requests), figures(run, "m")["errors"]) == (3, 1)
    assert "reasoning but no answer" in said


def test_the_first_call_is_paid_for_when_the_second_fails(run):
    def script(call):
        return {1: only_reasoning, 2: error(400)}.get(call.number, honest)(call)

    reviewed(run, script, status=3)
    assert (figures(run, "m")["errors"], figures(run, "m")["input_tokens"]) == (1, 200)


def test_reasoning_that_was_cut_is_not_paid_for_twice(run):
    choice = {"message": {"reasoning": "First,"}, "finish_reason": "length"}
    server, said = reviewed(run, first(lambda call: call.say(choices=[choice])), status=3)
    assert (len(server.requests), "--max-tokens" in said) == (2, True)


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        ("openai", lambda c: c.say(choices=[{"message": {"content": "A", "reasoning": "hm"}}])),
        ("openai", responses_only()),
        ("anthropic", lambda call: call.say()),
        ("ollama", lambda call: call.say(message={"content": "A", "thinking": "hm"})),
    ],
)
def test_reasoning_is_kept_apart_from_the_answer(kind, script):
    with serving(script) as server:
        answer = ask(open_model(f"{kind}:m", base_url=server.url), "system", "user", None, 60)
    assert (answer.reasoning, "hm" in answer.text, answer.error) == ("hm", False, None)


@pytest.mark.parametrize("kind", ["openai", "anthropic", "ollama"])
def test_a_stream_is_joined_before_the_key_is_blanked(run, kind):
    text = json.dumps({"findings": [{"path": "pkg/mod0.py", "line": 1, "message": KEY}]})
    server, _ = reviewed(run, lambda call: respond(call, text), kind=kind)
    assert (server.requests[0].body["stream"], figures(run, "m")["output_tokens"]) == (True, 40)


@pytest.mark.parametrize("kind", ["openai", "anthropic", "ollama"])
@pytest.mark.parametrize("end", [[], [{"type": "error", "error": {"type": "overloaded_error"}}]])
def test_a_stream_that_breaks_off_is_tried_again(run, kind, end):
    broken = first(lambda call: respond(call, CLEAN + " " * 9, edit=lambda all: all[:-2] + end))
    assert len(reviewed(run, broken, kind=kind)[0].requests) == 3


def test_a_server_that_refuses_to_stream_is_asked_plainly(run):
    def script(call):
        streams = call.body["stream"] or "stream_options" in call.body
        (error(400, "You must be verified to stream this model") if streams else honest)(call)

    assert len(reviewed(run, script)[0].requests) == 3


def test_anthropic_says_why_it_refused(run):
    details = {"type": "refusal", "category": "cyber", "explanation": "It is malware."}
    said = reviewed(
        run, lambda call: call.say("", "refusal", stop_details=details), kind="anthropic", status=3
    )[1]
    assert "cyber: It is malware." in " ".join(said.split())


def test_an_azure_deployment_has_responses_at_its_resource():
    def script(call):
        return respond(call, "A") if call.number > 1 else error(400, "Use the Responses API")(call)

    with serving(script) as server:
        url = f"{server.url}/openai/deployments/mine?api-version=1"
        assert ask(open_model("openai:m", base_url=url), "system", "user", None, 60).text == "A"
    last = server.requests[-1]
    assert (last.path, last.body["model"]) == ("/openai/responses?api-version=1", "mine")
