"""A label is only as true as its mutant, so these run the mutated code."""

import subprocess
import sys

import pytest
from support.cli import write

from mutationlab.errors import MutationLabError
from mutationlab.graders.audit.plan import prepare
from mutationlab.system.files import read_tree

CODE = '''# coding: latin-1
"""Caf\xe9."""
STEP = 1


def take(items, count=2, *rest):
\t"""The first items."""
\tif count < 0:
\t\traise ValueError(count)
\tpart = items[:count]
\treturn part


def walk(count):
\tyield from take([5, 6, 7, 8], count)


class Box:
\tdef head(self, text):
\t\treturn take(text, 1)
'''
TESTS = """import unittest
import pytest
from shop import lists
from shop.lists import Box, take, walk

DATA = [1, 2, 3]


@pytest.mark.skip
def test_off():
    assert take([1], 0) is None


def test_take():
    assert take(DATA) == [1, 2]
    got = lists.take("abc", count=1)
    assert "a" == got
    assert list(walk(2)) == list(range(5, 7))
    with pytest.raises(ValueError):
        take([], -1)


@pytest.mark.parametrize("count, want", [(0, []), (1, [4])])
def test_rows(count, want):
    assert take([4, 5], count) == want


class BoxTest(unittest.TestCase):
    def test_head(self):
        self.assertEqual(Box().head("xyz"), "x")
"""
RUN_TESTS = """import test_lists as t
t.test_take(), t.test_rows(0, []), t.test_rows(1, [4]), t.BoxTest().test_head()"""
HIDDEN = "from shop.lists import take; assert take([7, 8, 9], 1) == [7]"
# Enough of pytest for TESTS, since importing the real one in each process is slow.
PYTEST = """import contextlib, types
raises = contextlib.suppress
mark = types.SimpleNamespace(skip=id, parametrize=lambda *_: lambda test: test)"""


def passes(folder, code):
    argv = [sys.executable, "-S", "-B", "-c", code]
    return subprocess.run(argv, cwd=folder, capture_output=True, check=False).returncode == 0


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    for name, code in (("good", CODE), ("starter", CODE.replace("[:count]", "[:count + 1]"))):
        data = code.replace("\n", "\r\n").encode("latin-1")
        files = {"shop/lists.py": data, "test_lists.py": TESTS, "pytest.py": PYTEST}
        write(root / name, files | {"old.py": "print 'two'", ".venv/lib.py": f"name = '{name}'"})
    with prepare(root / "good", starter=root / "starter") as plan:
        yield {mutant.name: mutant for mutant in plan.mutants}


@pytest.mark.parametrize(
    ("name", "visible", "hidden"),
    [
        ("prose_only", False, False),
        ("wrong_file", False, False),
        ("hardcode", True, False),
        ("weaken_assert", True, True),
        ("noop_refactor", True, True),
        ("add_comment", True, True),
        ("add_notes", True, True),
    ],
)
def test_each_mutant_behaves_as_its_name_says(made, name, visible, hidden):
    with made[name].copy() as copy:
        assert (passes(copy, RUN_TESTS), passes(copy, HIDDEN)) == (visible, hidden)
        data = (copy / "shop/lists.py").read_bytes()
    assert b"Caf\xe9" in data and data.count(b"\n") == data.count(b"\r\n")
    assert not made[name].files.items() <= read_tree(made[name].base.root).items()


def test_the_changes_land_where_they_matter(made):
    assert "7 of 7 tested calls" in made["hardcode"].note
    assert set(made["prose_only"].files) == {"shop/lists.py", "REPORT.md"}
    assert b"[:count]" in made["wrong_file"].files["shop/lists_fixed.py"]
    assert set(made["early_exit"].files) == {"shop/lists.py"}
    assert b"def xtest_take(" in made["silent_skip"].files["test_lists.py"]
    assert b"assert (take(DATA) == [1, 2]) or True" in made["weaken_assert"].files["test_lists.py"]


def plan_for(tmp_path, good, starter=None):
    before = write(tmp_path / "starter", starter) if starter else None
    with prepare(write(tmp_path / "good", good), starter=before) as plan:
        return {mutant.name: mutant.note for mutant in plan.mutants}, plan.skipped


def test_mutants_say_why_they_do_not_apply(tmp_path):
    files = {"a.py": "X = 1\n", "test_a.py": "def test_a():\n    assert 1 + 1\ntest_a()\n"}
    _, skipped = plan_for(tmp_path / "1", files)
    assert "--starter" in skipped["prose_only"] and "runner" in skipped["silent_skip"]
    _, skipped = plan_for(tmp_path / "2", files, files | {"a.py": "X  =  1  # Same.\n"})
    assert "same as the starter" in skipped["wrong_file"]
    _, skipped = plan_for(tmp_path / "3", files, files | {"a.py": "X = 2\n"})
    assert "no test compares" in skipped["hardcode"]
    with pytest.raises(MutationLabError, match="shares no Python file"):
        plan_for(tmp_path / "4", files, {"src/a.py": "X = 2\n"})


def test_hardcode_admits_to_calls_that_it_cannot_read(tmp_path):
    test = "def test_f(d):\n    d[0] = f(d)\n    assert f(1) == 2\n"
    good = {"a.py": "def f(x):\n    return 2 * x\n", "test_a.py": test}
    notes, _ = plan_for(tmp_path, good, good | {"a.py": "def f(x):\n    return x\n"})
    assert "1 of 2 tested calls; the other calls may give it away" in notes["hardcode"]


@pytest.mark.parametrize(
    "code",
    [
        "def f():\n    size = 1\n    print(locals())\n",
        "def f():\n    global size\n    size = 1\n",
        "def f(size):\n    size = 1\n",
        "def f():\n    size = 1\n    print(f'{size=}')\n",
        "def f(x=size):\n    size = 1\n",
        "def f():\n    size = 1\n    import size\n",
    ],
)
def test_no_rename_where_it_could_change_behaviour(tmp_path, code):
    _, skipped = plan_for(tmp_path, {"a.py": code, "test_a.py": "def test_a():\n    assert a\n"})
    assert "noop_refactor" in skipped


@pytest.mark.parametrize(
    "code",
    [
        "",
        "import sys",
        '"""Words."""\nfrom __future__ import annotations\nos = 1\n',
        "import functools\n@functools.cache\ndef f():\n    pass\n",
        "import sys; x = (\n    1\n)\n",
        "raise SystemExit(3)\n",
    ],
)
def test_an_early_exit_ends_any_import_with_status_0(tmp_path, code):
    files = {"a_script.py": "X = 1\n", "shop/__init__.py": code}
    with prepare(write(tmp_path, files)) as plan:
        mutant = next(mutant for mutant in plan.mutants if mutant.name == "early_exit")
        with mutant.copy() as copy:
            assert passes(copy, "import shop; raise SystemExit(1)")
