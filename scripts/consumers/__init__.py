"""The parts of scripts/check-consumers."""
