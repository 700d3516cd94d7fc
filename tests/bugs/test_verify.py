import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest
from support.cli import PYTHON, cli, spawned_cli, write
from support.projects import MODULE, figures, plants, tree
from support.tools import posix_only

import mutationlab
from mutationlab.bugs import prove

BOOK = """\
def book(seats: int):
    if seats < 1:
        raise ValueError("seats must be at least 1")
    return seats
"""
TESTS = """\
import os, pathlib, sys, time
with open(os.environ["RUNS"], "a") as log:
    print(os.getcwd(), file=log)
runs = len(pathlib.Path(os.environ["RUNS"]).read_text().splitlines())
assert not os.path.exists("litter")
open("litter", "w").close()
from shop import booking, mod0
assert mod0.top_0([1, 2, 3], 2) == [1, 2]
try:
    booking.book(0)
except ValueError:
    pass
else:
    sys.exit("booked nothing")
"""
LABELS = {
    ("booking.py", "validation-boundary"): "killed",  # An edit of the same size, against bytecode.
    ("mod0.py", "off-by-one-slice"): "killed",
    ("mod0.py", "broad-except"): "survived",
    ("unused.py", "off-by-one-slice"): "not-loaded",
    ("unused.py", "broad-except"): "not-loaded",
}
WORDS = ("plant", "src", "--out", "../run", "--verify", f"{PYTHON} check.py")


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNS", str(tmp_path / "runs.log"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    files = {
        "__init__.py": "",
        "booking.py": BOOK,
        "mod0.py": MODULE.format(n=0),
        "unused.py": MODULE.format(n=1),
    }
    return write(
        tmp_path / "p", {"check.py": TESTS} | {f"src/shop/{n}": text for n, text in files.items()}
    )


def labels(root):
    return {(p["path"].split("/")[-1], p["class"]): p["tests"] for p in plants(root.parent / "run")}


def runs(root):
    return (root.parent / "runs.log").read_text().splitlines()


def test_labels_with_an_editable_install_in_the_way(root):
    before = tree(root)
    site = write(
        root.parent / "site",
        {"sitecustomize.py": f"import sys; sys.path.append({str(root / 'src')!r})"},
    )
    cli(*WORDS[:-1], f'PYTHONPATH="{site.as_posix()}" {WORDS[-1]}', "--jobs", "2", cwd=root)
    assert labels(root) == LABELS
    assert tree(root) == before
    assert len(set(runs(root))) <= 2
    cli("review", "../run", "--reviewer", "rules", cwd=root)
    cli("score", "../run", cwd=root)
    assert "only review can stop" in (root.parent / "run/verdicts.md").read_text("utf-8")
    counts = {
        name: each["planted"]
        for name, each in figures(root.parent / "run", "rules")["by_tests"].items()
    }
    assert counts == {"killed": 2, "survived": 1, "not-loaded": 2}


@pytest.mark.parametrize(
    ("kind", "wanted", "got"), [("killed", 2, 2), ("killed", 1, 1), ("survived", 3, 1)]
)
def test_keep(root, kind, wanted, got):
    cli(*WORDS, "--keep", kind, "--plants", wanted, cwd=root)
    assert list(labels(root).values()) == [kind] * got


@pytest.mark.parametrize(
    ("tests", "said"),
    [("raise SystemExit('no database')", "no database"), ("pass", "never load")],
)
def test_a_useless_suite_stops_planting(root, tests, said):
    write(root, {"check.py": tests})
    assert said in cli(*WORDS, cwd=root, status=2).stderr.splitlines()[-1]
    assert not (root.parent / "run").exists()


def test_a_failure_that_does_not_come_again_is_no_kill(root):
    write(root, {"check.py": TESTS + "sys.exit(runs == 4)"})  # After one untouched and two broken.
    assert "flaky" in cli(*WORDS, "--classes", "broad-except", cwd=root).stderr
    assert labels(root)["mod0.py", "broad-except"] == "survived"


def test_a_suite_that_breaks_midway_kills_nothing(root):
    write(root, {"check.py": TESTS + "sys.exit(runs > 1)"})
    assert "no kill counts" in cli(*WORDS, cwd=root, status=2).stderr


def test_a_plant_that_hangs_the_tests(root, monkeypatch):
    monkeypatch.setattr(prove, "SPARE_SECONDS", 2)
    write(root, {"check.py": TESTS.replace('sys.exit("booked nothing")', "time.sleep(600)")})
    cli(*WORDS, "--classes", "validation-boundary", cwd=root)
    assert list(labels(root).values()) == ["timeout"]


def test_it_resumes_after_a_kill(root):
    write(
        root,
        {
            "check.py": TESTS.replace(
                "assert not", "if runs == 8: os.kill(os.getppid(), 9)\nassert not"
            )
        },
    )
    spawned_cli(*WORDS, cwd=root, status=9 if sys.platform == "win32" else -9)
    cli(*WORDS, cwd=root)
    assert labels(root) == LABELS
    unbroken = 1 + 3 + 5 + 1  # Untouched, each file broken, the plants, and untouched again.
    assert len(runs(root)) <= unbroken + 3


def test_any_executor(root):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        mutationlab.plant(
            root / "src", root.parent / "run", root=root, verify=WORDS[-1], executor=pool
        )
    assert labels(root) == LABELS
    assert not any(map(os.path.exists, runs(root)))


@posix_only
def test_awkward_layouts_reach_the_copy(tmp_path):
    check = """if 1:
        import logging, os, tool
        from acme.shop import booking
        assert logging.INFO and os.path.isdir("empty") and os.path.exists("data/build/x")
        for module in (tool, booking) if os.path.exists("outside/x") else ():
            try:
                module.book(0)
            except ValueError:
                continue
            raise SystemExit(1)
    """
    files = {"acme/logging/__init__.py": "X = 1", "acme/shop/__init__.py": "", "data/build/x": ""}
    files |= {"acme/shop/booking.py": BOOK, "lib/tool.py": BOOK.replace("seats", "rooms")}
    root = write(tmp_path / "p", {**files, "tests/check.py": check})
    (root / "empty").mkdir()
    (root / "outside").symlink_to(write(tmp_path / "shared", {"x": ""}))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / "env"], check=True)
    write(next(root.glob("env/lib/*/site-packages")), {"p.pth": f"{root}\n{root / 'lib'}\n"})
    cli(
        "plant",
        "acme",
        "lib",
        "--out",
        "../run",
        "--verify",
        "env/bin/python tests/check.py",
        cwd=root,
    )
    assert list(labels(root).values()) == ["killed", "killed"]


def test_a_flaky_failure_does_not_show_that_a_file_is_loaded(root):
    write(root, {"check.py": TESTS.split("from shop")[0] + "sys.exit(runs == 2)"})
    assert "never load" in cli(*WORDS, cwd=root, status=2).stderr
