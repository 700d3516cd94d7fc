"""Module 1."""
