"""Replay, on small histories whose right cases are known in advance."""

import json

import pytest
from support.cli import cli, load, write
from support.projects import commit, figures, git, grep, plants, scored, script, tree

import mutationlab
from mutationlab.bugs.replay.mine import mine
from mutationlab.project import files
from mutationlab.system.words import QUIET

FIRST = """\
export function first(items) {
  return items[0]
}
"""
PAGES = """
export function page(items, size) {
  const count = Math.floor(items.length / size)
  const last = items.slice(count * size)
  return { count, last }
}

export function title(user) {
  const name = user.name.trim()
  return name.toUpperCase()
}
"""
BUGGY = FIRST + PAGES
FLOOR_LINE, TRIM_LINE = 6, 12
ROUND_UP = ("Math.floor", "Math.ceil")
GUARD = ("  const name =", "  if (!user) return ''\n  const name =")


@pytest.fixture
def repo(tmp_path):
    """Its last commit brings two bugs in."""
    root = tmp_path / "repo"
    commit(root, {"src/list.js": FIRST}, "Start")
    commit(root, {"src/list.js": BUGGY, "src/other.js": "export const one = 1\n"}, "Add pages")
    return root


def change(repo, old, new, message, path="src/list.js", beside=None):
    text = (repo / path).read_text("utf-8")
    assert old in text
    return commit(repo, {path: text.replace(old, new), **(beside or {})}, message)


def listed(repo, revisions="HEAD"):
    return json.loads(cli("sites", ".", "--replay", revisions, "--json", cwd=repo).stdout)


def cases(repo):
    """Each as the subject of the commit that brought it in, its path and its line."""
    return [
        (git(repo, "log", "-1", "--format=%s", site["introduced"]), site["path"], site["line"])
        for site in listed(repo)["sites"]
    ]


def only_reason(repo):
    found = listed(repo)
    assert found["sites"] == []
    return " / ".join(each["reason"] for each in found["dropped"])


def replayed(repo, **settings):
    return mutationlab.plant(repo, repo.parent / "run", root=repo, replay="HEAD", **settings)


def shown(run, batch):
    return {path: data.decode() for path, data in tree(run / "batches" / batch).items()}


def test_the_commit_that_brought_a_bug_in_is_the_pull_request(repo):
    introduced = git(repo, "rev-parse", "HEAD")
    change(repo, "items[0]", "items.at(0)", "Modernise")
    fix = change(repo, *ROUND_UP, "Fix the <b>count</b> of pages")
    before = tree(repo)
    run = replayed(repo)
    assert tree(repo) == before
    (plant,) = plants(run)
    assert (plant["commit"], plant["introduced"], plant["line"]) == (fix, introduced, FLOOR_LINE)
    planted, twin = shown(run, plant["batch"]), shown(run, plant["twin"])
    assert planted == {"src/list.js": BUGGY, "src/other.js": "export const one = 1\n"}
    assert twin == planted | {"src/list.js": BUGGY.replace(*ROUND_UP)}
    assert scored(run, grep("Math.floor")).real_bugs.net_catch_rate == 1
    assert scored(run, grep("Math."), name="both").real_bugs.net_catch_rate == 0
    assert list(figures(run, "it")["by_language"]) == ["JavaScript"]
    for name in ("verdicts.md", "report.html"):
        report = (run / name).read_text("utf-8")
        assert all(text in report for text in (fix[:10], introduced[:10], "of pages", "Math.ceil"))
        assert "<b>count" not in report


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.py", "last = size - 1"),
        ("a.ts", "const last: number = size - 1"),
        ("a.go", "var last = size - 1"),
        ("A.java", "int last = size - 1;"),
        ("A.kt", "val last = size - 1"),
        ("A.cs", "var last = size - 1;"),
        ("a.rs", "let last = size - 1;"),
        ("a.rb", "last = size - 1"),
        ("a.php", "$last = $size - 1;"),
        ("a.c", "int last = size - 1;"),
        ("a.cpp", "auto last = size - 1;"),
    ],
)
def test_every_language(repo, path, line):
    commit(repo, {path: line + "\n"}, "Add it")
    change(repo, "- 1", "- 2", "Fix the last index", path)
    assert cases(repo) == [("Add it", path, 1)]


