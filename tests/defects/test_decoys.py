"""A comment or a string that looks like code makes no site."""

import ast
import re

import pytest

from mutationlab.bugs.examples import load_examples
from mutationlab.bugs.packs import BUNDLED_PACKS, load_packs
from mutationlab.bugs.sites import sites_in

CLASSES = load_packs(BUNDLED_PACKS)
EXAMPLES = {f"{c.name}: {e.why}": e.source for c in CLASSES for e in load_examples(c)}
# A group is placed at once. Decoys that contradict each other are kept apart, since one could
# refuse the site that the other makes.
SNIPPETS = (
    ("X[0]", "X.append(1)", "X[X:]", "y = 1 / X", "max(X)", "yield X", "first = X", "break"),
    ("X.add(X)", "X += 1", "len(X) > X", "f(X=X, X=X)", "return sorted(X)", "await X("),
    ("X is None", "X = X.split()", "X == 'ab'", "X and (X or X)", "1 if X is None else 2"),
    ("json.dump(X, ensure_ascii=False)", "X[:X+1]"),
    ("raise ValueError('X must not be empty: at least 1')",),
)


def is_code_line(line):
    return re.search(r"[=(\[]|^\s*(return|raise|continue|break)\b", line) and '"""' not in line


def decoyed(code, nodes, decoys):
    """The code with decoys as comments, strings and line ends: (old number or 0, line) pairs."""
    lines, before, after, quoted = code.split("\n"), {}, {}, set()
    for node in nodes:
        if isinstance(node, ast.Constant | ast.JoinedStr):
            quoted.update(range(node.lineno, node.end_lineno))
        if not isinstance(node, ast.stmt) or getattr(node, "decorator_list", None):
            continue
        margin = lines[node.lineno - 1][: node.col_offset]
        if margin.strip() or lines[node.lineno - 1].lstrip().startswith("elif"):
            continue
        before[node.lineno] = margin
        if not hasattr(node, "body"):
            after[node.end_lineno] = margin
    # One string holds all the decoys, since a statement for each takes long to parse.
    string = repr("\n".join(decoys))
    for added in ([f"# {decoy}" for decoy in decoys], [string]):
        rows = []
        for number, line in enumerate(lines, 1):
            rows += [(0, before[number] + each) for each in added if number in before]
            rows.append((number, line))
            rows += [(0, after[number] + each) for each in added if number in after]
        yield rows
    rows = []
    for number, line in enumerate(lines, 1):
        is_free = line.strip() and number not in quoted and not line.endswith("\\")
        rows.append((number, f"{line}  # {'; '.join(decoys)}" if is_free else line))
    yield rows


def text_of(rows):
    return "\n".join(line for _, line in rows)


def places(rows):
    """Each site's class and first old line. A deletion may take a decoy along."""
    return {
        (site.defect, min(filter(None, (rows[n - 1][0] for n in site.edit.removed)), default=0))
        for site in sites_in("a.py", text_of(rows).encode(), CLASSES)
    }


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_text_that_looks_like_code_makes_no_site(code):
    nodes = list(ast.walk(ast.parse(code)))
    names = sorted({node.id for node in nodes if isinstance(node, ast.Name)})
    plain = places(list(enumerate(code.split("\n"), 1)))
    own_lines = [line.strip() for line in code.split("\n") if is_code_line(line)]
    groups = [[each.replace("X", name) for each in group for name in names] for group in SNIPPETS]
    for decoys in (own_lines, *groups):
        for rows in decoyed(code, nodes, decoys):
            assert places(rows) <= plain, text_of(rows)
