"""Text from users, sources and reviewers stays text in every report."""

import re
import sys
from xml.etree import ElementTree

import pytest
from support.cli import cli, write
from support.projects import MODULE, grep
from support.tools import posix_only

import mutationlab

NASTY = "</script><img src=x onerror=window.hacked=1> | `x` ``y \x1b[31m [a](b) $x \u202e <!--"


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """The same foreign text in a path, a source line, a message, a rule, an error and a ruling."""
    folder = tmp_path_factory.mktemp("hostile")
    name = "a.py" if sys.platform == "win32" else '<img onerror=x>|`"\n\x1b[2J.py'
    source = MODULE.format(n=0).replace("rows_0[:limit]", f"rows_0[:limit] or '{NASTY}'")
    root = write(
        folder / ("p" if sys.platform == "win32" else "<img src=x>$data"),
        {name: source, "b.py": MODULE.format(n=1)},
    )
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
    assert page.value("document.title").startswith("<img src=x>$data")
    for address in ("#plants?open=1-2-3-4", "#findings", "#failed", "#result"):
        page.go(address)
        shown = page.text(".view")
        assert "</script><img src=x" in shown
        assert not re.search("[\x1b\u202e]", shown)
    found = page.value("[document.images.length, document.scripts.length, 'hacked' in window]")
    assert found == [0, 2, False]
    page.go("#plants")
    page.choose("file", page.value("all('#plants [name=file] option')[1].value"))
    assert len(page.visible(".plant")) == 2
