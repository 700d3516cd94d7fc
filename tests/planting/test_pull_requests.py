import json
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import cli, load, write
from support.projects import (
    FINDER,
    MODULE,
    commit,
    figures,
    git,
    grep,
    planted,
    plants,
    project,
    scored,
    script,
    tree,
)
from support.server import serving

import mutationlab
from mutationlab import Finding

ONE_LINE = "def same(a, b): return len(a) == len(b)"


def assert_diffs_apply(run, scratch):
    for batch in load(run / "manifest.json")["batches"]:
        folder = write(scratch / batch, tree(run / "changes" / batch / "base"))
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "apply", run / "changes" / batch / "change.diff")
        assert tree(folder) == tree(run / "batches" / batch)


def added_lines(diff):
    found, path, number = {}, None, 0
    for row in diff.split("\n"):
        if row.startswith("+++ "):
            path = row[6:].rstrip("\t")
        elif match := re.match(r"@@ \S+ \+(\d+)", row):
            number = int(match[1])
        elif row[:1] in "+ " and row:
            if row[0] == "+":
                found.setdefault(path, []).append(number)
            number += 1
    return found


def diff_of(run, batch):
    return (run / "changes" / batch / "change.diff").read_bytes().decode(errors="replace")


@settings(max_examples=12)
@given(
    ending=st.sampled_from(["\n", "\r\n"]),
    final=st.booleans(),
    name=st.sampled_from(["gr\xf6\xdfe.py", "my mod.py", "a/b.py"]),
    head=st.sampled_from([b"", b"\xef\xbb\xbf", b"# coding: latin-1\n# \xe9\x0c\n"]),
    size=st.integers(1, 80),
)
def test_the_diff_applies_and_both_sides_add_the_same_lines(
    tmp_path_factory, ending, final, name, head, size
):
    folder = tmp_path_factory.mktemp("pr")
    texts = {name: MODULE.format(n=1).rstrip(), "one.py": ONE_LINE}
    files = {n: head + (t + "\n" * final).replace("\n", ending).encode() for n, t in texts.items()}
    root = write(folder / "p", files)
    run = mutationlab.plant(root, folder / "run", root=root, mode="pr", change_size=size, seed=size)
    assert {plant["path"] for plant in plants(run)} == set(files)
    assert_diffs_apply(run, folder / "scratch")
    for plant in plants(run):
        ours, theirs = (added_lines(diff_of(run, plant[side])) for side in ("batch", "twin"))
        assert ours == theirs
        assert plant["line"] in ours[plant["path"]]
        assert plant["before"] not in diff_of(run, plant["batch"])
    for base in run.glob("changes/*/base/**/*.py"):
        compile(base.read_bytes(), "base", "exec")


def test_change_size_is_the_dial(tmp_path):
    methods = "".join(f"\n    def m{n}(self):\n        return {n}\n" for n in range(200))
    root = write(
        tmp_path / "p",
        {
            f"m{n}.py": f"{MODULE.format(n=n)}\n\nclass C{n}:{methods.replace('m', f'm{n}_')}"
            for n in range(3)
        },
    )
    for size in (40, 300):
        run = mutationlab.plant(root, tmp_path / str(size), root=root, mode="pr", change_size=size)
        for plant in plants(run):
            added = added_lines(diff_of(run, plant["batch"]))
            assert len(added) == 3
            assert 0.8 * size <= sum(map(len, added.values())) <= size

    def all_added_but(batch):
        lines = {path: text.split("\n") for path, text in batch.files.items()}
        added = ((p, n) for p, numbers in added_lines(batch.diff).items() for n in numbers)
        return [
            Finding(p, n) for p, n in added if not re.search(r"KeyError|limit\]", lines[p][n - 1])
        ]

    assert scored(run, all_added_but).net_catch_rate == 0


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("pr"), files=3, mode="pr", change_size=20)


