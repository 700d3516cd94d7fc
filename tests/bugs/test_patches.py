"""`--from` reads patches as people have them, and says why it skips one."""

import quopri

import pytest
from support.cli import write
from support.outside import (
    LOWER,
    ORDERS,
    PATH,
    checkout,
    key_of,
    listed,
    patch,
    plant,
    plant_folder,
    planted_file,
)

import mutationlab

GOOD = patch(*LOWER)
MAIL = "From: A <a@example.com>\nSubject: [PATCH] Tidy\n{}\n- one\n---\n x | 2 +-\n\n{}-- \n2.43\n"
FORMS = {
    "git": f"diff --git a/{PATH} b/{PATH}\nindex 1..2 100644\n{GOOD}",
    "bare names": patch(*LOWER, names=(PATH, PATH)),
    "backup": patch(*LOWER, names=(f"{PATH}.orig\t2024-01-01 10:00:00", f"./{PATH}\t2024-01-01")),
    "trees": patch(*LOWER, names=(f"old/shop/{PATH}", f"new/shop/{PATH}")),
    "windows": patch(*LOWER, names=("checkout\\orders.py",) * 2).replace("\n", "\r\n"),
    "powershell": GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
    "mail": MAIL.format("", GOOD),
    "encoded mail": quopri.encodestring(
        MAIL.format("Content-Transfer-Encoding: quoted-printable\n", GOOD).encode()
    ),
    "drifted": patch(*LOWER, text="\n" * 40 + ORDERS),
    "stripped": GOOD.replace("\n \n", "\n\n").rstrip("\n"),
    "miscounted": GOOD.replace("-7,7 +7,7", "-7,2 +7,3"),
    "padded": GOOD.replace("\n", " \n"),
    "no context": patch(*LOWER, context=0),
    "cargo-mutants": patch(
        "upper())", "lower()) /* ~ changed by cargo-mutants ~ */", names=(PATH, "replace upper")
    ),
}


def test_every_form_gives_the_same_plant(tmp_path):
    write(checkout(tmp_path), {f"plants/{form}.patch": text for form, text in FORMS.items()})
    plant_folder(tmp_path, "plain", GOOD)
    found, skipped = listed(tmp_path)
    assert skipped == {f"{form}.patch": "it makes the same edit as plants/plain" for form in FORMS}
    assert found["plain"]["line"] == 10
    assert found["plain"]["after"] == "    discount = percent_off(coupon.strip().lower())"


def test_a_patch_in_utf_16_is_skipped_with_the_cause(tmp_path):
    write(checkout(tmp_path), {"plants/wide.patch": GOOD.encode("utf-16")})
    assert listed(tmp_path) == ({}, {"wide.patch": "it is binary or UTF-16; save it as UTF-8"})


def test_a_patch_may_delete_lines_and_have_several_hunks(tmp_path):
    edited = ORDERS.replace("    ledger.transfer(customer, SHOP, due)\n", "")
    edited = edited.replace('"shop"\n', '"shop"\nTAX = 1\n')
    drifted = patch("\n" * 9 + ORDERS, "\n" * 9 + edited, "\n" * 9 + ORDERS, context=1)
    plant_folder(checkout(tmp_path), "wide", drifted)
    plant(tmp_path, "--mode", "pr")
    [entry] = key_of(tmp_path)["plants"]
    assert planted_file(tmp_path, entry) == edited.encode()
    assert entry["lines"] == [7, 16, 17]


def test_a_file_keeps_its_own_line_ends_and_mark(tmp_path):
    clean = b"\xef\xbb\xbf" + ORDERS.rstrip().replace("\n", "\r\n").encode()
    write(checkout(tmp_path), {PATH: clean, "plants/a.diff": patch("return due", "return cents")})
    plant(tmp_path)
    [entry] = key_of(tmp_path)["plants"]
    assert planted_file(tmp_path, entry) == clean.replace(b"return due", b"return cents")
    assert (entry["proof"], entry["class"]) == ("unproven", "imported")


def test_what_is_no_plant_is_skipped_by_name(tmp_path):
    twice, script = "a = 1\nb = 2\na = 1\n", "const a = f('x', [1]);\n"
    wide = "".join(f"    due += {n}\n" for n in range(11))
    bad = {
        "no longer applies": patch("strip()", "x()", ORDERS.replace("upper", "title")),
        "reverse it": patch("lower()", "upper()", ORDERS.replace(*LOWER)),
        "several files": GOOD + patch("1", "2", twice, ("a/x.py", "b/x.py")),
        "changes nothing": "",
        "leaves the root": patch(*LOWER, names=(f"../{PATH}",) * 2),
        "is no file": patch(*LOWER, names=("a/gone.py", "b/gone.py")),
        "adds, removes": patch(*LOWER, names=("/dev/null", f"b/{PATH}")),
        "fit 2 places": "--- checkout/twice.py\n+++ new\n@@ -9 +9 @@\n-a = 1\n+a = 3\n",
        "not among the sources": patch("b = 2", "b = 3", twice, ("other.py",) * 2),
        "does not compile": patch("return due", "return due +"),
        "only the layout": patch("(cents, coupon)", "( cents,coupon )  # Now."),
        "or comments": patch("Price an order", "Cost an order"),
        "layout or": patch("'x', [1]);", '\n  "x", [1,]); // Now.', script, ("checkout/a.js",) * 2),
        "accepted lines": patch("    return due\n", wide + "    return due\n"),
        "marker": patch('"shop"', '"XXshopXX"'),
        "same edit as": GOOD,
        "cut short": GOOD[: GOOD.index("+    discount")],
        "wrapped": GOOD.replace("-    discount = ", "-    discount =\n"),
    }
    files = {f"plants/{reason}.patch": text for reason, text in bad.items()}
    others = {"checkout/twice.py": twice, "other.py": twice, "checkout/a.js": script}
    write(checkout(tmp_path), files | others)
    plant_folder(tmp_path, "good", GOOD)
    found, skipped = listed(tmp_path)
    assert list(found) == ["good"]
    for reason in bad:
        assert reason in skipped[f"{reason}.patch"]
    said = plant(tmp_path)
    assert "Planted 1 defect" in said.stdout
    assert said.stderr.count("skipped plants/") == len(bad)


def test_a_wrong_plant_toml_is_named(tmp_path):
    bad = {
        "did you mean story": 'stroy = "x"',
        "not valid TOML": "story = x",
        "upgrade": "format = 2",
        "must be a list": 'evidence = "checkout/ledger.py"',
        "class must be": 'class = "real-bug"',
        "must be a command": 'witness = " "',
        "a reviewer may see": 'evidence = [".env"]',
        "no file of the project": 'evidence = ["plants/upgrade/plant.toml"]',
    }
    write(checkout(tmp_path), {".env": "A=1\n"})
    for reason, text in bad.items():
        write(tmp_path / "plants" / reason, {"bug.patch": GOOD, "plant.toml": text})
    _, skipped = listed(tmp_path)
    for reason in bad:
        assert reason in skipped[reason].replace(f"plants/{reason}", "")
    assert "no usable plant in plants" in plant(tmp_path, status=2).stderr
    assert not (tmp_path / "run").exists()


def test_a_place_with_no_plants_is_an_error(tmp_path):
    source = checkout(tmp_path) / "checkout"
    for place, reason in (("gone", "no such file"), ("checkout", "holds no plant.toml")):
        with pytest.raises(mutationlab.MutationLabError, match=reason):
            mutationlab.plant(source, tmp_path / "run", from_=tmp_path / place)
