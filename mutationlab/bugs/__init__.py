"""Step 1: find bugs, by defect classes, in the history or from outside, and prove them."""
