"""Samples: which files belong together, what they are called, and what became of them."""
