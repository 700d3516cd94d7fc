"""Graders: audit any grading script, grade by a rubric, and serve that rubric to a panel."""
