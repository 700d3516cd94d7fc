"""`--from` takes the natural mutants of a StrykerJS report, in their author's layout."""

import json

import pytest
from support.cli import cli, write
from support.outside import key_of, listed, planted_file

import mutationlab

# A line of code, the node that is mutated, its mutator, Stryker's text, and the planted line.
TAKEN = [
    ('f("😀😀", a*0x10);', "a*0x10", "ArithmeticOperator", "a / 0x10", 'f("😀😀", a/0x10);'),
    ("f(b <= 9);", "b <= 9", "EqualityOperator", "// low\nb < 9", "f(b < 9);"),
    ("f(c &&\r\n  d);", "c &&\r\n  d", "LogicalOperator", "c || d", "f(c ||\r\n  d);"),
    ("f(e.trim());", "e.trim()", "MethodExpression", "e", "f(e);"),
    ("f(!g);", "!g", "BooleanLiteral", "g", "f(g);"),
    ("if (!(h < 1)) f();", "!(h < 1)", "BooleanLiteral", "h < 1", "if (h < 1) f();"),
    ("f(/^i+/);", "/^i+/", "Regex", "/i+/", "f(/i+/);"),
    ("f(j?.[0]);", "j?.[0]", "OptionalChaining", "j[0]", "f(j[0]);"),
]
LEFT = [
    ("f(k ?? l ?? m);", "k ?? l", "LogicalOperator", "k && l"),
    ("f(!(n || o) && p);", "!(n || o)", "BooleanLiteral", "n || o"),
    ("f(q-+r);", "+r", "UnaryOperator", "-r"),
    ("f(-1);", "-1", "UnaryOperator", "+1"),
    ("f('s');", "'s'", "StringLiteral", '""'),
    ("f(t ?? u ?? v);", "t ?? u ?? v", "LogicalOperator", "(t ?? u) && v"),
]
SOURCE = "\ufeff/* \f \u2028 */\r\n" + "".join(f"{case[0]}\r\n" for case in TAKEN + LEFT)


def position(offset):
    lines = SOURCE[:offset].replace("\u2028", "\n").split("\n")
    return {"line": len(lines), "column": len(lines[-1].encode("utf-16-le")) // 2 + 1}


def mutant(number, case, status="Killed"):
    line, node, kind, replacement = case[:4]
    start = SOURCE.index(line) + line.index(node)
    location = {"start": position(start), "end": position(start + len(node))}
    fields = {"mutatorName": kind, "replacement": replacement, "location": location}
    return {"id": str(number), "status": status, **fields}


def project(folder, mutants, source=SOURCE, **more):
    files = {"src/a.ts": {"language": "typescript", "source": source, "mutants": mutants}}
    report = {"projectRoot": "/elsewhere", "framework": {"name": "StrykerJS"}, "files": files}
    return write(folder, {"web/src/a.ts": SOURCE, "web/out/m.json": json.dumps(report | more)})


def test_natural_mutants_keep_the_layout_and_their_labels(tmp_path):
    statuses = ["Survived", "NoCoverage", "Timeout", "Pending", *["Killed"] * 4]
    project(tmp_path, [mutant(n, case, statuses[n]) for n, case in enumerate(TAKEN)])
    words = ("plant", "web", "--from", "web/out/m.json", "--context")
    cli(*words, "--out", "run", cwd=tmp_path)
    plants = key_of(tmp_path)["plants"]
    for entry, (line, *_, planted) in zip(plants, TAKEN, strict=True):
        assert planted_file(tmp_path, entry) == SOURCE.replace(line, planted).encode()
    labels = [entry.get("tests") for entry in plants]
    assert labels[:5] == ["survived", "survived", "timeout", None, "killed"]
    assert plants[0]["class"] == "arithmetic-operator"
    assert not list((tmp_path / "run/context").rglob("m.json"))
    assert "Planted 2 " in cli(*words, "--keep", "survived", "--out", "b", cwd=tmp_path).stdout


def test_a_splice_that_is_not_the_tested_mutant_is_left(tmp_path):
    mutants = [mutant(number, case) for number, case in enumerate(LEFT)]
    project(tmp_path, [*mutants, mutant(9, TAKEN[0], "CompileError")])
    found, skipped = listed(tmp_path, source="web", place="web/out/m.json")
    assert not found
    reasons = {name.removeprefix("web/out/m.json#"): why for name, why in skipped.items()}
    assert "group differently" in reasons["0 and 1 more mutant"]
    assert "fuse" in reasons["2"]
    assert "natural" in reasons["3 and 1 more mutant"]
    assert "reprinted" in reasons["5"]
    assert "CompileError" in reasons["9"]


def test_a_stale_or_damaged_report(tmp_path):
    words = ("sites", "web", "--from", "web/out/m.json")
    project(tmp_path, [mutant(0, TAKEN[0]), mutant(1, TAKEN[1]), 7], source=SOURCE + "f();")
    said = cli(*words, cwd=tmp_path).stdout
    assert "#0 and 1 more mutant: web/src/a.ts has changed since the report" in said
    for change, reason in (
        ({"files": []}, "not a Stryker report"),
        ({"files": {"a.ts": {}}}, "damaged"),
        ({"framework": {"name": "Stryker.NET"}}, "only StrykerJS"),
    ):
        project(tmp_path, [], **change)
        with pytest.raises(mutationlab.MutationLabError, match=reason):
            mutationlab.plant(tmp_path / "web", tmp_path / "run", from_=tmp_path / words[-1])
