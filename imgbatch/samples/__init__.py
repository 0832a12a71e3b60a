"""A sample: its files, its names, and what became of it."""
