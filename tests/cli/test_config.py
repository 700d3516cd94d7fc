import pytest
from support.cli import cli, load, write
from support.projects import project
from support.server import serving


@pytest.mark.parametrize(
    ("name", "prefix"), [("mutationlab.toml", ""), ("pyproject.toml", "tool.mutationlab.")]
)
def test_two_prompts_compare_in_one_command(tmp_path, name, prefix):
    with serving() as server:
        text = f"""{f"[{prefix[:-1]}]" if prefix else ""}
            sources = ["pkg"]
            exclude = ["mod0.py"]
            plants = 2
            base_url = "{server.url}"
            temperature = 0.5
            body = {{top_p = 0.9}}
            [{prefix}reviewers.terse]
            spec = "openai:one"
            prompt = "terse.md"
            max-tokens = 77
            [{prefix}reviewers.wordy]
            spec = "openai:two"
            body = {{seed = 1}}
        """
        write(project(tmp_path), {name: text, "terse.md": "\ufeffBe terse.\r\n"})
        cli("run", "--out", "run", "--temperature", "0", "--body", "seed=5", cwd=tmp_path)
    assert set(load(tmp_path / "run/metrics.json")["reviewers"]) == {"terse", "wordy"}
    assert not list(tmp_path.glob("run/batches/*/pkg/mod0.py"))
    bodies = {request.body["model"]: request.body for request in server.requests}
    assert bodies["one"]["messages"][0]["content"].startswith("Be terse.\n\n")
    assert (bodies["one"]["max_tokens"], bodies["two"]["max_tokens"]) == (77, 25_000)
    assert {(b["temperature"], b["top_p"], b["seed"]) for b in bodies.values()} == {(0, 0.9, 5)}


def test_the_file_takes_the_hit_rule_panels_and_gates(tmp_path):
    text = """
        tolerance = 2
        panel = ["both=union:rules,silent"]
        min-score = 0.1
        gate = "silent"
        reviewers = {rules = "rules", silent = "silent"}
    """
    write(project(tmp_path), {"mutationlab.toml": text})
    for words in (("run", "pkg", "--out", "run"), ("score", "run")):
        assert "gate failed: silent scores 0" in cli(*words, cwd=tmp_path, status=1).stderr
        metrics = load(tmp_path / "run/metrics.json")
        assert (metrics["tolerance"], "both" in metrics["reviewers"]) == (2, True)
    cli("score", "run", "--tolerance", "0", "--min-score", "0", cwd=tmp_path)
    assert load(tmp_path / "run/metrics.json")["tolerance"] == 0
    cli("check", "run", cwd=tmp_path)


def test_one_named_reviewer_can_be_chosen(tmp_path):
    write(
        project(tmp_path), {"mutationlab.toml": '[reviewers]\nquiet = "silent"\nloud = "flag-all"'}
    )
    cli("run", "pkg", "--out", "run", "--reviewer", "quiet", cwd=tmp_path)
    assert list(load(tmp_path / "run/metrics.json")["reviewers"]) == ["quiet"]
    assert (
        "did you mean quiet?"
        in cli("review", "run", "--reviewer", "quit", cwd=tmp_path, status=2).stderr
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("exlude = ['a']", "did you mean exclude?"),
        ("[reviewers.a]\nspec = 'rules'\ntemprature = 1", "did you mean temperature?"),
        ("[reviewers.a]\nmodel = 'x'", "needs a spec"),
        ("[reviewers.a]\njobs = 2", "needs a spec"),
        ("api_key = 'sk-secret'", "api_key is an unknown setting"),
        ("plants = 'many'", "whole number"),
        ("context = 'false'", "true or false"),
        ("timeout = nan", "seconds"),
        ("jobs = [", "not valid TOML"),
        ("reviewers = ['rules']", "must be a table"),
    ],
)
def test_a_bad_setting_gets_one_line(tmp_path, text, said):
    write(project(tmp_path), {"mutationlab.toml": text})
    (line,) = cli("sites", "pkg", cwd=tmp_path, status=2).stderr.splitlines()
    assert "mutationlab.toml" in line
    assert said in line
    assert "sk-secret" not in line


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--reviewer", "rule"], "did you mean rules?"),
        (["--reviewer", "../x=rules"], "letters, digits"),
        (["--reviewer", "A=rules", "--reviewer", "a=silent"], "two reviewers"),
        (["--reviewer", "cmd:no-such-program-here"], "no such program"),
        (["--reviewer", "cmd:git log | head"], "sh -c"),
        (["--reviewer", "cmd:git diff {base}"], "--mode pr"),
        (["--reviewer", "py:json:load_it"], "did you mean load"),
        (["--reviewer", "py:missing.py:f"], "missing.py"),
        (["--reviewer", "rules", "--keep", "killed"], "--verify"),
        (["--reviewer", "rules", "--commits", "HEAD"], "--mode pr"),
        (["--reviewer", "rules", "--price-in", "1"], "--price-out"),
        (["--reviewer", "rules", "--panel", "union:rules,nobody"], "nobody"),
        ([], "no reviewer"),
    ],
)
def test_a_wrong_call_gets_one_line(tmp_path, words, said):
    assert (
        said
        in cli(
            "run", "pkg", "--out", "run", *words, cwd=project(tmp_path), status=2
        ).stderr.splitlines()[-1]
    )
    assert (tmp_path / "run").exists() == ("--panel" in words)
