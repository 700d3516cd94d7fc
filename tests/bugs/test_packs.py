"""A user's own pack, through the command line. It is the one that the manual shows."""

import re

import pytest
from support.cli import REPO, cli, write

from mutationlab.bugs.packs import load_packs
from mutationlab.bugs.sites import sites_in
from mutationlab.errors import MutationLabError

MANUAL = (REPO / "docs" / "defect-classes.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"as `mine/endless-wait/(\S+)`:\n\n```\w+\n(.*?)```", MANUAL, re.DOTALL))


def make_pack(folder, name="endless-wait", **changes):
    """Each change is (old, new) for the file of that stem, or None to leave the file out."""
    for file, text in FILES.items():
        change = changes.get(file.partition(".")[0], ("", ""))
        if change is not None:
            assert change[0] in text
            write(folder / "mine" / name, {file: text.replace(*change)})
    return folder


def test_the_manuals_class_is_listed_shown_and_checked(tmp_path):
    make_pack(tmp_path)
    listed = cli("defects", "--pack", "core,mine", cwd=tmp_path).stdout
    assert "endless-wait" in listed
    assert "broad-except" in listed
    shown = cli("defects", "endless-wait", "--pack", "mine", cwd=tmp_path).stdout
    assert "\n+     return get(url, timeout=None)\n" in shown
    checked = cli("defects", "--check", "--pack", "mine", cwd=tmp_path).stdout
    assert checked in MANUAL
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"examples": None}, "no probe shows the harm"),
        ({"examples": ('gives = "5"', 'gives = "6"')}, "the clean probe gives 5; expected 6"),
        ({"examples": ("timeout: timeout", "timeout: 5")}, "it shows no harm"),
        ({"examples": ("timeout: timeout", "timeout:")}, "could not run: SyntaxError"),
        ({"examples": ("timeout=limit", "timeout=7")}, "expected nothing"),
        ({"plant": ('"timeout"', '"deadline"')}, "nothing was planted"),
        ({"plant": ('"None"', '"0"')}, "became `return get(url, timeout=0)`"),
        ({"plant": ("keyword.arg", "keyword.name")}, "failed: AttributeError"),
    ],
)
def test_a_check_fails_with_the_cause(tmp_path, changes, problem):
    make_pack(tmp_path, **changes)
    assert problem in cli("defects", "--check", "--pack", "mine", cwd=tmp_path, status=1).stdout


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "real-bug"}, "real-bug is reserved"),
        ({"name": "broad-except"}, "has the same name"),
        ({"name": "My Class"}, "in lower case"),
        ({"defect": None}, "defect.toml: no such file"),
        ({"defect": ("format = 1", "format = 2")}, "defect.toml: format 2 needs a newer"),
        ({"defect": ("format = 1", "")}, "defect.toml: it must start with format = 1"),
        ({"defect": ("title =", "title")}, "defect.toml: not valid TOML"),
        ({"defect": ("title =", "titel =")}, "unknown key 'titel'; did you mean title?"),
        ({"defect": ("title =", "# title =")}, "defect.toml: title is missing"),
        ({"defect": ('["S113",', "[113,")}, "defect.toml: aliases must be a list of names"),
        ({"plant": None}, "plant.py"),
        ({"plant": ("def sites", "def site")}, "plant.py: it must define a function sites"),
        ({"plant": ("import ast", "import asst")}, "plant.py: ModuleNotFoundError"),
        ({"examples": ("[[refuse]]", "[refuse]")}, "examples.toml: start each refuse example"),
        ({"examples": ("[[refuse]]", "[[refuses]]")}, "did you mean refuse?"),
        ({"examples": ("gives =", "# gives =")}, "examples.toml: plant 1: gives is missing"),
        ({"examples": ('gives = "5"', "gives = 5")}, "plant 1: gives must be text"),
    ],
)
def test_a_bad_pack_gets_one_line(tmp_path, changes, message):
    make_pack(tmp_path, **changes)
    packs = "core,mine" if "name" in changes else "mine"
    (line,) = cli("defects", "--check", "--pack", packs, cwd=tmp_path, status=2).stderr.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["broad-exept"], "did you mean broad-except?"),
        (["--pack", "cor"], "did you mean core?"),
        (["--pack", ","], "expected names"),
        (["--pack", "mine/endless-wait"], "give the folder that holds it"),
        (["--pack", "."], "no class here"),
    ],
)
def test_a_wrong_name_gets_advice(tmp_path, words, message):
    assert message in cli("defects", *words, cwd=make_pack(tmp_path), status=2).stderr


def test_classes_are_chosen_by_name_and_sorted():
    chosen = load_packs(["core", "core"], ["wrong-variable", "is-vs-equals", "is-vs-equals"])
    assert [(each.name, each.may_warn) for each in chosen] == [
        ("is-vs-equals", True),
        ("wrong-variable", False),
    ]


def test_a_bundled_class_outside_the_chosen_packs_is_pointed_to(tmp_path):
    with pytest.raises(MutationLabError, match="add the core pack"):
        load_packs([str(make_pack(tmp_path) / "mine")], ["broad-except"])


def test_the_sites_of_a_greppable_class_weigh_less(tmp_path):
    make_pack(tmp_path, name="plain")
    make_pack(tmp_path, name="seen", defect=("aliases", "greppable = true\naliases"))
    plain, seen = (
        sites_in("a.py", b"get(timeout=5)\n", [defect])[0].weight
        for defect in load_packs([str(tmp_path / "mine")])
    )
    assert 0 < seen < plain == 1
