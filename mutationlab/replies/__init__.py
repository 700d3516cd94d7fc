"""Read a reviewer's raw reply into findings, or into an error."""
