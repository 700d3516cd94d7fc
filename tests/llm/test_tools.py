import json
import random
import re

import pytest
from support.cli import cli, write
from support.projects import figures, planted
from support.server import CLEAN, serving
from support.streams import respond

import mutationlab
from mutationlab.llm import errors, tool_loop
from mutationlab.llm.client import open_model
from mutationlab.llm.messages import Tool, closed_object
from mutationlab.llm.project_tools import project_tools

ROUTES = ["/chat/completions", "/responses", "/v1/messages", "/api/chat"]
KINDS = dict(zip(ROUTES, ["openai", "openai", "anthropic", "ollama"], strict=True))
READ = ("read_file", {"path": "pkg/mod0.py"})


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(errors, "_BACKOFF_SECONDS", 0.001)


@pytest.fixture
def run(tmp_path):
    write(tmp_path / "project", {"NOTES.md": "A price is never negative.\n"})
    return planted(tmp_path, files=1, classes="broad-except", context=True)


def history(request):
    return request.body.get("messages") or request.body["input"]


def reviewed(run, script, *words, route=ROUTES[0], status=0):
    def routed(call):
        if call.path != route:
            return call.reply({"error": "For function tools, use /v1/responses."}, 400)
        return script(call)

    with serving(routed) as server:
        spec = f"m={KINDS[route]}:tiny"
        done = cli(
            "review", run, "--reviewer", spec, "--base-url", server.url, *words, status=status
        )
    return [each for each in server.requests if each.path == route], done.stdout + done.stderr


def records(run):
    return list(map(json.loads, (run / "reviews/m.jsonl").read_text().splitlines()))[1:]


def searcher(call):
    """It knows only what its tools tell it."""
    said = json.dumps(history(call))
    if "NOTES.md:1: A price" not in said:
        return respond(call, "", ("search", {"pattern": "never.*negative|except Exception"}), READ)
    lines = re.findall(r"pkg/mod0.py:(\d+): +except Exception", said)
    findings = [{"path": "pkg/mod0.py", "line": int(line)} for line in lines]
    return respond(call, json.dumps({"findings": findings}))


@pytest.mark.parametrize("route", ROUTES)
def test_a_model_reads_the_batchs_version_of_the_project(run, route):
    (first, second, *_), _ = reviewed(run, searcher, route=route)
    assert "m could see the project." in " ".join(cli("score", run).stdout.split())
    found = figures(run, "m")
    assert (found["hits"], found["sees"], found["input_tokens"]) == (1, "project", 400)
    assert history(second)[: len(history(first))] == history(first)
    assert second.body["tools"] == first.body["tools"]
    assert ("SIGNED" if route != "/api/chat" else "let me see") in json.dumps(history(second))
    assert not {"response_format", "output_config", "format", "text"} & first.body.keys()
    assert ("cache_control" in first.body) == (route == "/v1/messages")
    assert not re.search(r"(?i)plant|inject|mutat", json.dumps(first.body))
    record = records(run)[0]
    assert (record["turns"], record["read"][1]["arguments"]) == (2, READ[1])


@pytest.mark.parametrize("route", ROUTES)
def test_a_model_that_never_ends_is_asked_for_its_answer(run, route):
    def script(call):
        is_asked = "answer now" in json.dumps(history(call)[-1])
        return respond(call, CLEAN) if is_asked else respond(call, "", READ)

    requests, _ = reviewed(run, script, route=route)
    assert len(requests) == 2 * tool_loop.MOST_TURNS
    assert "none" in str(requests[-1].body.get("tool_choice")) or "tools" not in requests[-1].body


def test_reading_is_limited_and_no_answer_is_an_error(run, monkeypatch):
    monkeypatch.setattr(tool_loop, "MOST_TOKENS", 300)
    requests, said = reviewed(run, lambda call: respond(call, CLEAN, *[READ] * 50), status=3)
    assert (len(requests), "gave no answer" in said) == (4, True)
    assert 0 < len(records(run)[0]["read"]) < 5


