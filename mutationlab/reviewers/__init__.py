"""The kinds of reviewer. Nothing here may read the key."""
