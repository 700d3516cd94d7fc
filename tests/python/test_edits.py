"""Edits that delete, add or replace several lines: their bytes, and their accepted lines."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import cli, write
from support.packs import DELETE, make_class

from mutationlab.bugs.sites import examine
from mutationlab.python.refusals import Refusal

DELETIONS = {
    "statement": ("a = 1\n\n# why\ncheck()  # now\nb = 2\n", "check()", "a = 1\n\nb = 2\n"),
    "between blank lines": ("a = 1\n\ncheck()\n\nb = 2\n", "check()", "a = 1\n\nb = 2\n"),
    "first of a block": ("if a:\n    check()\n\n    b()\n", "check()", "if a:\n    b()\n"),
    "last of a block": ("if a:\n    b()\n\n    c()\n\n\nd()\n", "c()", "if a:\n    b()\n\n\nd()\n"),
    "compound": ("a()\nif b:\n    c()\nd()\n", "if b:\n    c()", "a()\nd()\n"),
    "annotated": ("a()\nb: int = f'{c}'\n", "b: int = f'{c}'", "a()\n"),
    "elif": ("if a:\n    b()\nelif c:\n    d()\n", "elif c:\n    d()", "if a:\n    b()\n"),
    "before a semicolon": ("a(); b()\n", "a()", "b()\n"),
    "after a semicolon": ("a(); b()  # c\n", "b()", "a()  # c\n"),
    "below a shebang": ("#!/bin/python\na()\nb()\n", "a()", "#!/bin/python\nb()\n"),
    "below a string": ("a = '''\n# b'''\nc()\nd()\n", "c()", "a = '''\n# b'''\nd()\n"),
    "decorator": ("@a\n@b  # c\ndef f(): ...\n", "b", "@a\ndef f(): ...\n"),
    "long decorator": (
        "@a(\n    1,\n)\n# c\nclass F: ...\n",
        "a(\n    1,\n)",
        "# c\nclass F: ...\n",
    ),
    "first argument": ("f(a, b)\n", "a", "f(b)\n"),
    "middle argument": ("f(a, (b), c)\n", "b", "f(a, c)\n"),
    "last argument": ("f(a, k=b)  # c\n", "k=b", "f(a)  # c\n"),
    "only argument": ("f(\n    a,  # c\n)\n", "a", "f()\n"),
    "own line": ("f(\n    a,\n    # why\n    k=b,  # c, d\n)\n", "k=b", "f(\n    a,\n)\n"),
    "with the bracket": ("f(a,\n  b)\n", "b", "f(a)\n"),
    "after the bracket": ("f(a,\n  b)\n", "a", "f(b)\n"),
    "starred": ("f(k=1, *a)\n", "*a", "f(k=1)\n"),
    "base class": ("class V(Login, View): ...\n", "Login", "class V(View): ...\n"),
    "only base class": (
        "class V(Login):  # (a)\n    x = 1\n",
        "Login",
        "class V:  # (a)\n    x = 1\n",
    ),
    "list item": ("x = [a, 'b)']\n", "a", "x = ['b)']\n"),
}
REPLACE = """
    for node in source.tree.body:
        if source.text(node) == {old!r}:
            yield source.replace(node, {new!r})"""
EDITS = [(clean, DELETE.format(text=text), planted) for clean, text, planted in DELETIONS.values()]
EDITS += [
    (f"{head}b()\n{tail}", REPLACE.format(old="b()", new=new), f"{head}{new}\n{tail}")
    for new in ("b()\nx()", "x()\nb()", "x('\xe9')\ny()")
    for head in ("", "a()\n")
    for tail in ("", "c()\n")
]


def only_site(tmp_path, data, body, more=""):
    (site,), _ = examine("a.py", data, make_class(tmp_path, body, more=more))
    return site


@pytest.mark.parametrize(("clean", "text", "planted"), DELETIONS.values(), ids=DELETIONS)
def test_delete(tmp_path, clean, text, planted):
    site = only_site(tmp_path, clean.encode(), DELETE.format(text=text))
    assert site.plant(clean.encode()).decode() == planted


@pytest.mark.parametrize(
    ("clean", "text", "lines", "twin_lines"),
    [
        ("a()\n\n# x\n\nb()\n# y\n\nc()\n", "b()", (1, 7), (5,)),
        ("b()\nc()\n", "b()", (1,), (1,)),
        ("a()\n\n\n@b\n@c\ndef f(): ...\n", "b", (1, 4, 5), (4, 6)),
        ("f(\n    a,\n    b,\n    c,\n    d,\n)\n", "c", (1, 3, 4), (1, 4)),
        ("if f(\n    a,\n    b,\n    c,\n):\n    d()\n", "c", (1, 3, 4), (1, 4)),
        ("f(\n    a,\n    b, c,\n)\n", "c", (3,), (3,)),
        ("if a:\n    b()\n    c()\n    d()\n    e()\n", "d()", (3, 4), (4,)),
    ],
)
def test_the_accepted_lines_of_a_deletion(tmp_path, clean, text, lines, twin_lines):
    edit = only_site(tmp_path, clean.encode(), DELETE.format(text=text)).edit
    assert (edit.lines, edit.twin_lines) == (lines, twin_lines)


@pytest.mark.parametrize(
    ("old", "new", "lines", "twin_lines"),
    [
        ("b()", "b()\n# why\n\nx()", (5,), (2, 3)),
        ("b()", "x()\ny()", (2, 3), (2,)),
        ("f(1,\n  2,\n  3)", "f(0,\n  2,\n  0)", (2, 4), (2, 4)),
        ("with a:\n    # c\n    b()", "b()", (2,), (2, 4)),
    ],
)
def test_the_accepted_lines_of_other_edits(tmp_path, old, new, lines, twin_lines):
    clean = f"a()\n{old}\nz()\n".encode()
    site = only_site(tmp_path, clean, REPLACE.format(old=old, new=new))
    assert (site.edit.lines, site.edit.twin_lines) == (lines, twin_lines)
    assert site.plant(clean).decode() == f"a()\n{new}\nz()\n"


@settings(max_examples=300)
@given(
    case=st.sampled_from(EDITS),
    ending=st.sampled_from(["\n", "\r\n"]),
    final=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
)
def test_an_edit_keeps_the_files_ways(tmp_path_factory, case, ending, final, encoding):
    def saved(text):
        text = f"# coding: {encoding.removesuffix('-sig')}\n{text}"
        return (text if final else text[:-1]).replace("\n", ending).encode(encoding)

    clean, body, planted = case
    site = only_site(tmp_path_factory.mktemp("pack"), saved(clean), body)
    assert site.plant(saved(clean)) == saved(planted)
    old, new = (saved(text).decode(encoding).split(ending) for text in (clean, planted))
    kept = [number for number in range(1, len(old) + 1) if number not in site.edit.removed]
    assert [old[n - 1] for n in kept] == [new[n - 1] for n in site.edit.in_planted(kept)]
    assert site.edit.in_twin(site.edit.in_planted(kept)) == kept
    for side, accepted in ((new, site.edit.lines), (old, site.edit.twin_lines)):
        assert accepted
        assert all(side[number - 1].strip()[:1] not in ("", "#") for number in accepted)


OWNED = "def view(request, key):\n    return find(key, owner=request.user)\n"
LONG_BLOCK = "if a:\n" + "".join(f"    b({n})\n" for n in range(10)).rstrip()


@pytest.mark.parametrize(
    ("clean", "text", "reason"),
    [
        ("if a:\n    b()\n", "b()", Refusal.EMPTY_BLOCK),
        ("import b\na()\nb.c()\n", "b.c()", Refusal.UNUSED_IMPORT),
        ("def f():\n    a = 1\n    g(a)\n", "g(a)", Refusal.UNUSED_LOCAL),
        (OWNED, "owner=request.user", Refusal.UNUSED_PARAMETER),
        ("def f():\n    a = g()\n    return a\n", "a = g()", Refusal.UNDEFINED_NAME),
        ("import b\nb.c()\n", "import b", Refusal.UNDEFINED_NAME),
        ("a()\nb()  # noqa\n", "b()", Refusal.SILENCED),
        ("if TYPE_CHECKING:\n    a()\n    b()\n", "b()", Refusal.CLOSED),
        (f"z()\n{LONG_BLOCK}\n", LONG_BLOCK, Refusal.TOO_WIDE),
    ],
)
def test_a_refusal_names_its_rule(tmp_path, clean, text, reason):
    sites, refused = examine("a.py", clean.encode(), make_class(tmp_path, DELETE.format(text=text)))
    assert (sites, [each.reason for each in refused]) == ([], [reason])


def test_ten_accepted_lines_are_allowed(tmp_path):
    block = LONG_BLOCK.rpartition("\n")[0]
    site = only_site(tmp_path, f"z()\n{block}\n".encode(), DELETE.format(text=block))
    assert len(site.edit.twin_lines) == 10


def test_a_statement_may_take_its_own_names_along(tmp_path):
    loop = "for a in b:\n        g(a)"
    clean = f"def f(b):\n    {loop}\n    return b\n".encode()
    assert only_site(tmp_path, clean, DELETE.format(text=loop)).edit.lines == (1, 2)


def test_a_class_may_leave_a_parameter_unused_and_nothing_else(tmp_path):
    allowed = "may_leave_parameter_unused = true"
    body = DELETE.format(text="owner=request.user")
    assert only_site(tmp_path, OWNED.encode(), body, allowed).edit.after == "    return find(key)"
    imported = b"import request\nfind(1, owner=request.user)\n"
    assert examine("a.py", imported, make_class(tmp_path, body, more=allowed))[0] == []


def test_the_commands_say_why_an_edit_was_refused(tmp_path):
    make_class(tmp_path / "mine", DELETE.format(text="owner=request.user"))
    example = (
        f"format = 1\n[[plant]]\nwhy = 'x'\nsource = '''{OWNED}'''\nafter = 'return find(key)'"
    )
    write(tmp_path, {"a.py": OWNED, "mine/trial/examples.toml": example})
    words = ("sites", "a.py", "--pack", "mine")
    assert "--why" in cli(*words, cwd=tmp_path).stdout
    assert (
        "refused a.py:2: trial: it leaves a parameter" in cli(*words, "--why", cwd=tmp_path).stdout
    )
    assert json.loads(cli(*words, "--why", "--json", cwd=tmp_path).stdout)["refused"] == [
        {"class": "trial", "path": "a.py", "line": 2, "reason": Refusal.UNUSED_PARAMETER}
    ]
    checked = cli("defects", "--check", "--pack", "mine", cwd=tmp_path, status=1).stdout
    assert "may_leave_parameter_unused" in checked


def test_an_example_of_a_deletion(tmp_path):
    make_class(tmp_path / "mine", DELETE.format(text="items.sort()"))
    example = """format = 1
        [[plant]]
        why = "the order is lost"
        source = "def first(items):\\n    items.sort()\\n    return items[0]"
        before = "items.sort()"
        after = ""
        probe = "first([2, 1])"
        gives = "1"
    """
    write(tmp_path, {"mine/trial/examples.toml": example})
    assert "planted: 2" in cli("defects", "--check", "--pack", "mine", cwd=tmp_path).stdout
    assert (
        "\n-     items.sort()\n" in cli("defects", "trial", "--pack", "mine", cwd=tmp_path).stdout
    )
