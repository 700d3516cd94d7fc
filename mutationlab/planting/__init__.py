"""Choose plants and controls, build the batches, and seal the key."""
