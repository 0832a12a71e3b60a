"""Which files of a source make one sample, and which describe them all."""
