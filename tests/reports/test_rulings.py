"""From a ruling made in the page, through rulings.toml, to the next score."""

import json
import shutil
import tomllib

import pytest
from support.cli import write
from support.projects import MODULE, commit, figures, grep, plants
from support.tools import posix_only

import mutationlab
from mutationlab import MutationLabError

REASON = "It says \"no\" in C:\\new\\u0041, ''' # \x7f\u202e \U0001f600"


def rule_on(page, selector, reason):
    page.press(f"{selector} .ruling button", "Enter")
    page.type(reason)


def text_of_rulings(page):
    page.go("#rulings")
    return page.value("byId('rulings-text').value")


@posix_only
def test_odd_paths_and_reasons_come_back_whole(page, tmp_path):
    odd = ' a\\b "c" \u00e9\t.py'
    root = write(tmp_path / "p", {odd: MODULE.format(n=0), "a/b.py": MODULE.format(n=1)})
    run = mutationlab.plant(root, tmp_path / "run", root=root, seed="x", controls=0)
    mutationlab.review(run, grep("value * 2", "except Exception"), name="it")
    assert mutationlab.score(run).reviewers["it"].false_alarms == 2
    page.open(run / "report.html", "#findings")
    rule_on(page, ".finding", REASON)
    page.go("#plants")
    assert page.visible(".plant > summary .tag") == ["no reviewer caught it"] * 2
    page.press(".plant > summary", "Enter")
    rule_on(page, ".plant[open]", " ")
    assert page.visible(".plant[open] > summary .tag")[-1] == "strike drafted"
    assert "[[strike]]" not in text_of_rulings(page)
    assert "1 strike with no reason" in page.text("#drafts-status")
    page.value("all('#drafts input')[0].select()")
    page.type(REASON)
    page.open(run / "report.html")
    text = text_of_rulings(page)
    assert tomllib.loads(text) == {
        "right": [{"path": odd, "line": 12, "reason": REASON}],
        "strike": [{"path": odd, "line": 17, "class": "off-by-one-slice", "reason": REASON}],
    }
    # After an earlier ruling whose last line has no line break.
    scored = mutationlab.score(
        write(run, {"rulings.toml": "[[right]]\npath='a/b.py'\nline=1" + text})
    )
    assert (scored.struck, scored.reviewers["it"].false_alarms) == (1, 1)
    page.open(run / "report.html", "#rulings")
    assert page.text("#drafts-status") == "You have made none on this page yet."
    assert len(page.visible("#rulings li")) == 3


@posix_only
@pytest.mark.parametrize("is_told", [True, False])
def test_a_stale_button_keeps_what_another_tab_ruled(page, compared, is_told):
    page.open(compared / "report.html", "#findings")
    rule_on(page, ".finding", "It overflows")
    rule_on(page, ".finding:nth-child(2)", "So does this")
    of_other_tab, text = page.value("localStorage[DRAFTS_STORE]"), text_of_rulings(page)
    page.value("localStorage.clear()")
    page.open(compared / "report.html", "#findings")
    page.value(f"localStorage[DRAFTS_STORE] = {json.dumps(of_other_tab)}")
    if is_told:
        page.value("dispatchEvent(new StorageEvent('storage'))")
    else:
        page.press(".finding .ruling button", "Enter")
    assert page.visible(".finding button")[:3] == ["Unmark", "Unmark", "Mark as right"]
    assert text_of_rulings(page) == text


@posix_only
def test_a_strike_takes_only_its_own_plant_of_a_line(page, tmp_path):
    source = "def cut(rows, a, b):\n    return rows[:a] + rows[:b]\n"
    patch = "--- a/m.py\n+++ b/m.py\n@@ -2 +2 @@\n-    return rows[:a] + rows[:b]\n+    return {}\n"
    root = write(tmp_path / "p", {"m.py": source})
    folder = write(tmp_path / "from", {f"{n}.patch": patch.format(f"rows[:{n}]") for n in "ab"})
    run = mutationlab.plant(root, tmp_path / "run", root=root, from_=folder, seed="x")
    mutationlab.review(run, "silent")
    assert {(plant["line"], plant["class"]) for plant in plants(run)} == {(2, "imported")}
    mutationlab.score(run)
    page.open(run / "report.html", "#plants?open=2")
    rule_on(page, ".plant[open]", "Harmless")
    mutationlab.score(write(run, {"rulings.toml": text_of_rulings(page)}))
    page.open(run / "report.html", "#plants?open=1")
    assert page.visible(".plant .row.added code") == [plants(run)[0]["after"]]
    assert len(page.visible(".plant")) == 1


