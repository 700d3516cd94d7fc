"""A forge's JSON as a reply: which comments are findings, and when a review is none."""

import json

import pytest
from support.cli import cli
from support.projects import figures, planted, script

from mutationlab.reviewers.reply import parse_reply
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
        ([said("Review skipped"), review("Nothing here.", 1)], []),
        ([said("I'm currently reviewing this."), said("No issues found.", 1)], []),
        ([check("success")], []),
    ],
)
def test_findings(objects, expected):
    assert spans(read(objects)) == expected


def test_a_finding_keeps_its_text():
    assert read([inline(9)]).findings[0].message == "Wrong."
    assert read([review(FOLDED_WITH_PATHS)]).findings[0].message == "* The slice is short."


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
        ([check("skipped")], "did not review"),
        ([check("failure")], "check failed"),
        ([check("failure"), said("Summary of the change.")], "check failed"),
        ([check("neutral", "Something broke")], "left no review"),
        ([said("Actions performed: Review finished.")], "left no review"),
        ([said("One moment!")], "give --clean-pattern"),
        ([review("", state="PENDING")], "left no review"),
        ([review("", state="REQUEST_REVIEW")], "left no review"),
        ([review("**Actionable comments posted: 2**")], "counts findings that are not there"),
        ([review("- shop/cart.py:9: the total is wrong")], "may hold a finding"),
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
