"""Take the reasoning away, take the last answer, and refuse what is not whole and sure."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mutationlab.replies.parse import parse_reply
from mutationlab.store.journal import JournalSettings, ReviewRecord

PATHS = ("a.py", "b.py", "web/c.ts")
HIT, OTHER = [("a.py", 12)], [("b.py", 4)]


def report(places, message="wrong"):
    return json.dumps({"findings": [{"path": p, "line": n, "message": message} for p, n in places]})


def fenced(text, label="json"):
    return f"```{label}\n{text}\n```"


F, E = report(HIT), report([])
REASONING = [
    "<think>{}</think>",
    "<THINKING>\n{}\n</THINKING>\n",
    "{}\n</think>\n",
    "[THINK]{}[/THINK]",
    "<mm:think>{}</mm:think>",
    "<seed:think>{}</seed:think>\n",
    "◁think▷{}◁/think▷",
    "<|begin_of_thought|>{}<|end_of_thought|>",
    "Thinking...\n{}\n...done thinking.\n\n",
    "Thinking... {} …done thinking.\n",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "analysisWe check. {}assistantfinal",
]
STATUS = [
    '{"type": "status", "message": "reading a.py:12"}',
    '{"heartbeat": 3}',
    '{"status": "done", "errors": []}',
    '{"event": "progress", "file": "a.py", "findings": 0}',
]


def places(raw, code=0):
    """None for an error."""
    record = parse_reply(ReviewRecord(raw=raw, exit=code), JournalSettings(), PATHS)
    return record.findings and [(mark.path, mark.line) for mark in record.findings]


@pytest.fixture(params=[None, 0], ids=["model", "command"])
def code(request):
    return request.param


@pytest.mark.parametrize("style", REASONING)
def test_reasoning_is_no_part_of_the_answer(style, code):
    assert places(style.format(F) + E, code) == []
    assert places(style.format(E) + F, code) == HIT
    assert places(style.format("a.py:12: maybe") + "b.py:4: wrong", code) == OTHER
    assert places(style.format(F), code) is None


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (f"{fenced(F)}\nWait, that line is correct.\n{fenced(E)}", []),
        (f"{fenced(F)}\nThe caller guards it.\n{fenced(E)}", []),
        (f"{fenced(F)}\n{fenced(E)}", []),
        (f"{F}\nOn second thought it is elsewhere. Final answer:\n{report(OTHER)}", OTHER),
        (f"{F}\nHmm, no.\n{report(OTHER)}", OTHER),
        (f"{E}\nOr rather:\n{F}", HIT),
        (f"{F}\n{F}", HIT),
        (f"a.py:12: shared default\nWait, it is copied.\n{E}", []),
        (f"{F}\nThe default at a.py:12 is shared. Everything else looks fine.", HIT),
        (fenced(report(HIT, "It leaves </think> in.")), HIT),
        ("Here:\n" + fenced(report(HIT, "<think> is kept")) + "\nSee `</think>`.", HIT),
        (f"<think>{report(OTHER, 'about </think> tags')}</think>{F}", HIT),
        ("a.py:12: it keeps the </think> tag\nb.py:4: wrong", HIT + OTHER),
        ("\n".join([*STATUS, F, *STATUS]), HIT),
        ("\n".join([*STATUS, '{"path": "a.py", "line": 12}']), HIT),
        (fenced(F, "python"), HIT),
        ('{"location": {"path": "a.py", "line": 12}}', HIT),
        ("`b.py:4` and `a.py:12`", OTHER + HIT),
        ("- a.py:12, b.py:4: both share a default", HIT + OTHER),
        ("- `a.py:12` \u2014 too short for the caller at b.py:4", HIT),
        ("- [P1] Shared \u2014 a.py:12\n  Line 12 is read by the loop on line 30.", HIT),
        ("a.py:12: the first test is correct, but the second is not\nb.py looks fine.", HIT),
        ("## a.py\na.py:12: wrong\n\n## b.py\nNo issues found.", HIT),
        ("a.py:12: wrong\n\nNo other issues found.", HIT),
        ("c.ts:3: wrong, and web/c.ts:9 shows it", [("c.ts", 3)]),
        (f"The loop cannot read past the end.\n{E}", []),
        ("x --> y, so:\n- b.py:4: wrong\n  - a.py:12: wrong too", OTHER + HIT),
        (f"I could not see any bugs.\n{E}", []),
        # No wording takes a finding back, or adds one.
        ("a.py:12: raises ValueError even when the password is correct.", HIT),
        ("a.py:12: the caller sees no error.", HIT),
        ("a.py:12: shared default\n\nOn reflection that is intended.", HIT),
        ("- a.py:12: OK\n- b.py:4: wrong", HIT + OTHER),
        (f"a.py:12: hmm, so my answer is {E}", HIT),
        ("b.py:4: wrong. The same bug is at a.py:12.", OTHER),
        (f"{F}\nWait, that line is correct.", HIT),
        (f"{report(OTHER)}\nIt is called from a.py:12.", OTHER),
        (f"For a.py:\n{F}\nFor b.py:\n{E}", []),
        ("**File:** `a.py` (line 12)", HIT),
        ("b.py:4: wrong\n`a.py`, line 12-14", OTHER + HIT),
        ("### a.py:12-14\n**Suggestion:** copy it, as line 30 does.", HIT),
        pytest.param("a.py:12 is wrong" + " word" * 2000, HIT, id="long line"),
        pytest.param("\n" * 50_000 + F + "\n" * 50_000 + "Done.", HIT, id="blank lines"),
    ],
)
def test_the_last_answer_counts(raw, expected, code):
    assert places(raw, code) == expected


@pytest.mark.parametrize(
    "raw",
    [
        # No line begins with a place.
        "I first suspected a.py:12, but it is correct. No issues found.",
        "I checked a.py:12 and it's fine. b.py:4 is wrong.",
        "No issues found.\n\nI checked a.py:12 with care.",
        # It names a line that is not read.
        '{"path": "a.py:12", "line": null}',
        f"{report(OTHER)}\na.py:12: shared default",
        "b.py:4: wrong\nOn line 12 of a.py the default is shared.",
        "b.py:4: wrong\n\n### a.py\n- Line 12: shared default",
        "b.py:4: wrong\nFile: a.py\nLine: 12",
        "b.py:4: wrong\na.py (L12) shares its default",
        "a.py:3, 12: shared defaults",
        "a.py lines 3 and 12: shared defaults",
        "b.py:4: wrong\n\nAlso:\n  the default at a.py:12",
        'File "a.py", line 12, in load',
        "| File | Line |\n|---|---|\n| a.py | 12 |\n\nb.py:4: wrong",
        "| Line | Risk | File |\n|---|---|---|\n| 12 | high | a.py |\n\nb.py:4: wrong",
        "b.py:4: wrong\n\n1 | a.py | 12",
        '{"location": {"path": "a.py", "where": 12}}',
        '{"path": "a.py", "line": null, "lines": [12]}',
        '[{"filename": "a.py", "test_id": "B1"}]',
        '[{"location": {"path": "a.py", "range": {"start": {"column": 1}}}}]',
        # The last answer is broken, of an unknown shape, or only a part.
        f'{F}\nBetter:\n{{"findings": [',
        f'{F}\nBetter:\n{{"fin',
        f"{F}\nBetter:\n```json\n",
        f"{F}\nMy answer: []",
        f"{F}\nAnswer: []\nHope this helps!",
        f"{F}\nBetter:\n{{findings: []}}",
        f'{F}\nBetter:\n{{"issues": []}}',
        f'{F}\n{{"type": "error", "message": "lost the connection"}}',
        f'{report(OTHER)}\n{{"path": "a.py", "line": 12}}',
        f"{F}\n{report(OTHER)}",
        f"{F}\nWith no bug I would reply {E} instead.",
        '{"findings": [{"path": "a.py", "line": 12, "path": "b.py", "line": 4}]}',
        '{"findings": [], "issues": [{"path": "a.py", "line": 12}]}',
        "\n".join(STATUS),
        # The reasoning has no sure end.
        f"[THINK]{F}",
        f"{E}\n<think>and a.py:12?",
        "There is a bug at a.py:12, as </think> stays in, and one at b.py:4.",
        "<analysis>a.py:12?</analysis>\nb.py:4: wrong",
        "**Thinking:** a.py:12?\n\n**Answer:** b.py:4 is wrong",
        # The reviewer did not look.
        f"The sandbox blocked me, and the change was not reviewed.\n{E}",
        f"I could not inspect the change, as the sandbox refused.\n{E}",
        f"{E}\nI wasn\u2019t able to read any of the files.",
        '{"summary": "Unable to access the repository.", "findings": []}',
    ],
)
def test_what_is_not_whole_and_sure_is_an_error(raw, code):
    assert places(raw, code) is None


def test_a_clean_pattern_is_not_matched_in_reasoning():
    record = ReviewRecord(raw="<think>\nLGTM\n</think>\nI give up.", exit=0)
    assert parse_reply(record, JournalSettings(clean_pattern="^LGTM"), PATHS).findings is None


PLACES = st.lists(
    st.tuples(st.sampled_from(PATHS), st.sampled_from([4, 12, 30])), unique=True, max_size=3
)
MESSAGES = st.sampled_from(["wrong", "keeps </think>", "has <think>", "see ```", "not b.py:9"])
PROSE = st.sampled_from(
    [
        "",
        "Here is my review:",
        "Wait, that is not right.",
        "I looked at a.py:9 and at line 3 of b.py.",
        "Hope this helps!",
        fenced('x = {"findings": []}  # b.py:2 </think>', "python"),
        *STATUS,
    ]
)


@st.composite
def written(draw, found):
    text = report(found, draw(MESSAGES))
    forms = [text, json.dumps(json.loads(text)["findings"]), json.dumps(json.loads(text), indent=1)]
    return draw(st.sampled_from(["{}", fenced("{}"), fenced("{}", ""), "Answer: {}"])).format(
        draw(st.sampled_from(forms))
    )


@st.composite
def wrapped_answers(draw):
    answer = draw(PLACES)
    draft = PLACES.flatmap(written)
    thought = st.builds(str.format, st.sampled_from(REASONING), draft | PROSE)
    before = draw(st.lists(draft | thought | PROSE, max_size=4))
    after = draw(st.lists(PROSE | draft.map("<think>{}</think>".format), max_size=2))
    return answer, "\n".join([*before, draw(written(answer)), *after])


@settings(max_examples=300)
@given(wrapped_answers(), st.sampled_from([None, 0]))
def test_a_wrapped_answer_is_that_answer_or_an_error(wrapped, code):
    answer, raw = wrapped
    assert places(raw, code) in (answer, None)
