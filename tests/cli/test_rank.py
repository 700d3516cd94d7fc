"""`rank`, against models on loopback that state what each request costs."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import pytest
from support.cli import argv, cli, environment, load, write
from support.mirrored import attentive, sliced
from support.projects import commit, git, grep, script
from support.server import CLEAN, completion, serving
from support.tools import tool

import mutationlab

REAL = "import os\n\ndef total_{n}(values):\n    '''The sum.'''\n    return sum(values[1:])\n"


def shop(folder, name="shop", files=4, each=24, real=0):
    root = sliced(folder / name, files, each)
    for path in root.glob("*.py"):  # Two projects must not have the same files.
        path.write_text(path.read_text().replace("rows_", f"{name}_"))
    sums = {f"r{n}.py": REAL.format(n=f"{name}{n}") for n in range(real)}
    commit(root, {"README.md": "At most the limit.\n", **dict.fromkeys(sums, "import os\n\n")})
    for path, text in sums.items():
        commit(root, {path: text})
        commit(root, {path: text.replace("[1:]", "")}, "Fix a wrong sum")
    return root


def answer(call):
    """A model whose name starts with "good" finds every bug, and any other none."""
    system, user = (each["content"] for each in call.body["messages"][:2])
    if "You vet cases" in system:
        return json.dumps({"verdict": "bug", "story": "It skips the first value."})
    if "You are given a known bug" in system:
        return '{"matches": [1]}'
    findings = [
        {"path": shown.partition("\n")[0], "line": int(line), "message": "Wrong."}
        for shown in user.split("\nFile: ")[1:]
        for line in re.findall(r"(\d+) \| .*(?:limit \+ 1|\[1:\])", shown)
    ]
    return json.dumps({"findings": findings}) if call.body["model"].startswith("good") else CLEAN


def draft(call):
    path = re.search(r"Write one plant in (\S+),", call.body["messages"][1]["content"])[1]
    module, n = path.removesuffix(".py"), f"{path[1:-3]}_0"
    fields = {
        "evidence": ["README.md"],
        "story": "One row too many.",
        "class": "limit",
        "path": path,
        "old": f"_{n}[:limit]",
        "new": f"_{n}[:limit + 1]",
        "script_name": "witness.py",
        "script": f"import {module}\nassert {module}.top_{n}([1, 2], 1) == [1]\n",
        "witness": "python -S {here}/witness.py",
        "check": f"python -S -c 'import {module}'",
    }
    return {"id": "1", "function": {"name": "try_plant", "arguments": json.dumps(fields)}}


def models(price=lambda call: 0.01):
    def reply(call):
        is_author = "try_plant" in json.dumps(call.body.get("tools"))
        body = completion(call.path, "" if is_author else answer(call))
        if is_author:
            body["choices"][0]["message"]["tool_calls"] = [draft(call)]
        body["usage"]["cost"] = price(call)
        call.reply(body)

    return serving(reply)


def words(server, *more, names=("a", "b"), author="none"):
    reviewers = [f"--reviewer=openai:{name}" for name in names]
    author = ["--author", author] if author else []
    return (
        "rank",
        *reviewers,
        "--classes=off-by-one-slice",
        "--base-url",
        server.url,
        *author,
        *more,
    )


def rank(root, server, *more, status=0, **how):
    return cli(*words(server, *more, **how), cwd=root, status=status)


def metrics(root):
    found = load(root / ".mutationlab/metrics.json")
    assert all(each["complete"] for each in found["reviewers"].values())
    return found


def asked(server, since=0):
    return [(r.body["model"], r.body["messages"][1]["content"]) for r in server.requests[since:]]


def test_two_projects_give_one_verdict_and_stop_once_it_is_clear(tmp_path):
    for name in ("shop", "api"):
        shop(tmp_path, name, real=2)
    with models() as server:
        more = "shop", "api", "--max-cost", "30"
        said = rank(tmp_path, server, *more, names=("good", "poor"))
        paid = len(server.requests)
        assert rank(tmp_path, server, *more, names=("good", "poor")).stdout == said.stdout
    assert len(server.requests) == paid
    assert said.stdout.startswith("good catches more")
    assert len(said.stdout.splitlines()) <= 16
    assert "pairs of pull requests, and 4 real bugs, in api and shop." in said.stdout
    assert f"Spent ${paid / 100:.2f} of $30." in said.stdout
    found = metrics(tmp_path)
    assert found["planted"] < 96
    assert found["reviewers"]["good"]["real_bugs"]["hits"] == found["real_bugs"] == 4
    rows = csv.DictReader((tmp_path / ".mutationlab/results.csv").open(encoding="utf-8-sig"))
    assert {row["project"] for row in rows} == {"shop", "api"}
    cli("check", ".mutationlab", cwd=tmp_path)
    compared = cli("compare", ".mutationlab", "poor", "good", "--json", cwd=tmp_path)
    assert json.loads(compared.stdout)["test"] == "sequential"
    assert (
        "name that project too" in rank(tmp_path, server, "shop", names=["good"], status=2).stderr
    )


def test_a_larger_budget_grows_the_set_and_a_new_reviewer_pays_for_itself(tmp_path):
    root = shop(tmp_path)
    with models() as server:
        rank(root, server, "--max-cost", "0.5")
        small, paid = metrics(root)["planted"], len(server.requests)
        assert 40 <= paid <= 50
        rank(root, server, "--max-cost", "0.5")
        assert len(server.requests) == paid
        rank(root, server, "--max-cost", "0.8")
        size, paid = metrics(root)["planted"], len(server.requests)
        assert small < size
        assert paid == len(set(asked(server))) <= 80
        short = rank(root, server, "--max-cost", "0.9", names=("a", "b", "good"), status=2)
        assert "does not pay for all of good's reviews" in short.stderr
        said = rank(root, server, "--max-cost", "5", names=("a", "b", "good"))
        assert {model for model, _ in asked(server, paid)} == {"good"}
        assert f"Spent ${len(server.requests) / 100:.2f} of $5." in said.stdout
        assert "also name good" in rank(root, server, "--plants", "all").stderr
    assert metrics(root)["planted"] == size
    assert git(root, "status", "--porcelain") == ""


def test_a_price_that_leaps_still_leaves_a_complete_result(tmp_path):
    root = shop(tmp_path)
    with models(lambda call: 0.01 if call.number <= 32 else 0.2) as server:
        rank(root, server, "--max-cost", "1", "--jobs", "1")
        size, paid = metrics(root)["planted"], len(server.requests)
        rank(root, server, "--max-cost", "1")
        assert len(server.requests) == paid
        rank(root, server, "--max-cost", "4.5")
    assert metrics(root)["planted"] > size == 32
    assert len(server.requests) == len(set(asked(server)))


def test_real_bugs_take_a_fifth_at_most(tmp_path):
    root = shop(tmp_path, real=6)
    with models() as server:
        rank(root, server, "--max-cost", "0.6")
    assert metrics(root)["real_bugs"]
    assert sum("values" in text and "limit" not in text for _, text in asked(server)) <= 12


def test_a_hopeless_budget_stops_after_the_pilot(tmp_path):
    with models() as server:
        said = rank(shop(tmp_path, each=6, real=1), server, "--max-cost", "0.27", status=2)
    assert "or about $0.28" in said.stderr
    assert len(server.requests) == 4


def test_real_bugs_leave_the_verdict_its_money(tmp_path):
    root = shop(tmp_path, each=7, real=2)
    with models() as server:
        said = rank(root, server, "--max-cost", "0.3")
    assert metrics(root)["planted"] == 24
    assert "too small" not in said.stdout


def test_money_that_ends_after_the_pilot_still_gives_a_report(tmp_path):
    root = shop(tmp_path, each=6)
    with models(lambda call: 0.01 if call.number <= 4 else 0.05) as server:
        said = [rank(root, server, "--max-cost", "0.5").stdout for _ in range(2)]
    assert "too small to decide anything" in said[0] == said[1]
    assert 4 < metrics(root)["planted"] < 24


def test_where_nothing_can_be_planted_the_history_has_the_whole_budget(tmp_path):
    root = shop(tmp_path, files=0, real=9)
    with models() as server:
        said = rank(root, server, "--max-cost", "0.7", names=("good", "poor"))
    assert "Real bugs alone" in said.stdout
    assert metrics(root)["reviewers"]["good"]["real_bugs"]["hits"] >= 6


def test_a_kill_loses_no_review_and_no_cent(tmp_path):
    root, reached, killed = shop(tmp_path), threading.Event(), threading.Event()

    def price(call):
        if call.number == 11:  # It never answers, and so is the one request that is not counted.
            reached.set()
            killed.wait(60)
        return 0.01

    with models(price) as server:
        more = "--max-cost", "0.5", "--jobs", "1"
        with subprocess.Popen(argv(*words(server, *more)), cwd=root, env=environment()) as process:
            reached.wait(60)
            process.kill()
        killed.set()
        (root / ".mutationlab/shop").rename(root / ".mutationlab/.old/shop")  # As between renames.
        said = rank(root, server, *more)
    assert len(set(asked(server))) == len(server.requests) - 1
    assert f"Spent ${(len(server.requests) - 1) / 100:.2f} of" in said.stdout
    assert metrics(root)["planted"] >= 40


def test_the_first_model_writes_plants_that_no_reviewer_can_reach(tmp_path):
    tool("bwrap")
    root = shop(tmp_path, files=5, each=3)
    look = f"import os\nassert not os.path.exists({str(root / '.mutationlab/plants')!r})\n"
    look += "assert not [n for _, d, f in os.walk('.') for n in d + f if 'plant' in n]\n"
    spy = "--reviewer", script(tmp_path, f"{look}print({CLEAN!r})"), "--replay=none"
    with models() as server:
        rank(root, server, *spy, "--plants", "2", names=["good"], author=None)
        said = rank(root, server, *spy, "--plants", "4", names=["good"], author=None)
    assert str(Path(".mutationlab/plants")) in said.stdout
    assert metrics(root)["reviewers"]["good"]["hits"] == 4
    assert not [*root.glob(".mutationlab/shop/context/**/*plant*")]
    shutil.copytree(root / ".mutationlab/plants/shop", root / "plants")
    shutil.rmtree(root / ".mutationlab")
    found = mutationlab.rank(root, grep("limit + 1"), from_=root / "plants", out=tmp_path / "out")
    assert [each.hits for each in found.reviewers.values()] == [4]


def test_where_the_author_cannot_prove_the_packs_serve(tmp_path):
    root = shop(tmp_path)
    for path in root.glob("*.py"):
        path.write_text(f"import not_installed\n{path.read_text()}")
    with models() as server:
        said = rank(root, server, "--plants", "8", author=None)
    assert "the packs and the history must serve" in said.stderr
    assert "reads across files" in said.stdout
    assert len(server.requests) == 8


@pytest.mark.parametrize(
    ("more", "line"),
    [
        (["--max-cost", "0.05", "--price-in", "3", "--price-out", "15"], "too small to decide"),
        (["--max-cost", "0"], "too small to decide"),
        (["--reviewer", "cmd:no-such-program"], "no-such-program"),
        ([".", "../empty"], "has no source code"),
        ([".", "../clone"], "shop and clone are copies of one project"),
        (["../plain"], "plain has nothing to plant"),
        (["--out", "../plain"], "was not made by `rank`"),
    ],
)
def test_one_line_before_any_money(tmp_path, more, line):
    root = shop(tmp_path)
    shutil.copytree(root, tmp_path / "clone")
    write(tmp_path, {"empty/README.md": "Soon.\n", "plain/a.js": "let a = 1;\nlet b = 2;\n"})
    with models() as server:
        said = rank(root, server, *more, status=2)
    assert line in said.stderr.splitlines()[-1]
    assert not server.requests


def test_a_providers_own_server_needs_a_price_before_the_first_call(tmp_path, monkeypatch):
    root, prices = shop(tmp_path), ("--price-in=1", "--price-out=1")
    with models() as server:
        monkeypatch.setattr("mutationlab.llm.openai.address", lambda _: server.url)
        assert "what a costs" in rank(root, server, "--max-cost=9", status=2).stderr
        assert not server.requests
        rank(root, server, "--max-cost=9", "--plants=4", *prices)


def test_a_reviewer_that_only_fails_can_be_mended_under_its_name(tmp_path):
    root = shop(tmp_path)
    for text, status in (("raise SystemExit('no login')", 2), (f"print({CLEAN!r})", 0)):
        said = cli(
            "rank", "--plants=4", "--reviewer", script(tmp_path, text), cwd=root, status=status
        )
        assert ("no login" in said.stderr) == bool(status)


def test_at_a_terminal_it_asks_first(tmp_path, monkeypatch):
    root, typed = shop(tmp_path), io.StringIO("n\ny\nn\n")
    typed.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", typed)
    with models() as server:
        assert "measure the price" in rank(root, server, "--dry-run").stdout
        rank(root, server, status=2)
        assert not server.requests
        assert not (root / ".mutationlab").exists()
        assert "has cost about $0.04" in rank(root, server, status=2).stderr
    assert len(server.requests) == 4


def test_what_lies_beside_a_project_is_not_shown(tmp_path, monkeypatch):
    write(sliced(tmp_path / "shop", 4, 1), {"README.md": "Ours.\n"})
    write(tmp_path, {"payroll/rates.txt": "Private.\n"})
    monkeypatch.chdir(tmp_path)
    seen = set()
    mutationlab.rank("shop", {"spy": lambda batch: seen.update(batch.context) or []}, plants=4)
    assert seen == {"README.md"}


def test_changed_code_keeps_the_result_and_pays_nothing(tmp_path):
    root, it = shop(tmp_path), {"it": attentive(0.5, "steady", 1)}
    before = mutationlab.rank(root, it, plants=8, out=tmp_path / "out")
    write(root, {"README.md": "New.\n"})
    assert mutationlab.rank(root, it, plants=16, out=tmp_path / "out").seal == before.seal


def test_a_free_reviewers_zeros_leave_a_listed_model_its_price(tmp_path):
    root, rates = shop(tmp_path), {"input_cost_per_token": 0, "output_cost_per_token": 0.01}
    write(tmp_path, {"p.json": json.dumps({"a": rates, "b": rates})})
    usage = {"prompt_tokens": 10, "completion_tokens": 1}
    mine = "--reviewer=mine=" + script(tmp_path, f"print({CLEAN!r})")
    more = ("--plants=4", "--max-cost=900", "--prices", tmp_path / "p.json", mine)
    with serving(lambda call: call.say(CLEAN, usage=usage)) as server:
        said = rank(root, server, *more, "--price-in=0", "--price-out=0")
        assert "Spent $0.04" in said.stdout
        own = '[reviewers.b]\nspec = "openai:b"\nprice-in = 0\nprice-out = 20000\n'
        write(root, {"mutationlab.toml": own})
        said = rank(root, server, *more[:-1], "--reviewer=b", "--out=../own", names=("a",))
        assert "Spent $0.06" in said.stdout
        zeros = ("--reviewer=b", "--out=../zeros", "--price-in=0", "--price-out=0")
        assert "Spent $0.04" in rank(root, server, *more, *zeros, names=("a",)).stdout


def test_a_history_is_mined_once_however_many_steps_there_are(tmp_path, monkeypatch):
    root, mined = shop(tmp_path, real=4), mock.Mock(wraps=mutationlab.planting.sources.mine)
    monkeypatch.setattr("mutationlab.planting.sources.mine", mined)
    with models() as server:
        said = rank(root, server, "--max-cost=9", "--plants=4")
    assert "2 real bugs reviewed" in said.stderr and "4 real bugs reviewed" in said.stderr
    assert mined.call_count == 1
