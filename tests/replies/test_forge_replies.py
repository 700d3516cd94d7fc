"""A forge's JSON as a reply: which comments are findings, and when a review is none."""

import json

import pytest
from support.cli import cli
from support.projects import figures, planted, script

from mutationlab.replies.parse import parse_reply
from mutationlab.store.journal import JournalSettings, ReviewRecord

MARKER = "<!-- This is an auto-generated comment: {} by coderabbit.ai -->\n"
FOLDED_BY_FILE = """\
**Actionable comments posted: 0**

> <details>
> <summary>Outside diff range comments (1)</summary><blockquote>
> <details>
> <summary>shop/cart.py (1)</summary><blockquote>
>
> `30-31`: **The total drops an item.**
>
> </blockquote></details>
> </blockquote></details>

<details>
<summary>\N{BROOM} Nitpick comments (2)</summary><blockquote>
<details>
<summary>shop/cart.py (2)</summary><blockquote>

`8`: **Too broad.**
```diff
`99`: only code
```
Also applies to: 50-51

---

`12-12`: **Unused.**
</blockquote></details>
</blockquote></details>
<details>
<summary>Additional comments (1)</summary><blockquote>
<summary>shop/cart.py (1)</summary><blockquote>

`70-80`: LGTM!
</blockquote></details>
"""
FOLDED_WITH_PATHS = """\
Copilot reviewed 1 out of 2 changed files and generated no comments.
<details><summary>Files not reviewed (1)</summary></details>
<details>
<summary>Comments suppressed due to low confidence (1)</summary>

**shop/cart.py:17**
* The slice is short.
</details>
"""
STATUS = """\
## Codex Review Summary

| Review | Status | Commit |
| --- | --- | --- |
| **Code Review** | \N{BULLET} **{}** <relative-time>now</relative-time> | `abc` |
"""
SITES = """\
Wrong.
<!--
<consolidated_sites>
<site>
<file>shop/cart.py</file>
<line_range>9-9</line_range>
</site>
<site>
<file>shop/cart.py</file>
<line_range>20-22</line_range>
</site>
</consolidated_sites>
-->
"""
LOCATIONS = "Wrong.\n<!-- LOCATIONS START\nshop/cart.py#L9\nshop/cart.py#L20-L22\nLOCATIONS END -->"
ELSEWHERE = (
    "This issue also appears in the following locations of the same file:\n- line 4\n- line 6"
)
LINKED = """\
### Codex Review

https://forge.invalid/o/r/blob/abc123/shop/cart.py#L7
**Keep the last item**

https://forge.invalid/o/r/blob/abc123/shop/cart.py#L20-L22
**Round up**
<details><summary>About</summary></details>
"""
MISSED = """\
<details>
<summary><strong>Previously missed (1)</strong></summary>
<details>
<summary>Keep the last item</summary>

`shop/\u200bcart.py:17`

The slice is short.
</details>
</details>
"""
OUTSIDE = """\
<!-- greptile_comment -->
<h3>Greptile Summary</h3>
<details><summary><h3>Comments Outside Diff (1)</h3></summary>

1. `shop/cart.py`, line 81-112 ([link](https://forge.invalid))

   The total is wrong.
</details>
"""


def described(body):
    return said(body, login="person", number=1, head={}, base={})


def said(body, second=0, login="bot[bot]", **fields):
    return {
        "user": {"login": login},
        "body": body,
        "updated_at": f"2030-01-01T00:00:0{second}Z",
    } | fields


def inline(line, **fields):
    return said("Wrong.", **{"path": "shop/cart.py", "line": line} | fields)


def review(body, second=0, state="COMMENTED"):
    return said(body, second, state=state, commit_id="abc")


def check(conclusion, title=None):
    run = {"head_sha": "abc", "status": "completed", "app": {"slug": "bot"}}
    return run | {"conclusion": conclusion, "output": {"title": title}}


def discussion(position, replies=0):
    note = {"author": {"username": "bot"}, "body": "Wrong.", "system": False}
    note["position"] = {"new_path": "shop/cart.py"} | position
    return {"individual_note": False, "notes": [note] * (1 + replies)}


def read(reply, exit=0, **settings):
    raw = reply if isinstance(reply, str) else json.dumps(reply)
    return parse_reply(
        ReviewRecord(raw=raw, exit=exit), JournalSettings(**settings), ["shop/cart.py"]
    )


def spans(record):
    assert record.error is None
    return [(found.line, found.end_line) for found in record.findings]


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([inline(9, start_line=7)], [(7, 9)]),
        ([inline(9, start_line=20, start_side="LEFT")], [(9, None)]),
        ([inline(None, original_line=9, original_start_line=8)], [(8, 9)]),
        ([inline(9, side="LEFT")], [(0, None)]),
        ([inline(1, subject_type="file")], [(0, None)]),
        ([inline(9), inline(4, in_reply_to_id=1, login="person")], [(9, None)]),
        ([said("Wrong.", path="shop/cart.py", position=9, resolver=None)], [(9, None)]),
        ([discussion({"new_line": 9}, replies=2)], [(9, None)]),
        ([discussion({"old_line": 9})], [(0, None)]),
        (
            [
                discussion(
                    {
                        "new_line": 9,
                        "line_range": {"start": {"new_line": 7}, "end": {"new_line": 9}},
                    }
                )
            ],
            [(7, 9)],
        ),
        ([review(FOLDED_BY_FILE)], [(30, 31), (8, None), (50, 51), (12, None)]),
        ([review(FOLDED_WITH_PATHS.replace("\n", "\r\n"))], [(17, None)]),
        ([review("", state="APPROVED")], []),
        ([said("## Walkthrough\nThe change adds rate limits, and skips empty carts.")], []),
        ([said("Review skipped"), review("Nothing to report.", 1)], []),
        ([said("I'm currently reviewing this."), said("No issues found.", 1)], []),
        ([check("success")], []),
        ([said(STATUS.format("Completed"))], []),
        ([review("Here are my thoughts."), inline(9)], [(9, None)]),
        ([inline(9) | {"body": SITES}], [(9, None), (20, 22)]),
        ([inline(9) | {"body": LOCATIONS}], [(9, None), (20, 22)]),
        ([inline(9) | {"body": "It also appears on line 4 of it."}], [(9, None), (4, None)]),
        ([inline(9) | {"body": ELSEWHERE}], [(9, None), (4, None), (6, None)]),
        ([review(LINKED)], [(7, None), (20, 22)]),
        ([review(MISSED)], [(17, None)]),
        ([described(OUTSIDE)], [(81, 112)]),
    ],
)
def test_findings(objects, expected):
    assert spans(read(objects)) == expected


