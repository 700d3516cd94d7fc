"""`--reuse` and `--split`."""

import json
import shutil

import pytest
from support.cli import PYTHON, cli
from support.projects import MODULE, TWO_CLASSES, figures, planted, plants, project, write
from support.server import serving
from support.skilled import skilled
from support.tools import posix_only

import mutationlab
from mutationlab import MutationLabError


def plant(tmp_path, name, **settings):
    root = tmp_path / "project"
    return mutationlab.plant(root, tmp_path / name, root=root, classes=TWO_CLASSES, **settings)


def paid(run, server, name="m", **settings):
    """The prompts that the model is sent."""
    before = len(server.requests)
    prices = {"price_in": 1000, "price_out": 0}
    mutationlab.review(run, "ollama:m", name=name, base_url=server.url, **prices, **settings)
    return [each.body["messages"][1]["content"] for each in server.requests[before:]]


def batches(run):
    return len(list((run / "batches").iterdir()))


@pytest.mark.parametrize("mode", ["files", "pr"])
def test_a_run_grows_at_the_price_of_the_difference(tmp_path, mode):
    project(tmp_path / "project", 20)
    small = plant(tmp_path, "small", plants=12, mode=mode, change_size=30)
    large = plant(tmp_path, "large", plants=30, mode=mode, change_size=30, reuse=small)
    with serving() as server:
        first = paid(small, server)
        second = paid(large, server, reuse=small)
    assert len(second) == batches(large) - batches(small)
    assert set(first).isdisjoint(second)
    printed = cli("score", large).stdout
    score = figures(large, "m")
    assert (score["complete"], score["reused_reviews"]) == (True, len(first))
    assert score["reused_cost"] == pytest.approx(0.1 * len(first))
    assert score["cost"] == pytest.approx(0.1 * len(second))
    assert "reused" in printed


@pytest.mark.parametrize("settings", [{}, {"mode": "pr", "change_size": 30}, {"context": True}])
def test_after_an_edit_only_the_batches_that_show_the_file_are_paid_for(tmp_path, settings):
    root = project(tmp_path / "project", 20)
    old = plant(tmp_path, "old", plants=16, **settings)
    edited = plants(old)[0]["path"]
    write(root, {edited: f"import os\n{(root / edited).read_text()}"})
    new = plant(tmp_path, "new", plants=16, reuse=old, **settings)
    with serving() as server:
        paid(old, server, tools=False)
        prompts = paid(new, server, reuse=old, tools=False)
    assert len(prompts) == len(list(new.glob(f"batches/*/{edited}"))) > 0
    assert all(f"File: {edited}" in prompt for prompt in prompts)


def test_a_reviewer_that_sees_the_context_is_asked_again_when_that_changes(tmp_path):
    root = project(tmp_path / "project")
    old = plant(tmp_path, "old", context=True)
    write(root, {"notes.md": "New."})
    new = plant(tmp_path, "new", context=True, reuse=old)
    mutationlab.review(old, skilled(1), name="a")
    mutationlab.review(new, skilled(1), name="a", reuse=old)
    assert mutationlab.score(new).reviewers["a"].reused_reviews == 0


def test_only_the_same_reviewer_is_reused_and_only_under_one_name(tmp_path, caplog):
    old = planted(tmp_path)
    new, total = plant(tmp_path, "new", reuse=old), batches(old)
    prompt = write(tmp_path, {"other.md": "Look harder."}) / "other.md"
    with serving() as server, serving() as elsewhere:
        paid(old, server)
        assert len(paid(new, server, reuse=old, prompt=prompt)) == total
        assert "that name has another prompt" in caplog.text
        assert len(paid(new, elsewhere, "moved", reuse=old)) == total
        assert len(paid(new, server, "renamed", reuse=old, repeats=2)) == total
        assert len(paid(new, server, "twice", reuse=old)) == total


def test_changed_code_and_failed_reviews_are_not_reused(tmp_path):
    old = planted(tmp_path)
    new = plant(tmp_path, "new", reuse=old)
    mutationlab.review(old, skilled(1.0), name="code")
    mutationlab.review(new, skilled(0.0), name="code", reuse=old)
    assert mutationlab.score(new).reviewers["code"].net_catch_rate == 0
    with serving(
        lambda call: call.say("Hm." if call.number == 1 else '{"findings": []}')
    ) as server:
        paid(old, server)
        assert len(paid(new, server, reuse=old)) == 1


@posix_only
@pytest.mark.parametrize(
    ("command", "edited", "is_reused"),
    [
        ("lint", "bin/lint", False),
        ("bin/lint", "bin/lint", False),
        ("bin/lint", "bin/lib.sh", False),
        (f"{PYTHON} check.py", "words.py", False),
        (f"{PYTHON} check.py", "helpers/deep.py", False),
        (f"{PYTHON} check.py", "unrelated.py", True),
    ],
)
def test_a_changed_program_is_asked_again(tmp_path, command, edited, is_reused):
    old = planted(tmp_path, files=1, controls=0)
    new = plant(tmp_path, "new", controls=0, reuse=old)
    files = dict.fromkeys(["bin/lib.sh", "helpers/deep.py", "unrelated.py"], "")
    files |= {"bin/lint": '#!/bin/sh\n. "${0%/*}/lib.sh"\n', "check.py": "import words\n"}
    files |= {"words.py": "from helpers import deep\n"}
    home = write(tmp_path / "tools", files)
    (home / "bin/lint").chmod(0o755)
    words, env = ("--reviewer", f"m=cmd:{command}"), {"PATH": str(home / "bin")}
    cli("review", old, *words, cwd=home, env=env)
    write(home, {edited: files[edited] + "# Edited.\n"})
    cli("review", new, *words, "--reuse", old, cwd=home, env=env)
    assert mutationlab.score(new).reviewers["m"].reused_reviews == is_reused * batches(new)


