"""`export`, and the answers that come back."""

import pytest
from support import projects
from support.cli import cli, write
from support.projects import batch_count, figures, planted, plants, tree

from mutationlab.replies.parse import parse_reply
from mutationlab.store.journal import JournalSettings, ReviewRecord

BATCH = "0123456789ab"


def exported(tmp_path, files=4, *flags, **settings):
    run = planted(tmp_path, files, **settings)
    cli("export", run, "--out", tmp_path / "out", *flags)
    return run, tmp_path / "out"


def two_readers(tmp_path, files=4, *flags, **settings):
    return exported(tmp_path, files, *flags, plants_per_file=1, controls=0, **settings)


def answer_file(out, batch):
    (file,) = out.glob(f"reader-*/{batch}.answer")
    return file


def answer_all(run, out):
    for plant in plants(run):
        answer_file(out, plant["twin"]).write_bytes(b"None\r\n")
        name = plant["path"].rpartition("/")[2]
        text = f"{name} line {plant['line']}: this is wrong\r\n"
        answer_file(out, plant["batch"]).write_bytes(text.encode("utf-8-sig"))


def review(run, out, status=0):
    return cli("review", run, "--reviewer", f"team=answers:{out}", status=status)


def verdicts(run, status=0):
    cli("score", run, status=status)
    return figures(run, "team")["verdicts"]


@pytest.mark.parametrize("mode", ["files", "pr"])
def test_no_reader_gets_two_versions_of_a_file_and_the_key_is_not_needed(tmp_path, mode):
    write(tmp_path / "project", {"NOTES.md": "About it\n"})
    run = planted(tmp_path, 6, mode=mode, context=True, key=tmp_path / "key.json")
    (tmp_path / "key.json").unlink()
    said = cli("export", run, "--out", tmp_path / "out").stdout
    assert "--plants-per-file 1 --controls 0" in said
    for reader in (tmp_path / "out").iterdir():
        versions = {}
        for folder in (each for each in reader.iterdir() if each.is_dir()):
            for path, data in tree(folder).items():
                assert versions.setdefault(path, data) == data
        assert (reader / "context/NOTES.md").exists()
    answers = list((tmp_path / "out").glob("*/*.answer"))
    assert len(answers) == len({file.name for file in answers}) == batch_count(run)


def test_one_plant_a_file_and_no_controls_need_two_readers(tmp_path):
    run, out = two_readers(tmp_path, 4, "--prompts", mode="pr")
    assert sorted(each.name for each in out.iterdir()) == ["reader-1", "reader-2"]
    batch = plants(run)[0]["batch"]
    beside = sorted(each.name for each in answer_file(out, batch).parent.glob(f"{batch}*"))
    assert beside == [batch, f"{batch}.answer", f"{batch}.diff", f"{batch}.prompt.txt"]
    instructions = (out / "reader-1/INSTRUCTIONS.txt").read_text(encoding="utf-8")
    assert "ID.diff" in instructions
    assert "plant" not in instructions


def test_an_export_overwrites_nothing_and_stays_out_of_the_run(tmp_path):
    run, out = two_readers(tmp_path, 1)
    assert "is not empty" in cli("export", run, "--out", out, status=2).stderr
    assert "inside the run" in cli("export", run, "--out", run / "x", status=2).stderr


def test_blank_answers_are_reviews_not_made_until_they_are_written(tmp_path):
    run, out = two_readers(tmp_path)
    missing = answer_file(out, plants(run)[0]["batch"])
    missing.unlink()
    done = review(run, out, status=3)
    assert "0 of 8 reviews done, 8 not made" in done.stdout
    assert "8 answers blank or missing" in done.stderr
    assert (run / "reviews/team.jsonl").read_bytes().count(b"\n") == 1
    missing.touch()
    answer_all(run, out)
    review(run, out)
    assert verdicts(run) == ["HIT"] * 4


def test_a_corrected_or_withdrawn_answer_replaces_the_old_one(tmp_path):
    run, out = two_readers(tmp_path, 2)
    answer_all(run, out)
    review(run, out)
    first = answer_file(out, plants(run)[0]["batch"])
    first.write_bytes(b"none")
    assert "3 kept from before" in review(run, out).stdout
    assert verdicts(run) == ["MISS", "HIT"]
    first.write_bytes(b"\xef\xbb\xbf\r\n")
    assert "1 not made" in review(run, out, status=3).stdout
    assert verdicts(run, status=3) == ["NOT-ASKED", "HIT"]
    assert b"none" in (run / "reviews/team.jsonl.old2").read_bytes()


