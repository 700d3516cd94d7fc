"""The rules that the engine holds every class to, and scanning a tree."""

import hashlib
import pickle

import pytest
from support.cli import write
from support.packs import make_class

from mutationlab.bugs.packs import bundled, load_packs
from mutationlab.bugs.sites import SourceFile, scan, sites_in
from mutationlab.python.queries import scopes
from mutationlab.python.source import parse
from mutationlab.system.words import Progress

CORE = load_packs(["core"])
SITE = "def f(x):\n    return x.lower() == 'ab'\n"


@pytest.fixture
def planted(tmp_path):
    """The lines planted by a class that puts `new` for each `old`, with no care of its own."""

    def run(code, old, new):
        body = f"""
    at = -1
    while (at := source.code.find({old!r}, at + 1)) >= 0:
        for node in source.tree.body:
            start, end = source.span(node)
            if start <= at < end:
                yield source.splice(node, at, at + {len(old)}, {new!r})"""
        return [
            site.edit.after for site in sites_in("a.py", code.encode(), make_class(tmp_path, body))
        ]

    return run


@pytest.mark.parametrize(
    "code",
    [
        "y = (1,  # 77\n     2)",
        "y = 'a 77 b'",
        'y = """\n77\n"""',
        "y = f'{77} a'",
        "y: Size[77] = 1",
        "def f(a: Size[77]) -> Size[77]: pass",
        "if TYPE_CHECKING:\n    y = 77",
        "if typing.TYPE_CHECKING:\n    def f():\n        return 77",
        "y = 77  # NOQA: E501",
        "y = 77  # pylint: disable=invalid-name",
    ],
)
def test_closed_places_are_left_alone(planted, code):
    assert planted(f"{code}\nz = 77\n", "77", "78") == ["z = 78"]


def test_open_places_next_to_closed_ones(planted):
    code = "if TYPE_CHECKING:\n    pass\nelse:\n    y: int = 77\ndef f(a='#', b: int = 77): pass\n"
    assert planted(code, "77", "78") == ["    y: int = 78", "def f(a='#', b: int = 78): pass"]


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("y = [\n    1,\n    2,\n]", "2,", ""),
        ("y = [\n    1,  # one\n]", "1,", ""),
        ("y = 1", "1", "1"),
        ("y = [1, 2,\n     3]", "2,", ""),
    ],
)
def test_an_edit_changes_something_and_leaves_it_tidy(planted, code, old, new):
    assert planted(code, old, new) == []


def test_a_wide_edit_is_recorded_at_the_line_that_changes(planted):
    assert planted("y = [1,\n     2]", "[1,\n     2]", "[1,\n     3]") == ["     3]"]


@pytest.mark.parametrize(
    ("code", "allowed"),
    [
        ("import os\ny = [os]", False),
        ("import os.path\ny = [os]\nz = os.sep", True),
        ("import os\ny = [os]\nz = f'{os}'", True),
        ("import os\ny = [os]\nz: os.PathLike", True),
        ("import os\ny = [os]\ndef f(os): return os", False),
        ("import os\ny = [os]\nz = y.os  # os", False),
        ("def f():\n    os = 1\n    return [os]\ndef g(os): return os", False),
        ("def f(os):\n    return [os]", False),
        ("def f(os):\n    y = [os]\n    return lambda: os", True),
        ("os = 1\ny = [os]", True),
    ],
)
def test_no_name_is_left_unused(planted, code, allowed):
    assert bool(planted(code, "[os]", "[]")) == allowed


def test_names_in_an_f_string_are_lost_with_its_prefix(planted):
    assert planted("def g(a):\n    return f'{a}'", "f'", "'") == []
    assert planted("def g(a):\n    return a, f'{a}'", "f'", "'") == ["    return a, '{a}'"]


def test_each_handler_keeps_a_use_of_its_error(planted):
    code = "def f():\n try: g()\n except A as e: h([e]){}\n except B as e: h(e)"
    assert planted(code.format(""), "[e]", "[]") == []
    assert planted(code.format(", e"), "[e]", "[]") == [" except A as e: h([]), e"]


def test_an_empty_name_is_mentioned_nowhere():
    source = parse("a.py", b"y = 1\n")
    assert list(scopes.search(source, source.tree, "")) == []


@pytest.mark.parametrize(
    ("code", "old", "new", "at_limit"),
    [
        ('y = g(\n    f"{{y}}"\n    " {}"\n)', 'f"', '"', 78),
        ('y = g(\n    "{} "\n    f"{{y}}",\n    1,\n)', 'f"', '"', 77),
        ('y = (\n    "{}" * 77\n)', "77", "7", 78),
    ],
)
def test_a_split_string_does_not_come_to_fit_on_one_line(planted, code, old, new, at_limit):
    assert planted(code.format("a" * at_limit), old, new) == []
    assert planted(code.format("a" * (at_limit + 5)), old, new)


def test_a_line_does_not_grow_past_a_usual_limit(planted):
    assert planted(f"{'y' * 83} = 77", "77", "777") == []
    assert planted(f"{'y' * 82} = 77", "77", "777")


def test_a_split_call_does_not_come_to_fit_on_one_line(planted):
    call = "y = f(\n    {}, 777{}\n)"
    assert planted(call.format("a" * 77, ""), "777", "7") == []
    assert planted(call.format("a" * 77, ","), "777", "7")
    assert planted(call.format("a" * 80, ""), "777", "7")


