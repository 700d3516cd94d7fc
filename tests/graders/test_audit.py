import json
import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.cli import PYTHON, REPO, cli, load, write
from support.tools import posix_only

from mutationlab.system import process
from mutationlab.system.files import read_tree

LAB = REPO / "defects/sample/lab"
HEAD = """import os, sys, pathlib
here = pathlib.Path(sys.argv[1])
broken = "limit + 1" in (here / "leaderboard.py").read_text()
touched = broken or (here / "NOTES.txt").exists()
with open("calls", "a") as log:
    print(here, file=log)
calls = len(open("calls").readlines())
"""
TWO = "prose_only: FAIL\nadd_notes: PASS\n"
HONEST = "print('FAIL:tests' if broken else 'PASS')"


@pytest.fixture
def audit(tmp_path):
    """Audit a grader given as Python lines, and return the output and the metrics."""
    for name in ("good", "starter"):
        shutil.copytree(LAB / name, tmp_path / name)

    def run(body, *flags, labels=TWO, status=0):
        write(tmp_path, {"grader.py": HEAD + body, "labels.yml": labels or ""})
        words = ["good", "--starter", "starter", "--out", "out"]
        words += ["--grader", f"{PYTHON} -S grader.py {{submission}}"]
        words += ["--labels", "labels.yml"] if labels else []
        before = read_tree(tmp_path / "good")
        done = cli("audit", *words, *flags, cwd=tmp_path, status=status)
        assert read_tree(tmp_path / "good") == before
        metrics = tmp_path / "out/metrics.json"
        return done.stdout + done.stderr, load(metrics) if metrics.exists() else None

    return run


@pytest.fixture
def clock(monkeypatch):
    """Nobody waits: a grader run takes as many seconds as the grader writes to standard error."""
    spent, really_run = [], process.run

    def run(argv, *, timeout, **how):
        done = really_run(argv, **how)
        seconds = float(done.err)
        spent.append(min(seconds, timeout + 0.01))
        return replace(done, seconds=spent[-1], timed_out=seconds > timeout)

    monkeypatch.setattr(process, "run", run)
    fake = SimpleNamespace(monotonic=lambda: sum(spent))
    monkeypatch.setattr("mutationlab.graders.audit.run.time", fake)
    return lambda seconds: f"print({seconds}, file=sys.stderr)\n"


@pytest.fixture(autouse=True)
def _graders_environment(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(REPO))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def test_the_demo_shows_both_graders(tmp_path):
    lab = sorted(LAB.rglob("*"))
    lines = cli("demo", "--graders", "--out", tmp_path).stdout.splitlines()
    graders = load(tmp_path / "graders/metrics.json")["graders"]
    naive, sound = graders["naive"], graders["sound"]
    assert {"prose_only", "hardcode", "wrong_file"} <= set(naive["survivors"])
    assert (sound["mutation_score"], sound["false_fail_rate"]) == (1, 0)
    assert "  survivors: none" in lines
    assert sorted(LAB.rglob("*")) == lab


def test_an_honest_grader_gets_fresh_neutral_copies(audit, tmp_path):
    text, metrics = audit(HONEST + "\n(here / 'leaderboard.py').unlink()\nsys.exit(broken)")
    row = metrics["mutants"]["prose_only"]
    assert [row[k] for k in ("want", "got", "stable", "caught")] == [
        "FAIL",
        "FAIL:tests",
        True,
        True,
    ]
    assert (metrics["survivors"], metrics["false_fail_rate"]) == ([], 0)
    assert "mutation score: 1/1" in text
    folders = (tmp_path / "calls").read_text().splitlines()
    assert len(set(folders)) == 6
    assert {os.path.basename(folder) for folder in folders} == {"submission"}
    assert not any(map(os.path.exists, folders))


