"""HTTP, and one module for each model protocol."""
