"""Every bundled class plants, refuses and does harm as its own examples say."""

import pytest
from support.cli import cli

from mutationlab.bugs.examples import load_examples, run_example
from mutationlab.bugs.packs import BUNDLED_PACKS, load_packs

CLASSES = load_packs(BUNDLED_PACKS)
EXAMPLES = {f"{c.name}: {each.why}": (c, each) for c in CLASSES for each in load_examples(c)}


@pytest.mark.parametrize(("defect", "example"), EXAMPLES.values(), ids=EXAMPLES)
def test_example(defect, example):
    planted_gives = run_example(defect, example)  # It raises for any problem.
    assert bool(planted_gives) == bool(example.probe)


@pytest.mark.parametrize("defect", CLASSES, ids=lambda defect: defect.name)
def test_a_class_has_a_probe_and_a_refusal(defect):
    examples = load_examples(defect)
    assert any(example.probe for example in examples)
    assert any(example.after is None for example in examples)


@pytest.mark.parametrize("pack", BUNDLED_PACKS)
def test_a_class_is_shown_without_naming_its_pack(pack):
    defect = load_packs([pack])[0]
    shown = cli("defects", defect.name).stdout
    assert defect.story in " ".join(shown.split())
    signs = [line[0] for line in shown.splitlines() if line[:2] in ("- ", "+ ")]
    assert signs == (["-"] if load_examples(defect)[0].after == "" else ["-", "+"])
