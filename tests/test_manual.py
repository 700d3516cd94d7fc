"""The manual's commands, run as they are written, with a stand-in for every model."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from support.cli import REPO, cli, load, write
from support.projects import MODULE, commit
from support.server import serving

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]
# These need the network, and .ci/run makes the same environment.
SETTING_UP = ("python3 -m venv ", "git clone ")
STEP = re.compile(
    r"as `(?P<file>[\w./]+)`:\n\n```\w+\n(?P<content>.*?)```"
    r"|```sh\n(?P<commands>.*?)```(?:\n\n```text\n(?P<output>.*?)```)?"
    r"|\| `(?P<in_table>mutationlab [^`]*)` \|",
    re.DOTALL,
)
PAGE_COUNT = "export function pages(items, size) {\n  return Math.floor(items.length / size)\n}\n"
LAST = "def last(rows):\n    count = len(rows)\n    return rows[count]\n"


@pytest.fixture
def application(tmp_path):
    """It has sites for the packs, and a past bug in each of two languages."""
    root = tmp_path / "shop"
    commit(root, {f"shop/part{n}.py": MODULE.format(n=n) for n in range(24)}, "Start")
    commit(root, {"web/pages.js": PAGE_COUNT, "shop/rows.py": LAST}, "Add pages")
    commit(root, {"web/pages.js": PAGE_COUNT.replace("floor", "ceil")}, "Fix the lost last page")
    commit(root, {"shop/rows.py": LAST.replace("[count]", "[count - 1]")}, "Fix a crash in last")
    return root


def stand_in(call):
    """It finds the bugs above if it is MODEL_B, or has the tutorial's better prompt."""
    is_good = call.body["model"] == "MODEL_B" or "neighbours" in json.dumps(call.body)
    user = call.body["messages"][-1]["content"]
    findings = [
        {"path": shown.partition("\n")[0], "line": int(line), "message": word}
        for shown in re.split(r"\nFile: |\n\+\+\+ b/", user)[1:]
        for line, word in re.findall(r"(\d+) \| .*(Exception|limit \+ 1|floor|\[count\])", shown)
    ]
    bug = "".join(re.findall(r"(?m)^-.*", user))
    matches = [int(n) for n, word in re.findall(r"(?m)^\[(\d+)\] (.*)", user) if word in bug]
    as_judge = {"verdict": "bug", "story": "It is off by one.", "matches": matches}
    call.say(json.dumps({"findings": findings if is_good else [], **as_judge}))


def follow(page, folder):
    """Do what the page says, and check that what it shows of the output is printed."""
    with serving(stand_in) as server:
        env = {"OPENAI_BASE_URL": server.url, "ANTHROPIC_BASE_URL": server.url}
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        for step in STEP.finditer((REPO / page).read_text("utf-8")):
            if step["file"]:
                write(folder, {step["file"]: step["content"]})
                continue
            lines = (step["commands"] or step["in_table"]).replace("\\\n", "").splitlines()
            printed = "".join(run(line, folder, env) for line in lines)
            if step["output"]:
                assert wording(step["output"].splitlines()[-1]) in wording(printed)


def run(line, folder, env):
    if line.startswith(SETTING_UP):
        return ""
    program, *words = shlex.split(line.removeprefix("python3 -m "), comments=True)
    if program == "export":
        env.update(word.split("=") for word in words)
        return ""
    assert program == "mutationlab", line
    return cli(*words, cwd=folder, env=env).stdout


def wording(text):
    return re.sub(r"\d[\d,.]*", "0", " ".join(text.split()))


def test_the_readme(application):
    follow("README.md", application)
    runs = {run.name: load(run / "metrics.json") for run in (application / "bench").iterdir()}
    assert runs["packs"]["reviewers"]["ruff"]["hits"] > 0
    assert runs["real"]["reviewers"]["MODEL_B"]["real_bugs"]["hits"] == 2
    assert list(runs["other"]["reviewers"]["MODEL"]["by_language"]) == ["JavaScript"]
    assert runs["ab"]["reviewers"]["MODEL_B"]["settled_on"] < runs["ab"]["planted"]
    assert (application / "runs/report.html").is_file()


def test_the_tutorial(application):
    follow("docs/tutorial.md", application)
    found = cli("compare", "bench/prompts", "current", "candidate", "--json", cwd=application)
    assert json.loads(found.stdout)["winner"] == "candidate"


def test_the_page_on_cost(application):
    follow("docs/cost.md", application)
    assert load(application / "bench/larger/metrics.json")["reviewers"]["MODEL_B"]["reused_reviews"]


def headings(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    titles = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    broken, reached = [], {REPO / "README.md"}
    for page in PAGES:
        for link in re.findall(r"\]\((?!https://)([^)\s]+)\)", page.read_text("utf-8")):
            path, _, heading = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            reached.add(target)
            if not target.exists() or (heading and heading not in headings(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    assert reached >= set(PAGES)


def test_the_tutorials_packs_stay_out_of_a_replay(application):
    write(application, {"mutationlab.toml": 'pack = ["all"]\n'})
    done = cli("plant", ".", "--replay=HEAD", "--out=bench/real", cwd=application)
    assert "Classes: real-bug 2\n" in done.stdout
    assert "also using the settings in mutationlab.toml" in done.stderr
