"""The manual's commands, run as they are written, with a stand-in for every model.

`python tests/test_manual.py` writes the table of options anew.
"""

import json
import os
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.cli import REPO, cli, load, write
from support.projects import MODULE, commit
from support.server import completion, serving
from support.tools import tool

from mutationlab import options

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]
CONFIGURATION, TABLE_HEAD = REPO / "docs/configuration.md", "| Flag | Meaning |\n|---|---|\n"
SETTING_UP = "python3 -m venv "  # It needs the network, and .ci/run makes the same environment.
STEP = re.compile(
    r"as `(?P<file>[\w./]+)`:\n\n```\w+\n(?P<content>.*?)```"
    r"|```sh\n(?P<commands>.*?)```(?:\n\n```text\n(?P<output>.*?)```)?",
    re.DOTALL,
)
LAST = "def last(rows):\n    count = len(rows)\n    return rows[count]\n"
SKILLS = (0.0, 1.0)  # Far apart, so that few plants settle it.
PRICES = {
    "MODEL_A": {"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6},
    "MODEL_B": {"input_cost_per_token": 5e-6, "output_cost_per_token": 2e-5},
}


def make_shop(folder, files=32):
    """It has sites for the packs, and one past bug."""
    root = folder / "shop"
    parts = {f"src/part{n}.py": MODULE.format(n=n) for n in range(files)}
    commit(root, {"README.md": "A page has at most `limit` rows.\n", **parts}, "Start")
    commit(root, {"src/rows.py": LAST}, "Add rows")
    commit(root, {"src/rows.py": LAST.replace("[count]", "[count - 1]")}, "Fix a crash in last")
    return write(root, {"prices.json": json.dumps(PRICES)})


def stand_in(call):
    """An author, a judge and a reviewer, which is the better as MODEL_B or with the new prompt."""
    asked, user = json.dumps(call.body), call.body["messages"][1]["content"]
    # Proofs are slow, so only the tutorial's model writes plants. The others fall back on packs.
    if call.body["model"] == "MODEL" and "try_plant" in json.dumps(call.body.get("tools")):
        return call.reply(draft(call))
    if call.body.get("tools") and "try_plant" not in asked and len(call.body["messages"]) == 2:
        return call.reply(using(call, "list_files", {"path": "src"}))
    skill = SKILLS[call.body["model"] == "MODEL_B" or "neighbours" in asked]
    files = [each.partition("\n") for each in re.split(r"\nFile: |\n\+\+\+ b/", user)[1:]]
    findings = [
        {"path": path, "line": int(line), "message": word}
        for path, _, shown in files
        for line, word in re.findall(r"(\d+) \| .*(Exception|limit \+ 1|\[count\])", shown)
        if random.Random(f"{skill} {path} {line}").random() < skill
    ]
    matches = [int(n) for n in re.findall(r"(?m)^\[(\d+)\] \[count\]", user)]
    as_judge = {"verdict": "bug", "story": "It is off by one.", "matches": matches}
    usage = {"prompt_tokens": len(asked) // 3, "completion_tokens": 300}
    return call.say(json.dumps({"findings": findings, **as_judge}), usage=usage)


def draft(call):
    path = re.search(r"Write one plant in (\S+),", call.body["messages"][1]["content"])[1]
    n = re.search(r"\d*(?=\.py)", path)[0]
    plant = {
        "evidence": ["README.md"],
        "story": "A page has one row too many.",
        "class": "limit",
        "path": path,
        "old": "[:limit]",
        "new": "[: limit + 1]",
        "script_name": "witness.py",
        "script": f"from src.part{n} import *\nassert top_{n}([1, 2], 1) == [1]\n",
        "witness": "python -S {here}/witness.py",
        "check": "true",
    }
    return using(call, "try_plant", plant)


def using(call, name, arguments):
    body = completion(call.path, "")
    used = {"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}
    body["choices"][0]["message"]["tool_calls"] = [used]
    return body


def follow(page, folder):
    """Do what the page says, and check that what it shows of the output is printed."""
    with serving(stand_in) as server:
        env = {"OPENAI_BASE_URL": server.url}
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        for step in STEP.finditer((REPO / page).read_text("utf-8")):
            if step["file"]:
                write(folder, {step["file"]: step["content"]})
                continue
            lines = step["commands"].replace("\\\n", "").splitlines()
            printed = wording("".join(run(line, folder, env) for line in lines))
            for shown in (step["output"] or "").split("...\n"):
                assert wording(shown) in printed


def run(line, folder, env):
    if line.startswith(SETTING_UP):
        return ""
    program, *words = shlex.split(line.removeprefix("python3 -m "), comments=True)
    if program == "export":
        env.update(word.split("=") for word in words)
    elif program == "mutationlab":
        return cli(*words, cwd=folder, env=env).stdout
    else:
        subprocess.run(["sh", "-c", line], cwd=folder, check=True)
    return ""


def wording(text):
    return re.sub(r"-?\d[\d,.]*", "0", " ".join(re.sub(r"--+", "", text).split()))


@pytest.fixture
def shop(tmp_path):
    tool("bwrap")
    return make_shop(tmp_path)


def test_the_readme(shop):
    follow("README.md", shop)
    ranked = load(shop / ".mutationlab/metrics.json")["reviewers"]
    assert ranked["MODEL_B"]["hits"] > ranked["MODEL_A"]["hits"]
    assert load(shop / "bench/linters/metrics.json")["reviewers"]["ruff"]["hits"] > 0
    assert (shop / "runs/report.html").is_file()


def test_the_readme_has_the_test_command_that_ci_runs():
    command = re.search(r"(?m)^(python3 -m venv .*) \|\| exit$", (REPO / ".ci/run").read_text())
    assert f"\n{command[1]}\n" in (REPO / "README.md").read_text("utf-8")


def test_the_tutorial_ends_in_a_gate_that_fails_the_worse_prompt(shop):
    follow("docs/tutorial.md", shop)
    cli("compare", "bench/gate", "candidate", "baseline", "--fail-if-worse", cwd=shop, status=1)
    page = (REPO / "docs/tutorial.md").read_text("utf-8")
    in_workflow = re.findall(r"- run: (mutationlab .*)", page)
    assert "\n".join(["```sh", *in_workflow, "```"]) in page


def table_of_options():
    """A flag returns under a later heading only where it means something else there."""
    groups = (
        *(options.PlantOptions, options.ReviewOptions, options.ReviewerOptions),
        *(options.JudgeOptions, options.ScoreOptions, options.GateOptions),
        *(options.CompareOptions, options.RankOptions, options.AuthorOptions),
    )
    rows, heading = {}, None
    for each in (each for group in groups for each in group.declared()):
        flag = f"--{each.flag} {each.metavar}".strip().replace("|", r"\|")
        if (flag, each.help) not in rows:
            title = f"| **{each.group.capitalize()}** | |\n" * (each.group != heading)
            rows[flag, each.help], heading = f"{title}| `{flag}` | {each.help} |\n", each.group
    return TABLE_HEAD + "".join(rows.values())


def with_todays_options():
    return CONFIGURATION.read_text("utf-8").partition(TABLE_HEAD)[0] + table_of_options()


def test_the_table_of_options_is_that_of_the_code():
    assert CONFIGURATION.read_text("utf-8") == with_todays_options(), f"run python {__file__}"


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


def test_the_files_packs_stay_out_of_a_replay(tmp_path):
    root = write(make_shop(tmp_path, files=2), {"mutationlab.toml": 'pack = ["all"]\n'})
    done = cli("plant", ".", "--replay=HEAD", "--out=bench/real", cwd=root)
    assert "Classes: real-bug 1\n" in done.stdout
    assert "also using the settings in mutationlab.toml" in done.stderr


if __name__ == "__main__":
    CONFIGURATION.write_text(with_todays_options(), "utf-8", newline="\n")
