"""What stays on the user's machine, and what their git settings may not change."""

import json
import logging
import re
import shlex
import tempfile
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from support.cli import cli, write
from support.outside import LOWER, checkout, listed, patch, plant, plant_folder
from support.projects import MODULE, commit, git, planted, plants, project, scored, script, tree
from support.server import serving
from support.tools import tool

import mutationlab
from mutationlab.reviewers import human

MARK = "hush-hush"
KEY = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "MIIEow" * 11 + f"\n{MARK}\n"
CREDENTIALS = (
    *("id_rsa", ".npmrc", ".pypirc", ".netrc", "server.pem", ".aws/credentials"),
    *(".git-credentials", "terraform.tfstate", "terraform.tfstate.backup", "conf/secrets.yaml"),
)
ORDINARY = {
    "pkg/credentials.py": 'START = "-----BEGIN RSA PRIVATE KEY-----"\nEND = "-----END"\n',
    "pkg/secrets/store.py": "x = 1\n",
    "docs/credentials.md": "How to log in\n",
    "locales/auth.json": "{}\n",
    "id_rsa.pub": "public\n",
}


@pytest.fixture(params=["command line", "API"])
def plant_in(request, caplog, monkeypatch):
    """Plants `root` into root/../run, and returns the notes, or raises the error."""

    def plant_in(root, source=".", **options):
        monkeypatch.chdir(root)
        if request.param == "API":
            with caplog.at_level(logging.INFO):
                mutationlab.plant(source, "../run", **options)
            return caplog.text
        words = [f"--{k}" if v is True else f"--{k}={v}" for k, v in options.items()]
        return cli("plant", source, "--out", "../run", *words).stderr

    return plant_in


def holding(folder, mark=MARK):
    return [path for path, data in tree(folder).items() if mark.encode() in data]


def private_project(root):
    private = dict.fromkeys([*CREDENTIALS, "pkg/private/notes.txt"], MARK)
    private["pkg/private/price.py"] = f"# {MARK}\n" + MODULE.format(n=8)
    private["pkg/signing.py"] = f'KEY = """{KEY}"""\n' + MODULE.format(n=9)
    private["account.txt"] = json.dumps({"private_key": KEY})
    commit(project(root), private | ORDINARY | {".gitignore": "*.sqlite3\n"})
    return write(root, {"untracked.txt": MARK, "db.sqlite3": MARK})


def test_a_context_and_its_export_hold_nothing_private(tmp_path, plant_in):
    said = plant_in(private_project(tmp_path / "p"), exclude="pkg/private", context=True)
    assert said.count("withheld") == 1 and "withheld 15 files" in said
    (context,) = (path for path in (tmp_path / "run/context").iterdir() if path.is_dir())
    assert set(tree(context)) == {*ORDINARY, *(f"pkg/mod{n}.py" for n in range(4))}
    cli("export", tmp_path / "run", "--out", tmp_path / "people", "--prompts")
    assert not holding(tmp_path / "run") and not holding(tmp_path / "people")


def test_a_folder_of_repositories_shows_what_each_tracks(tmp_path, plant_in):
    private_project(tmp_path / "p/one")
    plant_in(write(tmp_path / "p", {"README": "loose"}), exclude="private", context=True)
    assert holding(tmp_path / "run", "loose") and not holding(tmp_path / "run")


def test_an_authors_copy_holds_nothing_private(tmp_path):
    tool("bwrap")
    root = private_project(tmp_path / "p")
    write(root, {"pkg/_version.py": "", ".git/info/exclude": "_version.py"})
    lister = "import pathlib, sys\n"
    lister += f"files = [p for p in pathlib.Path().rglob('*') if p.is_file()]\nmark = b'{MARK}'\n"
    lister += "sys.exit(f'saw {sum(mark in p.read_bytes() for p in files)} private, '\n"
    lister += '         f\'{sum(p.name in ("_version.py", "auth.json") for p in files)} needed\')'
    words = ("--author", script(tmp_path / "tools", lister), "--out", tmp_path / "plants")
    said = cli("author", "pkg", "--exclude", "private", *words, cwd=root, status=3).stderr
    assert "saw 0 private, 2 needed" in said and "withheld 15 files" in said


def leaky_history(root):
    commit(root, {"app/first.py": "x = 1\n", "private/old.txt": MARK * 9}, "Start")
    (root / "private/old.txt").rename(root / "moved.txt")
    gone = {"credentials.json": MARK, "deploy/id_rsa": MARK, "deploy/host": KEY, "prod.cfg": MARK}
    right = MODULE.format(n=0)
    added = {"app/mod.py": right.replace("* 2 +", "* 2 -"), "private/price.py": f"P = '{MARK}'\n"}
    added["app/rates.txt"] = f"{MARK} rates\n"
    commit(root, gone | added | {"app/credentials.py": "ordinary = 1\n"}, "Add prices")
    git(root, "rm", "-q", *gone)
    git(root, "mv", "app/rates.txt", "private")
    commit(root, {".gitignore": "prod.cfg\n"}, "Tidy")
    commit(root, {"app/mod.py": right}, "Fix wrong sign in double")
    return root