def test_a_finding_keeps_its_text():
    assert read([inline(9)]).findings[0].message == "Wrong."
    assert read([review(FOLDED_WITH_PATHS)]).findings[0].message == "* The slice is short."
    assert [each.message for each in read([review(LINKED)]).findings] == [
        "**Keep the last item**",
        "**Round up**",
    ]
    assert read([review(MISSED)]).findings[0].path == "shop/cart.py"


@pytest.mark.parametrize("pages", ["[{0}][{1}]", "[[{0}],[{1}]]", "{0}\n{1}\n", "[{0}][][{1}]"])
def test_every_page_is_read_however_it_is_printed(pages):
    reply = pages.format(json.dumps(inline(3)), json.dumps(inline(9)))
    assert spans(read(reply)) == [(3, None), (9, None)]


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([said(MARKER.format("review in progress")), review("Two things.", 1)], "not finished"),
        ([said("Reviewing..."), review("", 1), inline(9, second=1)], "not finished"),
        ([review("LGTM"), check(None)], "not finished"),
        ([said(MARKER.format("rate limited") + "Walkthrough"), check("success")], "did not review"),
        ([said(MARKER.format("skip review"))], "did not review"),
        ([review("Copilot wasn't able to review any files in this pull request.")], "did not"),
        ([review("Copilot encountered an error.")], "did not review"),
        ([said("You have reached your monthly usage limit.")], "did not review"),
        ([said(STATUS.format("Running"))], "not finished"),
        ([said(STATUS.format("Running")), review("LGTM", 1)], "not finished"),
        ([said(STATUS.format("Pondering"))], "not finished"),
        ([said(STATUS.format("Completed") + '<!-- {"has_any_findings":true} -->')], "counts"),
        ([said(STATUS.format("Failed"))], "did not review"),
        ([said("## Review Summary\nStatus: **Failed**")], "did not review"),
        ([said("Gemini is unable to generate a summary for this change.")], "did not review"),
        ([said("The summary went astray.")], "give --clean-pattern"),
        ([review("Der Dienst ist gest\xf6rt.")], "give --clean-pattern"),
        ([review("Der Dienst ist gest\xf6rt."), check("success")], "unknown words"),
        ([review("")], "left no review"),
        ([review("Reviewed.", state="CHANGES_REQUESTED")], "asks for changes"),
        ([review("## Review overview\n**Findings:** 2")], "counts findings"),
        ([described("## Summary by CodeRabbit")], "left no review"),
        ([check("skipped")], "did not review"),
        ([check("failure")], "check failed"),
        ([check("failure"), said("Summary of the change.")], "check failed"),
        ([check("neutral", "Something broke")], "left no review"),
        ([said("Actions performed: Review finished.")], "left no review"),
        ([said("One moment!")], "give --clean-pattern"),
        ([review("", state="PENDING")], "left no review"),
        ([review("", state="REQUEST_REVIEW")], "left no review"),
        ([review("**Actionable comments posted: 2**")], "counts findings that are not there"),
        ([review("Reviewed.\n- shop/cart.py:9: the total is wrong")], "may hold a finding"),
        ([review(FOLDED_WITH_PATHS.replace("py:17", "py, 17"))], "only 0 could be read"),
        ([said("Wrong.", path="shop/cart.py", position=4, diff_hunk="@@")], "has no line"),
        ([inline(3), inline(9, login="person")], "say whose count with --bot"),
        ([inline(3), {"message": "API rate limit exceeded"}], "unknown shape"),
        ("Comments:\n" + json.dumps([inline(3, diff_hunk="@@")]), "when nothing else is printed"),
    ],
)
def test_what_is_no_sure_review_is_an_error(objects, reason):
    assert reason in read(objects).error


def test_some_pages_of_a_command_that_failed_are_no_review():
    assert "only some comments" in read([inline(3)], exit=1).error


def test_the_user_can_say_what_is_clean_and_what_is_not():
    assert spans(read([said("Ship it!")], clean_pattern="Ship it")) == []
    assert "no review or comment" in read([], reply_format="forge").error


def test_a_command_that_prints_comments_is_scored_for_the_chosen_bot(tmp_path):
    run = planted(tmp_path, 1, classes="broad-except", controls=0)
    everywhere = [review("Reviewed."), inline(7, path="pkg/mod0.py", login="person")]
    on_the_plant = [inline(None, path="pkg/mod0.py", original_line=7)]
    program = (
        "import json, pathlib\n"
        "is_planted = 'except Exception' in pathlib.Path('pkg/mod0.py').read_text()\n"
        f"print(json.dumps({everywhere}), json.dumps({on_the_plant} if is_planted else []))\n"
    )
    cli("review", run, "--reviewer", f"it={script(tmp_path, program)}", "--bot", "bot[bot]")
    cli("score", run)
    assert figures(run, "it")["net_catch_rate"] == 1
