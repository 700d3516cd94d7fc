"""Grade submissions by a rubric."""
