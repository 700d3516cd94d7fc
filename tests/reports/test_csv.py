"""results.csv and findings.csv add up to the report."""

import csv
import random
import re
from collections import Counter

import pytest
from support.cli import cli, write
from support.gating import mixed_run
from support.mirrored import mirrored
from support.projects import planted, plants

import mutationlab
from mutationlab import Finding


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def erratic(seed):
    luck = random.Random(seed)

    def review(batch):
        if luck.random() < 0.1:
            raise ConnectionError("down")
        paths = [*batch.files, *batch.files, *sorted(batch.context)[:1], "nowhere.py"]
        return [Finding(path, luck.randint(1, 8)) for path in paths for _ in range(2)]

    return review


def folder_of_runs(tmp_path):
    run = mirrored(tmp_path / "shop", per_batch=2, files=8, each=2, mode="pr", context=True)
    real = tmp_path / "history" / "project"
    mixed_run(real.parent, 2, 4)
    mutationlab.plant(
        real, tmp_path / "all/api", root=real, mode="pr", context=True, fixes="HEAD", plants="all"
    )
    return run.rename(tmp_path / "all/shop").parent, "shop/"


@pytest.mark.parametrize("make", [folder_of_runs, lambda path: (mixed_run(path, 6, 4, 2), "")])
def test_totals_equal_the_reports(tmp_path, make):
    run, project = make(tmp_path)
    mutationlab.review(run, erratic(1), name="a", repeats=3)
    mutationlab.review(run, erratic(2), name="cut", max_calls=8)
    struck = next(each for each in plants(run / project) if each["class"] != "real-bug")
    place = f'path = "{project}{struck["path"]}"\nline = '
    rulings = f'[[strike]]\n{place}{struck["line"]}\nreason = "no"\n[[right]]\n{place}2\n'
    write(run, {"rulings.toml": rulings})
    report = mutationlab.score(run, panels="majority:a")
    results, findings = rows(run / "results.csv"), rows(run / "findings.csv")
    a = report.reviewers["a"]
    assert all((a.errors, a.hits, a.backwards, a.right_findings, a.spurious, a.real_bugs))
    table = (run / "verdicts.md").read_text("utf-8").split("\n\n| ")[1].partition("\n\n")[0]
    header, _, *lines = (
        [cell.strip() for cell in line.strip("|").split("|")] for line in table.split("\n")
    )
    ranking = {
        re.search("[a-z-]+", line[0])[0]: dict(zip(header, line, strict=True)) for line in lines
    }
    for name, figures in report.reviewers.items():
        for kind, score in (("planted", figures), ("real", figures.real_bugs)):
            own = [r for r in results if (r["reviewer"], r["kind"]) == (name, kind) and r["points"]]
            assert bool(own) == bool(score and score.net_catch_rate is not None)
            if own:
                rate = sum(int(row["points"]) for row in own) / len(own)
                assert rate == pytest.approx(score.net_catch_rate, abs=1e-4)
                words = Counter(row["verdict"] for row in own)
                counts = score.hits, score.misses, score.cried_wolf, score.backwards, score.errors
                names = "HIT", "MISS", "CRIED-WOLF", "BACKWARDS", "ERROR"
                assert tuple(words[word] for word in names) == counts
                assert sum(int(row["named_class"]) for row in own) == score.class_hits
                assert sum(int(row["near_miss"]) for row in own) == score.near_misses
        own = [row for row in findings if row["reviewer"] == name]
        places = Counter(kind for kind, _ in {(r["counted_as"], r["place"]) for r in own})
        assert places["false-alarm"] == figures.false_alarms
        assert places["right"] == figures.right_findings
        assert places["outside-change"] == figures.outside_change
        assert places["on-context"] == figures.on_context
        kinds = Counter(row["counted_as"] for row in own)
        assert kinds["spurious"] == figures.spurious
        noise = sum(float(row["noise"]) for row in own)
        assert noise == pytest.approx(figures.noise_per_kloc, abs=1e-4)
        stray = kinds["false-alarm"] + kinds["spurious"] + kinds["stray-on-both"]
        assert round(stray / int(own[0]["reviews"]), 4) == figures.stray_per_review
        alarms = {(r["repeat"], r["place"]) for r in own if r["counted_as"] == "false-alarm"}
        shown = f"{len(alarms) / float(own[0]['passes']):,.1f}".removesuffix(".0")
        assert ranking[name]["false alarms"] == shown


def test_no_cell_becomes_a_formula_and_check_covers_both(tmp_path):
    run = planted(tmp_path, files=1)
    said = [
        "=1+1",
        " +1",
        "-1",
        "@SUM(A1)",
        "\t=1",
        "a;=1",
        'caf\u00e9, "x"\nmore\ud800',
        "x" * 40_000,
    ]
    mutationlab.review(
        run, lambda _: [Finding("=A1", 1, rule=s, message=s) for s in said], name="r"
    )
    mutationlab.score(run)
    found = rows(run / "findings.csv")[: len(said)]
    assert {row["path"] for row in found} == {"'=A1"}
    assert not any(
        part.strip().startswith(tuple("=+-@"))
        for row in found
        for cell in row.values()
        for part in cell.split(";")
    )
    assert found[6]["message"].endswith('caf\u00e9, "x"\nmore\\ud800')
    assert len(found[7]["message"]) < 32_767
    cli("check", run)
    write(run, {"results.csv": "", "findings.csv": ""})
    assert cli("check", run, status=1).stdout.count(".csv: differs") == 2
