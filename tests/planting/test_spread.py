"""How the turns are shared out between classes of different weights."""

from collections import Counter

from mutationlab.origins.sites import Site
from mutationlab.planting.spread import spread
from mutationlab.store.secret import new_secret


def sites_of(defect, number, weight=1.0, direction=None):
    return [Site(defect, f"{n}.py", 1, "a", "b", b"b", direction, weight) for n in range(number)]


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
