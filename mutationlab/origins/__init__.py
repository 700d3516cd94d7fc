"""Where plants come from: defect classes, commits and fixes."""
