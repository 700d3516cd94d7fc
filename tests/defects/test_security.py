"""The security pack in whole runs, the name `all`, and the edits that only this pack makes."""

import json
from functools import partial

import pytest
from support.cli import cli, load, write
from support.packs import make_class

import mutationlab
from mutationlab.bugs.examples import load_examples, site_of
from mutationlab.bugs.packs import BUNDLED_PACKS, load_packs
from mutationlab.bugs.sites import ClassFailed, examine, sites_in
from mutationlab.python.refusals import Refusal

SECURITY = load_packs(["security"])
QUERY = '''\
def find_{n}(db, name):
    query = """
        SELECT age
        FROM users_{n}
        WHERE name = ?
    """
    print("searching")
    return db.execute(query, [name])
'''
CORE_SITE = "def is_yes(text):\n    return text.lower() == 'yes'\n"


def app(folder, files):
    queries = {f"m{n}.py": QUERY.format(n=n) for n in range(files)}
    return write(folder, queries | {"yes.py": CORE_SITE})


def names(*packs):
    return [defect.name for defect in load_packs(packs)]


def test_all_is_every_bundled_pack_once():
    assert names("all") == names("core", "all") == names(*BUNDLED_PACKS)
    assert {"broad-except", "falsy-none", "sql-injection"} <= set(names("all"))


@pytest.mark.parametrize("name", ["security", "all"])
def test_a_users_pack_with_a_bundled_name_is_given_as_a_path(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    make_class(tmp_path / name, "    return []")
    assert "sql-injection" in names(name)
    assert names(f"./{name}") == ["trial"]


def test_sites_says_how_large_a_run_could_be(tmp_path):
    write(app(tmp_path, 24), {"mutationlab.toml": 'pack = ["all"]\n', "plain.py": "X = 1\n"})
    listed = json.loads(cli("sites", ".", "--json", cwd=tmp_path).stdout)
    assert (listed["files_with_sites"], listed["smallest_gap"]) == (25, 0.25)
    said = cli("sites", ".", cwd=tmp_path).stdout
    assert "25 sites in 26 files searched.\n25 files hold a site." in said
    assert "a gap of 0.25" in said


def test_too_few_files_show_no_gap(tmp_path):
    write(tmp_path, {"a.py": CORE_SITE * 30})
    assert json.loads(cli("sites", ".", "--json", cwd=tmp_path).stdout)["smallest_gap"] is None
    assert "1 file holds a site, and it takes 6" in cli("sites", ".", cwd=tmp_path).stdout


def test_a_shortage_of_sites_points_to_the_other_packs(tmp_path):
    said = cli("plant", ".", "--out", "../run", "--seed", "a", cwd=app(tmp_path / "p", 3)).stderr
    assert "only 1 site to plant" in said
    assert "try --pack all or more code" in said


@pytest.mark.parametrize("mode", ["files", "pr"])
def test_a_combined_edit_is_found_where_it_changed_and_not_between(tmp_path, mode):
    def review(word, batch):
        for path, text in batch.files.items():
            if 'f"""' in text:
                line = text[: text.index(word)].count("\n") + 1
                yield mutationlab.Finding(path, line, "SQL injection")

    root, run = app(tmp_path / "p", 3), tmp_path / "run"
    mutationlab.plant(
        root, run, root=root, pack="all", classes="sql-injection", seed="a", mode=mode
    )
    rates = {"WHERE": 1, "execute": 1, "searching": 0}
    for word in rates:
        mutationlab.review(run, partial(review, word), name=word.lower())
    mutationlab.score(run)
    scored = load(run / "metrics.json")["reviewers"]
    assert {word: scored[word.lower()]["net_catch_rate"] for word in rates} == rates


@pytest.mark.parametrize("defect", SECURITY, ids=lambda defect: defect.name)
def test_windows_line_ends_and_accents_give_the_same_plants(defect):
    def dressed(data):
        return "# é\n".encode().replace(b"\n", b"\r\n") + data.replace(b"\n", b"\r\n").rstrip()

    for example in (each for each in load_examples(defect) if each.after is not None):
        clean = example.source.encode()
        found = sites_in("a.py", dressed(clean), [defect])
        wanted = dressed(site_of(defect, example).plant(clean))
        assert wanted in [site.plant(dressed(clean)) for site in found]


def test_a_lost_timeout_is_found_on_the_first_line_of_its_call():
    code = b"import requests\nrequests.get(\n    url, timeout=5,\n)\n"
    (site,) = sites_in("a.py", code, SECURITY)
    assert site.edit.lines == site.edit.twin_lines == (2, 3)


def test_a_plant_leaves_no_bracket_that_a_formatter_would_join():
    def planted(call):
        code = f"import requests\n{call}\n".encode()
        return [site.edit.after for site in sites_in("a.py", code, SECURITY)]

    short, long, rest = "u" * 60, "u" * 76, ", timeout=SECONDS_TO_WAIT\n)"
    assert planted(f"requests.get(\n    {short}{rest}") == [f"requests.get({short})"]
    assert planted(f"requests.get(\n    {long}{rest}") == [f"    {long}"]
    assert planted(f"with requests.get(\n    {short}{rest}:\n    pass") == []


def test_each_part_of_a_combined_edit_is_held_to_the_rules(tmp_path):
    body = """
    first, second = source.nodes(ast.Name)
    yield source.combine(source.replace(first, "1"), source.replace(second, {new!r}))"""
    code = b"def f(b):\n    return b, b\n"
    for new, reasons in (("'{b}'", [Refusal.UNUSED_PARAMETER]), ("f'{b}'", [])):
        classes = make_class(tmp_path / str(len(new)), body.format(new=new))
        assert [each.reason for each in examine("a.py", code, classes)[1]] == reasons


def test_edits_that_overlap_cannot_be_combined(tmp_path):
    body = "    yield source.combine(*[source.replace(source.tree.body[0], 'b')] * 2)"
    with pytest.raises(ClassFailed, match="overlap"):
        examine("a.py", b"a\n", make_class(tmp_path, body))


def test_a_deletion_may_cross_only_a_limit_that_the_file_rules_out():
    call = (
        "def archive(request, identifiers):\n"
        "    Note.objects.filter(owner=request.user, id__in=identifiers).update(\n"
        "        is_archived=True, modified=timezone.now()\n"
        "    )\n"
    )
    narrow = f"def other():\n    return function(\n        {'a' * 70}\n    )\n"
    assert sites_in("a.py", call.encode(), SECURITY) == []
    assert len(sites_in("a.py", (call + narrow).encode(), SECURITY)) == 1
