"""Module 0."""
