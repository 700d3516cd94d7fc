"""Step 3: feed the batches to reviewers. Nothing here can reach the key."""
