"""The rules of the package's layout, read from its source."""

import ast
import re
import sys

from support.cli import REPO

import mutationlab

LAYERS = [
    *("cli", "api", "ranking", "pipeline", "graders", "bugs.authoring"),
    *("reports", "judging", "scoring", "reviewing", "reviewers", "replies"),
    *("planting", "bugs", "syntax", "python", "project"),
    *("store", "llm", "options", "edit", "languages", "system", "batch", "errors"),
]
KNOW_THE_ANSWERS = (
    *("mutationlab.store.key", "mutationlab.planting", "mutationlab.bugs"),
    *("mutationlab.judging", "mutationlab.store.judgments"),
    *("mutationlab.scoring", "mutationlab.api", "mutationlab.pipeline"),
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


def depth(name):
    return next(
        n for n, layer in enumerate(LAYERS) if f"{name}.".startswith(f"mutationlab.{layer}.")
    )


def test_imports_point_down_and_stay_in_the_standard_library():
    for module, tree in TREES.items():
        for name in imports(tree):
            top = name.partition(".")[0]
            assert top == "mutationlab" or top in sys.stdlib_module_names, f"{module}: {name}"
            is_entry = module in ("mutationlab", "mutationlab.__main__")
            if top == "mutationlab" and not is_entry and name != "mutationlab.__version__":
                assert depth(name) >= depth(module), f"{module}: {name}"


def test_reviewing_cannot_reach_the_key():
    reached = [name for name in TREES if re.match(r"mutationlab\.(reviewing|reviewers)", name)]
    for module in reached:
        for name in modules_named_by(module):
            assert not name.startswith(KNOW_THE_ANSWERS), f"{module} reaches {name}"
            if name not in reached:
                reached.append(name)
    assert "mutationlab.store.journal" in reached


def test_the_scheduler_knows_no_kind_of_reviewer():
    kinds = {
        f"mutationlab.reviewers.{kind}" for kind in ("builtin", "command", "model", "function")
    }
    assert kinds <= TREES.keys()
    for module in (name for name in TREES if name.startswith("mutationlab.reviewing")):
        assert kinds.isdisjoint(modules_named_by(module)), module


def test_the_public_names_all_load():
    promised = {
        "Batch",
        "Finding",
        "MutationLabError",
        "Reviewer",
        "author",
        "compare",
        "mutant",
        "plant",
        "rank",
        "review",
        "score",
    }
    assert set(mutationlab.__all__) == promised
    assert all(callable(getattr(mutationlab, name)) for name in promised)
