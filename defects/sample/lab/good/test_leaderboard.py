import unittest

from leaderboard import top


class TopTest(unittest.TestCase):
    def test_stops_at_the_limit(self):
        self.assertEqual(top({"ada": 9, "bo": 7, "cy": 8}, 2), ["ada", "cy"])

    def test_orders_equal_scores_by_name(self):
        self.assertEqual(top({"bo": 5, "ada": 5}, 10), ["ada", "bo"])