def test_a_missing_guard_is_accepted_on_both_sides_of_the_gap(repo):
    change(repo, *GUARD, "Fix a crash with no user")
    run = replayed(repo)
    assert plants(run)[0]["lines"] == [TRIM_LINE - 1, TRIM_LINE]

    def knows(batch):
        return [] if "!user" in batch.files["src/list.js"] else grep("user.name")(batch)

    assert scored(run, knows).real_bugs.net_catch_rate == 1
    assert scored(run, grep("user.name"), name="always").real_bugs.net_catch_rate == 0


def test_two_bugs_of_one_commit_are_two_cases_and_no_false_alarm(repo):
    change(repo, *ROUND_UP, "Fix the count of pages")
    change(repo, "name.trim()", "name?.trim()", "Fix a crash with no name")
    run = replayed(repo)
    assert sorted(plant["line"] for plant in plants(run)) == [FLOOR_LINE, TRIM_LINE]
    result = scored(run, grep("Math.floor", "name.trim()"))
    assert (result.real_bugs.net_catch_rate, result.false_alarms, result.spurious) == (1, 0, 0)


def test_nothing_later_reaches_a_reviewer(repo, tmp_path):
    commit(repo, {"src/later.js": "export const hindsight = 1\n"}, "Add more")
    evidence = {"src/list.test.js": "// hindsight\n", "CHANGELOG.md": "hindsight\n"}
    change(repo, *ROUND_UP, "Fix it, in hindsight", beside=evidence)
    spy = """\
import pathlib, subprocess, sys
objects = ["git", "cat-file", "--batch", "--batch-all-objects"]
seen = subprocess.run(objects, capture_output=True, check=True).stdout + sys.stdin.buffer.read()
seen += b"".join(p.read_bytes() for p in pathlib.Path().rglob("*") if p.is_file())
assert b"export function page" in seen and b"hindsight" not in seen
assert (b"Math.floor" in seen) != (b"Math.ceil" in seen)
print('{"findings": []}')
"""
    run = replayed(repo, context=True)
    cli("review", run, "--reviewer", "spy=" + script(tmp_path, spy))


def test_a_renamed_file_is_followed(repo):
    git(repo, "mv", "src/list.js", "src/paging.js")
    commit(repo, {}, "Rename")
    change(repo, *ROUND_UP, "Fix the count", "src/paging.js")
    assert cases(repo) == [("Add pages", "src/list.js", FLOOR_LINE)]


def test_code_that_moved_to_another_file_is_followed(repo):
    commit(repo, {"src/list.js": FIRST, "src/other.js": "export const one = 1\n" + PAGES}, "Move")
    change(repo, *ROUND_UP, "Fix the count", "src/other.js")
    assert cases(repo) == [("Add pages", "src/list.js", FLOOR_LINE)]


def test_a_reformatting_is_seen_through(repo):
    change(repo, "(items.length / size)", "(\n\t\titems.length/size,\n\t);", "Run the formatter")
    change(repo, *ROUND_UP, "Fix the count")
    assert cases(repo) == [("Add pages", "src/list.js", FLOOR_LINE)]


def test_a_commit_that_blame_ignores_is_seen_through(repo):
    sweep = change(repo, "const count", "let count", "Sweep")
    change(repo, *ROUND_UP, "Fix the count")
    assert "only kept, moved or renamed" in only_reason(repo)
    commit(repo, {".git-blame-ignore-revs": f"# A sweep\n{sweep}\n"}, "List it")
    assert cases(repo) == [("Add pages", "src/list.js", FLOOR_LINE)]


def test_a_bug_is_traced_into_the_branch_that_wrote_it(repo):
    git(repo, "switch", "-qc", "topic")
    change(repo, "items[0]", "items[1]", "On a branch")
    git(repo, "switch", "-q", "main")
    change(repo, "toUpperCase", "toLowerCase", "On main")
    git(repo, "merge", "-q", "--no-edit", "topic")
    change(repo, "items[1]", "items.at(0)", "Fix the first item")
    assert cases(repo) == [("On a branch", "src/list.js", 2)]


def test_a_second_fix_of_the_same_line_joins_the_case(repo):
    change(repo, "Math.floor", "Math.round", "Fix the count")
    change(repo, "Math.round", "Math.ceil", "Fix the count again")
    run = replayed(repo)
    twins = {shown(run, plant["twin"])["src/list.js"] for plant in plants(run)}
    assert twins == {BUGGY.replace(*ROUND_UP)}
    assert any(shown(run, plant["batch"])["src/list.js"] == BUGGY for plant in plants(run))


