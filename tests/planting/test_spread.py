"""How the turns are shared out between classes of different weights."""

from collections import Counter

from mutationlab.edit import Edit, Site, Splice
from mutationlab.planting.select import spread
from mutationlab.store.key import new_secret

EDIT, SPLICE = Edit.of_line(1, "a", "b"), Splice(0, 1, b"b")


def sites_of(defect, number, weight=1.0, direction=None):
    return [Site(defect, f"{n}.py", EDIT, SPLICE, direction, weight) for n in range(number)]


def order(sites):
    return list(spread(sites, new_secret("x"), lambda index: sites[index].defect))


def test_a_light_class_has_the_first_round_and_then_its_share():
    planted = order(sites_of("a", 30) + sites_of("b", 30) + sites_of("light", 30, 1 / 4))
    assert sorted(planted[:3]) == ["a", "b", "light"]
    assert Counter(planted[:45]) == {"a": 20, "b": 20, "light": 5}
    assert Counter(planted) == {"a": 30, "b": 30, "light": 30}


def test_a_light_class_also_waits_for_sites_without_a_reverse():
    planted = order(sites_of("a", 20, direction=("up", "down")) + sites_of("light", 20, 1 / 4))
    assert Counter(planted[:26]) == {"a": 20, "light": 6}
    assert len(planted) == 40


def test_light_classes_alone_take_equal_turns():
    planted = order(sites_of("a", 9, 1 / 6) + sites_of("b", 9, 1 / 6))
    assert planted == planted[:2] * 9
    assert planted[0] != planted[1]


def test_opposite_edits_are_planted_equally_often():
    ways = [("min", "max")] * 30 + [("max", "min")] * 5
    sites = [Site("op", f"{n}.py", EDIT, SPLICE, way) for n, way in enumerate(ways)]
    order = list(spread(sites, new_secret("x"), ways.__getitem__))
    assert Counter(order[:10]) == {("min", "max"): 5, ("max", "min"): 5}
    assert len(order) == 35
