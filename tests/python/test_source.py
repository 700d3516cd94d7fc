"""Source files as they really are: planted with their bytes kept, or skipped with a reason."""

import ast
import codecs
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutationlab.bugs.examples import load_examples, site_of
from mutationlab.bugs.packs import load_packs
from mutationlab.bugs.sites import sites_in
from mutationlab.project.files import MAX_BYTES, SkipFile
from mutationlab.python.source import compile_warnings, parse

CORE = load_packs(["core"])
EXAMPLES = [(defect, each) for defect in CORE for each in load_examples(defect) if each.after]
SITE = b"def f(x):\n    return x.lower() == 'ab'\n"
ELIFS = b"if a:\n    pass\n" + b"elif a:\n    pass\n" * 600


def around(text):
    return b"def f(x):\n    return ('" + text + b"', x.lower() == 'ab', '" + text + b"')\n"


PLANTED = {
    "crlf": (SITE.replace(b"\n", b"\r\n"), 2),
    "mixed endings": (b"a = 1\r\nb = 2\n" + SITE[:-1] + b"\r\nc = 3\n", 4),
    "bom on the planted line": (codecs.BOM_UTF8 + b"y = x.lower() == 'ab'\n", 1),
    "bom above": (codecs.BOM_UTF8 + SITE, 2),
    "tabs": (SITE.replace(b"    ", b"\t"), 2),
    "no final newline": (SITE[:-1], 2),
    "latin-1": (b"# coding: latin-1\n" + around(b"\xe9\x85"), 3),
    "cp1252": (b"# coding: cp1252\n" + around(b"\x80"), 3),
    "shift_jis": (b"# coding: shift_jis\n" + around(b"\x95\x5c"), 3),
    "cp932 that does not round-trip": (b"# coding: cp932\n" + around(b"\x87\x90"), 3),
    "accents and emoji": (around("\xe9\U0001f600".encode()), 2),
    "other line separators": ("\f\n# \u2028 \x85 \f\n".encode() + SITE, 4),
    "after a backslash": (b"y = x.lower() \\\n    == 'ab'\n", 2),
    "after a comment": (b"y = (x.lower()  # a != b\n    != 'ab')\n", 2),
    "600 terms": (b"y = (x.lower() == 'ab')" + b" + 1" * 600 + b"\n", 1),
    "600 elifs": (ELIFS + b"elif x.lower() == 'ab':\n    pass\n", 1203),
    "invalid escape": (b"p = '\\d'\n" + SITE, 3),
    "in a decorator": (b"a = 1\n@skip(\n    x.lower() == 'ab')\ndef f(): pass\n", 3),
    "in a case guard": (b"match x:\n    case 1 if x.lower() == 'ab':\n        pass\n", 2),
}


@pytest.mark.parametrize(("data", "line"), PLANTED.values(), ids=PLANTED)
def test_only_the_operator_changes(data, line):
    with warnings.catch_warnings(record=True, action="always") as caught:
        (site,) = sites_in("a.py", data, CORE)
    expected = data.replace(b"== 'ab'", b"is 'ab'").replace(b"!= 'ab'", b"is not 'ab'")
    assert (site.line, site.plant(data), caught) == (line, expected, [])
    assert not set(site.edit.before + site.edit.after) & set("\r\n\ufeff")


SKIPPED = {
    "lone CR": (SITE.replace(b"\n", b"\r"), "lone CR"),
    "Python 2": (b"a = 1\nprint 'a'\n", "does not parse at line 2"),
    "newer syntax": (b"a = b ?? c\n", "does not parse at line 1"),
    "NUL": (SITE + b"\0", "NUL"),
    "UTF-16": (SITE.decode().encode("utf-16"), "UTF-16"),
    "undecodable": (SITE + b"# \xff\n", "cannot be decoded as utf-8"),
    "undecodable first line": (b"# \xff\n" + SITE, "not UTF-8"),
    "unknown cookie": (b"# coding: klingon\n" + SITE, "no usable encoding"),
    "cookie of no text encoding": (b"# coding: hex\n" + SITE, "cannot be decoded as hex"),
    "encoded line ends": (b"# coding: utf-7\na = 1+AAo-b = 2\n", "hides line ends"),
    "20,000 terms": (b"y = 1" + b" + 1" * 20_000 + b"\n", "nested too deeply"),
    "too large": (b"#" * (MAX_BYTES + 1), "larger than 2 MB"),
}


@pytest.mark.parametrize(("data", "reason"), SKIPPED.values(), ids=SKIPPED)
def test_a_bad_file_gives_its_reason(data, reason):
    with pytest.raises(SkipFile, match=reason):
        parse("a.py", data)


def test_code_can_parse_and_not_compile():
    data = SITE + b"return 1\n"
    assert sites_in("a.py", data, CORE)
    with pytest.raises(SkipFile, match="does not compile at line 3"):
        compile_warnings(data)


def test_warnings_are_counted_every_time():
    warned = SITE.replace(b"==", b"is")
    assert [compile_warnings(data) for data in (SITE, warned, warned)] == [0, 1, 1]


def test_the_index_agrees_with_the_standard_walk():
    with open(ast.__file__, "rb") as file:
        source = parse("ast.py", file.read())
    signs = (ast.expr_context, ast.operator, ast.boolop, ast.unaryop, ast.cmpop)
    parents = {
        child: node
        for node in ast.walk(source.tree)
        for child in ast.iter_child_nodes(node)
        if not isinstance(child, signs)
    }
    assert {node: source.parent(node) for node in parents} == parents
    assert set(source.walk(source.tree)) == {source.tree, *parents}
    calls = {
        node for node in source.nodes(ast.Call) if "isinstance(" in source.text(node.func) + "("
    }
    assert calls
    assert calls <= set(source.nodes(ast.Call, near="isinstance("))


@given(
    st.sampled_from(EXAMPLES),
    st.sampled_from(["utf-8", "utf-8-sig", "latin-1", "cp1252", "shift_jis", "euc-kr"]),
    st.text(st.characters(exclude_characters="\0\r\n", exclude_categories=["Cs"]), max_size=8),
    st.lists(st.sampled_from([b"\n", b"\r\n"]), min_size=1, max_size=3),
    st.booleans(),
)
def test_a_plant_compiles_and_differs_in_its_line_alone(pair, encoding, noise, endings, ends_open):
    defect, example = pair
    cookie = encoding.removesuffix("-sig")
    text = f"# coding: {cookie}\n# {noise}\n{example.source}"
    lines = text.encode(encoding, "replace").splitlines()
    data = b"".join(line + endings[at % len(endings)] for at, line in enumerate(lines))
    data = data.rstrip(b"\r\n") if ends_open else data
    expected = site_of(defect, example)

    sites = sites_in("a.py", data, [defect])

    assert (expected.line + 2, expected.edit.after) in [
        (site.line, site.edit.after) for site in sites
    ]
    for site in sites:
        planted = site.plant(data)
        compile_warnings(planted)
        pairs = zip(data.splitlines(True), planted.splitlines(True), strict=True)
        changed = {line: (old, new) for line, (old, new) in enumerate(pairs, 1) if old != new}
        assert list(changed) == [site.line]
        old, new = (each.decode(encoding) for each in changed[site.line])
        assert new == site.edit.after + old.removeprefix(site.edit.before)