def test_results_that_overflow_the_context_are_withheld(run):
    def script(call):
        last = history(call)[-1]
        if last["role"] == "tool":
            return call.reply({"error": "prompt is too long: 9000 tokens > 8000 maximum"}, 400)
        return respond(call, CLEAN) if "answer now" in last["content"] else respond(call, "", READ)

    assert (len(reviewed(run, script)[0]), records(run)[0]["read"]) == (6, [])


def test_a_draft_beside_a_cut_call_is_no_answer(run):
    ending = {"choices": [{"finish_reason": "length"}]}
    said = reviewed(
        run, lambda c: respond(c, CLEAN, READ, edit=lambda all: [*all, ending]), status=3
    )
    assert "--max-tokens" in said[1]


@pytest.mark.parametrize(
    "bad", [("run", {}), ("search", {}), ("search", {"pattern": 7}), ("list_files", "{not json")]
)
def test_a_bad_call_goes_back_once(run, bad):
    def script(call):
        return respond(call, CLEAN) if "tool_choice" in call.body else respond(call, "", bad)

    requests, _ = reviewed(run, script)
    assert (len(requests), history(requests[1])[-1]["content"][:6]) == (6, "Error:")


def test_an_answer_in_the_wrong_form_goes_back_once(run):
    requests, _ = reviewed(
        run, lambda call: respond(call, "Hm." if call.number < 4 else CLEAN), status=3
    )
    assert (len(requests), ["error" in each for each in records(run)]) == (4, [True, False])


def test_every_turn_counts_against_the_cap(run):
    words = "--max-cost", "3", "--price-in", "10000", "--price-out", "0"
    requests, said = reviewed(run, lambda call: respond(call, "", READ), *words, status=3)
    assert (len(requests), "$3.0000" in said) == (3, True)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "library/tiny:latest does not support tools"),
        (404, "No endpoints found that support tool use."),
        (500, "tools param requires --jinja flag"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice'),
    ],
)
def test_a_server_without_tools_gets_one_error(run, status, message):
    def script(call):
        return call.reply({"error": message}, status) if "tools" in call.body else call.say()

    requests, said = reviewed(run, script, status=2)
    assert (len(requests), said.count("--no-tools")) == (1, 1)
    reviewed(run, script, "--no-tools")
    assert mutationlab.score(run).reviewers["m"].sees == "files"


def test_a_journal_from_before_tools_goes_on_without(run):
    reviewed(run, lambda call: call.say(), "--no-tools", "--max-calls", "1", status=3)
    journal = run / "reviews/m.jsonl"
    journal.write_text(journal.read_text().replace(',"tools":false', ""))
    assert "tools" not in journal.read_text()
    assert "--fresh" in reviewed(run, searcher, "--tools", status=2)[1]
    assert ["tools" in each.body for each in reviewed(run, lambda call: call.say())[0]] == [False]


def test_the_dry_run_prices_every_turn(run):
    words = "--dry-run", "--price-in", "1", "--price-out", "1"
    assert "turns with tools" in " ".join(reviewed(run, searcher, *words)[1].split())


def test_tools_need_context(tmp_path):
    assert "--context" in reviewed(planted(tmp_path, files=1), searcher, "--tools", status=2)[1]


@pytest.mark.parametrize(
    ("notes", "flag", "calls"),
    [("", "--tools", 0), ("New.", "--tools", 2), ("New.", "--no-tools", 0)],
)
def test_reuse_takes_the_context_into_account(run, tmp_path, notes, flag, calls):
    reviewed(run, lambda call: call.say(), flag)
    root = write(tmp_path / "project", {"NOTES.md": notes} if notes else {})
    later = mutationlab.plant(
        root, tmp_path / "later", root=root, classes="broad-except", context=True, reuse=run
    )
    assert len(reviewed(later, lambda call: call.say(), flag, "--reuse", run)[0]) == calls


def test_another_caller_brings_its_own_tool_schema_and_check():
    schema = closed_object({"verdict": {"type": "string"}})
    double = Tool("double", "", closed_object({"n": {"type": "integer"}}), lambda n: str(2 * n))
    replies = iter([("", ("double", {"n": 21})), ("maybe",), ("yes",)])
    with serving(lambda call: respond(call, *next(replies))) as server:
        model = open_model("openai:m", base_url=server.url)
        answer = tool_loop.converse(
            model, "Judge.", "Is it?", schema, 60, [double], lambda _: "be sure"
        )
    system, _, _, result, _, correction = (each["content"] for each in history(server.requests[-1]))
    assert (answer.text, result, answer.usage.input_tokens) == ("yes", "42", 300)
    assert (json.dumps(schema) in system, "be sure" in correction) == (True, True)


