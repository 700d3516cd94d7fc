"""From outcomes to figures: rates, intervals, comparisons and gates."""
