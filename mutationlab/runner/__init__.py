"""Feed batches to a reviewer. Nothing here may read the key."""
