"""Whole runs: from IN to OUT, over worker processes, with a journal to resume from."""
