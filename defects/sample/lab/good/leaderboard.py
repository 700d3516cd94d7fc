"""The names on a game's leaderboard."""


def top(scores, limit):
    """The names of the best `limit` players at most. Equal scores go by name."""
    ranked = sorted(scores, key=lambda name: (-scores[name], name))
    return ranked[:limit]
