import shutil
import subprocess
import sys

import pytest
from support.cli import REPO, cli, load, write
from support.projects import tree


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, cli("demo", cwd=folder, env={"PYTHONHASHSEED": "7"}).stdout


@pytest.fixture
def here(made, tmp_path):
    return shutil.copytree(made[0], tmp_path / "here")


def test_figures(made):
    metrics = load(made[0] / "runs/metrics.json")
    rules = metrics["reviewers"]["rules"]
    assert (metrics["planted"], len(rules["by_class"]), rules["hits"]) == (10, 9, 9)
    assert rules["by_class"]["boolean-precedence"] == {"planted": 1, "hits": 0, "net_catch_rate": 0}
    assert (rules["clean_files"], rules["false_alarms"], rules["interval"]) == (3, 0, None)
    assert [metrics["reviewers"][n]["net_catch_rate"] for n in ("silent", "flag-all")] == [0, 0]


def test_every_report_says_that_this_is_no_models_rate(made):
    names = ("verdicts.md", "metrics.json", "scorecard.svg", "report.html")
    for text in (made[1], *((made[0] / "runs" / name).read_text("utf-8") for name in names)):
        assert "harness conformance" in " ".join(text.split())


def test_the_committed_output_is_what_any_hash_seed_makes(made):
    committed = {n: data for n, data in tree(REPO / "runs").items() if not n.startswith("graders/")}
    assert tree(made[0] / "runs") == committed


def test_check_names_changed_missing_and_extra_files(here):
    cli("demo", "--check", cwd=here)
    (here / "runs/scorecard.svg").unlink()
    write(here, {"runs/verdicts.md": "edited", "runs/batches/extra.py": ""})
    said = cli("demo", "--check", cwd=here, status=1).stdout
    for line in ("scorecard.svg: missing", "verdicts.md: changed", "extra.py: extra"):
        assert line in said


def test_only_its_own_output_is_replaced(here):
    write(here, {"runs/mine/notes.txt": "keep", "runs/verdicts.md": "old", "other/notes.txt": "x"})
    cli("demo", cwd=here)
    assert (here / "runs/mine/notes.txt").read_text() == "keep"
    assert (here / "runs/verdicts.md").read_bytes() != b"old"
    assert "notes.txt" in cli("demo", "--out", "other", cwd=here, status=2).stderr
    assert tree(here / "other") == {"notes.txt": b"x"}


def test_a_bare_checkout_checks_its_readme(tmp_path):
    for name in ("mutationlab", "defects", "runs"):
        shutil.copytree(REPO / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    readme = (REPO / "README.md").read_text("utf-8")

    def check(text):
        write(tmp_path, {"README.md": text})
        argv = [sys.executable, "-S", "-E", "-m", "mutationlab", "demo", "--check"]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert check(readme).returncode == 0
    wrong = check(readme.replace("9 of 10", "10 of 10"))
    assert (wrong.returncode, "README.md" in wrong.stdout) == (1, True)


def test_the_graders_demo_leaves_the_plain_one_alone(here):
    assert "naive" in cli("demo", "--graders", cwd=here).stdout
    assert tree(here / "runs/graders") == tree(REPO / "runs/graders")
    cli("demo", "--check", cwd=here)
    write(here, {"runs/graders/verdicts.md": "edited"})
    cli("demo", "--graders", "--check", cwd=here, status=1)
