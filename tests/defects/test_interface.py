"""The bundled classes use only what the manual promises, so that each is a safe template."""

import ast
import inspect
import re

import pytest
from support.cli import REPO

from mutationlab import syntax

TREES = {
    path.parent.name: ast.parse(path.read_bytes()) for path in REPO.glob("defects/*/*/plant.py")
}


def names_in_tables(text):
    """What the first cell of each row spells in code, less the arguments."""
    cells = re.findall(r"(?m)^\| (`.*?) \|", text)
    return [name for cell in cells for name in re.findall(r"`(\w+)[^`]*`", cell)]


def imports_from_mutationlab(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((a.name, "") for a in node.names if a.name.startswith("mutationlab"))
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("mutationlab"):
            yield from ((node.module, alias.name) for alias in node.names)


def test_the_module_and_the_classes_agree():
    imported = {each for tree in TREES.values() for each in imports_from_mutationlab(tree)}
    assert imported == {("mutationlab.syntax", name) for name in syntax.__all__}


def test_each_helper_has_a_docstring_of_one_line():
    helpers = filter(inspect.isfunction, (getattr(syntax, name) for name in syntax.__all__))
    lines = {helper.__name__: len((helper.__doc__ or "").splitlines()) for helper in helpers}
    assert lines == dict.fromkeys(lines, 1)


@pytest.mark.parametrize("tree", TREES.values(), ids=TREES)
def test_a_class_uses_only_the_promised_members_of_source(tree):
    manual = (REPO / "docs/defect-classes.md").read_text("utf-8")
    section = manual.partition("## The `source` object")[2].partition("\n#")[0]
    used = {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "source"
    }
    assert used
    assert used <= set(names_in_tables(section))
