"""Options are declared once, and serve the command line, `run --step` and Python alike."""