FILES = {
    "a/one.py": "def f(x):\r\n    return x | 1\x0c\r\nf(2)\r\n",
    "ab.py": "a" * 200_000,
    "image.png": "f(\0",
    **{f"many/{n}/m.py": "import os\n" * 100 for n in range(300)},
}


def use(name, **arguments):
    return next(tool for tool in project_tools(FILES) if tool.name == name).run(**arguments)


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [("f(", "13"), (r"f\(", "13"), ("def.*:|return", "12"), (r"x \| 1", "2"), ("x.*def", "")],
)
def test_search(pattern, lines):
    assert "".join(re.findall(r"(?m)^\S+:(\d+): ", use("search", pattern=pattern))) == lines


def test_no_pattern_can_hang_a_search():
    for pattern in ("(a+)+$", "a.*" * 100 + "a" * 100 + ".*$"):
        assert use("search", pattern=pattern).startswith("No line")
    backwards = project_tools({"a": "b" + "a" * 200_000})[1]
    assert backwards.run(pattern="a.*" * 100 + "b").startswith("No line")


def test_output_is_capped_and_says_so():
    found = use("search", pattern="import")
    assert (len(found) < 17_000, "was cut" in found[-60:]) == (True, True)
    assert use("read_file", path="ab.py").endswith("a [cut]")
    assert use("list_files").split("\n") == [
        "a/ (1 file)",
        "ab.py",
        "image.png",
        "many/ (300 files)",
    ]


def test_a_long_file_is_read_whole_or_says_where_to_go_on():
    line = "    total = sum(item.price for item in self.items)\n"
    read = project_tools({"short": line * 600, "long": line * 1000})[2].run
    assert read(path="short").endswith(f" 600 | {line[:-1]}")
    *_, last, note = read(path="long", start_line=5).split("\n")
    assert note.endswith(f"start_line {int(last.split()[0]) + 1}.]")


def test_a_search_agrees_with_a_regular_expression():
    rng = random.Random(1)
    for _ in range(500):
        text = "".join(rng.choices(["a", "b", "c", "\n", "\r\n"], k=30))
        pattern = "a" + "".join(rng.choices(["a", "b", "c", ".*", "|b"], k=4))
        lines = enumerate(text.splitlines(), 1)
        wanted = "\n".join(f"f:{n}: {line}" for n, line in lines if re.search(pattern, line))
        found = project_tools({"f": text})[1].run(pattern=pattern)
        assert found == wanted or (not wanted and found.startswith("No line"))


def test_a_costly_search_says_where_it_stopped(monkeypatch):
    monkeypatch.setattr("mutationlab.llm.project_tools._MOST_STEPS", 100)
    assert use("search", pattern="os.*import").startswith("[The search stopped at many/0/m.py")


def test_paths_name_the_mapping_and_never_the_disk():
    assert use("list_files", path="./a/") == "a/one.py"
    assert use("read_file", path="/a/one.py", start_line=3).endswith("3 lines.\n   3 | f(2)")
    assert "no text file" in use("read_file", path=__file__)


def test_a_model_that_never_reads_is_not_said_to_have_seen_the_project(run):
    requests, _ = reviewed(run, lambda call: call.say())
    assert all(each.body["tools"] for each in requests)
    assert mutationlab.score(run).reviewers["m"].sees == "files"
    assert "m (used no tools)" in cli("score", run).stdout


def test_a_fatal_fault_in_the_first_review_keeps_its_cost(run):
    def expiring(call):
        if len(history(call)) == 2:
            return respond(call, "", READ)
        return call.reply({"error": {"message": "invalid_api_key"}}, 401)

    reviewed(run, expiring, "--jobs", "1", status=2)
    assert [(each["cut_short"], each["input_tokens"]) for each in records(run)] == [(True, 100)]
    reviewed(run, searcher)
    assert mutationlab.score(run).reviewers["m"].input_tokens == 500
