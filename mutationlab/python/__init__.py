"""All that knows Python: parsing, the index of a tree, edits and their rules."""
