"""Sequences of steps: typed out, named, or read from a recipe; and their plans."""
