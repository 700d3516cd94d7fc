"""`author`, against a model server on loopback and a script as the agent."""

import json
import re
import subprocess
import threading
import tomllib

import pytest
from support.cli import argv, cli, environment, write
from support.outside import LOWER, PATH, SAMPLE, WITNESS, checkout, listed, patch, plant_folder
from support.projects import script, tree
from support.server import CLEAN, serving
from support.streams import respond
from support.tools import tool

import mutationlab

KEY = "not-a-real-key-1234"
GOOD = {
    "evidence": ["checkout/coupons.py"],
    "story": 'Codes are "capitals".',
    "class": "Wrong key",
    "path": PATH,
    "old": "upper()",
    "new": "lower()",
    "script_name": "witness.py",
    "script": WITNESS,
    "witness": "python {here}/witness.py",
    "check": "python -c 'from checkout.orders import price; price(1, str())'",
}
SWAP = GOOD | {
    "class": "order",
    "old": "(customer, SHOP",
    "new": "(SHOP, customer",
    "script": (SAMPLE / "plants/backwards-payment/witness.py").read_text("utf-8"),
}
GIVE_UP = '{"gave_up_because": "no"}'
FLAG = json.dumps({"findings": [{"path": PATH, "line": 10, "message": "Small letters?"}]})


@pytest.fixture
def project(tmp_path):
    tool("bwrap")
    return checkout(tmp_path / "project")


def sees_lower(question):
    return FLAG if "lower()" in question else CLEAN


def model(*steps, screen=lambda _: CLEAN):
    """Each step is a draft, a tool's name and arguments, or a function. Then it gives up."""
    waiting = iter(steps)

    def answer(call):
        if not call.body.get("tools"):
            return call.say(screen(call.body["messages"][1]["content"]))
        step = next(waiting, None)
        if step is None or callable(step):
            return step(call) if step else call.say(GIVE_UP)
        return respond(call, "", ("try_plant", step) if isinstance(step, dict) else step)

    return serving(answer)


def words(server, *more, source=PATH):
    more = ("--base-url", server.url, "--out", "plants", "--plants", "1", *more)
    return ("author", source, "--author", "openai:m", *more)


def author(project, server, *more, source=PATH, **how):
    return cli(*words(server, *more, source=source), cwd=project, **how)


def heard(server):
    """The last message of each of the author's requests."""
    bodies = (request.body for request in server.requests)
    return [body["messages"][-1]["content"] for body in bodies if body.get("tools")]


def facts(project):
    files = project.glob("plants/*/plant.toml")
    return {file.parent.name: tomllib.loads(file.read_text("utf-8")) for file in files}


def test_a_bad_draft_goes_back_with_a_reason_and_a_good_one_is_kept(project):
    outside = project.parent / "escaped"
    refused = {
        "is not text of": {"old": "no such text"},
        "more than once": {"old": "cents"},
        "not among the sources": {"path": "../x.py"},
        "script_name must": {"script_name": "../witness.py"},
        "must fit": {"evidence": "a file"},
        "must name another file": {"evidence": [PATH]},
        "and a check": {"check": ""},
        "gives it away": {"old": "upper())", "new": "lower())  # bug"},
        "reads the source": {"script": f"assert 'upper' in open({PATH!r}).read()"},
        "hahaha": {"script": "raise SystemExit(3 * 'ha')"},
        "runs past": {"script": "import time\ntime.sleep(600)"},
        "its check": {"new": "lowr()"},
        "on the clean code": {"script": f"open({str(outside)!r}, 'w')\nraise SystemExit(1)"},
    }
    before = tree(project)
    with model(*(GOOD | each for each in refused.values()), GOOD | {"story": KEY}) as server:
        said = author(project, server, "--witness-timeout", "2", env={"OPENAI_API_KEY": KEY})
        assert "Proved 0 new plants, with 0 calls" in author(project, server).stdout
    for reason, told in zip(refused, heard(server)[1:], strict=True):
        assert reason in told
    assert "holds 1 of the 1 asked for, in 1 file: 1 subtle" in said.stdout
    assert not outside.exists()
    assert before.items() <= tree(project).items()
    assert not any(KEY.encode() in data for data in tree(project).values())
    kept = facts(project)["orders-wrong-key"]
    assert kept["author"] == kept["screened_by"] == "openai:m"
    assert kept["tokens"] == 120 * len(server.requests)
    assert [site["line"] for site in listed(project)[0].values()] == [10]