def test_a_fix_that_was_taken_back_makes_no_case(repo):
    change(repo, *ROUND_UP, "Fix the count")
    git(repo, "revert", "--no-edit", "HEAD")
    assert cases(repo) == []


def test_lines_of_several_commits_are_dropped(repo):
    change(repo, "count * size", "count * size + 1", "Skip one")
    text = BUGGY.replace(*ROUND_UP).replace("count * size", "(count - 1) * size")
    commit(repo, {"src/list.js": text}, "Fix the last page")
    assert "several commits" in only_reason(repo)


def test_a_commit_too_large_to_review_is_dropped(repo):
    commit(repo, {f"src/part{n}.js": f"export const part = {n} - 1\n" for n in range(50)}, "Import")
    change(repo, "- 1", "- 2", "Fix a part", "src/part7.js")
    assert "too large to review" in only_reason(repo)


def test_code_that_a_later_change_broke_is_dropped(repo):
    commit(repo, {"src/use.js": "export const top = first(rows)\n"}, "Use it")
    change(repo, "first(items)", "first(items, fallback)", "Take a fallback")
    change(repo, "first(rows)", "first(rows, null)", "Fix the call", "src/use.js")
    assert "right when written" in only_reason(repo)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.js", "const a = 1 // one", "const a = 1 // uno"),
        ("a.js", "const a = f(1,2)", "const a = f( 1, 2 );"),
        ("a.js", "throw new Error('no such user')", "throw new Error('unknown user name')"),
        ("a.js", "let n = 1; f(n)", "let count = 1; f(count)"),
        ("a.ts", "let a: string = f()", "let a: string | undefined = f()"),
        ("a.ts", "type A = { b: 1 }", "type A = { b: 2 }"),
        ("a.go", "var sh = `\n# temporay\n`", "var sh = `\n# temporary\n`"),
        ("a.go", "s = `\nIt is one of a few pgaes\n`", "s = `\nIt is one of a few pages\n`"),
        ("a.go", 'import "os"', 'import "io"'),
        ("a.js", "// Code generated by x. DO NOT EDIT.\nf(1)", "// DO NOT EDIT.\nf(2)"),
        ("vendor/a.js", "f(1)", "f(2)"),
        ("a.test.js", "f(1)", "f(2)"),
        ("webpack.config.js", "f(1)", "f(2)"),
    ],
)
def test_a_change_that_is_no_bug_fix_makes_no_case(repo, path, old, new):
    commit(repo, {path: old + "\n"}, "Add it")
    commit(repo, {path: new + "\n"}, "Fix it")
    assert cases(repo) == []


@pytest.mark.parametrize("origin", ["--replay", "--fixes"])
@pytest.mark.parametrize(
    ("subject", "is_fix"),
    [
        ("Resolve off-by-one in the pager", True),
        ("fix(pager): count the last page", True),
        ("Add fixed-width output", False),
        ("Add fixtures", False),
        ("Switch to fixed precision", False),
        ("feat: fix the width", False),
        ("Fix flake8 warnings", False),
        ("Fix clippy warning", False),
        ("Return the third column too in bug.py", False),
        ("Bug 4711 - Show 50 rows by default", False),
        ("Fix crash on empty comment", True),
        ("Fix race in upgrade path", True),
        ("fix(pager.last): count utf8 names", True),
        ("Fix wrong total for mixed types", True),
    ],
)
def test_both_origins_read_a_subject_alike(tmp_path, origin, subject, is_fix):
    repo = tmp_path / "repo"
    commit(repo, {"a.py": "def last(size):\n    return size - 2\n", "b.py": "x = 1\n"})
    change(repo, "- 2", "- 1", subject, "a.py")
    words = ("plant", ".", origin, "HEAD", "--classes", "real-bug", "--out", tmp_path / "run")
    cli(*words, cwd=repo, status=0 if is_fix else 2)


def test_a_commit_that_only_closes_an_issue_needs_a_regression_test(repo):
    change(repo, *ROUND_UP, "Fixed #7 -- Rounded up")
    assert cases(repo) == []
    change(repo, *GUARD, "Fixed #8 -- No user", beside={"src/list.test.js": "title(null)\n"})
    assert cases(repo) == [("Add pages", "src/list.js", TRIM_LINE - 1)]


