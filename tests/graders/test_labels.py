import pytest
from support.cli import write

from mutationlab.errors import MutationLabError
from mutationlab.graders.labels import read_labels


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.yml", "a: FAIL:tests\nb-c: PASS"),
        (
            "l.yml",
            "\ufeff---\r\n# Labels\r\n  a : FAIL: tests  # it's bad\r\n  b-c:\tpass\r\n...\r\n",
        ),
        ("l.yml", "'a': \"FAIL:tests\" # x\nb-c:PASS\n"),
        ("l.yml", "a: >-\n  FAIL:tests\nb-c:\n  PASS\nformat: 1\n"),
        ("l.yml", '{\n  "a": "FAIL:tests",\n  b-c: PASS,\n}'),
        ("l.toml", 'a = "FAIL:tests"\nb-c = "PASS"'),
        ("l.JSON", '{"format": 1, "a": "FAIL:tests", "b-c": "PASS"}'),
    ],
)
def test_labels_as_people_type_them(tmp_path, name, content):
    assert read_labels(write(tmp_path, {name: content}) / name) == {
        "a": "FAIL:tests",
        "b-c": "PASS",
    }


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("l.yml", "a: FAIL\na: PASS", "l.yml:2: 'a' is given twice"),
        ("l.json", '{"a": "FAIL", "a": "PASS"}', "'a' is given twice"),
        ("l.yml", "labels:\n  a: FAIL", "l.yml:1: labels has no verdict"),
        ("l.yml", "- a: FAIL", "l.yml:1: expected one"),
        ("l.yml", "a: FAIL:x b: PASS", "a: expected PASS, FAIL or"),
        ("l.yml", "a: FAIL:x,\nb: PASS", "a: expected PASS, FAIL or"),
        ("l.yml", "a: FAILED", "but found 'FAILED'"),
        ("l.yml", "a: FAIL".encode("utf-16"), "save it as UTF-8"),
        ("l.json", '{"a": NaN}', "but found nan"),
        ("l.toml", "a = true", "but found True"),
        ("l.yml", "# Nothing.", "expected mutant names"),
        ("l.json", '{"format": 2, "a": "FAIL"}', "upgrade"),
    ],
)
def test_doubtful_labels_are_refused(tmp_path, name, content, said):
    with pytest.raises(MutationLabError, match=said):
        read_labels(write(tmp_path, {name: content}) / name)
