"""What all the reports say of failures, panels, bundled reviewers and shared files."""

import itertools
import json

from support.cli import cli, load, write
from support.projects import commit, grep, planted, project, scored
from support.server import serving

import mutationlab


def test_errors_that_differ_in_quoted_text_are_three_reasons(tmp_path):
    causes = itertools.cycle(["no credit", "overloaded", "too long"])

    def failing(batch):
        if "except Exception" in "".join(batch.files.values()):
            raise ValueError(json.dumps({"error": next(causes)}))
        return []

    run = planted(tmp_path, files=3, controls=0)
    scored(run, failing)
    failed = (run / "verdicts.md").read_text("utf-8").partition("## Failed reviews")[2]
    assert [failed.count(cause) for cause in ("no credit", "overloaded", "too long")] == [1, 1, 1]


def test_a_run_that_ran_out_of_credit_says_so_until_it_goes_on(tmp_path):
    def answer(call):
        if call.number == 4:
            return call.reply({"error": {"message": "Your credit balance is too low"}}, 400)
        return call.say()

    run = planted(tmp_path, controls=0)
    with serving(answer) as server:
        review = ("review", run, "--reviewer", "openai:m", "--base-url", server.url, "--jobs", 1)
        cli(*review, status=2)
        said = " ".join(cli("score", run, status=3).stdout.split())
        assert "m was stopped: " in said
        assert "credit balance is too low" in said
        assert "credit balance is too low" in (run / "report.html").read_text("utf-8")
        mutationlab.review(run, "openai:m", base_url=server.url, max_calls=2)
        assert "credit" not in cli("score", run, status=3).stdout


def test_a_panel_is_labelled_and_apart_and_the_note_names_the_bundled(tmp_path):
    run = planted(tmp_path, controls=0)
    mutationlab.review(run, {"a": grep("except Exception"), "b": grep("limit + 1")})
    mutationlab.review(run, "silent")
    said = cli("score", run, "--panel", "both=union:a,b").stdout
    rows = [line.split("  ")[0] for line in said.splitlines() if "  " in line and "%" in line]
    assert rows[-4:] == ["a", "b", "silent", "both (panel)"]
    assert "The bundled reviewers (silent) are" in said
    assert "a panel of the reviewers above" in (run / "report.html").read_text("utf-8")


def test_a_place_weighs_once_however_many_batches_hold_it(tmp_path):
    run = planted(tmp_path, files=6, controls=2, plants=3)
    batches = load(run / "key.json")["batches"].values()
    held = [path for files in batches for path in files]
    most, fewest = max(held, key=held.count), min(held, key=held.count)
    assert held.count(most) > held.count(fewest)

    def noise_of(path):
        return scored(run, grep(f"value * 2 + {path[-4]}")).noise_per_kloc

    assert noise_of(most) == noise_of(fewest) == round(1000 / (21 * len(set(held))), 4)
    manifest = load(run / "manifest.json")
    del manifest["weighs_once"]  # As release 0.2 wrote it.
    write(run, {"manifest.json": json.dumps(manifest)})
    assert noise_of(most) > noise_of(fewest)


def test_one_remark_on_a_shared_control_does_not_fail_the_gate(tmp_path):
    root = write(project(tmp_path / "project", 12), {"pkg/util.py": "X = 1\n"})
    run = mutationlab.plant(root, tmp_path / "run", root=root, classes="broad-except", controls=12)
    mutationlab.review(run, {"a": grep("Exception"), "b": grep("Exception", "X = 1")})
    assert mutationlab.score(run).reviewers["b"].stray_per_review == 1
    cli("compare", run, "a", "b", "--fail-if-worse", status=4)


def test_compare_gives_the_subject_of_a_real_bugs_fix(tmp_path):
    root, text = tmp_path / "shop", "def mean(values):\n    return sum(values[1:]) / len(values)\n"
    commit(root, {"stats.py": text})
    commit(root, {"stats.py": text.replace("[1:]", "")}, "Fix the mean")
    run = mutationlab.plant(root, tmp_path / "run", root=root, fixes="HEAD", plants=0)
    mutationlab.review(run, {"a": grep("[1:]"), "b": grep("nothing")})
    assert "stats.py:2  Fix the mean" in cli("compare", run, "a", "b").stdout