def test_an_unreadable_answer_names_its_file_and_stops_nothing(tmp_path):
    run, out = two_readers(tmp_path)
    files = sorted(out.glob("*/*.answer"), key=lambda file: file.name)
    for file in files[:7]:
        file.write_bytes(b"Something is off near the end.")
    files[7].write_bytes(b"none")
    done = review(run, out, status=3)
    assert "1 of 8 reviews done, 7 failed" in done.stdout
    assert f"{files[0].name}: unreadable" in done.stderr
    for encoding in ("latin-1", "utf-16"):
        files[0].write_bytes("mod0.py line 7: caf\xe9".encode(encoding))
        assert f"{files[0].name}: not UTF-8" in review(run, out, status=3).stderr


def test_answers_that_cannot_be_matched_to_the_run_are_refused(tmp_path):
    run, out = two_readers(tmp_path, 1)
    other = projects.planted(tmp_path / "other", 1, seed="another")
    assert "not an export of" in review(other, out, status=2).stderr
    assert "no such folder" in review(run, tmp_path / "nowhere", status=2).stderr
    answer_all(run, out)
    batch = plants(run)[0]["batch"]
    write(out, {f"returned/{batch}.answer.txt": "none"})
    assert "answers the same batch" in review(run, out, status=2).stderr
    answer_file(out, batch).write_bytes(b"")
    review(run, out)
    assert verdicts(run) == ["MISS"]
    write(out, {"mine.answer": "none"})
    assert "mine.answer" in review(run, out, status=2).stderr


def read(text, paths=("shop/cart.py",)):
    record = ReviewRecord(raw=text, answer_file=f"reader-1/{BATCH}.answer")
    return parse_reply(record, JournalSettings(), dict.fromkeys(paths, b"x\n" * 99))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cart.py line 12: off by 1", [(12, None)]),
        (
            "- `shop/cart.py`, Line 12 - off by 1\n\n2) cart.py:30: also wrong",
            [(12, None), (30, None)],
        ),
        ("In cart.py (lines 12\u201314): off", [(12, 14)]),
        ("cart.py lines 12, 20 and 30: off", [(12, None), (20, None), (30, None)]),
        ("cart.py line 12 - 3 items are lost", [(12, None)]),
        ("cart.py line 12, 3 items are lost", [(12, None)]),
        ("Line 12 of cart.py: off", [(12, None)]),
        ("line 12: off", [(12, None)]),
        ("cart.py: 12: off", [(12, None)]),
        (f"reader-1\\{BATCH}\\shop\\cart.py:12: off", [(12, None)]),
        ('{"findings": [{"path": "cart.py", "line": 12}]}', [(12, None)]),
        ("None.", []),
        ("  no bugs found\n", []),
    ],
)
def test_typed_answers(text, expected):
    found = read(text).findings
    assert [(each.path, each.line, each.end_line) for each in found] == [
        ("shop/cart.py", *span) for span in expected
    ]


def test_an_accent_matches_however_it_is_encoded():
    assert read("cafe\u0301.py line 3: off", ["caf\xe9.py"]).findings[0].path == "caf\xe9.py"


@pytest.mark.parametrize(
    "text",
    [
        "line 12: off",
        "carts.py line 12: off",
        "__init__.py line 12: off",
        "cart.py: the total is off",
        "cart.py line 12: off\nand so is line 40",
        "cart.py:12: off\nalso line 7 is wrong",
        "cart.py:12: off\n#7 wrong",
        "cart.py line 12: off\n  also line 7 is wrong",
        "cart.py:12: off\n  #7 wrong",
        "cart.py:12: off\n7 is wrong too",
        "None, except for line 12",
        "nothing yet, I ran out of time",
    ],
)
def test_an_unsure_answer_is_an_error_that_names_its_file(text):
    record = read(text, ["shop/cart.py", "a/__init__.py", "b/__init__.py"])
    assert record.error.startswith(f"reader-1/{BATCH}.answer: ")