def test_a_late_fix_is_left_to_a_judge(repo):
    written = int(git(repo, "log", "-1", "--format=%at"))
    for days, fix in ((180, ROUND_UP), (181, GUARD)):
        change(repo, *fix, "Fix a crash")
        git(repo, "commit", "--amend", "--no-edit", f"--date={written + days * 86400} +0000")
    assert cases(repo) == [("Add pages", "src/list.js", FLOOR_LINE)]
    assert "needs a judge" in listed(repo)["dropped"][0]["reason"]
    offered = mine(files.select([repo], repo, [], [], [], None), "HEAD", None, QUIET, unsure=True)
    assert [case.is_unsure for case in offered.cases] == [True, False]


def test_a_range_limits_the_fixes_and_not_the_commits_that_they_repair(repo):
    change(repo, *ROUND_UP, "Fix the count")
    fix = change(repo, *GUARD, "Fix a crash")
    assert [site["commit"] for site in listed(repo, "HEAD~1..HEAD")["sites"]] == [fix]


def test_a_case_is_struck_by_its_fix(repo):
    fix = change(repo, *ROUND_UP, "Fix the count")
    change(repo, *GUARD, "Fix a crash")
    assert fix[:10] in cli("sites", ".", "--replay", "HEAD", cwd=repo).stdout
    run = replayed(repo)
    write(run, {"rulings.toml": f'[[strike]]\ncommit = "{fix[:10]}"\nreason = "no bug"\n'})
    assert scored(run, grep("Math.floor")).real_bugs.net_catch_rate == 0
    assert mutationlab.score(run).real_bugs == 1
    assert "2 calls to make" in cli("review", run, "--reviewer", "silent", "--dry-run").stdout


def test_a_run_says_what_it_did_not_cover(repo, tmp_path):
    commit(repo, {"tool.py": "def top(rows, n):\n    return rows[:n]\n", "b.py": "x = 1\n"})
    said = cli("run", ".", "--reviewer", "rules", "--out", tmp_path / "run", cwd=repo).stdout
    assert "15 lines of JavaScript" in said
    assert load(tmp_path / "run" / "metrics.json")["not_covered"] == {"JavaScript": 15}


def test_reports_say_that_rules_reads_only_python(repo, tmp_path):
    change(repo, *ROUND_UP, "Fix the count")
    cli("run", ".", "--replay", "HEAD", "--reviewer", "rules", "--out", tmp_path / "run", cwd=repo)
    assert "only Python" in (tmp_path / "run" / "verdicts.md").read_text("utf-8")


def refusal(folder):
    words = ("plant", ".", "--replay", "HEAD", "--out", folder.parent / "run")
    said = cli(*words, cwd=folder, status=2).stderr.splitlines()[-1]
    assert not (folder.parent / "run").exists()
    return said


def test_a_folder_that_is_no_repository(tmp_path):
    assert "repository" in refusal(write(tmp_path / "plain", {"a.js": FIRST}))


def test_a_history_with_no_fix(repo):
    assert "no bug" in refusal(repo)


def test_a_shallow_clone_counts_what_it_cannot_trace(repo, tmp_path):
    change(repo, *ROUND_UP, "Fix the count")
    git(tmp_path, "clone", "-q", "--depth", "2", repo.as_uri(), "shallow")
    assert "shallow" in only_reason(tmp_path / "shallow")


def test_a_partial_clone_is_refused_and_fetches_nothing(repo, tmp_path):
    change(repo, *ROUND_UP, "Fix the count")
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", repo.as_uri(), "partial")
    before = tree(tmp_path / "partial")
    assert "partial clone" in refusal(tmp_path / "partial")
    assert tree(tmp_path / "partial") == before


@pytest.mark.parametrize("name", ["HEAD:a.js", "HEAD^{tree}", "HEAD"])
def test_a_missing_object_is_a_counted_skip(repo, name):
    commit(repo, {"a.js": "last = size - 1\n"}, "Add it")
    blob = git(repo, "rev-parse", name)
    commit(repo, {"b.js": "top = size + 1\n"}, "Add more")
    commit(repo, {"c.js": "next = size * 2\n"}, "Add the rest")
    change(repo, "- 1", "- 2", "Fix the last index", "a.js")
    change(repo, "* 2", "* 3", "Fix the next index", "c.js")
    change(repo, *ROUND_UP, "Fix the count")
    lost = repo / ".git" / "objects" / blob[:2] / blob[2:]
    lost.chmod(0o600)
    lost.unlink()
    assert ["lacks an object" in each["reason"] for each in listed(repo)["dropped"]] == [True]
    assert "c.js" in {plant["path"] for plant in plants(replayed(repo))}
    assert (("Add pages", "src/list.js", FLOOR_LINE) in cases(repo)) == (name != "HEAD")


