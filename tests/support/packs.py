"""Defect classes that a test writes for itself."""

from mutationlab.bugs.packs import load_packs
from support.cli import write

# Deletes the first node whose text is the one given.
DELETE = """
    for node in source.walk(source.tree):
        if hasattr(node, "lineno") and source.text(node) == {text!r}:
            yield source.delete(node)
            break"""
DROP_LOGIN = """
    for function in source.nodes(ast.FunctionDef):
        for decorator in function.decorator_list:
            if source.text(decorator) == "login_required":
                yield source.delete(decorator)"""


def make_class(folder, body, name="trial", more=""):
    """`body` is that of `sites(source)`, and `more` goes into defect.toml."""
    files = {
        f"{name}/defect.toml": f'format = 1\ntitle = "A trial"\nstory = "None."\n{more}',
        f"{name}/plant.py": f"import ast\ndef sites(source):\n{body}\n",
    }
    return load_packs([str(write(folder, files))])
