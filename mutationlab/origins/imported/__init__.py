"""`--from`: plants that a person, a model or another mutation tester wrote."""
