"""Test the tester: plant known defects in your own code, and score any reviewer on them."""

__version__ = "0.1.0"
