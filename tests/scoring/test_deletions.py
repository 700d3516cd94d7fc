"""A plant that deletes lines, through planting, scoring, rulings and the reports."""

import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import PYTHON, cli, load, write
from support.packs import DROP_LOGIN, make_class
from support.projects import commit, git, grep, plants, scored, tree

import mutationlab
from mutationlab import Finding

VIEWS = """\
from auth import login_required


@login_required
def inbox(request):
    return request.inbox


@login_required
def profile(request):
    return request.profile


@login_required
def settings(request):
    return request.settings


LAST = 1
"""


def plant(folder, text=VIEWS, **options):
    make_class(folder / "mine", DROP_LOGIN)
    root = write(folder / "p", {"views.py": text})
    return mutationlab.plant(
        root, folder / "run", root=root, pack=folder / "mine", seed="x", **options
    )


@pytest.fixture(scope="module", params=["files", "pr"])
def run(request, tmp_path_factory):
    return plant(tmp_path_factory.mktemp("views"), mode=request.param)


def open_views(batch):
    lines = batch.files["views.py"].split("\n")
    return [
        Finding("views.py", number, "anyone may call this")
        for number, line in enumerate(lines, 1)
        if line.startswith("def ") and not lines[number - 2].startswith("@")
    ]


def test_the_key_holds_both_sides_lines_and_says_format_2(run):
    middle = plants(run)[1]
    assert (middle["line"], middle["lines"], middle["twin_lines"]) == (6, [6, 9], [9, 10])
    assert (middle["before"], middle["after"]) == ("@login_required", "")
    assert load(run / "key.json")["format"] == load(run / "manifest.json")["format"] == 2


def test_naming_the_def_hits(run):
    found = scored(run, open_views)
    assert (found.hits, found.net_catch_rate, found.spurious, found.false_alarms) == (3, 1, 0, 0)
    cli("check", run)
    for report in ("verdicts.md", "report.html"):
        assert "lines 6 or 9 of the planted file" in (run / report).read_text("utf-8")


@pytest.mark.parametrize("needle", ["def ", "return ", "import", "LAST"])
def test_naming_every_line_of_a_kind_scores_zero_and_is_no_new_noise(run, needle):
    found = scored(run, grep(needle))
    assert (found.net_catch_rate, found.hits, found.backwards, found.spurious) == (0, 0, 0, 0)


@settings(max_examples=10)
@given(salt=st.binary(), tolerance=st.integers(0, 2))
def test_an_answer_that_ignores_the_gap_earns_nothing(run, salt, tolerance):
    def by_text(batch):
        lines = enumerate(batch.files["views.py"].encode().split(b"\n"), 1)
        kept = ((n, line) for n, line in lines if line and not line.startswith(b"@"))
        return [Finding("views.py", n) for n, line in kept if zlib.crc32(salt + line) % 3 == 0]

    found = scored(run, by_text, tolerance=tolerance)
    assert (found.hits, found.backwards) == (0, 0)


def test_noise_and_rulings_count_in_the_clean_files_lines(tmp_path):
    run = plant(tmp_path)

    def also_the_end(batch):
        return open_views(batch) + (grep("LAST")(batch) if open_views(batch) else [])

    assert scored(run, also_the_end).spurious == 3
    assert "views.py:19" in (run / "verdicts.md").read_text("utf-8")
    rulings = "[[right]]\npath = 'views.py'\nline = 19\n"
    rulings += "[[strike]]\npath = 'views.py'\nline = 9\nreason = 'It is public.'"
    metrics = mutationlab.score(write(run, {"rulings.toml": rulings}))
    found = metrics.reviewers["it"]
    assert (metrics.struck, found.spurious, found.right_findings) == (1, 0, 1)


@pytest.mark.parametrize("text", [VIEWS, VIEWS.replace("\n", "\r\n"), VIEWS[:-10].rstrip()])
@pytest.mark.parametrize("size", [1, 100])
def test_a_made_up_change_applies_and_does_not_show_what_is_gone(tmp_path, text, size):
    run = plant(tmp_path, text, mode="pr", change_size=size)
    assert len(plants(run)) == 3
    for batch in load(run / "manifest.json")["batches"]:
        folder = write(tmp_path / batch, tree(run / "changes" / batch / "base"))
        git(folder, "apply", run / "changes" / batch / "change.diff")
        assert tree(folder) == tree(run / "batches" / batch)
        assert b"\n-@" not in (run / "changes" / batch / "change.diff").read_bytes()


def test_inside_a_commit(tmp_path):
    commit(tmp_path / "p", {"views.py": VIEWS.partition("\n\n@login_required\ndef settings")[0]})
    commit(tmp_path / "p", {"views.py": VIEWS})
    run = plant(tmp_path, mode="pr", commits="HEAD~1..HEAD")
    assert [each["twin_lines"] for each in plants(run)] == [[14, 15]]
    assert scored(run, open_views).hits == 1


def test_the_projects_tests_label_each_deletion(tmp_path):
    check = "import views\nassert views.profile.guarded"
    auth = "def login_required(view):\n    view.guarded = True\n    return view\n"
    write(tmp_path / "p", {"auth.py": auth, "tests/check.py": check})
    run = plant(tmp_path, verify=f"{PYTHON} tests/check.py")
    assert [each["tests"] for each in plants(run)] == ["survived", "killed", "survived"]
