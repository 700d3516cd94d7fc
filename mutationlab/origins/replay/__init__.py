"""`--replay`: real bugs, each in the commit that brought it in."""
