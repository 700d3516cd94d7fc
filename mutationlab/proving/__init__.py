"""Run the project's own tests on a plant, in a scratch copy."""
