"""A checkout in three files, for the sample plants that need two of them to be seen."""
