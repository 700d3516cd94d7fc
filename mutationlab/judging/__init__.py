"""The judge of real bugs: it vets each case, and says which findings describe it."""
