"""A long run of eight nodes under faults."""