def test_the_tools_show_the_project_and_nothing_private(project):
    write(project, {".env": "percent_off=hush"})
    with model(("search", {"pattern": "percent_off"})) as server:
        said = author(project, server)
    assert "has had its 3 tries" in said.stdout and "gave up" in said.stderr
    assert "checkout/coupons.py:6" in heard(server)[1]
    assert "hush" not in heard(server)[1]


def test_an_obvious_draft_goes_back_and_the_screen_sees_only_its_diff(project):
    with model(GOOD, GOOD | {"story": "Again."}, SWAP, screen=sees_lower) as server:
        author(project, server)
    assert all("Small letters?" in told for told in heard(server)[1:])
    assert "AssertionError" in heard(server)[1]
    assert {name: each["screen"] for name, each in facts(project).items()} == {
        "orders-order": "subtle"
    }
    first, _ = (json.dumps(each.body) for each in server.requests if not each.body.get("tools"))
    assert "Review this change" in first
    assert not re.search("upper|capitals|plant", first)


def test_obvious_plants_fill_the_set_at_last_and_the_report_says_so(project):
    with model(GOOD, screen=sees_lower) as server:
        said = author(project, server).stdout
        assert len(heard(server)) == 4
        more = ("--out", "run", "--reviewer", "openai:m", "--base-url", server.url)
        report = cli("run", "checkout", "--from", "plants", *more, cwd=project).stdout
        for file in project.glob("plants/orders-*/*"):
            file.unlink()
        assert "holds 0 of the 1" in author(project, server).stdout
    for text in (said, report):
        assert "may remember public code" in " ".join(text.split())
    assert "also wrote and screened 1 of these" in report
    assert mutationlab.score(project / "run").reviewers["m"].by_screen["obvious"].hits == 1


def test_a_failed_screen_is_not_subtle_and_a_persons_plant_can_be_screened(project):
    with model(GOOD, screen=lambda _: "Hm?") as server:
        assert "1 not screened" in author(project, server).stdout
        author(project, server, "--screen", status=3)
    assert "screen" not in facts(project)["orders-wrong-key"]
    plant_folder(project, "mine", patch(SWAP["old"], SWAP["new"]), SWAP["script"], story="Mine.")
    with model(screen=sees_lower) as server:
        how = {"author": "openai:m", "base_url": server.url, "root": project, "screen": True}
        assert len(mutationlab.author(project / PATH, project / "plants", **how)) == 2
    screens = {name: each["screen"] for name, each in facts(project).items()}
    assert screens == {"mine": "subtle", "orders-wrong-key": "obvious"}
    assert not heard(server)


def test_it_aims_for_what_the_tests_miss(project):
    write(project, {"suite.py": WITNESS})
    with model(GOOD, SWAP) as server:
        assert "untouched copy" in author(project, server, "--verify", "false", status=2).stderr
        author(project, server, "--verify", "python suite.py")
    assert "tests catch it" in heard(server)[1]
    assert list(facts(project)) == ["orders-order"]


def test_a_kill_loses_no_answer(project):
    asked, killed = threading.Event(), threading.Event()

    def hang(_):
        asked.set()
        killed.wait(60)

    with model(("list_files", {}), GOOD, hang, SWAP, screen=sees_lower) as server:
        with subprocess.Popen(argv(*words(server)), cwd=project, env=environment({})) as process:
            assert asked.wait(60)
            process.kill()
        killed.set()
        author(project, server)
    cut, resumed = (request.body for request in server.requests[3:5])
    assert cut == resumed
    assert facts(project)["orders-order"]["tokens"] == 120 * (len(server.requests) - 1)


