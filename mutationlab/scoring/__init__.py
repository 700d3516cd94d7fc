"""From a key and saved reviews to one table of outcomes, and the noise."""
