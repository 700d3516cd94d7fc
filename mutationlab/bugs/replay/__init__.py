"""Real bugs, each shown in the commit that brought it in."""
