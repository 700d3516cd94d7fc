"""An option is declared once, and reaches the flags, the configuration and the API."""

import inspect
import json
import os
import re

import pytest
from support.cli import cli, load, spawned_cli, write
from support.projects import MODULE, batch_count, planted, project
from support.server import serving

import mutationlab
from mutationlab import options
from mutationlab.reviewers import prompt

CALLS = {
    mutationlab.plant: (options.PlantOptions, options.VetOptions),
    mutationlab.review: (
        options.KeyOptions,
        options.ReviewOptions,
        options.ReviewerOptions,
        options.JudgeOptions,
    ),
    mutationlab.score: (options.KeyOptions, options.ScoreOptions),
}


@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
def test_the_api_and_the_flags_have_every_option(function):
    declared = [option for group in CALLS[function] for option in group.declared()]
    parameters = inspect.signature(function).parameters.values()
    keywords = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
    assert keywords.keys() - {"executor", "name"} == {option.name for option in declared}
    helped = cli(
        function.__name__, "--help" if function is mutationlab.score else "--help-all"
    ).stdout
    for option in declared:
        assert keywords[option.name] in (None, option.default)
        assert f"--{option.flag}" in helped


def test_help_is_short_and_help_all_has_the_rest():
    def flags(word):
        return set(re.findall(r"(?m)^  --([\w-]+)", cli("run", word).stdout)) - {"help-all"}

    assert {"reviewer", "replay", "max-cost"} < flags("--help") < flags("--help-all")
    assert len(flags("--help")) <= 15


def test_the_overview_groups_every_command():
    listed = re.findall(r"(?m)^  ([a-z]+) ", cli().stdout)
    (line,) = cli("plnat", status=2).stderr.splitlines()
    assert listed == re.findall(r"\w+", line.partition("choose from")[2])


@pytest.mark.parametrize(
    "wrong", [{"plants": "many"}, {"controls": -1}, {"mode": "diff"}, {"change_size": 1.5}]
)
def test_a_wrong_keyword_is_named(tmp_path, wrong):
    with pytest.raises(mutationlab.MutationLabError, match=f"^{min(wrong)}: expected"):
        planted(tmp_path, **wrong)


def test_max_errors_in_the_api(tmp_path):
    run = planted(tmp_path, files=1)
    mutationlab.review(run, "silent")
    assert mutationlab.score(run, max_errors=3).max_errors == 3


@pytest.mark.parametrize(
    ("words", "configured"),
    [(("sites",), "jobs = 2"), (("plant", "--out", "run", "--plants", "1", "--jobs", "2"), "")],
)
def test_jobs_reach_the_scan(tmp_path, words, configured):
    spy = "import os, pathlib\ndef sites(source):\n"
    files = {
        "mine/spy/defect.toml": 'format = 1\ntitle = "Spy"\nstory = "None."\n',
        "mine/spy/plant.py": spy + "    pathlib.Path(f'parent{os.getppid()}').touch()\n",
        "mutationlab.toml": configured,
    }
    write(tmp_path, files | {f"pkg/m{n}.py": MODULE.format(n=n) for n in range(40)})
    spawned_cli(words[0], "pkg", "--pack", "core,mine", *words[1:], cwd=tmp_path)
    parents = {path.name for path in tmp_path.glob("parent*")}
    assert parents
    assert f"parent{os.getpid()}" not in parents  # The classes ran in workers of the command.


def test_a_new_default_prompt_leaves_a_begun_journal_its_own(tmp_path, monkeypatch):
    run, first = planted(tmp_path, files=1), prompt.INSTRUCTIONS
    with serving() as server:
        mutationlab.review(run, "openai:m", base_url=server.url, max_calls=1)
        monkeypatch.setattr(prompt, "INSTRUCTIONS", "A later release's words.")
        mutationlab.review(run, "openai:m", base_url=server.url)
    assert len(server.requests) == batch_count(run)
    assert all(each.body["messages"][0]["content"].startswith(first) for each in server.requests)


def test_a_journal_that_predates_an_option_had_its_default(tmp_path):
    run = planted(tmp_path, files=1)
    with serving() as server:
        mutationlab.review(run, "openai:m", base_url=server.url, max_calls=1)
        journal = run / "reviews/m.jsonl"
        journal.write_text(journal.read_text().replace(',"temperature":null', ""))
        with pytest.raises(mutationlab.MutationLabError, match="another temperature"):
            mutationlab.review(run, "openai:m", base_url=server.url, temperature=1)
        mutationlab.review(run, "openai:m", base_url=server.url)
    assert len(server.requests) == batch_count(run)


def test_a_plan_that_predates_an_option_had_its_default(tmp_path):
    words = ("plant", "pkg", "--out", "run")
    cli(*words, cwd=project(tmp_path))
    plan = load(tmp_path / "run/plan.json")
    del plan["settings"]["--split"]
    write(tmp_path, {"run/plan.json": json.dumps(plan)})
    assert "--split" in cli(*words, "--split=tune", cwd=tmp_path, status=2).stderr
    assert "Already planted" in cli(*words, cwd=tmp_path).stdout
