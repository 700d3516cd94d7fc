"""A comment or a string that looks like code makes no site."""

import ast
import re

import pytest

from mutationlab.bugs.examples import load_examples
from mutationlab.bugs.packs import BUNDLED_PACKS, load_packs
from mutationlab.bugs.sites import sites_in

CLASSES = load_packs(BUNDLED_PACKS)
EXAMPLES = {f"{c.name}: {each.why}": each.source for c in CLASSES for each in load_examples(c)}
SNIPPETS = (
    *("X[0]", "X.append(1)", "X.add(X)", "X[X:]", "y = 1 / X", "max(X)", "X += 1", "yield X"),
    *("len(X) > X", "X is None", "X = X.split()", "f(X=X, X=X)", "return sorted(X)", "await X("),
    *("X == 'ab'", "X and (X or X)", "1 if X is None else 2", "json.dump(X, ensure_ascii=False)"),
    *("raise ValueError('X must not be empty: at least 1')", "X[:X+1]", "first = X", "break"),
)


def decoys(code):
    """Groups of lines: the example's own, and each snippet about each of its names."""
    nodes = list(ast.walk(ast.parse(code)))
    names = sorted({ast.unparse(node) for node in nodes if isinstance(node, ast.Name)})
    yield [line.strip() for line in code.split("\n") if is_code_line(line)]
    for snippet in SNIPPETS:
        yield [snippet.replace("X", name) for name in names]


def is_code_line(line):
    return re.search(r"[=(\[]|^\s*(return|raise|continue|break)\b", line) and '"""' not in line


def placed(code, lines, how):
    """The code with the decoys around each statement, and the old number of each new line."""
    old, before, after = code.split("\n"), {}, {}
    for node in ast.walk(ast.parse(code)):
        if not isinstance(node, ast.stmt) or getattr(node, "decorator_list", None):
            continue
        margin = old[node.lineno - 1][: node.col_offset]
        if margin.strip() or old[node.lineno - 1].lstrip().startswith("elif"):
            continue
        added = [f"{margin}{line!r}" if how == "strings" else f"{margin}# {line}" for line in lines]
        before[node.lineno] = added
        if not hasattr(node, "body"):
            after[node.end_lineno] = added
    quoted = {
        line
        for node in ast.walk(ast.parse(code))
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for line in range(node.lineno, node.end_lineno)
    }
    rows = []
    for number, line in enumerate(old, 1):
        if how == "line ends":
            is_free = line.strip() and number not in quoted and not line.endswith("\\")
            rows.append((number, f"{line}  # {'; '.join(lines)}" if is_free else line))
        else:
            rows += [(0, each) for each in before.get(number, ())]
            rows.append((number, line))
            rows += [(0, each) for each in after.get(number, ())]
    return "\n".join(line for _, line in rows), [number for number, _ in rows]


def places(text, numbers):
    """Each site's class and first old line. A deletion may take a decoy along."""
    return {
        (site.defect, min(filter(None, (numbers[n - 1] for n in site.edit.removed)), default=0))
        for site in sites_in("a.py", text.encode(), CLASSES)
    }


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_text_that_looks_like_code_makes_no_site(code):
    plain = places(code, range(1, code.count("\n") + 2))
    for lines in decoys(code):
        for how in ("comments", "strings", "line ends"):
            text, numbers = placed(code, lines, how)
            assert places(text, numbers) <= plain, text