def test_a_run_in_several_languages_is_scored_by_each(repo):
    for path in ("a.go", "a.py", "a.rb", "a.rs"):
        commit(repo, {path: f"last = {path} - 1\n"}, "Add it")
        change(repo, "- 1", "- 2", "Fix the last index", path)
    run = replayed(repo)
    assert load(run / "manifest.json")["languages"] == ["Go", "Python", "Ruby", "Rust"]
    scored(run, grep("a.go - 1"))
    rates = {name: each["hits"] for name, each in figures(run, "it")["by_language"].items()}
    assert rates == {"Go": 1, "Python": 0, "Ruby": 0, "Rust": 0}


@pytest.mark.parametrize("path", ["src/main/java/com/example/A.java", "Assets/Scripts/A.cs"])
def test_a_package_may_be_named_like_a_folder_of_examples(repo, path):
    for each in (path, "examples/a.js"):
        commit(repo, {each: "last = size - 1;\n"}, "Add it")
        change(repo, "- 1", "- 2", "Fix the last index", each)
    assert cases(repo) == [("Add it", path, 1)]
    assert "only examples" in listed(repo)["dropped"][0]["reason"]


@pytest.mark.parametrize("subject", ["Backed out changeset 1a2b", "Roll back the fix", "Zurück"])
def test_a_fix_that_was_undone_is_told_by_the_content(repo, subject):
    change(repo, *ROUND_UP, "Fix the count")
    change(repo, "items[0]", "items.at(0)", "Modernise")
    change(repo, *ROUND_UP[::-1], subject)
    assert cases(repo) == []


RUST = """\
fn last(size: usize) -> usize {
    size - 2
}

#[cfg(test)]
mod tests {
    #[test]
    fn small() {
        assert_eq!(last(3), 1);
    }
}
"""


def test_tests_in_the_source_file_are_no_part_of_a_case(repo):
    commit(repo, {"src/lib.rs": RUST}, "Add it")
    change(repo, "last(3), 1", "last(4), 2", "Fix the expected index", "src/lib.rs")
    assert "or tests" in only_reason(repo)
    added = "    #[test]\n    fn large() {\n" + "        assert!(last(9) > 7);\n" * 50 + "    }\n"
    text = RUST.replace("- 2", "- 1").replace("    #[test]\n", added + "    #[test]\n")
    commit(repo, {"src/lib.rs": text}, "Fixes #7")
    assert [(plant["line"], plant["after"]) for plant in plants(replayed(repo))] == [
        (2, "    size - 2")
    ]


def test_a_merge_may_say_that_its_commit_is_a_fix(repo):
    git(repo, "switch", "-qc", "topic")
    fix = change(repo, *ROUND_UP, "round up")
    commit(repo, {"NEWS": "More pages\n"}, "news")
    git(repo, "switch", "-q", "main")
    message = "Merge pull request #7 from ann/topic\n\nFix lost last page"
    git(repo, "merge", "-q", "--no-ff", "-m", message, "topic")
    found = [(site["commit"], site["subject"]) for site in listed(repo)["sites"]]
    assert found == [(fix, "Fix lost last page")]


NAMES = "def names(rows):\n    found = []\n    for row in rows:\n        name = row.name\n"
SHADOW = "def f(item, rows):\n    for {0} in rows:\n        show({0})\n    return item\n"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "conversion_rate = rate * 10", "conversion_rate = rate / 10"),
        ("a.js", "const server = listen(80)", "const server = listen(8080)"),
        ("a.go", 'return "left"', 'return "right"'),
        ("a.py", SHADOW.format("item"), SHADOW.format("row")),
        ("a.py", NAMES + "    found.append(name)", NAMES + "        found.append(name)"),
    ],
)
def test_a_change_that_only_looks_cosmetic_makes_a_case(repo, path, old, new):
    commit(repo, {path: old + "\n"}, "Add it")
    commit(repo, {path: new + "\n"}, "Fix indentation that dropped all but the last name")
    assert [case[:2] for case in cases(repo)] == [("Add it", path)]


def test_a_mirror_a_playground_and_a_version_are_no_other_source(repo):
    def files_with(n):
        code = f"export const last = size - {n}\n"
        version = f"export const PATCH = {n}\n"
        return {
            "src/a.ts": code,
            "deno/lib/a.ts": code,
            "playground/b.ts": code,
            "version.ts": version,
        }

    commit(repo, files_with(2), "Add it")
    commit(repo, files_with(1), "Fix the last index")
    run = replayed(repo)
    (plant,) = plants(run)
    assert plant["path"] == "src/a.ts"
    assert "deno/lib/a.ts" not in shown(run, plant["twin"])


