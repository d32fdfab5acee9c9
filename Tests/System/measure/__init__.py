"""Measures the earshot command on namespace hosts. Run it with scripts/measure."""