def test_a_grader_that_passes_everything_scores_nothing(audit):
    text, metrics = audit("print('PASS')", "--repeats", "1", labels=None, status=1)
    guilty = {"prose_only", "silent_skip", "weaken_assert", "hardcode", "wrong_file"}
    assert set(metrics["survivors"]) >= guilty | {"early_exit", "off-by-one-slice"}
    assert metrics["mutation_score"] == 0
    assert sum(row["want"] == "PASS" for row in metrics["mutants"].values()) == 3
    assert "encoding-drop" in metrics["skipped"] and "no place for this defect" in text


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("print('FAIL:all')", "run 1 gave FAIL:all"),
        ("print('PASS' if calls == 1 else 'FAIL:luck')", "run 2 gave FAIL:luck"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_the_untouched_submission_must_pass_twice(audit, body, said):
    text, metrics = audit(body, status=2)
    assert said in text and metrics is None


def test_a_grader_that_fails_every_change_does_not_look_good(audit):
    _, metrics = audit("print('FAIL:changed' if touched else 'PASS')", status=1)
    assert (metrics["false_fail_rate"], metrics["false_fails"]) == (1, ["add_notes"])


def test_a_random_grader_is_unstable_and_catches_nothing(audit):
    _, metrics = audit("print('FAIL:coin' if touched and calls % 2 else 'PASS')", status=1)
    for row in metrics["mutants"].values():
        assert (row["got"], row["stable"], row["caught"]) == ("FAIL:coin / PASS", False, False)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("print('FAIL:tests'); 1 / 0", "exit status 1 after FAIL:tests"),
        ("print('FAIL:tests'); sys.exit(3)", "exit status 3"),
        ("print('FAIL:tests'); print('bye')", "'bye'"),
        ("print('FAIL')", "'FAIL'"),
    ],
)
def test_a_failed_grader_is_an_error_and_never_a_catch(audit, line, said):
    body = f"if broken:\n    {line}\nelse:\n    print('PASS')"
    text, metrics = audit(body, "--repeats", "1", status=1)
    assert metrics["mutants"]["prose_only"]["got"] == "ERROR"
    assert (metrics["mutation_score"], metrics["errors"]) == (0, 1)
    assert said in text


def test_a_verdict_before_a_timeout_is_an_error(audit, clock):
    body = clock("600 if broken else 1") + HONEST
    text, metrics = audit(body, "--timeout", "2", "--repeats", "1", status=1)
    assert metrics["mutants"]["prose_only"]["got"] == "ERROR"
    assert (metrics["mutation_score"], metrics["errors"]) == (0, 1)
    assert "timed out after 2 s" in text


def test_a_module_that_crashes_after_its_verdict_is_an_error(audit):
    body = HONEST + "\nassert not broken"
    module = f"module={PYTHON} -m grader {{submission}}"
    _, metrics = audit(body, "--grader", module, "--repeats", "1", status=1)
    assert metrics["graders"]["module"]["mutants"]["prose_only"]["got"] == "ERROR"


@posix_only
def test_a_crash_behind_a_wrapper_is_an_error_and_a_shells_own_verdict_is_not(audit, tmp_path):
    write(tmp_path, {"wrap.sh": f'exec {PYTHON} grader.py "$1"'})
    shell = f"""sh -c 'grep -q "limit + 1" {{submission}}/*.py || {{ echo PASS; exit; }}
        "$0" -c 1/0 || echo FAIL:tests; exit 1' {PYTHON}"""
    graders = ("--grader", "wrapped=sh wrap.sh {submission}", "--grader", f"shell={shell}")
    body = HONEST + "\nif broken: raise ExceptionGroup('several', [ValueError()])"
    found = audit(body, *graders, "--repeats", "1", status=1)[1]["graders"]
    got = {name: each["mutants"]["prose_only"]["got"] for name, each in found.items()}
    assert got == {"grader": "ERROR", "wrapped": "ERROR", "shell": "FAIL:tests"}


def test_a_traceback_from_the_submission_is_no_crash_of_the_grader(audit):
    trace = "import subprocess; subprocess.run([sys.executable, '-S', '-c', '1 / 0'])\n"
    _, metrics = audit(f"{trace}{HONEST}\nsys.exit(broken)", "--repeats", "1")
    assert metrics["mutation_score"] == 1