@pytest.mark.parametrize("source", ["replay", "commits"])
def test_a_commit_is_shown_without_what_was_private_in_it(tmp_path, plant_in, source):
    options = {"replay": "HEAD", "plants": 0} if source == "replay" else {"commits": "HEAD"}
    said = plant_in(leaky_history(tmp_path / "p"), "app", exclude="private", mode="pr", **options)
    with serving() as server:
        mutationlab.review(tmp_path / "run", "openai:m", base_url=server.url)
    mutationlab.score(tmp_path / "run")
    sent = json.dumps([request.body for request in server.requests])
    assert "ordinary = 1" in sent and MARK not in sent and not holding(tmp_path / "run")
    assert "withheld 7 files" in said


def test_an_old_context_is_held_to_the_same_rule(tmp_path, plant_in):
    root = leaky_history(tmp_path / "p")
    plant_in(root, "app", fixes="HEAD", replay="HEAD", plants=0, exclude="private", context=True)
    assert {path.rpartition("/")[2] for path in holding(tmp_path / "run")} == {"moved.txt"}


@pytest.mark.parametrize("typed", ["private ", "{root}/pkg/private", "./pkg//private/", "pkg\\pr*"])
def test_a_plain_slip_in_exclude_works(tmp_path, plant_in, typed):
    root = write(project(tmp_path / "p"), {"pkg/private/a.py": f"# {MARK}\n" + MODULE.format(n=8)})
    plant_in(root, exclude=typed.format(root=root), context=True)
    assert not holding(tmp_path / "run")


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        *((each, "on its own") for each in ("private, b", "private b", "'private'", "!private")),
        *((each, "did you mean") for each in ("Private", "privat", "/other/checkout/pkg/private")),
        ("private/a.py", "did you mean pkg/private/a.py?"),
    ],
)
def test_another_slip_is_an_error(tmp_path, typed, advice):
    root = write(project(tmp_path / "p"), {"pkg/private/a.py": ""})
    assert advice in cli("sites", ".", "--exclude", typed, cwd=root, status=2).stderr
    with pytest.raises(mutationlab.MutationLabError, match="matches nothing"):
        mutationlab.plant(root, tmp_path / "run", root=root, exclude=typed)
    cli("sites", ".", "--exclude", "migrations", "--exclude", "*.js", cwd=root)


def test_vendored_python_is_planted_only_when_named(tmp_path, plant_in):
    copies = {"pkg/_vendor/a.py": MODULE.format(n=8), "third_party/b.py": MODULE.format(n=9)}
    root = write(project(tmp_path / "p", 1), copies)
    plant_in(root)
    assert {each["path"] for each in plants(tmp_path / "run")} == {"pkg/mod0.py"}
    assert "third_party/b.py" in cli("sites", "third_party", "--json", cwd=root).stdout


def test_a_forges_token_does_not_go_to_a_models_address(tmp_path, monkeypatch):
    run = planted(tmp_path, 1, mode="pr")
    monkeypatch.setenv("GITHUB_TOKEN", "made-up-token")
    with serving() as server, pytest.raises(mutationlab.MutationLabError, match="would go there"):
        mutationlab.review(run, ["openai:m", "github:o/r"], base_url=server.url, bot="b")
    assert not server.requests


def test_secrets_of_the_environment_are_blanked_and_cost_no_finding(tmp_path, monkeypatch):
    names = ("AZURE_OPENAI_KEY", "OPENROUTER_KEY", "DB_PASSWORD", "SECRET_KEY_BASE", "npm_token")
    for number, name in enumerate(names):
        monkeypatch.setenv(name, f'{MARK}"/é{number}')
    monkeypatch.setenv("DATABASE_URL", f"postgres://me:{MARK}@db/shop")
    monkeypatch.setenv("PGPASSWORD", "postgres")
    root = write(tmp_path / "p", {"postgres/postgres.py": MODULE.format(n=0)})
    run = mutationlab.plant(root, tmp_path / "run", root=root, classes="broad-except")

    def failing(batch):
        raise ValueError(f'{MARK}"/é1')

    echo = f"import json, os, sys\nsys.exit(json.dumps([os.getenv(n) for n in {names!r}])"
    echo += " + str(os.getenv('DATABASE_URL')))"
    cli("review", run, "--reviewer", script(tmp_path, echo), status=3)
    mutationlab.review(run, failing)
    finder = "if 'except Exception' in open('postgres/postgres.py').read():\n"
    finder += "    print('postgres/postgres.py:7: too broad')\nelse:\n    print('[]')"
    assert scored(run, script(tmp_path, finder, "finder.py")).hits == 1
    assert holding(run, "[redacted]") and not holding(run)


