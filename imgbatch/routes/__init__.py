"""The ways from IN to OUT. Each checks all that it can at once, and returns the work to do."""
