"""Compile kernels once, keep them on disk, and load them quickly."""
