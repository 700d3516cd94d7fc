import json

import pytest
from support.cli import PYTHON, cli, write
from support.tools import posix_only

PYTEST = f"{PYTHON} -m pytest -q --junitxml=out/report.xml"
COPY = f"{PYTHON} -c \"import shutil; shutil.copy('made.xml', 'out/report.xml')\""
GOOD = '<testcase name="good"/>'
THREE_PASS = """import os, pytest
@pytest.mark.parametrize("n", range(3))
def test_good(n):
    pass
@pytest.fixture
def spoilt():
    yield
    raise OSError
"""


def suite(*cases):
    return f"<testsuites><testsuite>{''.join(cases)}</testsuite></testsuites>"


@pytest.fixture
def grade(tmp_path):
    """The result of a check that is worth 8, after an optional earlier command."""

    def run(line, files=None, *, before="exit 0", junit="out/report.xml", status=1, **settings):
        checks = [
            {"id": "before", "kind": "command", "cmd": before, "weight": 1},
            {"id": "tests", "kind": "command", "cmd": line, "junit": junit, "weight": 8},
        ]
        write(tmp_path, {"rubric.json": json.dumps({"version": 1, "checks": checks, **settings})})
        write(tmp_path / "alice", {"out/keep": "", **(files or {})})
        words = ("alice", "--rubric", "rubric.json", "--sandbox", "none", "--json")
        done = cli("grade", *words, cwd=tmp_path, status=status)
        return done.stderr if status == 2 else json.loads(done.stdout)["results"][1]

    return run


@pytest.mark.parametrize(
    ("last", "earned", "status", "said"),
    [
        ("def test_last(): pass", 8, 0, "4 of 4 tests passed"),
        ("def test_last(): assert 0", 6, 1, "3 of 4 tests passed"),
        ("def test_last(spoilt): assert 0", 6, 1, "3 of 4 tests passed"),
        ("def test_last(): pytest.skip()", 6, 0, "1 skipped"),
        ("def test_last(): pytest.exit('', 0)", 0, 1, "interrupted"),
        ("os._exit(0)", 0, 1, "was not written"),
        ("import nowhere", 0, 1, "0 of 1 test passed"),
    ],
)
def test_real_pytest_earns_its_share(grade, last, earned, status, said):
    result = grade(PYTEST, {"test_it.py": THREE_PASS + last}, status=status)
    assert result["earned"] == earned
    assert said in result["note"]


def test_a_report_that_was_there_before_does_not_count(grade, tmp_path):
    left = grade("exit 0", {"made.xml": suite(GOOD)}, before=COPY)
    shipped = grade("exit 0", {"out/report.xml": suite(GOOD)})
    assert (left["earned"], shipped["earned"]) == (0, 0)
    assert (tmp_path / "alice/out/report.xml").exists()


def test_the_status_and_the_report_must_both_pass(grade):
    result = grade(COPY, {"made.xml": suite(GOOD, '<testcase name="b"><error/></testcase>')})
    assert (result["earned"], result["tests"]) == (4, {"passed": 1, "failed": 1, "skipped": 0})
    assert grade(f"{COPY} && exit 3", {"made.xml": suite(GOOD)})["earned"] == 0


def test_a_command_that_is_stopped_earns_nothing(grade):
    line = f'{COPY} && {PYTHON} -c "import time; time.sleep(600)"'
    result = grade(line, {"made.xml": suite(GOOD)}, budget_seconds=2)
    assert (result["earned"], "timed out" in result["note"]) == (0, True)


REPORTS = {
    "is not valid XML": suite(GOOD)[:-5],
    "unknown encoding": '<?xml version="1.0" encoding="nope"?>' + suite(GOOD),
    "has a DOCTYPE": '<!DOCTYPE a [<!ENTITY b "c">]>' + suite(GOOD, "&b;"),
    "10 MB": suite(GOOD, " " * 10_000_000),
    "lists no test": suite("<a>" * 200_000, "</a>" * 200_000),
    "0 of 1 test passed": suite('<testcase name="a" status="notrun"/>'),
}


@pytest.mark.parametrize("said", REPORTS)
def test_a_report_that_shows_no_pass_earns_nothing(grade, said):
    result = grade(COPY, {"made.xml": REPORTS[said]})
    assert (result["earned"], result["ok"]) == (0, False)
    assert said in result["note"]


@posix_only
@pytest.mark.parametrize(
    "trick",
    [
        "ln -s {other}/out/report.xml out/report.xml",
        "rm -r out && ln -s {other}/out out",
        "rm -r out && ln -s loop loop && ln -s {other}/out far && ln -s loop/../far out",
        "cd .. && mv submission gone && ln -s {other} submission",
        "mkfifo out/report.xml",
        "mkdir out/report.xml",
    ],
)
def test_no_link_leads_to_reading_or_removing_another_file(grade, tmp_path, trick):
    other = write(tmp_path / "bob", {"out/report.xml": suite(GOOD)})
    line = trick.format(other=other)
    assert (grade(line)["earned"], grade("exit 0", before=line)["earned"]) == (0, 0)
    assert (other / "out/report.xml").exists()


@pytest.mark.parametrize("name", ["../report.xml", "/report.xml", "", True, "report.xml\u200b"])
def test_the_report_must_be_a_path_inside_the_submission(grade, name):
    assert "check 'tests': junit" in grade("exit 0", junit=name, status=2)
