"""The sample checkout, and plants from outside for it."""

import difflib
import json
import shutil

from support.cli import REPO, cli, load, write

SAMPLE = REPO / "defects/sample"
PATH = "checkout/orders.py"
ORDERS = (SAMPLE / PATH).read_text("utf-8")
WITNESS = (SAMPLE / "plants/lost-coupon/witness.py").read_text("utf-8")
LOWER = ("upper()", "lower()")


def checkout(folder, *others):
    for name in ("checkout", *others):
        shutil.copytree(SAMPLE / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def patch(old, new, text=ORDERS, names=(f"a/{PATH}", f"b/{PATH}"), context=3):
    assert old in text
    sides = (side.splitlines(keepends=True) for side in (text, text.replace(old, new)))
    return "".join(difflib.unified_diff(*sides, *names, n=context))


def plant_folder(folder, name, diff, script=None, **facts):
    files = {"bug.patch": diff}
    if script is not None:
        files["witness.py"], facts["witness"] = script, "python {here}/witness.py"
    rows = (f"{key.rstrip('_')} = {json.dumps(value)}\n" for key, value in facts.items())
    write(folder / "plants" / name, files | {"plant.toml": "format = 1\n" + "".join(rows)})


def listed(folder, *more, source="checkout", place="plants", env=None):
    """The plants and the reasons for skipping, each by its name."""
    words = ("sites", source, "--from", place, "--json", *more)
    found = json.loads(cli(*words, cwd=folder, env=env).stdout)
    return (
        {site["name"].removeprefix("plants/"): site for site in found["sites"]},
        {each["path"].removeprefix("plants/"): each["reason"] for each in found["skipped"]},
    )


def plant(folder, *more, source="checkout", **how):
    return cli("plant", source, "--from", "plants", "--out", "run", *more, cwd=folder, **how)


def key_of(folder):
    return load(folder / "run/key.json")


def planted_file(folder, entry):
    return (folder / "run/batches" / entry["batch"] / entry["path"]).read_bytes()
