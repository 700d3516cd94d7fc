import json
import os
import shutil
import stat
import subprocess
import sys

import pytest
from support.cli import cli, load, write
from support.projects import MODULE, batch_count, commit, git, grep, planted, plants, project, tree
from support.tools import posix_only, tool

import mutationlab


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    run = planted(tmp_path_factory.mktemp("seal"), mode="pr", context=True)
    mutationlab.review(run, grep("except Exception"), name="it")
    mutationlab.score(run, tolerance=1)
    return run


@pytest.fixture
def run(sealed, tmp_path):
    return shutil.copytree(sealed, tmp_path / "run")


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))


@pytest.mark.parametrize(
    ("pattern", "old", "new"),
    [
        ("key.json", '"line": 7', '"line": 8'),
        ("batches/*/pkg/*.py", "Module", "module"),
        ("changes/*/base/pkg/*.py", "Module", "module"),
        ("changes/*/change.diff", "diff", "dif"),
        ("context/*/pkg/*.py", "Module", "module"),
        ("context/index.json", '": {', '": {"ff": "ff",'),
        ("reviews/it.jsonl", '"seal":"', '"seal":"0'),
        ("manifest.json", '"batches": [', '"batches": ["00",'),
        ("manifest.json", '"format": 2', '"format": 4'),
        ("reviews/it.jsonl", '"format":1', '"format":2'),
        ("reviews/it.jsonl", '{"batch"', '{"batch'),
    ],
)
def test_any_change_is_refused_by_name(run, pattern, old, new):
    path = min(run.glob(pattern))
    edit(path, old, new)
    before = tree(run)
    for command in ("score", "check"):
        (line,) = cli(command, run, status=2).stderr.splitlines()
        assert str(path) in line
    assert tree(run) == before


def test_added_and_removed_files_are_refused(run):
    path = min(run.glob("batches/*/pkg/*.py"))
    path.rename(path.with_name("a.py"))
    assert "a.py: added" in cli("score", run, status=2).stderr
    path.with_name("a.py").unlink()
    assert f"{path.name}: removed" in cli("score", run, status=2).stderr


def test_a_changed_batch_is_refused_before_any_call(run):
    path = min(run.glob("batches/*/pkg/*.py"))
    edit(path, "Module", "module")
    assert f"{path}: changed" in cli("review", run, "--reviewer", "silent", status=2).stderr
    with pytest.raises(mutationlab.MutationLabError, match="seal is broken"):
        mutationlab.review(run, "silent")
    assert not (run / "reviews/silent.jsonl").exists()


def test_without_the_key_a_changed_batch_costs_one_review(run, tmp_path):
    key, path = (run / "key.json").rename(tmp_path / "key"), min(run.glob("batches/*/pkg/*.py"))
    edit(path, "Module", "module")
    cli("review", run, "--reviewer", "silent")
    cli("review", run, "--reviewer", "silent", "--key", key, status=2)
    edit(path, "module", "Module")
    assert "not as sealed" in cli("score", run, "--key", key, status=3).stdout.replace("\n ", "")
    assert f"{batch_count(run) - 1} kept" in cli("review", run, "--reviewer", "silent").stdout
    cli("score", run, "--key", key)


def test_the_usual_tools_stay_out_of_a_run(tmp_path):
    files = {
        "pkg/mod0.py": f"import os\n{MODULE.format(n=0)}",
        "tests/test_a.py": "def test_a(): ...",
    }
    root = write(tmp_path / "repo", files)
    commit(root, {})
    cli("run", "pkg", "--out", "bench/first", "--reviewer", "rules", "--context", cwd=root)
    assert b"1 passed" in subprocess.check_output([sys.executable, "-m", "pytest", "-q"], cwd=root)
    fix = [tool("ruff"), "check", "--isolated", "--select", "F401", "--fix", "."]
    assert b"1 fixed" in subprocess.check_output(fix, cwd=root)
    cli("check", "bench/first", cwd=root)


def test_check_names_what_drifted_and_writes_nothing(run):
    cli("check", run)
    edit(run / "metrics.json", '"hits": 4', '"hits": 5')
    edit(run / "verdicts.md", "MISS", "HIT")
    (run / "report.html").unlink()
    before = tree(run)
    said = cli("check", run, status=1).stdout
    assert all(s in said for s in ("reviewers.it.", "is 5", "verdicts.md", "report.html: missing"))
    assert tree(run) == before


def test_after_an_upgrade_only_figures_and_verdicts_count(run):
    metrics = load(run / "metrics.json") | {"mutationlab": "0.0.1"}
    del metrics["reviewers"]["it"]["by_size"]
    write(run, {"metrics.json": json.dumps(metrics), "report.html": "an older look"})
    cli("check", run)
    metrics["reviewers"]["it"]["verdicts"].reverse()
    write(run, {"metrics.json": json.dumps(metrics)})
    assert "verdicts[0]" in cli("check", run, status=1).stdout


def test_the_manifest_gives_nothing_away(run):
    assert set(load(run / "manifest.json")) == {
        "format",
        "seal",
        "batches",
        "mode",
        "languages",
        "max_range",
        "weighs_once",
    }
    assert load(run / "manifest.json")["batches"] == sorted(os.listdir(run / "batches"))


def test_the_key_can_live_elsewhere(tmp_path):
    key = tmp_path / "vault/key.json"
    run = planted(tmp_path, key=key)
    assert not any(word in data for data in tree(run).values() for word in (b"secret", b"salt"))
    shutil.rmtree(tmp_path / "project")
    cli("review", run, "--reviewer", "rules")
    assert "--key" in cli("score", run, status=2).stderr
    for command in (["score"], ["check"], ["compare", "rules", "rules"]):
        cli(command[0], run, *command[1:], "--key", key)


@posix_only
def test_the_key_and_the_plan_are_private(sealed):
    assert {stat.S_IMODE((sealed / n).stat().st_mode) for n in ("key.json", "plan.json")} == {0o600}


def test_a_committed_run_survives_line_ending_conversion(tmp_path):
    root = project(tmp_path / "repo")
    write(root, {"pkg/mod0.py": (root / "pkg/mod0.py").read_bytes().replace(b"\n", b"\r\n")})
    commit(root, {".gitattributes": "* text=auto\n"})
    cli(
        "run", "pkg", "--out", "bench", "--reviewer", "rules", "--mode", "pr", "--context", cwd=root
    )
    assert plants(root / "bench")
    commit(root, {".gitignore": "*.diff\n*.jsonl\n*.json\nreviews/\n*.html\n"})
    git(tmp_path, "-c", "core.autocrlf=true", "clone", "-q", "repo", "clone")
    assert b"\r\n" in (tmp_path / "clone/pkg/mod1.py").read_bytes()
    cli("check", "bench", cwd=tmp_path / "clone")


def test_a_key_that_is_kept_in_the_project_never_becomes_context(tmp_path):
    planted(tmp_path, key=tmp_path / "answers.json")
    root = tmp_path / "project"
    for name in ("answers.json", "answers.json.plan.json"):
        shutil.copy(tmp_path / name, root / name)
    write(root, {"settings.json": '{\n  "format": 1\n}\n'})
    run = mutationlab.plant(root, tmp_path / "second", root=root, context=True)
    shown = {path.name for path in (run / "context").glob("*/*.json")}
    assert shown == {"settings.json"}


def test_a_batch_that_is_gone_is_never_reviewed_as_empty(tmp_path):
    run = planted(tmp_path, key=tmp_path / "answers.json")
    shutil.rmtree(min((run / "batches").iterdir()))
    assert "files are gone" in cli("review", run, "--reviewer", "silent", status=2).stderr