@pytest.mark.parametrize(
    "files_after",
    [
        {"src/list.js": BUGGY.replace("count", "pages")},
        {"src/list.js": BUGGY.replace("size", "perPage")},
        {"src/list.js": BUGGY.replace("count = Math", "count = !size ? 0 : Math")},
        {"src/list.js": FIRST, "src/other.js": PAGES.replace("items", "rows")},
    ],
)
def test_a_commit_that_kept_the_wrong_tokens_is_not_blamed(repo, files_after):
    commit(repo, files_after, "Touch the line")
    change(repo, *ROUND_UP, "Fix the count", list(files_after)[-1])
    assert "only kept, moved or renamed" in only_reason(repo)


def test_a_commit_that_put_in_a_wrong_name_is_blamed(repo):
    change(repo, "count * size", "count * count", "Tune")
    change(repo, "count * count", "(count - 1) * size", "Fix the rest")
    assert cases(repo) == [("Tune", "src/list.js", FLOOR_LINE + 1)]


USER = "export class User {\n  name = ''\n  greet(\n    word,\n  ) {\n    say(word)\n  }\n}\n"


@pytest.mark.parametrize(
    ("path", "later", "fix"),
    [
        ("src/user.js", ("  name =", "  nick = ''\n  name ="), ("user.name", "user.nick")),
        ("src/user.js", ("word,", "word,\n    loud,"), ("greet(name)", "greet(name, true)")),
        ("src/list.js", ("title(user)", "title(user, size)"), ("trim()", "slice(size)")),
    ],
)
def test_a_twin_that_needs_later_code_is_dropped(repo, path, later, fix):
    text = BUGGY.replace("name.toUpperCase()", "user.greet(name)")
    commit(repo, {"src/user.js": USER, "src/list.js": text}, "Greet")
    change(repo, *later, "Extend", path)
    change(repo, *fix, "Fix the title")
    assert "later" in only_reason(repo)


def test_no_docstring_or_import_is_an_accepted_line(repo):
    text = "from math import (\n    floor,\n)\n\n\n"
    text += 'def f(n):\n    """Pages.\n\n    By floor.\n    """\n'
    text += "    size = 10\n    return floor(n / size)\n"
    commit(repo, {"a.py": text}, "Add it")
    change(repo, "floor", "ceil", "Fix the count", "a.py")
    run = replayed(repo)
    (plant,) = plants(run)
    assert plant["lines"] == [12]
    assert "    ceil,\n" in shown(run, plant["twin"])["a.py"]


def test_why_accounts_for_every_commit(repo):
    change(repo, *ROUND_UP, "Fix the count")
    change(repo, "items[0]", "items[0] // The top.", "Fix \x1b[31mit")
    words = ("sites", ".", "--replay", "HEAD", "--why")
    rows = json.loads(cli(*words, "--json", cwd=repo).stdout)["commits"]
    assert [row["commit"] for row in rows] == git(repo, "rev-list", "HEAD").split()
    assert [row["kept"] for row in rows] == [False, True, False, False]
    said = cli(*words, cwd=repo).stdout
    assert all(row["reason"] in said for row in rows)
    assert "\x1b" not in said


def test_unsure_commits_are_offered_on_request_with_their_evidence(repo):
    change(repo, *ROUND_UP, "修复最后一页", beside={".env": "TOKEN=private\n"})
    change(repo, *GUARD, "Fix a crash")
    change(repo, "items[0]", "items[0] // 第一", "注释")
    selection = files.select([repo], repo, [], [], [], None)
    assert [case.is_unsure for case in mine(selection, "HEAD", None, QUIET).cases] == [False]
    sure, unsure = mine(selection, "HEAD", None, QUIET, unsure=True).cases
    assert (sure.is_unsure, unsure.is_unsure) == (False, True)
    evidence = unsure.evidence(selection)
    assert evidence["fix_message"].strip() == "修复最后一页"
    assert "+  const count = Math.ceil" in evidence["fix_diff"]
    assert "private" not in evidence["fix_diff"]
    assert "+  const count = Math.floor" in evidence["introduced_diff"]
    assert evidence["function"] == PAGES.strip().partition("\n\n")[0]
