import pytest

from mutationlab import Batch
from mutationlab.reviewers.builtin import rules


@pytest.mark.parametrize(
    ("rule", "template", "bad", "good"),
    [
        ("mutable-default", "def f(*, seen=@): ...", "set()", "()"),
        ("broad-except", "try: f()\nexcept Exception: @", "pass", "raise"),
        ("is-vs-equals", "MODE = 'fast'\nGONE = object()\ndef f(x): return x is @", "MODE", "GONE"),
        ("is-vs-equals", "y = len(a) is not @", "len(b)", "None"),
        ("is-vs-equals", "y = len(a) is @", "0", "False"),
        ("encoding-drop", "open(p, @)", "'w'", "'wb'"),
        ("encoding-drop", "p.write_text(@)", "s", "s, 'utf-8'"),
        (
            "unsorted-iteration",
            "for n in @: out.write(n)",
            "os.listdir(p)",
            "sorted(os.listdir(p))",
        ),
        ("off-by-one-slice", "x = page[at : @ + 1]", "at + page_size", "at"),
        (
            "wrong-variable",
            'def f():\n "Returns the open ones."\n open_ids = shut = g()\n return @',
            "shut",
            "open_ids",
        ),
        ("validation-boundary", "if not 0 @ n: raise E('n must be positive')", "<=", "<"),
        ("validation-boundary", "if n > @: raise E('at most 10')", "11", "10"),
    ],
)
def test_each_rule_tells_bad_from_good(rule, template, bad, good):
    def found(filling):
        return [f.rule for f in rules(Batch({"a.py": template.replace("@", filling)}))]

    assert (found(bad), found(good)) == ([rule], [])
