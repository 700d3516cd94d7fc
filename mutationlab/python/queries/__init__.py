"""The questions that a defect class may ask about a file."""