def test_a_cap_stops_it_within_a_try_which_then_goes_on(project):
    more = ("--price-in", "1000", "--price-out", "1000")
    with model(("list_files", {}), GOOD) as server:
        assert "$0.12" in author(project, server, *more, "--max-cost", "0.1", status=3).stdout
        assert "--max-calls 0" in author(project, server, "--max-calls", "0", status=3).stdout
        assert "$0.24" in author(project, server, *more, "--max-cost", "1").stdout
    assert len(server.requests) == 3


def test_an_authors_lost_requests_count_at_the_listed_price(project, tmp_path):
    write(tmp_path, {"p.json": '{"m": {"input_cost_per_token": 0, "output_cost_per_token": 1e-3}}'})
    more = ("--prices", tmp_path / "p.json", "--max-tokens", "1000", "--max-cost", "2")
    with serving(lambda call: call.reply(b"<html>")) as server:
        assert "$2.0000 spent" in author(project, server, *more, "--plants", "4", status=3).stdout
    assert len(server.requests) == 2


def test_tries_run_at_once_on_different_files_and_kinds(project):
    together = threading.Barrier(3)

    def wait(call):
        together.wait(30)
        call.say(GIVE_UP)

    with model(wait, wait, wait) as server:
        said = author(project, server, "--plants", "3", source="checkout").stdout
    assert "holds 0 of the 3" in said
    assert len(server.requests) == 9
    for pattern in (r"one plant in (\S+)", "kind of fact: (.*)"):
        assert len({re.search(pattern, task)[1] for task in heard(server)[:3]}) == 3


def test_a_dry_run_and_the_brief_call_and_write_nothing(project):
    write(project, {"web/list.go": "package web\n"})
    before = tree(project)
    with model() as server:
        more = ("--dry-run", "--plants", "3", "--price-in", "1", "--price-out", "1")
        said = author(project, server, *more).stdout
        assert not server.requests
    assert "3 tries if each gives a plant, and 9 at most" in said
    brief = cli("author", "web", "--brief", "--plants", "7", cwd=project).stdout
    assert "Write 7 plants for the code in web" in brief
    assert "go test" in brief and "witness.py" not in brief
    assert tree(project) == before


def test_what_cannot_work_is_refused_before_any_call(project):
    with model() as server:
        said = author(project, server, env={"PATH": str(project / "empty")}, status=2)
        assert "--sandbox none" in said.stderr
        assert "holds sources" in author(project, server, "--out", "checkout", status=2).stderr
        write(project, {"checkout/ledger.py": "import not_installed\n"})
        assert "cannot run here" in author(project, server, status=2).stderr
        assert not server.requests
    assert not (project / "plants").exists()


def test_an_agent_works_in_a_copy_and_screens_its_plant_blind(project):
    files = {"bug.patch": patch(*LOWER), "witness.py": WITNESS}
    claims = {name: GOOD[name] for name in ("story", "evidence", "witness", "check")}
    rows = (f"{name} = {json.dumps(value)}\n" for name, value in claims.items())
    files["plant.toml"] = "".join(rows) + 'screen = "subtle"'
    agent = f"""\
import pathlib, sys
asked = sys.stdin.read()
if "Review this change" in asked:
    assert not list(pathlib.Path().rglob("coupons.py"))
    sys.exit(print({FLAG!r}))
if "saw it from the diff alone" in asked:
    sys.exit()
pathlib.Path({PATH!r}).write_text("ruined")
folder = pathlib.Path("new-plants/mine")
folder.mkdir(parents=True)
for name, text in {files!r}.items():
    (folder / name).write_text(text)
"""
    before = tree(project)
    start = ("author", PATH, "--out", "plants", "--plants", "1", "--max-calls", "1", "--author")
    failing = script(project.parent, "raise SystemExit('log in first')", "failing.py")
    assert "log in first" in cli(*start, failing, cwd=project, status=3).stderr
    assert "Proved 1 new plant" in cli(*start, script(project.parent, agent), cwd=project).stdout
    assert before.items() <= tree(project).items()
    kept = facts(project)["orders-imported"]
    assert (kept["author"][:4], kept["screen"]) == ("cmd:", "obvious")
