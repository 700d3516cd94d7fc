"""Break a good submission on purpose, and see whether a grader notices."""
