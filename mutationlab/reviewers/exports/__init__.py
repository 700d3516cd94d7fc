"""Deal a run's batches out to readers. It works from the batches alone, and never from the key."""
