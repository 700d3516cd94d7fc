import re
import sys
from xml.etree import ElementTree

import pytest
from support.browser import browser
from support.cli import REPO, cli, write
from support.projects import MODULE, grep
from support.tools import posix_only

import mutationlab

DEMO = REPO / "runs/report.html"
NASTY = "</script><img src=x onerror=window.hacked=1> | `x` ``y \x1b[31m [a](b) $x \u202e"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """The same foreign text in a path, a source line, a message, a rule, an error and a ruling."""
    folder = tmp_path_factory.mktemp("hostile")
    name = "a.py" if sys.platform == "win32" else '<img onerror=x>|`"\n\x1b[2J.py'
    source = MODULE.format(n=0).replace("rows_0[:limit]", f"rows_0[:limit] or '{NASTY}'")
    root = write(folder / "p", {name: source, "b.py": MODULE.format(n=1)})
    run = mutationlab.plant(root, folder / "run", root=root, seed="x")

    def rude(batch):
        return [
            mutationlab.Finding(p, 17, f"{NASTY}\n# x\ud800", rule=NASTY)
            for p in (*batch.files, NASTY)
        ]

    def broken(batch):
        raise ValueError(NASTY)

    for reviewer in (rude, broken, grep("+ 1]")):
        mutationlab.review(run, reviewer)
    write(run, {"rulings.toml": "[[strike]]\npath = 'b.py'\nline = 7\nreason = '<img src=x> | `'"})
    printed = [
        cli("score", run, status=3),
        cli("compare", run, "rude", "review"),
        cli("sites", root),
    ]
    return run, "".join(done.stdout + done.stderr for done in printed)


def test_foreign_text_stays_text_in_terminals_markdown_and_svg(hostile):
    run, printed = hostile
    markdown = (run / "verdicts.md").read_text("utf-8")
    for text in (printed, markdown):
        assert "onerror" in text
        assert not re.search("[\x1b\u202e]", text)
    assert not re.search(r"<img|</script|(?<!\\)\[a\]|^# x", markdown, re.MULTILINE)
    for table in re.findall(r"(?:^\|.*\n)+", markdown, re.MULTILINE):
        assert len({re.sub(r"\\.", "", row).count("|") for row in table.splitlines()}) == 1
    assert ElementTree.parse(run / "scorecard.svg").getroot().tag.endswith("svg")


@posix_only
def test_foreign_text_stays_text_in_the_page(page, hostile):
    page.open(hostile[0] / "report.html")
    assert page.value("[document.images.length, document.scripts.length, 'hacked' in window]") == [
        0,
        1,
        False,
    ]
    assert "</script><img src=x" in page.value("document.querySelector('#plants').textContent")
    page.choose("file", page.value("document.querySelector('.plant').dataset.file"))
    assert len(page.visible(".plant")) == 2
    assert any("Failed reviews" in text for text in page.visible(".group"))


@posix_only
def test_filters(page):
    page.open(DEMO)
    assert len(page.visible(".plant")) == 10
    page.choose("reviewer", "rules")
    page.choose("verdict", "MISS")
    (only,) = page.visible(".plant > summary")
    assert "boolean-precedence" in only
    assert page.visible(".group") == []
    page.press(".plant:not([hidden]) > summary", "Enter")
    assert len(page.visible(".plant ins")) == len(page.visible(".plant > div")) == 1
    page.choose("verdict", "")
    page.choose("class", "encoding-drop")
    assert page.visible("#shown") == ["2 of 10 plants"]


@posix_only
def test_the_walkthrough_works_by_keyboard(page):
    page.open(DEMO)
    page.press("#stages button", "ArrowRight")
    (stage,) = page.visible(".stage")
    assert "2. Seal" in stage
    (blind,) = (text for text in page.visible(".class > summary") if "blind spot" in text)
    assert "boolean-precedence" in blind
    for _ in range(10):
        page.press("#replay-step", "Enter")
    assert page.visible("#replay-status")[0].endswith("so far: 0.90")
    assert [event["request"]["url"] for event in page.seen("Network.requestWillBeSent")] == [
        DEMO.as_uri()
    ]
    assert page.seen("Runtime.exceptionThrown") == page.seen("Log.entryAdded") == []


@posix_only
def test_it_reads_on_a_phone_in_the_dark_without_scripts(page):
    page.open(DEMO, width=360, scripts=False, scheme="dark")
    assert (len(page.visible(".stage")), len(page.visible(".plant"))) == (5, 10)
    assert "0.90" in page.visible(".gauge")
    page.value("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.value("document.documentElement.scrollWidth") <= 360
    background = page.value("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 60