def test_no_setting_or_attribute_of_gits_changes_a_run(tmp_path, monkeypatch):
    root = leaky_history(tmp_path / "p")
    (root / "app/mod.py").rename(root / "app/renamed.py")
    commit(root, {"app/renamed.py": MODULE.format(n=0) + "# End\n"}, "Rename")
    commit(root, {"app/renamed.py": MODULE.format(n=0).replace(":limit", ":limit + 1")}, "Fix top")
    options = {"root": root, "replay": "HEAD", "commits": "HEAD", "seed": "s"}
    plain = mutationlab.plant(root, tmp_path / "plain", **options)
    outer = tmp_path / "outer"
    commit(outer, {".gitattributes": "* -diff\n", "git/attributes": "* -diff\n", "tmp/x": ""})
    write(root, {".gitattributes": "*.py -diff\n", ".git/info/attributes": "* binary\n"})
    for folder in (root, outer):
        git(folder, "config", "diff.renameLimit", "1")
        git(folder, "config", "diff.orderFile", "missing")
    monkeypatch.setattr(tempfile, "tempdir", str(outer / "tmp"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(outer))
    assert plants(mutationlab.plant(root, tmp_path / "set", **options)) == plants(plain)
    assert any(each.get("introduced") for each in plants(plain))


def test_an_export_is_whole_or_absent(tmp_path, monkeypatch):
    run, out, write_batch = planted(tmp_path, 2), tmp_path / "to/people", human._write_batch

    def interrupted(*words):
        write_batch(*words)
        raise KeyboardInterrupt

    monkeypatch.setattr(human, "_write_batch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        human.export(run, out, False)
    assert not list(out.parent.iterdir())
    both = Barrier(2, timeout=30)
    monkeypatch.setattr(human, "_write_batch", lambda *words: (both.wait(), write_batch(*words)))
    with ThreadPoolExecutor(2) as threads:
        ends = [threads.submit(human.export, run, out, prompts) for prompts in (False, True)]
    (loser,) = (end for end in ends if end.exception())
    assert isinstance(loser.exception(), mutationlab.MutationLabError)
    assert any(name.endswith(".prompt.txt") for name in tree(out)) == (loser is ends[0])
    assert list(out.parent.iterdir()) == [out]


def test_an_export_in_the_project_is_no_source(tmp_path):
    run = planted(tmp_path, 1)
    cli("export", run, "--out", tmp_path / "project/people")
    assert "people" not in cli("sites", ".", "--json", cwd=tmp_path / "project").stdout


def test_a_printed_command_can_be_pasted(tmp_path):
    root, name = project(tmp_path, 1), "my run; $(echo hi)"
    said = cli("plant", "pkg", "--out", name, cwd=root).stdout.partition("Next: ")[2]
    assert shlex.split(said) == ["mutationlab", "review", name, "--reviewer", "rules"]
    said = cli("export", name, "--out", "a b", cwd=root).stdout.partition("Then: ")[2]
    assert shlex.split(said) == ["mutationlab", "review", name, "--reviewer", "answers:a b"]


def test_no_plant_is_passed_over_in_silence(tmp_path):
    diff = patch(*LOWER)
    files = {"x.patch.txt": diff, "colour.diff": "".join(f"\x1b[1m{r}\n" for r in diff.split("\n"))}
    for folder, name in (("a", "plant.toml.txt"), ("b", "Plant.toml")):
        files |= {f"{folder}/bug.patch": diff, f"{folder}/{name}": 'story = "x"'}
    files["told.patch"] = re.sub(r"lower\(\).*", r"\g<0>  # introduced off_by_one_bug", diff)
    write(checkout(tmp_path) / "plants", files)
    found, skipped = listed(tmp_path)
    assert set(found) == {"x.patch.txt"}
    assert "colour" in skipped["colour.diff"] and "gives it away" in skipped["told.patch"]
    assert (skipped["a"], skipped["b"]) == (
        "rename plant.toml.txt to plant.toml",
        "rename Plant.toml to plant.toml",
    )


def test_one_plant_that_breaks_an_import_takes_no_other_with_it(tmp_path):
    tool("bwrap")
    texts = {"a": "X = 1\n", "b": "import a\nX = 1\n", "c": "import missing\nX = 1\n"}
    for name, text in texts.items():
        write(tmp_path, {f"src/{name}.py": text})
        new = "X = 1 / 0" if name == "a" else "X = 2"
        plant_folder(tmp_path, name, patch("X = 1", new, text, [f"src/{name}.py"] * 2))
    assert "skipped plants/a: the clean file imports" in plant(tmp_path, source="src").stderr
    assert {each["path"] for each in plants(tmp_path / "run")} == {"src/b.py", "src/c.py"}
