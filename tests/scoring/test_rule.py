import hashlib
import itertools
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import write
from support.projects import EXCEPT_LINE, MODULE, grep, planted, scored

import mutationlab
from mutationlab import Finding, pipeline
from mutationlab.options import ScoreOptions

PLANTED = "except Exception"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One plant, in a.py of 61 lines, beside two controls of the same base name."""
    folder = tmp_path_factory.mktemp("rule")
    files = {
        "a.py": MODULE.format(n=0) + "\n" * 40,
        "x/util.py": "X = 1\n" * 9,
        "y/util.py": "Y = 2\n" * 30,
    }
    root = write(folder / "project", files)
    return mutationlab.plant(root, folder / "run", root=root, classes="broad-except")


def sides(on_plant, on_twin=()):
    return lambda batch: list(on_plant if PLANTED in batch.files["a.py"] else on_twin)


def at(line=EXCEPT_LINE, **fields):
    return Finding("a.py", line, **fields)


def spray(lines):
    return [at(line) for line in range(EXCEPT_LINE, EXCEPT_LINE + lines)]


def every_fifth(lines):
    return [at(EXCEPT_LINE + 5 * step) for step in range(lines)]


@pytest.mark.parametrize(
    ("on_plant", "on_twin", "rule", "verdict", "rate"),
    [
        ([at()], [], {}, "HIT", 1),
        ([], [], {}, "MISS", 0),
        ([at()], [at()], {}, "CRIED-WOLF", 0),
        ([], [at()], {}, "BACKWARDS", -1),
        ([at(8)], [], {}, "MISS", 0),
        ([at(8)], [], {"tolerance": 1}, "HIT", 1),
        ([at()], [at(6)], {"tolerance": 1}, "CRIED-WOLF", 0),
        ([at(5, end_line=8)], [], {}, "MISS", 0),
        ([at(5, end_line=8)], [], {"max_range": 3}, "MISS", 0),
        ([at(5, end_line=8)], [], {"max_range": 4}, "HIT", 1),
        ([at(end_line=50)], [], {}, "HIT", 1),
        ([], [at(5, end_line=8)], {"max_range": 4}, "BACKWARDS", -1),
        (spray(12), [], {}, "HIT", 1),
        (spray(13), [], {}, "CRIED-WOLF", 0),
        ([at(1, end_line=13)], [], {"max_range": 13}, "CRIED-WOLF", 0),
        ([], spray(13), {}, "MISS", 0),
        ([at()], spray(13), {}, "CRIED-WOLF", 0),
        ([at(rule="doc"), at(rule="BLE001")], [at(rule="doc")], {}, "HIT", 1),
        ([at(rule="doc")], [at(rule="doc"), at(rule="BLE001")], {}, "BACKWARDS", -1),
        ([at(rule="BLE001")], [at(rule="a"), at(rule="b")], {}, "HIT", 1),
        ([at(rule="doc"), at(rule="new")], [at(rule="doc")], {}, "CRIED-WOLF", 0),
        ([at(rule="doc")], [at(rule="doc"), at(rule="new")], {}, "CRIED-WOLF", 0),
        ([at(rule="BLE001"), at(rule="W0718")], [at(rule="BLE001")], {}, "CRIED-WOLF", 0),
        ([at()], [at(rule="BLE001"), *spray(13)], {}, "CRIED-WOLF", 0),
        (every_fifth(10), [], {"tolerance": 2}, "HIT", 1),
        (every_fifth(11), [], {"tolerance": 2}, "CRIED-WOLF", 0),
        (every_fifth(11), [], {}, "HIT", 1),
        ([], every_fifth(11), {"tolerance": 2}, "MISS", 0),
        ([at(rule="new")], [at()], {}, "CRIED-WOLF", 0),
        ([at(rule="doc"), at(rule="DOC")], [at(rule="other")], {}, "CRIED-WOLF", 0),
        ([at(rule="other")], [], {"require_class": True}, "MISS", 0),
        ([at(rule="ble001")], [at(rule="other")], {"require_class": True}, "HIT", 1),
    ],
)
def test_verdicts(run, on_plant, on_twin, rule, verdict, rate):
    found = scored(run, sides(on_plant, on_twin), **rule)
    assert (list(found.verdicts), found.net_catch_rate) == ([verdict], rate)


@pytest.mark.parametrize(("rule", "named"), [("Broad-Except", 1), ("W0718", 1), ("other", 0)])
def test_class_hits(run, rule, named):
    assert scored(run, sides([at(rule=rule)])).class_hits == named


@pytest.mark.parametrize(
    ("finding", "near", "said"),
    [
        (at(9), 1, "--tolerance 2 would credit it"),
        (at(1, end_line=8), 1, "--max-range 8 would credit it"),
        (at(10), 0, "3 lines away)"),
    ],
)
def test_near_misses(run, finding, near, said):
    assert scored(run, sides([finding])).near_misses == near
    assert said in (run / "verdicts.md").read_text("utf-8")


def test_noise(run):
    control = Finding("x/util.py", 1)
    strays = [at(20), at(20, rule="again"), at(665), Finding("gone.py", 1), Finding("util.py", 7)]
    found = scored(run, sides([at(), at(30), control, *strays], [at(30), control]))
    assert (found.hits, found.false_alarms, found.spurious, found.clean_files) == (1, 2, 4, 3)
    # Two places are flagged in both reviews and one in one. Three findings name no real line.
    assert found.noise_per_kloc == 1000 * (1 + 1 + 0.5 + 3 / 2) / 100
    text = (run / "verdicts.md").read_text("utf-8")
    assert "ambiguous between x/util.py and y/util.py" in text
    assert "a.py:665" in text


@pytest.mark.parametrize(
    "path", ["./a.py", "b/a.py", ".\\a.py", "/src/a.py", "file:///tmp/x/%61.py", "%SRCROOT%/a.py"]
)
def test_paths_that_are_understood(run, path):
    assert scored(run, sides([Finding(path, EXCEPT_LINE)])).hits == 1


@pytest.mark.parametrize("path", ["other/a.py", "aa.py", "../a.py", "A.py", ""])
def test_paths_that_are_not_the_file(run, path):
    found = scored(run, sides([Finding(path, EXCEPT_LINE)]))
    assert (found.hits, found.spurious) == (0, 1)


def boom(batch):
    raise ValueError("boom")


@pytest.mark.parametrize(
    "reviewer",
    [
        boom,
        lambda batch: None,
        lambda batch: "no findings",
        lambda batch: [("a.py", 7)],
        lambda batch: [Finding("a.py", "seven")],
        lambda batch: sys.exit(0),
        lambda batch: itertools.repeat(at()),
        lambda batch: [at()] if PLANTED in batch.files["a.py"] else boom(batch),
    ],
)
def test_a_failed_review_is_an_error_and_stays_in_the_denominator(run, reviewer):
    found = scored(run, reviewer)
    assert (found.errors, found.net_catch_rate, found.complete, found.misses) == (1, 0, False, 0)


def test_objects_dicts_and_coroutines_review_too(run):
    class Mine:
        async def review(self, batch):
            return [{"file": f.path, "line": str(f.line)} for f in grep(PLANTED)(batch)]

    assert scored(run, Mine()).hits == 1


@pytest.fixture(scope="module", params=["files", "pr"])
def many(request, tmp_path_factory):
    return planted(tmp_path_factory.mktemp("many"), mode=request.param)


def unreported(run, reviewer, **rule):
    """Writing the reports would take most of each example's time."""
    mutationlab.review(run, reviewer, name="it", fresh=True)
    return pipeline.score(run, ScoreOptions(**rule)).metrics.reviewers["it"]


