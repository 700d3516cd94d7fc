"""Read sources, load packs, find sites and build batches."""