def test_a_batch_that_was_changed_in_the_other_run_is_not_trusted(tmp_path):
    old = planted(tmp_path, controls=0)
    new, (first, *_) = plant(tmp_path, "new", controls=0, reuse=old), plants(old)
    mutationlab.review(old, skilled(1), name="a")
    twin, bugged = (old / "batches" / first[side] / first["path"] for side in ("twin", "batch"))
    clean = twin.read_bytes()
    shutil.copy(bugged, twin)
    bugged.write_bytes(clean)
    mutationlab.review(new, skilled(1), name="a", reuse=old)
    assert mutationlab.score(new).reviewers["a"].net_catch_rate == 1


def test_a_settled_run_is_settled_again_for_nothing(tmp_path):
    old = planted(tmp_path, files=30, controls=0)
    new, reviewers = (
        plant(tmp_path, "new", controls=0, reuse=old),
        {"a": skilled(0.0), "b": skilled(1.0)},
    )
    mutationlab.review(old, reviewers, until_settled=True)
    mutationlab.review(new, reviewers, until_settled=True, reuse=old, max_calls=0)
    assert json.loads(cli("compare", new, "a", "b", "--json").stdout)["winner"] == "b"


def test_run_takes_it_and_a_dry_run_counts_it(tmp_path):
    root = project(tmp_path / "project")
    with serving() as server:
        words = ["run", ".", "--reviewer=ollama:m", "--base-url", server.url]
        cli(*words, "--out=../old", cwd=root)
        made = len(server.requests)
        dry = cli(*words, "--out=../new", "--reuse=../old", "--dry-run", cwd=root)
        assert f"0 calls to make, {made} to reuse" in dry.stdout
        cli(*words, "--out=../new", "--reuse=../old", cwd=root)
    assert len(server.requests) == made


def test_a_wrong_folder_is_refused(tmp_path):
    run = planted(tmp_path)
    with pytest.raises(MutationLabError, match="not a run folder"):
        plant(tmp_path, "new", reuse=tmp_path / "project")
    assert not (tmp_path / "new").exists()
    with pytest.raises(MutationLabError, match="takes another run"):
        mutationlab.review(run, "rules", reuse=run)


def test_the_halves_share_no_file_whatever_the_seed_or_the_other_files(tmp_path):
    root = project(tmp_path / "project", 30)

    def shown(name, **settings):
        run = plant(tmp_path, name, **settings)
        return {path.name for path in run.glob("batches/*/pkg/*.py")}

    tune, test = shown("a", split="tune", seed=1), shown("b", split="test", seed=2)
    assert tune.isdisjoint(test)
    assert len(tune | test) == 30
    assert min(len(tune), len(test)) >= 8
    write(root, {"pkg/a_new_one.py": MODULE.format(n=99)})
    assert shown("c", split="tune", seed=3) - {"a_new_one.py"} == tune
    listed = json.loads(cli("sites", ".", "--split=test", "--json", cwd=root).stdout)
    assert {site["path"][4:] for site in listed["sites"]} - {"a_new_one.py"} == test


def test_a_new_name_or_fresh_still_means_that_a_program_has_changed(tmp_path):
    old = planted(tmp_path)
    new = plant(tmp_path, "new", reuse=old)
    mutationlab.review(old, skilled(1), name="a")
    mutationlab.review(new, skilled(1), name="a", reuse=old, fresh=True)
    mutationlab.review(new, skilled(1), name="b", reuse=old)
    assert {each.reused_reviews for each in mutationlab.score(new).reviewers.values()} == {0}


def test_a_model_that_has_moved_is_reused_only_under_its_name_and_with_a_warning(tmp_path, caplog):
    old = planted(tmp_path)
    new = plant(tmp_path, "new", reuse=old)
    with serving() as server, serving() as elsewhere:
        paid(old, server, "steady")
        assert paid(new, elsewhere, "steady", reuse=old) == []
        assert "had another address" in caplog.text
        paid(old, server, "moved", max_calls=1)
        paid(old, elsewhere, "moved")
        assert len(paid(new, server, "renamed", reuse=old)) == batches(new)


def test_the_way_to_read_replies_comes_along(tmp_path):
    old = planted(tmp_path)
    new = plant(tmp_path, "new", reuse=old)
    with serving(lambda call: call.say("Ship it.")) as server:
        paid(old, server, clean_pattern="Ship")
        assert paid(new, server, reuse=old) == []
    assert mutationlab.score(new).reviewers["m"].complete


def test_a_failure_comes_along_and_counts_until_it_is_mended(tmp_path):
    """Else a stop would keep a reviewer's good reviews, and call its failed ones never asked."""

    def fails_on_slices(batch):
        if any("limit + 1" in text for text in batch.files.values()):
            (tmp_path / "mended").stat()
        return skilled(1)(batch)

    old = planted(tmp_path, files=20, controls=0)
    new = plant(tmp_path, "new", controls=0, reuse=old)
    reviewers = {"a": fails_on_slices, "b": skilled(0)}
    mutationlab.review(old, reviewers)
    for stop in ({"max_calls": 0}, {"until_settled": True}):
        mutationlab.review(new, reviewers, reuse=old, **stop)
        a = mutationlab.score(new).reviewers["a"]
        assert (a.net_catch_rate, a.complete, a.reused_reviews) == (0.5, False, 40)
    (tmp_path / "mended").touch()
    mutationlab.review(new, reviewers, reuse=old, until_settled=True)
    assert mutationlab.score(new).reviewers["a"].hits == 40