@settings(max_examples=12)
@given(
    salt=st.binary(), share=st.integers(0, 256), tolerance=st.integers(0, 3), span=st.integers(1, 5)
)
def test_an_answer_that_ignores_the_edit_scores_zero(many, salt, share, tolerance, span):
    def blind(batch):
        rolls = (
            (p, n, hashlib.sha256(salt + f"{p}{n}".encode()).digest())
            for p in batch.files
            for n in range(30)
        )
        return [
            Finding(p, n, end_line=n + r[1] % 4, rule=str(r[2] % 3))
            for p, n, r in rolls
            if r[0] < share
        ]

    found = unreported(many, blind, tolerance=tolerance, max_range=span)
    assert (found.net_catch_rate, found.hits, found.backwards, found.errors) == (0, 0, 0, 0)


@settings(max_examples=10)
@given(spared=st.sampled_from(["KeyError", "limit]", "None", "return", "Exception"]))
def test_spraying_scores_zero_even_when_it_depends_on_the_edit(many, spared):
    def sprayer(batch):
        lines = (
            (p, n, line)
            for p, text in batch.files.items()
            for n, line in enumerate(text.splitlines(), 1)
        )
        return [Finding(path, number) for path, number, line in lines if spared not in line]

    found = unreported(many, sprayer)
    assert (found.net_catch_rate, found.hits, found.errors) == (0, 0, 0)


