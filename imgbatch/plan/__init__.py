"""What to do to one sample, worked out from its size alone."""