def test_guessing_from_the_diff_scores_zero(run):
    def every_added_line(batch):
        return [Finding(p, n) for p, numbers in added_lines(batch.diff).items() for n in numbers]

    def middles(batch):
        return [
            Finding(p, numbers[len(numbers) // 2]) for p, numbers in added_lines(batch.diff).items()
        ]

    for guesser in (every_added_line, middles):
        found = scored(run, guesser)
        assert (found.net_catch_rate, found.errors) == (0, 0)
        assert found.false_alarms > 0


def test_only_added_lines_hold_false_alarms(run):
    found = scored(run, grep('"""Module'))
    assert (found.false_alarms, found.spurious, found.outside_change) == (0, 0, 3)


INSPECTOR = """\
import json, os, subprocess, sys
def git(*words):
    return subprocess.check_output(["git", *words]).decode("latin-1")
seen = {
    "objects": git("cat-file", "--batch-all-objects", "--batch"),
    "refs": git("for-each-ref", "--format=%(refname)").split(),
    "log": git("log", "--format=%an %ae %at %s").splitlines(),
    "extras": git("reflog") + git("remote") + "".join(set(os.listdir(".git")) & {"hooks", "logs"}),
    "status": git("status", "--porcelain"),
    "diff": git("diff", sys.argv[2].split("=")[1]),
    "patch": open(sys.argv[3], newline="").read(),
}
with open(os.environ["SEEN"], "a") as log:
    print(json.dumps(seen), file=log)
"""


@pytest.mark.parametrize("flags", [[], ["--uncommitted"]])
def test_a_command_gets_a_fresh_repository(run, tmp_path, flags):
    settings = "[diff]\nnoprefix = true\n[color]\nui = always\n[core]\nautocrlf = true\n"
    env = {
        "GIT_CONFIG_GLOBAL": str(write(tmp_path, {"config": settings}) / "config"),
        "SEEN": str(tmp_path / "seen"),
    }
    reviewer = f"spy={script(tmp_path, INSPECTOR)} x --base={{base}} {{diff}}"
    cli("review", run, "--reviewer", reviewer, "--fresh", *flags, env=env)
    lines = (tmp_path / "seen").read_text().splitlines()
    order = [batch for batches in load(run / "about.json")["rounds"] for batch in batches]
    seen = dict(zip(order, map(json.loads, lines), strict=True))
    for plant in plants(run):
        ours, twin = seen[plant["batch"]], seen[plant["twin"]]
        assert ours["refs"] == ["refs/heads/change", "refs/heads/main"]
        assert (ours["log"], ours["extras"]) == (twin["log"], "")
        assert (len(ours["log"]), bool(ours["status"])) == ((1, True) if flags else (2, False))
        assert ours["patch"] == diff_of(run, plant["batch"])
        assert plant["line"] in added_lines(ours["diff"])[plant["path"]]
        assert added_lines(ours["diff"]) == added_lines(twin["diff"])
        if plant["class"] == "off-by-one-slice":  # Its line is in no other file.
            assert plant["before"] not in ours["objects"]
            assert flags or plant["before"] in twin["objects"]


def test_a_model_gets_the_diff_with_new_side_numbers(run):
    with serving() as server:
        mutationlab.review(run, "openai:m", base_url=server.url)
    prompts = "".join(request.body["messages"][1]["content"] for request in server.requests)
    assert all(f"{p['line']:>4} | +{p['after']}\n" in prompts for p in plants(run))


def test_context(tmp_path):
    root = project(tmp_path / "p")
    hidden = {
        **dict.fromkeys(
            [".env", ".env.local", "secret.txt", "pkg/__pycache__/a.pyc", "mutationlab.toml"], ""
        ),
        "pkg/mod0.py.bak": MODULE.format(n=0) + "".join(f"# {n}\n" for n in range(30)),
        "vendor/other.txt": MODULE.format(n=1).replace("\n", "\r\n"),
    }
    pyproject = "[tool.mutationlab]\nexclude = [\n 'x',\n]\n"
    pyproject += "[tool.mutationlab.reviewers]\na = 'rules'\n[tool.ruff]\n"
    commit(
        root,
        {
            **hidden,
            ".gitignore": "secret.txt\n",
            "pyproject.toml": pyproject,
            ".flake8": "",
            "tests/test_a.py": "x = 1\n",
        },
    )
    cli("plant", "pkg", "--out", "earlier", "--key", "earlier.json", cwd=root)
    cli(
        "plant",
        "pkg",
        "--out",
        "run",
        "--key",
        "key.json",
        "--context",
        "--controls",
        "0",
        cwd=root,
    )
    (stored,) = (path for path in (root / "run/context").iterdir() if path.is_dir())
    assert set(tree(stored)) == {
        "pyproject.toml",
        ".flake8",
        "tests/test_a.py",
        *(f"pkg/mod{n}.py" for n in range(4)),
    }
    assert (stored / "pyproject.toml").read_bytes() == b"[tool.ruff]\n"
    finder = FINDER.replace(
        'b"except Exception" in line', 'b"except Exception" in line or b"x = 1" in line'
    )
    said = cli("review", "run", "--reviewer", f"it={script(tmp_path, finder)}", cwd=root).stderr
    assert "linter configuration" not in said
    cli("score", "run", "--key", "key.json", cwd=root)
    found = figures(root / "run", "it")
    assert (found["hits"], found["on_context"], found["noise_per_kloc"]) == (4, 1, 0)
    shown = []
    mutationlab.review(root / "run", lambda batch: shown.append(batch) or [], name="py")
    assert all(
        b.context.keys().isdisjoint(b.files) and b.context["tests/test_a.py"] == "x = 1\n"
        for b in shown
    )


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    root = tmp_path_factory.mktemp("history") / "repo"
    text = [MODULE.format(n=n) for n in range(5)]
    ids = {
        "root": commit(
            root,
            {
                "a.py": text[0],
                "gone.txt": "bye\n",
                "old.py": "".join(f"X{n} = {n}\n" for n in range(99)),
            },
        )
    }
    (root / "gone.txt").unlink()
    (root / "old.py").rename(root / "new name.py")
    renamed = (root / "new name.py").read_text() + text[1]
    ids["mixed"] = commit(
        root, {"new name.py": renamed, "logo.png": b"\x89\0", "NEWS": "hi", "empty.py": ""}
    )
    git(root, "checkout", "-qb", "side")
    ids["side"] = commit(root, {"b.py": text[2]})
    git(root, "checkout", "-q", "main")
    ids["reformat"] = commit(root, {"a.py": text[0].replace("    ", "\t")})
    git(root, "merge", "-q", "--no-ff", "side", "-m", "Merge")
    ids["last"] = commit(root, {"c.py": text[3]})
    write(root, {"c.py": "uncommitted = 1\n"})
    return root, ids


def test_plants_inside_the_projects_own_commits(history, tmp_path):
    root, ids = history
    before, run = tree(root), tmp_path / "run"
    cli(
        "run",
        ".",
        "--mode",
        "pr",
        "--commits",
        "HEAD",
        "--context",
        "--out",
        run,
        "--reviewer",
        f"it={script(tmp_path, FINDER)}",
        cwd=root,
    )
    assert tree(root) == before
    assert {p["commit"] for p in plants(run)} == {
        ids[name] for name in ("root", "mixed", "side", "last")
    }
    assert figures(run, "it")["by_class"]["broad-except"] == {
        "planted": 4,
        "hits": 4,
        "net_catch_rate": 1,
    }
    assert_diffs_apply(run, tmp_path / "scratch")
    mixed = next(plant for plant in plants(run) if plant["commit"] == ids["mixed"])
    assert set(tree(run / "batches" / mixed["twin"])) == {"new name.py", "NEWS", "empty.py"}
    assert set(tree(run / "changes" / mixed["twin"] / "base")) == {"old.py", "gone.txt"}
    assert sum(path.is_dir() for path in (run / "context").iterdir()) == 4


def test_a_shallow_clones_oldest_commit_is_no_change(history, tmp_path):
    git(tmp_path, "clone", "-q", "--depth", "2", history[0].as_uri(), "shallow")
    cli(
        "plant",
        ".",
        "--mode",
        "pr",
        "--commits",
        "HEAD",
        "--out",
        "../run",
        cwd=tmp_path / "shallow",
    )
    assert {plant["path"] for plant in plants(tmp_path / "run")} == {"c.py"}


@pytest.mark.parametrize("revisions", ["nope", "HEAD..HEAD", "--output=x"])
def test_a_bad_range_gets_one_line(history, tmp_path, revisions):
    done = cli(
        "plant",
        ".",
        "--mode",
        "pr",
        f"--commits={revisions}",
        "--out",
        tmp_path / "run",
        cwd=history[0],
        status=2,
    )
    assert len(done.stderr.splitlines()) == 1


def test_without_git_only_what_needs_it_stops(tmp_path):
    root, env = project(tmp_path / "p"), {"PATH": str(tmp_path)}
    cli("run", "pkg", "--mode", "pr", "--out", "run", "--reviewer", "rules", cwd=root, env=env)
    for words in (
        ["review", "run", "--reviewer", script(tmp_path, FINDER)],
        ["plant", "pkg", "--fixes", "HEAD", "--out", "x"],
    ):
        (line,) = cli(*words, cwd=root, env=env, status=2).stderr.splitlines()
        assert "git: no such program" in line


def test_context_without_a_repository_hides_ignored_files_and_the_seed(tmp_path):
    files = {
        ".gitignore": "secrets.json\nlocal/\n",
        **dict.fromkeys(["secrets.json", "local/a.txt", ".env_prod", "AGENTS.md"], "x"),
        "bench.toml": "seed = 'hush'\n",
        "pyproject.toml": "[tool]\nmutationlab.seed = 'hush'\nruff.fix = true\n",
    }
    root = write(project(tmp_path / "p", 1), files)
    if sys.platform != "win32":
        (root / "CLAUDE.md").symlink_to("AGENTS.md")
        (root / "alias.json").symlink_to("secrets.json")
    cli("plant", "pkg", "--config", "bench.toml", "--context", "--out", "../run", cwd=root)
    (stored,) = (tree(path) for path in (tmp_path / "run/context").iterdir() if path.is_dir())
    assert set(stored) - {"CLAUDE.md"} == {"AGENTS.md", "pyproject.toml", "pkg/mod0.py"}
    assert ("CLAUDE.md" in stored) == (sys.platform != "win32")
    assert stored["pyproject.toml"] == b"[tool]\nruff.fix = true\n"


def test_a_commit_that_adds_a_file_twice_is_no_place_for_a_plant(tmp_path):
    root = tmp_path / "p"
    commit(
        root, {"v1.py": MODULE.format(n=0), "v2.py": MODULE.format(n=0), "b.py": MODULE.format(n=1)}
    )
    run = mutationlab.plant(root, tmp_path / "run", root=root, mode="pr", commits="HEAD")
    assert {plant["path"] for plant in plants(run)} == {"b.py"}


def test_the_planted_function_is_not_the_longest_of_its_change(tmp_path):
    def function(name, lines):
        return f"\n\ndef {name}():\n" + "".join(f"    step({name!r}, {n})\n" for n in range(lines))

    def module(n):
        planted = (
            function(f"top{n}", 20).replace("()", "(rows, limit)") + "    return rows[:limit]\n"
        )
        others = (function(f"f{n}_{k}", 30 if k % 6 == 0 else 1) for k in range(12))
        return f"A{n} = 1\nB{n} = 2\n{planted}" + "X = 0\n".join(["", *others])

    root = write(tmp_path / "p", {f"m{n}.py": module(n) for n in range(8)})
    run = mutationlab.plant(root, tmp_path / "run", root=root, mode="pr")
    assert len(plants(run)) == 8
    for plant in plants(run):
        added = load(run / "key.json")["changes"][plant["batch"]]["added"]
        longest = {path: max(last - first for first, last in runs) for path, runs in added.items()}
        assert longest.pop(plant["path"]) <= min(longest.values())