def test_one_site_for_a_class_and_line_and_none_twice(tmp_path):
    body = "    for n in source.nodes(ast.Constant): yield source.replace(n, '0', ('up', 'down'))"
    make_class(tmp_path, body, "second")
    sites = sites_in("a.py", b"y = 1, 2, 3\n", make_class(tmp_path, body, "first"))
    assert [(site.defect, site.edit.after) for site in sites] == [
        ("first", "y = 0, 2, 3"),
        ("second", "y = 1, 0, 3"),
    ]
    assert pickle.loads(pickle.dumps(sites[0])).direction == ("up", "down")


def test_a_scan_accounts_for_every_file(tmp_path):
    files = {"-a b/#%\xe9.py": SITE, "b.py": "", "bad.py": "print 1", "long.py": SITE * 2}
    write(tmp_path, {**files, "huge.py": "#" * 2_000_001})

    found = scan(tmp_path, [*reversed(files), "huge.py", "gone.py"], CORE, max_file_lines=3)

    assert found.files == [
        SourceFile("-a b/#%\xe9.py", hashlib.sha256(SITE.encode()).hexdigest(), 2),
        SourceFile("b.py", hashlib.sha256(b"").hexdigest(), 0),
    ]
    assert [(site.path, site.line) for site in found.sites] == [("-a b/#%\xe9.py", 2)]
    causes = {"bad.py": "parse", "gone.py": "be read", "huge.py": "2 MB", "long.py": "3 lines"}
    assert [path for path, _ in found.skipped] == list(causes)
    assert all(causes[path] in reason for path, reason in found.skipped)


def test_processes_find_the_same_sites(tmp_path):
    files = {f"m{number}.py": SITE if number % 9 else "print 1" for number in range(70)}
    write(tmp_path, files)
    alone = scan(tmp_path, list(files), CORE, jobs=1)
    assert (len(alone.sites), len(alone.skipped)) == (62, 8)
    assert scan(tmp_path, list(files), CORE, jobs=2) == alone


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("    yield {}['key']", "trial/plant.py:3 failed: KeyError: 'key'"),
        ("    yield 'x'", "must yield edits, not str"),
        ("    raise SystemExit(0)", "SystemExit"),
        ("    yield source.splice(source.tree.body[0], 0, 999, '')", "not within the node"),
        ("    yield source.splice(source.tree, 0, 1, '')", ":3 failed: ast.Module has no place"),
        ("    yield source.replace(None, 'x')", "NoneType has no place in the text"),
        ("    yield source.replace(source.tree.body[0], 5)", "must be a str, not int"),
        ("    yield source.delete(source.nodes(ast.Compare)[0])", "is part of ast.Return"),
        ("    yield source.delet(source.tree)", "source has no delet; did you mean delete?"),
        ("    yield from source.walk('x')", "walk() cannot work with these arguments"),
    ],
)
def test_a_failing_class_is_reported(tmp_path, body, reason):
    notes = []
    progress = type("Notes", (Progress,), {"note": staticmethod(notes.append)})()
    classes = make_class(tmp_path / "pack", body)

    found = scan(write(tmp_path, {"a.py": SITE}), ["a.py"], classes, progress=progress)

    assert found.files == []
    assert reason in found.skipped[0][1]
    assert "AttributeError" not in found.skipped[0][1]
    assert notes == [f"skipped a.py: {found.skipped[0][1]}"]


def test_the_sample_has_ten_sites_over_all_nine_classes():
    app = bundled("sample") / "app"
    names = [site.defect for site in scan(app, [p.name for p in app.glob("*.py")], CORE).sites]
    assert (len(names), len(set(names)), names.count("boolean-precedence")) == (10, 9, 1)


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("y = (x) + x", "(x) + x", "x + x"),
        ("y = f(a, b)", "a, b", "a, b,"),
        ("y = 16", "16", "0x10"),
        ("y = 'a'", "'a'", '"a"'),
        ("y = 'ab'", "'ab'", "'a' 'b'"),
        ("y = [1, 2]", "1, 2", "1,\n     2"),
        ("if (a):\n    b()", "(a)", "a"),
    ],
)
def test_an_edit_that_keeps_the_tree_is_refused(planted, code, old, new):
    assert planted(code, old, new) == []


def test_parentheses_that_matter_may_go(planted):
    assert planted("y = (a + b) * c", "(a + b)", "a + b") == ["y = a + b * c"]


@pytest.mark.parametrize(
    "code",
    [
        "y = 77  # pragma: no mutate",
        "y = 77  # pragma: no cover, no mutate",
        "y = f(  # pragma: no mutate\n    77,\n)",
        "y = f(\n    77,\n)  #Pragma:no mutate",
        "def f():  # pragma: no mutate block\n    return 77",
        "# pragma: no mutate start\nx = 77\ny = 77\n# pragma: no mutate end",
    ],
)
def test_a_pragma_closes_its_lines(planted, code):
    assert planted(f"{code}\nz = 77\n", "77", "78") == ["z = 78"]


def test_a_pragma_holds_only_as_a_comment_and_only_for_its_own_statement(planted):
    code = "if a:  # pragma: no mutate\n    y = 77, '# pragma: no mutate'\n"
    assert len(planted(code, "77", "78")) == 1
