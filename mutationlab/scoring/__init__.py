"""From a key and saved reviews to figures. Each file builds on those before it:

load, hit_rule, panels, outcomes, noise, stats, metrics, compare, pooling, gates.
"""
