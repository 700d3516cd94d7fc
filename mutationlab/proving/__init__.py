"""Run the project's own tests, or a witness, on a plant, in a scratch copy."""
