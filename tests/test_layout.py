"""The rules of the package's layout, read from its source."""

import ast
import re
import sys
from collections import Counter

from support.cli import REPO

import mutationlab

LAYERS = [
    *("cli", "api", "reviewing", "graders", "authoring"),
    *("reports", "analysis", "scoring", "runner", "reviewers"),
    *("planting", "origins", "syntax", "proving", "python", "project"),
    *("store", "llm", "options", "edit", "languages", "system", "batch", "errors"),
]
KNOW_THE_ANSWERS = (
    *("mutationlab.store.key", "mutationlab.store.secret", "mutationlab.planting"),
    *("mutationlab.scoring", "mutationlab.api", "mutationlab.reviewing"),
)
FILES = sorted((REPO / "mutationlab").rglob("*.py"))


def module_of(path):
    return ".".join(path.relative_to(REPO).with_suffix("").parts).removesuffix(".__init__")


TREES = {module_of(path): ast.parse(path.read_bytes()) for path in FILES}


def imports(tree):
    """Wherever they stand, in a function too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules_named_by(module):
    """Those that it imports, and those that a string names, as for `import_module`."""
    texts = (node.value for node in ast.walk(TREES[module]) if isinstance(node, ast.Constant))
    for name in (*imports(TREES[module]), *(text for text in texts if isinstance(text, str))):
        yield from {name, name.rpartition(".")[0]} & TREES.keys() - {"mutationlab"}


def test_imports_point_down_and_stay_in_the_standard_library():
    for module, tree in TREES.items():
        layer = [*module.split("."), ""][1]
        for name in imports(tree):
            top, below = [*name.split("."), ""][:2]
            assert top == "mutationlab" or top in sys.stdlib_module_names, f"{module}: {name}"
            if top == "mutationlab" and layer not in ("", "__main__") and below != "__version__":
                assert LAYERS.index(below) >= LAYERS.index(layer), f"{module}: {name}"


def test_reviewing_cannot_reach_the_key():
    reached = [name for name in TREES if re.match(r"mutationlab\.(runner|reviewers)", name)]
    for module in reached:
        for name in modules_named_by(module):
            assert not name.startswith(KNOW_THE_ANSWERS), f"{module} reaches {name}"
            if name not in reached:
                reached.append(name)
    assert "mutationlab.store.journal" in reached


def test_the_runner_knows_no_kind_of_reviewer():
    kinds = {f"mutationlab.reviewers.{kind}" for kind in ("bundled", "command", "model", "python")}
    assert kinds <= TREES.keys()
    for module in (name for name in TREES if name.startswith("mutationlab.runner")):
        assert kinds.isdisjoint(modules_named_by(module)), module


def test_a_class_name_means_one_thing():
    classes = (node for tree in TREES.values() for node in tree.body)
    names = Counter(node.name for node in classes if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []


def test_the_public_names_all_load():
    promised = {
        "Batch",
        "Finding",
        "MutationLabError",
        "Reviewer",
        "mutant",
        "plant",
        "review",
        "score",
    }
    assert set(mutationlab.__all__) == promised
    assert all(callable(getattr(mutationlab, name)) for name in promised)


def test_the_architecture_page_names_every_file():
    page = (REPO / "docs" / "architecture.md").read_text("utf-8").splitlines()
    for path in (path for path in FILES if not path.name.startswith("__")):
        folder = path.parent.relative_to(REPO / "mutationlab").as_posix()
        rows = [row for row in page if folder == "." or row.startswith(f"| `{folder}/`")]
        assert any(f"`{path.stem}`" in row for row in rows), path
