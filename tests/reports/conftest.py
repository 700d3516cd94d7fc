"""One browser and a few runs, shared by all tests of the reports. None may change a run."""

import json
import re

import pytest
from support.browser import browser
from support.cli import cli
from support.projects import MODULE, commit, grep, planted
from support.server import serving
from support.skilled import skilled

import mutationlab
from mutationlab import Finding


@pytest.fixture(scope="package")
def shared_page(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def page(shared_page):
    yield shared_page
    problems = shared_page.seen("Runtime.exceptionThrown") + shared_page.seen("Log.entryAdded")
    shared_page.value("localStorage.clear()")
    assert problems == []


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    cli("demo", "--out", out)
    return out


def strong(batch):
    """It catches all but the two plants of mod9, and flags line 12 of every file."""
    caught = [found for found in skilled(1)(batch) if found.path != "pkg/mod9.py"]
    message = "It is wrong.\n\n    Look here: <b>\nand " + "on and " * 500 + "the end"
    return [*(Finding(f.path, f.line, message) for f in caught), *grep("value * 2")(batch)]


def weak(call):
    """A model that catches the broad excepts but for mod9's, and flags line 12 of mod5."""
    prompt = call.body["messages"][-1]["content"]
    numbers = re.findall(r"except Exception:\n.*return (\d+)", prompt)
    findings = [{"path": f"pkg/mod{n}.py", "line": 7, "message": "Broad"} for n in numbers]
    findings = [each for each in findings if each["path"] != "pkg/mod9.py"]
    if "pkg/mod5.py" in prompt:
        findings.append({"path": "pkg/mod5.py", "line": 12, "message": "It may overflow"})
    reply = {"content": json.dumps({"findings": findings}), "reasoning": "Hm.\nThe slice is fine."}
    usage = {"prompt_tokens": 100, "completion_tokens": 0}
    call.reply({"choices": [{"message": reply, "finish_reason": "stop"}], "usage": usage})


@pytest.fixture(scope="package")
def compared(tmp_path_factory):
    """120 plants. `weak` has two repeats, and each of its reviews costs a cent."""
    run = planted(tmp_path_factory.mktemp("compared"), files=60, controls=0)
    mutationlab.review(run, {"strong": strong, "silent": "silent", "flag-all": "flag-all"})
    with serving(weak) as server:
        prices = {"price_in": 100, "price_out": 0}
        mutationlab.review(run, "openai:weak", base_url=server.url, repeats=2, jobs=4, **prices)
    mutationlab.score(run)
    return run


@pytest.fixture(scope="package")
def troubled(tmp_path_factory):
    """`down` only fails, `flaky` fails in two ways, and `brief` was cut short."""

    def down(batch):
        raise ConnectionError("the server is down")

    def flaky(batch):
        ((path, text),) = batch.files.items()
        if "limit + 1" in text and path < "pkg/mod3.py":
            raise TimeoutError(f"{path} took {len(text)}.{path[7]} s")
        if "except Exception" in text and path == "pkg/mod7.py":
            raise KeyError("choices")
        return skilled(1)(batch)

    run = planted(tmp_path_factory.mktemp("troubled"), files=10, controls=0)
    mutationlab.review(run, flaky)
    mutationlab.review(run, down)
    mutationlab.review(run, skilled(1), name="brief", max_calls=12)
    mutationlab.score(run)
    return run


@pytest.fixture(scope="package")
def crowded(tmp_path_factory):
    run = planted(tmp_path_factory.mktemp("crowded"), files=12, controls=0)
    stem = "a-long-name-of-a-model-with-the-review-prompt-in-its-version"
    mutationlab.review(run, {f"{stem}-{n}": skilled(n / 8, str(n)) for n in range(10)})
    mutationlab.score(run)
    return run


@pytest.fixture(scope="package")
def history(tmp_path_factory):
    """Pull requests with plants and two real bugs, in three versions of stats.py."""
    root = tmp_path_factory.mktemp("history") / "shop"
    text = "def mean(values):\n    scale = 1\n    total = sum(values[1:])\n"
    text += "    return scale * total / len(values) + 1\n"
    commit(root, {"stats.py": text, "other.py": MODULE.format(n=0)})
    for old, new in (("values[1:]", "values"), ("len(values) + 1", "len(values)")):
        text = text.replace(old, new)
        commit(root, {"stats.py": text}, "Fix the mean")
        text += "# Noted.\n"  # Or one bug's twin would be the next one's planted batch.
        commit(root, {"stats.py": text}, "Add a note")
    commit(root, {"stats.py": text + "\n\ndef top(rows, limit):\n    return rows[:limit]\n"}, "Add")
    settings = {"fixes": "HEAD", "mode": "pr", "classes": "off-by-one-slice", "seed": "s"}
    run = mutationlab.plant(root, root.parent / "run", root=root, plants="all", **settings)
    mutationlab.review(run, grep("scale = 1", "[1:]", "limit + 1"), name="it")
    mutationlab.score(run)
    return run