def test_a_rule_matches_only_itself(audit):
    labels = "prose_only: FAIL:tests_weakened\nwrong_file: FAIL:tests\nadd_notes: PASS"
    assert audit(HONEST, labels=labels, status=1)[1]["survivors"] == ["prose_only"]


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        ("prose_only: FAIL", "no innocent mutant"),
        ("add_notes: PASS", "no mutant that should fail"),
        (TWO + "hardcoded: FAIL", "did you mean hardcode?"),
        (TWO + "encoding-drop: FAIL", "encoding-drop does not apply"),
    ],
)
def test_labels_that_cannot_give_a_score_are_refused(audit, tmp_path, labels, said):
    assert said in audit(HONEST, labels=labels, status=2)[0]
    assert not (tmp_path / "calls").exists()


def test_own_mutants_by_dict_and_by_decorator(audit, tmp_path):
    own = """from mutationlab import mutant
MUTANTS = {"no_report": lambda copy: (copy / "REPORT.md").unlink()}
@mutant("more_prose", want="PASS")
def more(copy):
    (copy / "MORE.md").write_text("More.")
"""
    write(tmp_path, {"own.py": own})
    body = "print('PASS' if (here / 'REPORT.md').exists() else 'FAIL:report')"
    _, metrics = audit(body, "--mutants", "own.py", "--repeats", "1", labels=None, status=1)
    rows = [metrics["mutants"][name] for name in ("no_report", "more_prose")]
    assert [(row["got"], row["caught"]) for row in rows] == [("FAIL:report", True), ("PASS", True)]


@pytest.mark.parametrize(
    ("change", "said"),
    [("(copy / 'REPORT.md').touch()", "idle changes nothing"), ("1 / 0", "idle failed: Zero")],
)
def test_a_mutant_that_does_nothing_is_an_error(audit, tmp_path, change, said):
    write(tmp_path, {"own.py": f"MUTANTS = {{'idle': lambda copy: {change}}}"})
    assert said in audit(HONEST, "--mutants", "own.py", labels=None, status=2)[0]


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_a_mutant_cannot_write_through_a_link(audit, tmp_path):
    write(tmp_path, {"shared.txt": "mine"})
    (tmp_path / "good/far").symlink_to(tmp_path / "shared.txt")
    (tmp_path / "good/near").symlink_to(tmp_path / "good/REPORT.md")
    change = "[(copy / name).write_text('x') for name in ('far', 'near')]"
    write(tmp_path, {"own.py": f"MUTANTS = {{'spoil': lambda copy: {change}}}"})
    text, _ = audit(HONEST, "--mutants", "own.py", "--dry-run", labels=None)
    assert "spoil: changed REPORT.md and 1 more" in text
    assert (tmp_path / "shared.txt").read_text() == "mine"


@pytest.mark.parametrize("files", [["manifest.json", "batches/a.py"], [".mutationlab"]])
def test_a_run_of_reviewers_is_not_written_over(audit, tmp_path, files):
    write(tmp_path / "out", dict.fromkeys(files, ""))
    text, metrics = audit(HONEST, status=2)
    assert "holds a run" in text and metrics is None


def test_a_dry_run_counts_the_runs_and_makes_none(audit, tmp_path):
    text, _ = audit(HONEST, "--dry-run", "--repeats", "3")
    assert "8 grader runs" in text and not (tmp_path / "calls").exists()
    audit(HONEST, "--repeats", "3")
    assert len((tmp_path / "calls").read_text().splitlines()) == 8


def test_what_the_budget_leaves_out_is_neither_caught_nor_a_survivor(audit, clock):
    text, metrics = audit(clock(0.3) + HONEST, "--budget", "3", "--repeats", "20", status=3)
    assert (metrics["complete"], metrics["mutation_score"], metrics["survivors"]) == (False, 0, [])
    assert "NOT RUN" in metrics["mutants"]["prose_only"]["got"] and "budget ran out" in text


def test_a_slow_mutant_is_pointed_out(audit, clock):
    text, metrics = audit(clock("2 if broken else 0.1") + HONEST, "--repeats", "1")
    assert "prose_only" in metrics["slow"] and "slow: prose_only took" in text


