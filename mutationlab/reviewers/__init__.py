"""The kinds of reviewer, and the formats of their replies. Nothing here may read the key."""
