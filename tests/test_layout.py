import ast
import subprocess
import sys

from support.cli import REPO, environment

import mutationlab

LAYERS = [
    *("cli", "api", "graders", "reports", "analysis", "scoring", "runner", "reviewers"),
    *("planting", "origins", "syntax", "proving", "python", "project"),
    *("store", "llm", "options", "system", "edit", "batch", "errors"),
]
NOT_FOR_REVIEWING = ("mutationlab.planting", "mutationlab.scoring", "mutationlab.store.key")


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down_and_stay_in_the_standard_library():
    for path in [*(REPO / "mutationlab").rglob("*.py"), *REPO.glob("defects/*/*/plant.py")]:
        layer = path.relative_to(REPO).parts[1].removesuffix(".py")
        for name in imports(path):
            top, below = [*name.split("."), ""][:2]
            assert top == "mutationlab" or top in sys.stdlib_module_names, f"{path}: {name}"
            if top == "mutationlab" and layer in LAYERS and below != "__version__":
                assert LAYERS.index(below) >= LAYERS.index(layer), f"{path}: {name}"


def test_reviewing_loads_nothing_that_knows_the_key():
    modules = [
        ".".join(path.relative_to(REPO).with_suffix("").parts).removesuffix(".__init__")
        for folder in ("runner", "reviewers")
        for path in (REPO / "mutationlab" / folder).rglob("*.py")
    ]
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code], env=environment(), text=True
    ).split()
    assert "mutationlab.runner.review" in loaded
    assert [name for name in loaded if name.startswith(NOT_FOR_REVIEWING)] == []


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