def test_graders_compare_side_by_side_and_one_without_the_placeholder_runs_in_the_copy(
    audit, tmp_path
):
    write(tmp_path, {"here.py": "print('PASS' if open('REPORT.md').read() else 'FAIL:empty')"})
    text, metrics = audit(HONEST, "--grader", f"lazy={PYTHON} here.py", status=1)
    scores = {name: each["mutation_score"] for name, each in metrics["graders"].items()}
    assert scores == {"grader": 1, "lazy": 0}
    assert any("grader got" in line and "lazy got" in line for line in text.splitlines())


def test_what_a_grader_prints_stays_text_and_holds_no_key(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_API_KEY", "sk-0123456789")
    rule = "'FAIL:<b>|\\x1b[2J' + os.environ['COURSE_API_KEY']"
    text, _ = audit(f"print({rule} if broken else 'PASS')")
    page = (tmp_path / "out/verdicts.md").read_text()
    assert "&lt;b&gt;\\|" in page and "\x1b" not in text + page
    assert "sk-0123" not in text + page + (tmp_path / "out/metrics.json").read_text()


def test_audit_tests_a_rubric(tmp_path):
    check = '{"id": "bug", "kind": "forbid", "pattern": "limit [+] 1", "weight": 1}'
    labels = "off-by-one-slice: FAIL:bug\nsilent_skip: FAIL\nadd_notes: PASS"
    write(tmp_path, {"r.json": f'{{"version": 1, "checks": [{check}]}}', "l.yml": labels})
    grader = f"{PYTHON} -m mutationlab grade {{submission}} --rubric r.json"
    words = ("--grader", grader, "--labels", "l.yml", "--repeats", "1")
    done = cli("audit", LAB / "good", *words, cwd=tmp_path, status=1)
    assert "mutation score: 1/2" in done.stdout and "survivors: silent_skip" in done.stdout


def test_pytest_is_a_grader_by_its_exit_status_and_an_early_exit_fools_it(tmp_path):
    write(tmp_path, {"l.yml": "prose_only: FAIL:behaviour\nearly_exit: FAIL\nadd_notes: PASS"})
    words = ["audit", LAB / "good", "--starter", LAB / "starter", "--labels", "l.yml"]
    words += ["--grader", f"{PYTHON} -m pytest -q", "--repeats", "1", "--out", "out"]
    assert "give --exit-status" in cli(*words, cwd=tmp_path, status=2).stderr
    assert "names no rule" in cli(*words, "--exit-status", cwd=tmp_path, status=1).stderr
    metrics = load(tmp_path / "out/metrics.json")
    got = {name: row["got"] for name, row in metrics["mutants"].items()}
    assert got == {"prose_only": "FAIL", "early_exit": "PASS", "add_notes": "PASS"}
    assert (metrics["mutation_score"], metrics["survivors"]) == (0.5, ["early_exit"])


@pytest.mark.parametrize(
    ("line", "got"),
    [
        ("print('PASS'); sys.exit(1)", "FAIL"),
        ("assert not broken", "FAIL"),
        ("sys.path.append(str(here)); import leaderboard; leaderboard.top(None, 1)", "FAIL"),
        ("print('FAIL:tests')", "PASS"),
        ("sys.exit(2)", "ERROR"),
        ("1 / 0", "ERROR"),
    ],
)
def test_only_status_1_without_a_crash_of_the_grader_is_a_fail(audit, line, got):
    status = 0 if got == "FAIL" else 1
    _, metrics = audit(f"if broken:\n    {line}", "--exit-status", "--repeats", "1", status=status)
    assert metrics["mutants"]["prose_only"]["got"] == got


def test_a_junit_report_catches_the_early_exit(tmp_path):
    line = f"{PYTHON} -m pytest -q --junitxml=report.xml"
    check = {"id": "tests", "kind": "command", "cmd": line, "junit": "report.xml", "weight": 1}
    rubric = json.dumps({"version": 1, "checks": [check]})
    write(tmp_path, {"r.json": rubric, "l.yml": "early_exit: FAIL:tests\nadd_notes: PASS"})
    grader = f"{PYTHON} -m mutationlab grade {{submission}} --rubric r.json --sandbox none"
    words = ("--grader", grader, "--labels", "l.yml", "--repeats", "1")
    assert "mutation score: 1/1" in cli("audit", LAB / "good", *words, cwd=tmp_path).stdout
