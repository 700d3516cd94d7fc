"""The run folder: manifest, key and seal, batches and journals."""