@pytest.mark.parametrize(
    ("lines", "verdict"), [((6, 8), "HIT"), ((8, 9), "MISS"), ((7, 20), "MISS")]
)
def test_a_majority_matches_exactly_when_most_members_do(run, lines, verdict):
    for name, said in zip("xyz", ([at(lines[0])], [at(lines[1])], []), strict=True):
        mutationlab.review(run, sides(said), name=name, fresh=True)
    found = mutationlab.score(run, tolerance=1, panels="p=majority:x,y,z")
    assert list(found.reviewers["p"].verdicts) == [verdict]


@pytest.mark.parametrize("rule", ["", "D103"])
def test_one_members_standing_complaint_does_not_cancel_anothers_catch(run, rule):
    mutationlab.review(run, sides([at(rule=rule)], [at(rule=rule)]), name="x", fresh=True)
    mutationlab.review(run, sides([at()]), name="y", fresh=True)
    assert mutationlab.score(run, panels="p=union:x,y").reviewers["p"].hits == 1


@pytest.mark.parametrize(("lines", "verdict"), [(10, "HIT"), (11, "CRIED-WOLF")])
def test_ten_lines_are_no_spray_even_in_a_short_file(tmp_path, lines, verdict):
    root = write(tmp_path / "p", {"a.py": MODULE.format(n=0)})
    run = mutationlab.plant(root, tmp_path / "run", root=root, classes="broad-except")
    assert list(scored(run, sides(spray(lines))).verdicts) == [verdict]


HIT, MISS, WOLF, BACK = ([at()], []), ([], []), ([at()], [at()]), ([], [at()])
NAMED = [at(rule="BLE001")]


@pytest.mark.parametrize(
    ("vote", "members", "rule", "verdict"),
    [
        ("majority", [HIT, HIT, WOLF], {}, "HIT"),
        ("majority", [HIT, MISS], {}, "MISS"),
        ("majority", [HIT, HIT, MISS, MISS], {}, "MISS"),
        ("majority", [WOLF, WOLF, (NAMED, [])], {}, "CRIED-WOLF"),
        ("majority", [WOLF, HIT, MISS], {}, "CRIED-WOLF"),
        ("majority", [(spray(13), []), ([at(), *spray(40)[20:]], []), HIT], {}, "CRIED-WOLF"),
        ("majority", [BACK, BACK, HIT], {}, "BACKWARDS"),
        ("majority", [BACK, MISS, MISS], {}, "MISS"),
        ("majority", [(NAMED, []), HIT, HIT], {"require_class": True}, "MISS"),
        ("majority", [(NAMED, []), ([at(rule="W0718")], []), HIT], {"require_class": True}, "HIT"),
        ("union", [HIT, BACK], {}, "CRIED-WOLF"),
        ("union", [MISS, BACK], {}, "BACKWARDS"),
        ("union", [(spray(8), []), (spray(16)[8:], [])], {}, "CRIED-WOLF"),
    ],
)
def test_a_panel_votes_on_its_members_verdicts(run, vote, members, rule, verdict):
    for name, said in zip("wxyz", members, strict=False):
        mutationlab.review(run, sides(*said), name=name, fresh=True)
    panel = f"p={vote}:{','.join('wxyz'[: len(members)])}"
    assert list(mutationlab.score(run, panels=panel, **rule).reviewers["p"].verdicts) == [verdict]


def test_nobody_votes_twice(run):
    mutationlab.review(run, sides([at()]), name="x", fresh=True)
    with pytest.raises(mutationlab.MutationLabError, match="twice"):
        mutationlab.score(run, panels="majority:x,X,x")
