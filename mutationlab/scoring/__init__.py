"""From a key and saved reviews to figures. Each file builds on those before it:

severity, load, joining, hit_rule, panels, real_bugs, outcomes, noise, stats, metrics, compare,
pooling, gates.
"""
