"""Measures Earshot beside its peers and the limits. Run it with scripts/bench."""
