"""Images that a program hands over, and gets back: the work behind calling a `Pipeline`."""