@posix_only
def test_each_version_of_a_line_names_its_commit_and_is_ruled_on_alone(page, history, tmp_path):
    run = shutil.copytree(history, tmp_path / "run")
    page.open(run / "report.html", "#findings?file=stats.py")
    headings = page.visible(".finding h3")
    fixes = [f"in commit {plant['commit'][:10]}" for plant in plants(run) if "commit" in plant]
    assert sorted(headings) == sorted(f"stats.py:2 {v}" for v in (*fixes, "in the working tree"))
    for number, heading in enumerate(headings, 1):
        (run / "rulings.toml").unlink(missing_ok=True)
        mutationlab.score(run)
        page.value("localStorage.clear()")
        page.open(run / "report.html", "#findings?file=stats.py")
        rule_on(page, f".finding:nth-child({number})", "True")
        mutationlab.score(write(run, {"rulings.toml": text_of_rulings(page)}))
        page.open(run / "report.html", "#findings?kind=right")
        assert page.visible(".finding h3") == [heading]


def test_a_ruling_with_no_commit_holds_for_every_version(history, tmp_path):
    run = shutil.copytree(history, tmp_path / "run")
    mutationlab.score(write(run, {"rulings.toml": "[[right]]\npath = './stats.py'\nline = 2"}))
    assert figures(run, "it")["right_findings"] == 3
    assert "`stats.py:2` in commit" in (run / "verdicts.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (
            "path = 'stats.py'\nline = 2\ncommit = 'abcdef'",
            "no clean stats.py:2 with commit abcdef",
        ),
        ("path = 'stats.py'\nline = 2\ncommit = ''", "no clean stats.py:2 with commit"),
        ("path = 'stats.py'\nline = 2\nbatch = '0'", "no clean stats.py:2 with batch 0"),
        ("path = 'stats.py'\nline = 9\ncommit = '{fix}'", "no clean stats.py:9"),
        ("commit = '{fix}'", "path is missing"),
    ],
)
def test_a_version_that_the_run_lacks_is_refused(history, tmp_path, fields, said):
    fix = next(plant["commit"] for plant in plants(history) if "commit" in plant)
    run = shutil.copytree(history, tmp_path / "run")
    with pytest.raises(MutationLabError, match=said):
        mutationlab.score(write(run, {"rulings.toml": "[[right]]\n" + fields.format(fix=fix)}))


def test_a_commit_with_two_replayed_bugs_needs_the_batch_too(tmp_path):
    root, text = tmp_path / "repo", "function pages(n, size) {\n  return Math.floor(n / size)\n}\n"
    text += "\nfunction last(items) {\n  return items[items.length]\n}\n"
    commit(root, {"a.js": "const one = 1\n"}, "Start")
    introduced = commit(root, {"a.js": (text := "const one = 1\n" + text)}, "Add pages")
    for old, new in (("floor", "ceil"), ("length]", "length - 1]")):
        commit(root, {"a.js": (text := text.replace(old, new))}, "Fix a wrong result")
    run = mutationlab.plant(root, tmp_path / "run", root=root, replay="HEAD", seed="x")
    mutationlab.review(run, grep("function pages"), name="it")
    ruling = f"[[right]]\npath = 'a.js'\nline = 2\ncommit = '{introduced}'\n"
    with pytest.raises(MutationLabError, match=r"2 versions of a\.js; add batch"):
        mutationlab.score(write(run, {"rulings.toml": ruling}))
    ruling += f"batch = '{plants(run)[0]['twin']}'"
    scored = mutationlab.score(write(run, {"rulings.toml": ruling})).reviewers["it"]
    assert (scored.right_findings, scored.false_alarms) == (1, 1)
